"""oddflow train: fit a detector to a table and save it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from oddflow.cli.table_options import Drop, Keep, Label, Normal, Table
from oddflow.cli.terminal import progress, say
from oddflow.errors import OddflowError
from oddflow.units import count_text

if TYPE_CHECKING:
    import polars as pl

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
    adapt: Annotated[
        str | None,
        typer.Option(
            metavar="TABLE",
            help="Normal rows of the network that the model is for; a few hundred will do.",
        ),
    ] = None,
    traffic: Annotated[
        str | None,
        typer.Option(
            metavar="TABLE",
            help="Unlabelled rows of that network, attacks and all, to find new attacks that come "
            "in groups.",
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
    from oddflow.tables.reading.giveaways import without_label_copies
    from oddflow.tables.reading.label_columns import split_labels
    from oddflow.tables.reading.table import all_but, read_table

    detector = make_detector(method, false_alarm_rate=false_alarm_rate, random_state=seed)
    if (adapt or traffic) and not hasattr(detector, "adapt"):
        raise OddflowError(f"{method} cannot adapt to a new network. Use --method hybrid.")
    check_replaceable(output, "estimator")
    with progress() as step:
        step(f"Reading {table}")
        rows = read_table(table, needed=all_but(drop or ()))
        data = split_labels(rows, label=label, normal=normal, keep=keep or (), drop=drop or ())
        data = without_label_copies(data, keep or (), seed)
        data.log_choices()
        local = {
            name: _local_rows(path, rows, data, only_normal=name == "normal")
            for name, path in (("normal", adapt), ("traffic", traffic))
            if path is not None
        }
        step(f"Learning from {rows.height:,} rows")
        detector.fit(data.features, data.labels)
        if local:
            step("Adapting")
            detector.adapt(**local)
        step(f"Saving {output}")
        # With these, predict can read a file that has no header.
        numeric = [name for name, kind in data.features.schema.items() if kind != pl.String]
        notes = {"columns": rows.columns, "numeric": numeric}
        save(detector, output, notes=notes, made_from=filter(None, (table, adapt, traffic)))
    nouns = {"normal": "normal row", "traffic": "unlabelled row"}
    counts = " and ".join(count_text(frame.height, nouns[name]) for name, frame in local.items())
    adapted = f" Adapted to {counts}." if local else ""
    say(f"Learned from {_contents(data, with_attacks=method != 'nndv')}.{adapted} Saved {output}.")


def _local_rows(
    path: str, training: "pl.DataFrame", data: "Labeled", *, only_normal: bool
) -> "pl.DataFrame":
    """Read a table of the new network. If it has labels, its attacks must not pass for normal."""
    from oddflow.readers.text.frames import select_columns
    from oddflow.readers.text.streams import naming
    from oddflow.tables.reading.label_columns import split_like
    from oddflow.tables.reading.table import read_table

    features = data.features.columns
    rows = read_table(path, like=training.schema, needed=features.__contains__)
    with naming(path):
        if only_normal:
            # The training table's own word for normal comes first: its 0 may be an attack.
            has_label = data.label_column is not None and data.label_column in rows
            is_coded = has_label and rows[str(data.label_column)].dtype.is_numeric()
            is_attack = split_like(rows, data, normal=data.normal if is_coded else None).is_attack
            rows = rows if is_attack is None else rows.filter(~is_attack)
        return select_columns(rows, features)


def _contents(data: "Labeled", *, with_attacks: bool) -> str:
    import polars as pl

    from oddflow.tables.encoding.labels import NORMAL

    n_rows, n_columns = data.features.shape
    attacks = pl.Series() if data.labels is None else data.labels.filter(data.labels != NORMAL)
    text = count_text(n_rows - len(attacks), "normal row")
    if with_attacks and len(attacks):
        n_kinds = attacks.str.to_lowercase().n_unique()
        kinds = f" of {n_kinds:,} kinds" if n_kinds > 1 else ""
        text += f" and {count_text(len(attacks), 'attack')}{kinds},"
    return f"{text} in {count_text(n_columns, 'column')}"
