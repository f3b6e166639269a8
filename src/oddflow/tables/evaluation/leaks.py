"""Finds the columns that give the label away."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier

from oddflow.kernels.arrays import Array
from oddflow.tables.evaluation.metrics import Ranking

GIVEAWAY_ACCURACY = 0.99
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


def _accuracy_alone(cells: pl.Series, is_attack: NDArray[np.bool_]) -> float:
    # Ranks keep all that a tree uses, and make text, gaps and infinities into plain numbers.
    ranks = cells.rank("dense").fill_null(0).to_numpy().reshape(-1, 1)
    return max(_best_threshold(ranks.ravel(), is_attack), _held_out_tree(ranks, is_attack))


def _best_threshold(ranks: Array, is_attack: NDArray[np.bool_]) -> float:
    """One threshold cannot memorise rows, so it needs none held out."""
    alarms, recall = Ranking.of(is_attack, ranks).roc_curve()
    return float(1 + np.abs(recall - alarms).max()) / 2


def _held_out_tree(ranks: Array, is_attack: NDArray[np.bool_]) -> float:
    """Learn from every other row, and check on the rest."""
    tree = DecisionTreeClassifier(class_weight="balanced", max_leaf_nodes=256, random_state=0)
    truth = is_attack[1::2]
    flagged = tree.fit(ranks[::2], is_attack[::2]).predict(ranks[1::2])
    return float(flagged[truth].mean() + 1 - flagged[~truth].mean()) / 2
