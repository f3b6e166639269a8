"""Options and messages of the commands that read labelled tables."""

from typing import TYPE_CHECKING, Annotated

import typer

from oddflow.cli.terminal import say

if TYPE_CHECKING:
    from oddflow.readers.labels import Labeled

Table = Annotated[
    str,
    typer.Argument(
        metavar="TABLE",
        help="CSV, TSV, Parquet or ARFF, plain or compressed; - for standard input.",
    ),
]
Label = Annotated[
    str | None,
    typer.Option("--label", metavar="COLUMN", help="The label column, if it is not found."),
]
Normal = Annotated[
    str | None,
    typer.Option("--normal", metavar="VALUE", help="The label of normal rows, if it is not found."),
]
Keep = Annotated[
    list[str] | None,
    typer.Option("--keep", metavar="COLUMN", help="Use a column that is left out. Repeatable."),
]
Drop = Annotated[
    list[str] | None,
    typer.Option("--drop", metavar="COLUMN", help="Leave a column out. Repeatable."),
]


def say_columns(data: "Labeled") -> None:
    """Tell the user what was taken as the label, and what was left out."""
    if data.label_column is None:
        say("No label column: every row is taken as normal. If there is one, name it with --label.")
    else:
        names = f" Attack names: {data.name_column}." if data.name_column else ""
        say(f"Label: {data.label_column}, where {data.normal!r} is normal.{names}")
    if data.left_out:
        say(f"Left out: {', '.join(f'{name} ({why})' for name, why in data.left_out.items())}.")
