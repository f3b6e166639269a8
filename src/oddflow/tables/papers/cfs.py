"""Correlation-based feature selection (Hall, 1999), the first step of ERCRTV."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations

import numpy as np

from oddflow.kernels.arrays import Floats, Ints
from oddflow.tables.scoring.relevance import count_values, entropy, symmetrical_uncertainty

Subset = tuple[int, ...]

PATIENCE = 5
LEAST_IMPROVEMENT = 1e-5


def select_by_cfs(matrix: Floats, classes: Ints, *, nominal: Sequence[bool]) -> list[int]:
    """Choose columns that say much about the class and little about each other."""
    columns = [
        column.astype(np.intp) if is_nominal else discretize(column, classes)
        for column, is_nominal in zip(matrix.T, nominal, strict=True)
    ]
    relevance = [_uncertainty(column, classes) for column in columns]

    @cache
    def overlap(first: int, second: int) -> float:
        # A constant column overlaps with nothing, and would otherwise be free to add.
        return _uncertainty(columns[first], columns[second]) or 1.0

    def merit(subset: Subset) -> float:
        shared = sum(overlap(*pair) for pair in combinations(subset, 2))
        return sum(relevance[column] for column in subset) / math.sqrt(len(subset) + 2 * shared)

    chosen = list(_best_first(merit, len(columns)))
    # A column that predicts a small part of the data adds little merit, so it gets a second chance.
    for column in sorted(set(range(len(columns))) - set(chosen), key=lambda c: -relevance[c]):
        if all(overlap(*sorted((column, other))) <= relevance[column] for other in chosen):
            chosen.append(column)
    return sorted(chosen)


def discretize(column: Floats, classes: Ints) -> Ints:
    """Cut a column wherever the cut pays for its own description (Fayyad and Irani, 1993)."""
    members = [np.flatnonzero(classes == code) for code in np.unique(classes)]
    values, table, _ = count_values(column, members)
    cuts, spans = [], [(0, len(values))]
    while spans:
        start, stop = spans.pop()
        if cut := _worthwhile_cut(table[:, start:stop]):
            cuts.append(values[start + cut])
            spans += [(start, start + cut), (start + cut, stop)]
    return np.searchsorted(np.sort(cuts), column, side="right")


def _worthwhile_cut(table: Floats) -> int:
    """How many values lie below the best cut, or 0 if it gains too little."""
    if table.shape[1] < 2:
        return 0
    whole = table.sum(axis=1)
    below = table.cumsum(axis=1)[:, :-1]
    above = whole[:, None] - below
    remaining = below.sum(axis=0) * entropy(below) + above.sum(axis=0) * entropy(above)
    best = int(remaining.argmin())
    before, left, right = (
        np.count_nonzero(counts) * entropy(counts)
        for counts in (whole, below[:, best], above[:, best])
    )
    naming = math.log2(len(remaining)) + math.log2(3 ** int(np.count_nonzero(whole)) - 2)
    saved = whole.sum() * entropy(whole) - remaining[best]
    return best + 1 if saved > naming - (before - left - right) else 0


def _uncertainty(first: Ints, second: Ints) -> float:
    height, width = first.max() + 1, second.max() + 1
    table = np.bincount(first * width + second, minlength=height * width).reshape(height, width)
    return round(symmetrical_uncertainty(table.astype(np.float64)), 12)


def _best_first(merit: Callable[[Subset], float], n_columns: int) -> Subset:
    """Grow the most promising subset by one column, until `PATIENCE` tries in a row fail."""
    best: Subset = ()
    merits, waiting, failures = {best: 0.0}, [best], 0
    while waiting and failures < PATIENCE:
        parent, *waiting = waiting
        failures += 1
        for column in range(n_columns):
            if (child := tuple(sorted({*parent, column}))) not in merits:
                merits[child] = merit(child)
                waiting.append(child)
                if merits[child] > merits[best] + LEAST_IMPROVEMENT:
                    best, failures = child, 0
        waiting = sorted(waiting, key=merits.__getitem__, reverse=True)[:PATIENCE]
    return best
