"""CHAID and rule induction, which the EKMC paper compares and scikit-learn lacks.

Both take numbers, cut at their quantiles, and two classes.
"""

from collections.abc import Iterator
from math import comb, inf, log
from typing import Self

import numpy as np
from scipy.special import chdtri, log_ndtr
from sklearn.base import BaseEstimator, ClassifierMixin

from oddflow.kernels.arrays import Array, Floats, Ints

Condition = tuple[int, int, int]
"""A column, and the first and last of its bins that pass."""
Rule = tuple[list[Condition], int]
"""Conditions that must all hold, and the class that they give."""

_SIGNIFICANCE = 0.05
_MOST_LEVELS, _LEAST_ROWS_TO_SPLIT = 10, 30
_PURITY = 0.9


class _RuleList(ClassifierMixin, BaseEstimator):
    """A row takes the class of the first rule that covers it."""

    n_bins: int

    def fit(self, X: Floats, y: Array) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        levels = np.arange(1, self.n_bins) / self.n_bins
        self.edges_ = [np.unique(np.quantile(column, levels)) for column in X.T]
        self.rules_ = list(self._learn(self._bins(X), codes))
        return self

    def predict(self, X: Floats) -> Array:
        bins, codes = self._bins(X), np.zeros(len(X), np.int64)
        for conditions, code in reversed(self.rules_):
            codes[_covers(conditions, bins)] = code
        return np.asarray(self.classes_[codes])

    def _bins(self, X: Floats) -> Ints:
        return np.array([*map(np.searchsorted, self.edges_, X.T)]).T

    def _counts(self, bins: Ints, codes: Ints) -> Ints:
        """Count one column's rows by bin and class."""
        return np.bincount(2 * bins + codes, minlength=2 * self.n_bins).reshape(-1, 2)

    def _learn(self, bins: Ints, codes: Ints) -> Iterator[Rule]:
        raise NotImplementedError


class CHAID(_RuleList):
    """Kass's tree, on deciles: merge neighbouring bins that do not differ, and split many ways.

    A node takes the column with the least p-value by chi-squared, after Bonferroni's correction.
    """

    n_bins = 10

    def _learn(self, bins: Ints, codes: Ints, path: tuple[Condition, ...] = ()) -> Iterator[Rule]:
        splits = [(*self._merge(column, codes), place) for place, column in enumerate(bins.T)]
        log_p, starts, column = min(splits)
        is_small = len(path) == _MOST_LEVELS or len(codes) < _LEAST_ROWS_TO_SPLIT
        if is_small or log_p > log(_SIGNIFICANCE):
            yield list(path), int(np.bincount(codes).argmax())
            return
        for first, end in zip([0, *starts[1:]], [*starts[1:], self.n_bins], strict=True):
            inside = _covers([condition := (column, first, end - 1)], bins)
            yield from self._learn(bins[inside], codes[inside], (*path, condition))

    def _merge(self, bins: Ints, codes: Ints) -> tuple[float, list[int]]:
        """Give the log of the corrected p-value, and the bin at which each merged group starts."""
        counts = self._counts(bins, codes)
        starts = np.flatnonzero(counts.any(axis=1)).tolist()
        n_filled = len(starts)
        while len(starts) > 1:
            table = np.add.reduceat(counts, starts)
            pairs = [_chi_squared(table[place : place + 2]) for place in range(len(table) - 1)]
            if min(pairs) > chdtri(1, _SIGNIFICANCE):
                ways = comb(n_filled - 1, len(starts) - 1)
                return _log_p(_chi_squared(table), len(table) - 1) + log(ways), starts
            del starts[int(np.argmin(pairs)) + 1]
        return inf, starts


class RuleInduction(_RuleList):
    """Sequential covering: grow a rule for the commonest class until it is 90% pure, and repeat.

    Each condition is the one with most information gain. Rules are not pruned.
    """

    n_bins = 256

    def _learn(self, bins: Ints, codes: Ints) -> Iterator[Rule]:
        while len(codes):
            target, conditions = int(np.bincount(codes).argmax()), list[Condition]()
            covered = np.ones(len(codes), bool)
            while np.mean(codes[covered] == target) < _PURITY:
                gain, condition = max(self._conditions(bins[covered], codes[covered], target))
                if gain <= 0:
                    break
                conditions.append(condition)
                covered &= _covers([condition], bins)
            yield conditions, target
            bins, codes = bins[~covered], codes[~covered]

    def _conditions(
        self, bins: Ints, codes: Ints, target: int
    ) -> Iterator[tuple[float, Condition]]:
        """Give the best upper and lower bound on each column, with its gain."""
        for column, cells in enumerate(bins.T):
            below = self._counts(cells, codes).cumsum(axis=0)
            for is_upper, passed in (True, below), (False, below[-1] - below):
                hits, sizes = passed[:, target], passed.sum(axis=1)
                gains = hits * np.log2((hits + 1) / (sizes + 1) / np.mean(codes == target))
                cut = int(np.where(sizes < len(codes), gains, 0).argmax())
                bounds = (0, cut) if is_upper else (cut + 1, self.n_bins)
                yield float(gains[cut]) * (sizes[cut] < len(codes)), (column, *bounds)


def _covers(conditions: list[Condition], bins: Ints) -> Array:
    covered = np.ones(len(bins), bool)
    for column, first, last in conditions:
        covered &= (first <= bins[:, column]) & (bins[:, column] <= last)
    return covered


def _chi_squared(table: Ints) -> float:
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return float(((table - expected) ** 2 / np.maximum(expected, 1e-300)).sum())


def _log_p(chi_squared: float, freedom: int) -> float:
    """Use Wilson and Hilferty's cube root, since the exact p-value underflows on large tables."""
    variance = 2 / (9 * freedom)
    return float(log_ndtr((1 - variance - (chi_squared / freedom) ** (1 / 3)) / variance**0.5))
