"""The options of every command that reads flow logs."""

from typing import Annotated

import typer

from oddflow.errors import OddflowError
from oddflow.readers.logs.options import ReadOptions

TimeZone = Annotated[
    str,
    typer.Option(
        "--time-zone", metavar="ZONE", help="Zone of times that name none, such as Europe/Prague."
    ),
]
DayFirst = Annotated[
    bool | None,
    typer.Option(
        "--day-first/--month-first",
        show_default=False,
        help="How to read a date such as 01/02/2024, where the log does not show it.",
    ),
]
Year = Annotated[
    int | None, typer.Option("--year", metavar="YEAR", help="Year of dates that have none.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="FIELD=COLUMN",
        help="Take a flow field from a column with another name, as in src_ip=client. Repeatable.",
    ),
]


def read_options(
    time_zone: str, day_first: bool | None, year: int | None, columns: list[str] | None
) -> ReadOptions:
    """Gather the four options."""
    mapping = {}
    for pair in columns or ():
        field, _, column = pair.partition("=")
        if not column:
            raise OddflowError(f"--column is {pair!r}, expected FIELD=COLUMN, as in src_ip=client.")
        mapping[field.strip()] = column
    return ReadOptions(time_zone=time_zone, day_first=day_first, year=year, columns=mapping)
