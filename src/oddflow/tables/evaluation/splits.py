"""Ways to divide rows between training and testing. None tests a row twice."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.errors import OddflowError

MAX_SPLITS = 100
_MIN_NORMAL_PARTS = 4


@dataclass(frozen=True, eq=False)
class Split:
    """Which rows to train on and which to test on."""

    name: str
    training: NDArray[np.bool_]
    test: NDArray[np.bool_]

    @classmethod
    def testing_on(cls, name: str, test: NDArray[np.bool_]) -> Self:
        """Train on all the rows that are not tested."""
        return cls(name, ~test, test)

    def training_on(self, allowed: NDArray[np.bool_]) -> Self:
        """Keep only the allowed training rows."""
        return replace(self, training=self.training & allowed)


def pair(n_training_rows: int, n_rows: int) -> list[Split]:
    """Train on the first rows, and test on the rest."""
    return [Split.testing_on("test", np.arange(n_rows) >= n_training_rows)]


def folds(labels: pl.Series, n_folds: int, random: np.random.Generator) -> list[Split]:
    """Deal the rows of each label evenly, and at random, into folds."""
    most = min(len(labels), MAX_SPLITS)
    if not 2 <= n_folds <= most:
        raise OddflowError(f"cannot make {n_folds} folds. Ask for between 2 and {most}.")
    fold = _deal(labels, n_folds, random)
    return [Split.testing_on(f"fold {number + 1}", fold == number) for number in range(n_folds)]


def by_time(times: pl.Series, test_share: float) -> list[Split]:
    """Test on the latest rows. Rows with the same time stay on the same side."""
    if not 0 < test_share < 1:
        raise OddflowError(f"the test share is {test_share}. Give a number between 0 and 1.")
    if times.has_nulls():
        row = times.is_null().arg_true()[0]
        raise OddflowError(
            f"row {row} (counting from 0) has no usable time in {times.name!r}. "
            "Remove such rows to split by time."
        )
    moment = times.rank("dense").to_numpy() - 1
    rows_before = np.bincount(moment).cumsum()[:-1]
    if not len(rows_before):
        raise OddflowError(f"every row has the same {times.name!r}. Choose another kind of split.")
    last_trained = np.abs(rows_before - (1 - test_share) * len(times)).argmin()
    return [Split.testing_on("last rows", moment > last_trained)]


def by_family(
    families: pl.Series, is_attack: NDArray[np.bool_], random: np.random.Generator
) -> list[Split]:
    """Test on each attack family in turn, beside its own part of the normal rows."""
    names = families.filter(is_attack).unique().sort()
    if not 2 <= len(names) <= MAX_SPLITS:
        raise OddflowError(
            f"leaving out a family needs 2 to {MAX_SPLITS} attack families, and the labels have "
            f"{len(names)}. Use --label to pick a column of attack names, or use --normal-only."
        )
    # However few the families, most normal rows stay in training.
    part = _deal(families, max(len(names), _MIN_NORMAL_PARTS), random)
    return [
        Split.testing_on(name, np.where(is_attack, (families == name).to_numpy(), part == number))
        for number, name in enumerate(names)
    ]


def _deal(labels: pl.Series, n_parts: int, random: np.random.Generator) -> NDArray[np.intp]:
    order = np.lexsort((random.permutation(len(labels)), labels.rank("dense").to_numpy()))
    return order.argsort() % n_parts
