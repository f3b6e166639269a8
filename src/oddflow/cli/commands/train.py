"""oddflow train: fit a detector to a table and save it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from oddflow.cli.table_options import Drop, Keep, Label, Normal, Table, say_columns
from oddflow.cli.terminal import progress, say

if TYPE_CHECKING:
    from oddflow.readers.labels import Labeled


def command(
    table: Table,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to save the model.")
    ],
    label: Label = None,
    normal: Normal = None,
    method: Annotated[
        Literal["hybrid", "nndv", "knn", "ekmc"],
        typer.Option(
            case_sensitive=False,
            help="hybrid votes on known attacks and notices unknown ones; the rest do one or the "
            "other.",
        ),
    ] = "hybrid",
    false_alarm_rate: Annotated[
        float | None,
        typer.Option(
            metavar="RATE", help="The share of normal rows that may be flagged.  [default: 0.01]"
        ),
    ] = None,
    keep: Keep = None,
    drop: Drop = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="For random samples.")] = 0,
) -> None:
    """Learn from a table of flows, with labels or with normal rows only, and save a model."""
    import polars as pl

    from oddflow.estimators.methods import make_detector
    from oddflow.estimators.saving import save
    from oddflow.readers.labels import split_labels
    from oddflow.readers.tables import read_table
    from oddflow.storage.container import check_replaceable

    detector = make_detector(method, false_alarm_rate=false_alarm_rate, random_state=seed)
    check_replaceable(output, "estimator")
    with progress() as step:
        step(f"Reading {table}")
        rows = read_table(table)
        data = split_labels(rows, label=label, normal=normal, keep=keep or (), drop=drop or ())
        say_columns(data)
        step(f"Learning from {rows.height:,} rows")
        detector.fit(data.features, data.labels)
        step(f"Saving {output}")
        # With these, predict can read a file that has no header.
        numeric = [name for name, kind in data.features.schema.items() if kind != pl.String]
        save(detector, output, notes={"columns": rows.columns, "numeric": numeric})
    say(f"Learned from {_contents(data)}. Saved {output}.")


def _contents(data: "Labeled") -> str:
    n_rows, n_columns = data.features.shape
    if data.labels is None or data.is_attack is None or not data.is_attack.any():
        return f"{n_rows:,} normal rows in {n_columns:,} columns"
    attacks = data.labels.filter(data.is_attack)
    kinds = f" of {attacks.n_unique():,} kinds" if attacks.n_unique() > 1 else ""
    return (
        f"{n_rows - len(attacks):,} normal rows and {len(attacks):,} attacks{kinds}, "
        f"in {n_columns:,} columns"
    )
