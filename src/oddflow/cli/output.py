"""Results, on standard output."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from oddflow.cli.terminal import silence

if TYPE_CHECKING:
    import polars as pl

Format = Literal["table", "jsonl", "csv"]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the results.")]

_ROWS_AT_ONCE = 100_000


def write(data: str | bytes) -> None:
    """Write to standard output at once. If its reader has gone, end the command quietly."""
    try:
        sys.stdout.buffer.write(data.encode(errors="replace") if isinstance(data, str) else data)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        silence(sys.stdout)
        raise typer.Exit from None
    except OSError as error:
        silence(sys.stdout)
        raise OSError(error.errno, error.strerror, "standard output") from None


def print_rows(batches: "Iterable[pl.DataFrame]", output_format: Format) -> None:
    """Print frames that have the same columns, each as it arrives, under one header."""
    from oddflow.report.rows import TextTable, csv_lines, json_lines

    lines = TextTable().lines if output_format == "table" else csv_lines
    header = True
    for batch in batches:
        for start in range(0, max(batch.height, 1), _ROWS_AT_ONCE):
            rows = batch.slice(start, _ROWS_AT_ONCE)
            write(json_lines(rows) if output_format == "jsonl" else lines(rows, header=header))
            header = False
