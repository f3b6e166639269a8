"""Options of the commands that read labelled tables."""

from typing import Annotated

import typer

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
