"""Decisions that weigh one kind of mistake against another."""

import numpy as np

from oddflow.kernels.arrays import Array, Floats, Ints


def cost_matrix(
    n_classes: int, *, normal: int | Array, miss_cost: float, false_alarm_cost: float
) -> Floats:
    """Give the cost of each answer (column) for each true class (row).

    `normal` is the normal class's place, or a mask if there are several. Calling one attack by
    another's name costs the smaller of the two named costs.

    >>> cost_matrix(2, normal=0, miss_cost=5, false_alarm_cost=1)
    array([[0., 1.],
           [5., 0.]])
    """
    is_normal = np.zeros(n_classes, bool)
    is_normal[normal] = True
    costs = np.full((n_classes, n_classes), float(min(miss_cost, false_alarm_cost)))
    costs[np.ix_(~is_normal, is_normal)] = miss_cost
    costs[np.ix_(is_normal, ~is_normal)] = false_alarm_cost
    np.fill_diagonal(costs, 0)
    return costs


def cheapest(probabilities: Floats, costs: Floats, *, precedence: Floats) -> Ints:
    """Pick the class of least expected cost; a tie goes to the likelier, then by `precedence`."""
    return least(probabilities @ costs, -probabilities, precedence)


def least(*keys: Floats) -> Ints:
    """Find each row's column with the least first key; every later key settles remaining ties.

    Keys that differ only by rounding are tied, since the order of a sum must not decide a verdict.
    """
    running = np.ones(keys[0].shape, dtype=bool)
    for key in keys:
        values = np.where(running, key, np.inf)
        best = values.min(axis=1, keepdims=True)
        running &= values <= best + 1e-12 * np.abs(best)
        if np.count_nonzero(running) == len(running):
            break
    columns: Ints = running.argmax(axis=1)
    return columns


def class_precedence(classes: Ints, n_classes: int, *, weights: Floats | None = None) -> Floats:
    """Rank classes without regard to their names: the commonest first, then the first seen."""
    sizes = np.bincount(classes, weights, minlength=n_classes)
    first_seen = np.full(n_classes, len(classes))
    np.minimum.at(first_seen, classes, np.arange(len(classes)))
    return np.lexsort((first_seen, -sizes)).argsort().astype(np.float64)
