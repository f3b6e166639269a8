"""The options that narrow records down."""

from datetime import datetime
from typing import Annotated

import typer

from oddflow.errors import OddflowError
from oddflow.readers.logs.options import ReadOptions

Since = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="Only from this time on, as in 2024-03-01 or '2024-03-01 14:30'."
    ),
]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Only before this time.")]

_SHORTEST_EPOCH = 9  # Digits. A shorter number is a year or a date with no dashes.


def read_period(
    since: str | None, until: str | None, options: ReadOptions
) -> tuple[datetime | None, datetime | None]:
    """Read the two times as the logs' own are read, so in the zone of --time-zone."""
    start, end = _time("--since", since, options), _time("--until", until, options)
    if start and end and end <= start:
        raise OddflowError(f"--until is {until!r}, which is not after --since. Give a later time.")
    return start, end


def _time(option: str, text: str | None, options: ReadOptions) -> datetime | None:
    if text is None:
        return None
    import polars as pl

    from oddflow.readers.text.times import TimeParser

    parser = TimeParser(options.time_zone, options.day_first, options.year)
    whole = text.strip().partition(".")[0]
    time: datetime | None = parser.read(pl.Series([text.encode(errors="replace").decode()]))[0]
    if time is None or (whole.isdigit() and len(whole) < _SHORTEST_EPOCH):
        raise OddflowError(
            f"{option} is {text[:40]!r}, which is not a time. Write it as in '2024-03-01 14:30'."
        )
    return time
