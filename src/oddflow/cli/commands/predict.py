"""oddflow predict: classify each row of a table with a saved model."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from oddflow.cli.output import FormatOption, print_rows
from oddflow.cli.table_options import Table
from oddflow.cli.terminal import say
from oddflow.errors import OddflowError


def command(
    table: Table,
    model: Annotated[
        Path, typer.Option("--model", metavar="FILE", help="A model from oddflow train.")
    ],
    output_format: FormatOption = "table",
    false_alarm_rate: Annotated[
        float | None,
        typer.Option(
            metavar="RATE", help="The share of normal rows that may be flagged, for this run."
        ),
    ] = None,
) -> None:
    """Give a verdict, a score and a reason for each row of a table. Rows count from 0."""
    import polars as pl

    from oddflow.tables.encoding.labels import NORMAL, UNKNOWN
    from oddflow.tables.estimators.reasons.verdicts import FIELDS
    from oddflow.tables.reading.table import table_batches

    detector, notes = _load(model, false_alarm_rate)
    features = list(detector.feature_names_in_)
    # A model that was saved from Python has no notes on its table.
    numeric = set(notes.get("numeric", detector.encoder_.numeric))
    like = {
        name: pl.Float64 if name in numeric else pl.String
        for name in notes.get("columns", features)
    }
    verdicts: Counter[str] = Counter()

    def answer(batch: pl.DataFrame) -> pl.DataFrame:
        answers: pl.DataFrame = detector.explain(batch, first_row=verdicts.total())
        verdicts.update(dict(answers["verdict"].value_counts().iter_rows()))
        return answers.select(FIELDS)

    batches = table_batches(table, like=like, needed=features.__contains__)
    print_rows(map(answer, batches), output_format)
    n_rows, n_normal, n_unknown = verdicts.total(), verdicts[NORMAL], verdicts[UNKNOWN]
    say(
        f"Rows: {n_rows:,}. Normal: {n_normal:,}. "
        f"Known attacks: {n_rows - n_normal - n_unknown:,}. Unknown attacks: {n_unknown:,}."
    )


def _load(model: Path, false_alarm_rate: float | None) -> tuple[Any, dict[str, Any]]:
    from oddflow.tables.estimators.saving import load_with_notes

    detector, notes = load_with_notes(model, plain=True)
    if not hasattr(detector, "explain"):
        raise OddflowError(
            f"{model} holds a {type(detector).__name__}, which gives no reasons. Open it with "
            "oddflow.load, or make a model with oddflow train."
        )
    if false_alarm_rate is not None:
        if not hasattr(detector, "false_alarm_rate"):
            raise OddflowError(
                f"{model} decides by a vote, so it has no false-alarm rate to set. "
                "Leave that out, or train with --method hybrid or nndv."
            )
        detector.false_alarm_rate = false_alarm_rate
    return detector, notes
