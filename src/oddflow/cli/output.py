"""Results, on standard output."""

import os
import select
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from oddflow.cli.terminal import silence

if TYPE_CHECKING:
    import polars as pl

Format = Literal["table", "jsonl", "csv"]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the results.")]

_ROWS_AT_ONCE = 100_000


def write(data: str | bytes) -> None:
    """Write all of it to standard output at once. If its reader has gone, end quietly."""
    left = memoryview(data.encode(errors="replace") if isinstance(data, str) else data)
    try:
        while left:  # An unbuffered stream takes what fits, and fails only on the next write.
            if (count := sys.stdout.buffer.write(left)) is None:
                select.select([], [sys.stdout], [])
            left = left[count or 0 :]
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        silence(sys.stdout)
        raise typer.Exit from None
    except OSError as error:
        silence(sys.stdout)
        raise OSError(error.errno, error.strerror, "standard output") from None


def end_torn_line() -> None:
    """If standard output is a file that an earlier run left in mid-line, start a new line."""
    try:
        status = os.fstat(descriptor := sys.stdout.fileno())
    except OSError:
        return
    if not (stat.S_ISREG(status.st_mode) and status.st_size):
        return
    # The descriptor is for writing only. Where the file cannot be read, a blank line is safer.
    with suppress(OSError), Path(f"/dev/fd/{descriptor}").open("rb") as file:
        file.seek(-1, os.SEEK_END)
        if file.read(1) == b"\n":
            return
    write("\n")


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
