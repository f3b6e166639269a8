"""What a reproduction gives: tables of plain values, some with a figure to draw."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Literal

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Array
from oddflow.tables.evaluation.metrics import Confusion

Row = dict[str, Any]
Progress = Callable[[str], None]
Outcome = tuple[Array, Array]
"""Which test rows are attacks, and which were flagged."""


@dataclass(frozen=True)
class Figure:
    """Draws the columns `y` against `x`, with a series for each value of `by`."""

    title: str
    kind: Literal["lines", "bars"]
    x: str
    y: tuple[str, ...] = ("accuracy",)
    by: str | None = None


@dataclass(frozen=True)
class Table:
    """Beside a column NAME, `paper_NAME` holds the paper's figure and `NAME_sd` the spread."""

    name: str
    title: str
    note: str
    rows: list[Row]
    places: int = 2
    figures: tuple[Figure, ...] = ()


def measure(outcomes: Iterable[Outcome], *names: str, unit: float = 1) -> Row:
    """Give the named rates over all the trials, and the spread of accuracy between them."""
    truths, verdicts = zip(*outcomes, strict=True)
    rates = Confusion.of(np.concatenate(truths), np.concatenate(verdicts)).rates()
    row: Row = {name: unit * rate.value if (rate := rates[name]) else None for name in names}
    if len(truths) > 1:
        accuracies = [np.mean(t == v) for t, v in zip(truths, verdicts, strict=True)]
        row["accuracy_sd"] = unit * float(np.std(accuracies, ddof=1))
    return row


def printed(name: str) -> pl.DataFrame:
    """Give one of the EKMC paper's tables, as printed."""
    return pl.read_csv((files(__package__) / "printed" / f"{name}.csv").read_bytes())
