"""oddflow flows: show or export what was understood."""

import sys
from typing import Annotated, Literal

import typer

from oddflow.cli.log_options import Columns, DayFirst, TimeZone, Year, read_options
from oddflow.cli.output import print_rows, write
from oddflow.cli.terminal import progress
from oddflow.errors import OddflowError


def command(
    logs: Annotated[
        list[str],
        typer.Argument(metavar="LOG", help="Files, folders, or - for standard input."),
    ],
    output_format: Annotated[
        Literal["table", "jsonl", "csv", "parquet"],
        typer.Option("--format", help="How to print the flows."),
    ] = "table",
    time_zone: TimeZone = "UTC",
    day_first: DayFirst = None,
    year: Year = None,
    columns: Columns = None,
) -> None:
    """Print the flows in logs of any known format, in order of start, as scan sees them."""
    from io import BytesIO

    from oddflow.readers.logs.whole import in_order, read_logs

    options = read_options(time_zone, day_first, year, columns)
    if output_format == "parquet" and sys.stdout.isatty():
        raise OddflowError("Parquet is not for a terminal. Send it to a file: > flows.parquet")
    with progress() as step:
        flows = in_order(read_logs(logs, options, progress=step)[0])
    if output_format == "parquet":
        flows.write_parquet(buffer := BytesIO())
        write(buffer.getvalue())
    else:
        print_rows([flows], output_format)
