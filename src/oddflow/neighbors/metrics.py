"""The distances. Each is a type of its own, so that one kernel source compiles for each.

`add_column` folds one column's differences into running totals, and `distance_from` turns a
finished total into a distance. Both rise with their input, which is all that the walk relies on.
"""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from oddflow.errors import OddflowError
from oddflow.kernels.arrays import Floats
from oddflow.kernels.simd import Vector, larger, magnitude, one_if_less

_LARGEST_MULTIPLIED_POWER = 32


class Euclidean(NamedTuple):
    power: float = 2.0

    def add_column(self, totals: Vector, gaps: Vector) -> Vector:
        return totals + gaps * gaps

    def distance_from(self, total: float) -> float:
        return math.sqrt(total)


class Squared(NamedTuple):
    """A multiple of the squared Euclidean distance. Between unit rows, half of it is cosine's."""

    scale: float
    power: float = 2.0

    def add_column(self, totals: Vector, gaps: Vector) -> Vector:
        return totals + gaps * gaps

    def distance_from(self, total: float) -> float:
        return total * self.scale


class Manhattan(NamedTuple):
    power: float = 1.0

    def add_column(self, totals: Vector, gaps: Vector) -> Vector:
        return totals + magnitude(gaps)

    def distance_from(self, total: float) -> float:
        return total


class Chebyshev(NamedTuple):
    power: float = math.inf

    def add_column(self, totals: Vector, gaps: Vector) -> Vector:
        return larger(totals, magnitude(gaps))

    def distance_from(self, total: float) -> float:
        return total


class Minkowski(NamedTuple):
    power: float

    def add_column(self, totals: Vector, gaps: Vector) -> Vector:
        sizes = magnitude(gaps)
        if self.power % 1 or self.power > _LARGEST_MULTIPLIED_POWER:
            return totals + sizes**self.power
        terms = sizes
        for _ in range(1, int(self.power)):
            terms = terms * sizes
        return totals + terms

    def distance_from(self, total: float) -> float:
        return math.pow(total, 1 / self.power)


class Hamming(NamedTuple):
    n_columns: float

    def add_column(self, totals: Vector, gaps: Vector) -> Vector:
        return totals + one_if_less(0.0, magnitude(gaps))

    def distance_from(self, total: float) -> float:
        return total / self.n_columns


Metric = Euclidean | Squared | Manhattan | Chebyshev | Minkowski | Hamming
_POWERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1, "chebyshev": math.inf}
_BY_POWER: dict[float, Metric] = {2: Euclidean(), 1: Manhattan(), math.inf: Chebyshev()}


def choose_metric(name: str, power: float, n_columns: int) -> Metric:
    """Find a metric by the name that scikit-learn gives it. Only "minkowski" reads `power`."""
    others: dict[str, Metric] = {
        "hamming": Hamming(float(n_columns)),
        "sqeuclidean": Squared(1.0),
        "cosine": Squared(0.5),
    }
    names = [*_POWERS, "minkowski", *others]
    if name not in names:
        raise OddflowError(f"metric is {name!r}; choose one of {', '.join(names)}.")
    if name in others:
        return others[name]
    power = _POWERS.get(name, power)
    if not isinstance(power, Real) or not power >= 1:
        raise OddflowError(f"The Minkowski power is {power!r}; use a number of at least 1.")
    return _BY_POWER.get(power, Minkowski(float(power)))


def unit_rows(matrix: Floats) -> Floats:
    """Scale rows to length 1, for cosine. A row of zeros points along one extra column."""
    units = np.zeros((len(matrix), matrix.shape[1] + 1))
    peaks = np.abs(matrix).max(axis=1, keepdims=True)  # Dividing by these first avoids overflow.
    np.divide(matrix, peaks, out=units[:, :-1], where=peaks > 0)
    units[:, -1:] = peaks == 0
    units /= np.sqrt(np.square(units).sum(axis=1, keepdims=True))
    return units


def total_at(metric: Metric, distance: float) -> float:
    """Undo `distance_from`, to within rounding."""
    if isinstance(metric, Euclidean | Minkowski):
        with np.errstate(over="ignore"):
            return float(np.float64(distance) ** metric.power)
    return distance / metric.distance_from(1.0)


def largest_value(metric: Metric, n_columns: int) -> float:
    """Give the largest size of a cell at which no total can overflow."""
    power = 1 if isinstance(metric, Chebyshev | Hamming) else metric.power
    return math.pow(1e308 / n_columns, 1 / power) / 2


def add_column(metric: Metric, totals: Vector, gaps: Vector) -> Vector:
    """The method of that name, for kernels."""
    return metric.add_column(totals, gaps)


def distance_from(metric: Metric, total: float) -> float:
    """The method of that name, for kernels."""
    return metric.distance_from(total)


@overload(add_column, strict=False, jit_options={"forceinline": True})  # type: ignore[untyped-decorator]
def _compiled_add_column(self: Any, totals: Any, gaps: Any) -> Any:
    return self.instance_class.add_column


@overload(distance_from, strict=False, jit_options={"forceinline": True})  # type: ignore[untyped-decorator]
def _compiled_distance_from(self: Any, total: Any) -> Any:
    return self.instance_class.distance_from
