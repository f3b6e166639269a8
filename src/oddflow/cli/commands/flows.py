"""oddflow flows: show or export what was understood."""

import sys
from typing import Annotated, Literal

import typer

from oddflow.cli.log_options import Columns, DayFirst, TimeZone, Year, read_options
from oddflow.cli.output import print_rows, write
from oddflow.cli.selection_options import Since, Until, read_period
from oddflow.cli.terminal import progress, say
from oddflow.errors import OddflowError


def command(
    logs: Annotated[
        list[str],
        typer.Argument(metavar="LOG", help="Files, folders, or - for standard input."),
    ],
    hosts: Annotated[
        list[str] | None,
        typer.Option(
            "--host", metavar="ADDRESS|CIDR", help="Only flows with this at either end. Repeatable."
        ),
    ] = None,
    names: Annotated[
        list[str] | None,
        typer.Option(
            "--name",
            metavar="DOMAIN",
            help="Only flows to this domain or its subdomains, and their look-ups. Repeatable.",
        ),
    ] = None,
    ports: Annotated[
        list[int] | None,
        typer.Option(
            "--port",
            metavar="N",
            min=0,
            max=65_535,
            help="Only flows with this port at either end. Repeatable.",
        ),
    ] = None,
    since: Since = None,
    until: Until = None,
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

    from oddflow.pivots.selection import Selection
    from oddflow.pivots.subjects import Subject
    from oddflow.readers.logs.whole import in_order, read_records
    from oddflow.readers.records import FLOW

    options = read_options(time_zone, day_first, year, columns)
    if output_format == "parquet" and sys.stdout.isatty():
        raise OddflowError("Parquet is not for a terminal. Send it to a file: > flows.parquet")
    start, end = read_period(since, until, options)
    selection = Selection(
        hosts=tuple(map(Subject.host, hosts or ())),
        names=tuple(map(Subject.name, names or ())),
        ports=tuple(ports or ()),
        since=start,
        until=end,
    )
    with progress() as step:
        records, _ = read_records(logs, options, progress=step, needs_flows=True)
        flows = in_order(selection.flows(records.scan).collect())
    if flows.is_empty():
        nameless = names and records[FLOW]["dst_name"].is_null().all()
        hint = " None has a name: add the dns, ssl and http logs." if nameless else ""
        say(f"No flow of {len(records[FLOW]):,} matches.{hint}")
    if output_format == "parquet":
        flows.write_parquet(buffer := BytesIO())
        write(buffer.getvalue())
    else:
        print_rows([flows], output_format)
