"""oddflow train: fit a detector to a table and save it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from oddflow.cli.table_options import Drop, Keep, Label, Normal, Table
from oddflow.cli.terminal import progress, say

if TYPE_CHECKING:
    from oddflow.tables.reading.label_columns import Labeled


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

    from oddflow.storage.container import check_replaceable
    from oddflow.tables.estimators.methods import make_detector
    from oddflow.tables.estimators.saving import save
    from oddflow.tables.reading.label_columns import split_labels
    from oddflow.tables.reading.table import all_but, read_table

    detector = make_detector(method, false_alarm_rate=false_alarm_rate, random_state=seed)
    check_replaceable(output, "estimator")
    with progress() as step:
        step(f"Reading {table}")
        rows = read_table(table, needed=all_but(drop or ()))
        data = split_labels(rows, label=label, normal=normal, keep=keep or (), drop=drop or ())
        data.log_choices()
        step(f"Learning from {rows.height:,} rows")
        detector.fit(data.features, data.labels)
        step(f"Saving {output}")
        # With these, predict can read a file that has no header.
        numeric = [name for name, kind in data.features.schema.items() if kind != pl.String]
        save(detector, output, notes={"columns": rows.columns, "numeric": numeric})
    say(f"Learned from {_contents(data, with_attacks=method != 'nndv')}. Saved {output}.")


def _contents(data: "Labeled", *, with_attacks: bool) -> str:
    import polars as pl

    from oddflow.tables.encoding.labels import NORMAL
    from oddflow.units import count_text

    n_rows, n_columns = data.features.shape
    attacks = pl.Series() if data.labels is None else data.labels.filter(data.labels != NORMAL)
    text = count_text(n_rows - len(attacks), "normal row")
    if with_attacks and len(attacks):
        n_kinds = attacks.str.to_lowercase().n_unique()
        kinds = f" of {n_kinds:,} kinds" if n_kinds > 1 else ""
        text += f" and {count_text(len(attacks), 'attack')}{kinds},"
    return f"{text} in {count_text(n_columns, 'column')}"
