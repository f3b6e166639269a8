"""Finds the columns that give the label away."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.kernels.arrays import Floats, Ints
from oddflow.readers.text.delimited import simplify
from oddflow.tables.encoding.labels import NORMAL
from oddflow.tables.reading.label_columns import Labeled

GIVEAWAY_ACCURACY = 0.99
_COPY_AGREEMENT = 0.98
_ROWS_PER_CLASS = 10_000
_MIN_ROWS_PER_CLASS = 20  # With fewer, some column would separate the classes by luck.


@dataclass(frozen=True)
class Giveaway:
    """A column that alone tells attacks from normal rows."""

    column: str
    balanced_accuracy: float


def giveaways(
    features: pl.DataFrame, is_attack: NDArray[np.bool_], random: np.random.Generator
) -> list[Giveaway]:
    """Try each column alone, on a sample of each class."""
    classes = [random.permutation(np.flatnonzero(is_attack == side)) for side in (False, True)]
    if min(map(len, classes)) < _MIN_ROWS_PER_CLASS:
        return []
    sample = np.concatenate([rows[:_ROWS_PER_CLASS] for rows in classes])
    found = [
        Giveaway(cells.name, _accuracy_alone(cells, is_attack[sample]))
        for cells in features[sample]
    ]
    found = [each for each in found if each.balanced_accuracy >= GIVEAWAY_ACCURACY]
    return sorted(found, key=lambda each: -each.balanced_accuracy)


def without_label_copies(data: Labeled, keep: Collection[str], seed: int) -> Labeled:
    """Leave out each giveaway that looks like the label over again, and warn of the others."""
    if data.labels is None:
        return data
    kept = set(map(simplify, keep))
    copies: list[str] = []
    is_attack = (data.labels != NORMAL).to_numpy()
    for found in giveaways(data.features, is_attack, np.random.default_rng(seed)):
        if simplify(found.column) in kept:
            continue
        is_last = len(copies) + 1 == data.features.width
        if not is_last and _is_copy(data.features[found.column], data.labels):
            copies.append(found.column)
        else:
            logging.getLogger("oddflow").warning(
                f"{found.column!r} alone tells attacks from normal rows "
                f"({found.balanced_accuracy:.1%}). If it is no real evidence, use --drop."
            )
    reasons = dict.fromkeys(copies, "mirrors the label; use --keep if it is real evidence")
    features = data.features[[name for name in data.features.columns if name not in copies]]
    return replace(data, features=features, left_out=data.left_out | reasons)


def _is_copy(cells: pl.Series, labels: pl.Series) -> bool:
    """A copy has one value for normal rows. Attacks have names in it, or one code a label."""
    pairs = pl.DataFrame({"label": labels, "value": cells}).group_by("label", "value").len()
    by_label = pairs.group_by("label").agg(usual=pl.col("len").max(), rows=pl.col("len").sum())
    normal, attacks = (
        by_label.filter((pl.col("label") == NORMAL) == side).select("usual", "rows").sum().row(0)
        for side in (True, False)
    )
    is_steady = [usual >= _COPY_AGREEMENT * rows for usual, rows in (normal, attacks)]
    return is_steady[0] and (is_steady[1] or cells.dtype == pl.String)


def _accuracy_alone(cells: pl.Series, is_attack: NDArray[np.bool_]) -> float:
    # Ranks keep the order of values, and make text, gaps and infinities into plain numbers.
    ranks = cells.rank("dense").fill_null(0).cast(pl.Int64).to_numpy()
    return round(max(_best_threshold(ranks, is_attack), _held_out_lookup(ranks, is_attack)), 9)


def _excess(ranks: Ints, is_attack: NDArray[np.bool_]) -> Floats:
    """Give the share of attacks that have each rank, less the share of normal rows that do."""
    shares = np.where(is_attack, 1 / is_attack.sum(), -1 / (~is_attack).sum())
    return np.bincount(ranks, shares).astype(np.float64)


def _best_threshold(ranks: Ints, is_attack: NDArray[np.bool_]) -> float:
    """One threshold cannot memorise rows, so it needs none held out."""
    return float(1 + np.abs(_excess(ranks, is_attack).cumsum()).max()) / 2


def _held_out_lookup(ranks: Ints, is_attack: NDArray[np.bool_]) -> float:
    """Learn each value's class from every other row. Check the rest, by their nearest value."""
    known, truth = np.unique(ranks[::2]), is_attack[1::2]
    nearest = known[np.searchsorted((known[1:] + known[:-1]) / 2, ranks[1::2])]
    flagged = _excess(ranks[::2], is_attack[::2])[nearest] > 0
    return float(flagged[truth].mean() + 1 - flagged[~truth].mean()) / 2
