"""What a query leaves out: itself, or every row of its own group."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oddflow.kernels.arrays import Ints
from oddflow.neighbors.dedupe import Duplicates
from oddflow.neighbors.tree import Tree
from oddflow.neighbors.walk import SHARED, Owners


@dataclass(frozen=True)
class Exclusion:
    """The walk skips what a query's group owns whole; `own_rows` counts its rows elsewhere."""

    owners: Owners
    own_rows: Callable[[Ints, Ints], Ints] | None = None


def nothing(tree: Tree) -> Exclusion:
    return Exclusion(Owners(np.full(tree.ends[0], SHARED), np.full(len(tree.ends), SHARED)))


def itself(tree: Tree, weights: Ints) -> Exclusion:
    """Leave out one row of a point, where the query's group is the number of that point."""
    points = np.where(weights == 1, np.arange(len(weights)), SHARED)
    owners = Owners(points, np.full(len(tree.ends), SHARED))
    return Exclusion(owners, lambda points, groups: (points == groups).astype(np.int64))


def own_group(tree: Tree, runs: Duplicates, groups: Ints, *, count_copies: bool) -> Exclusion:
    """Leave out the rows of a group. A point that other groups have too stays, with their rows."""
    point_of_row = runs.run_of_row
    points = groups[runs.first_rows]
    points[point_of_row[groups != points[point_of_row]]] = SHARED
    changes = np.cumsum(np.diff(points, prepend=points[0]) != 0)
    uniform = changes[tree.starts] == changes[tree.ends - 1]
    owners = Owners(points, np.where(uniform, points[tree.starts], SHARED))
    if not count_copies:
        return Exclusion(owners)
    names, numbers = np.unique(groups, return_inverse=True)
    pairs = np.sort(point_of_row * len(names) + numbers)

    def own_rows(points: Ints, groups: Ints) -> Ints:
        numbers = np.searchsorted(names, groups).clip(max=len(names) - 1)
        wanted = points * len(names) + numbers
        found = np.searchsorted(pairs, wanted, "right") - np.searchsorted(pairs, wanted)
        return np.where(names[numbers] == groups, found, 0)

    return Exclusion(owners, own_rows)
