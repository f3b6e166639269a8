"""A column of numbers as coordinates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.errors import OddflowError

Scaling = Literal["log", "squashed", "standard", "minmax", "none"]

# How far a cell lies from the training data when it has no place on the column's scale.
NOVEL_DISTANCE = 3.0
# Larger values count as this one, so that sums of squares stay finite.
LARGEST = 1e100
# Squashing leaves values within this many deviations much as they are, and keeps the rest in order.
_KNEE = 3.0
_ROUNDING = 1e-15  # A column that varies by this share of its size is constant: 0.3 and 0.1 + 0.2.
_STATES: dict[str, Callable[[NDArray[np.float64]], NDArray[np.bool_]]] = {
    "missing": np.isnan,
    "inf": np.isposinf,
    "-inf": np.isneginf,
}


def as_numbers(cells: pl.Series, *, first_row: int = 0) -> NDArray[np.float64]:
    """Read a column as floats, with NaN for a missing cell."""
    if cells.dtype == pl.Duration:
        cells = cells.dt.total_microseconds() / 1e6
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64).to_numpy()
    text = cells.alias("value").cast(pl.String).str.strip_chars().replace("", None)
    numbers = text.cast(pl.Float64, strict=False)
    if (unread := (numbers.is_null() & text.is_not_null()).arg_true()).len():
        raise OddflowError(
            f"row {first_row + unread[0]}: {cells.name} is {text[unread[0]][:40]!r}, but held "
            "numbers in training. Correct the cell or leave it empty."
        )
    return numbers.to_numpy()


@dataclass(frozen=True)
class NumberColumn:
    """One coordinate, `(value - center) / spread`, and a 0/1 flag for each of `states`.

    `states` are those of missing, inf and -inf that training held. One that it did not hold lies
    `NOVEL_DISTANCE` beyond the training range. If the column never varied, any other value lies
    `NOVEL_DISTANCE` away, whatever its size: training says nothing about the column's unit.
    """

    name: str
    logarithmic: bool
    center: float = 0.0
    spread: float = 1.0
    low: float = 0.0
    high: float = 0.0
    states: tuple[str, ...] = ()
    squashed: bool = False

    @classmethod
    def fit(cls, cells: pl.Series, scaling: Scaling) -> Self:
        """Learn the column's scale. The order of the rows makes no difference."""
        values = np.sort(as_numbers(cells))
        finite = values[np.isfinite(values)]
        states = tuple(state for state, holds in _STATES.items() if holds(values).any())
        squashed = scaling == "squashed"
        column = cls(cells.name, squashed or scaling == "log", states=states, squashed=squashed)
        if not len(finite):
            return replace(column, spread=0.0)
        finite = column._compress(finite)
        low, high = float(finite[0]), float(finite[-1])
        if scaling != "none" and high - low <= _ROUNDING * abs(high):
            high = low
        if scaling == "none":
            center, spread = 0.0, 1.0
        elif scaling == "minmax" or low == high:
            center, spread = low, high - low
        else:
            center, spread = float(finite.mean()), float(finite.std())
        return replace(column, center=center, spread=spread, low=low, high=high)

    @property
    def width(self) -> int:
        return 1 + len(self.states)

    @property
    def constant(self) -> bool:
        """Whether training held one value only."""
        return self.spread == 0 and not self.states

    def encode(self, cells: pl.Series, out: NDArray[np.float64]) -> None:
        """Fill `out`, which holds zeros and has shape (n_rows, width)."""
        values = as_numbers(cells)
        out[:, 0] = self._scale(self._compress(values))
        if np.isfinite(values).all():
            return
        low, high = self._scale(np.array([self.low, self.high]))
        for state, holds in _STATES.items():
            rows = holds(values)
            edge, outward = (high, 1) if state == "inf" else (low, -1)
            if state in self.states:
                out[rows, 0] = edge
                out[rows, 1 + self.states.index(state)] = 1
            else:
                out[rows, 0] = edge + outward * NOVEL_DISTANCE

    def _compress(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.logarithmic:
            return np.copysign(np.log1p(np.abs(values)), values)
        return values.clip(-LARGEST, LARGEST)

    def _is_the_constant(self, values: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Compare with the column's one value, allowing for either to have been a float32."""
        if (is_equal := values == self.center).all():
            return np.asarray(is_equal)
        both = np.append(values, self.center)
        with np.errstate(over="ignore", invalid="ignore"):
            if self.logarithmic:
                both = np.copysign(np.expm1(np.abs(both)), both)
            short = both.astype(np.float32)
            is_short = np.abs(short - both) <= 1e-13 * np.abs(both)
            rounds_alike = (short[:-1] == short[-1]) & (is_short[:-1] | is_short[-1])
            is_close = np.abs(values - self.center) <= _ROUNDING * abs(self.center)
        return np.asarray(is_close | rounds_alike)

    def _scale(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.spread == 0:
            return np.where(self._is_the_constant(values), 0.0, NOVEL_DISTANCE)
        with np.errstate(over="ignore"):
            scaled = ((values - self.center) / self.spread).clip(-LARGEST, LARGEST)
        return _KNEE * np.arcsinh(scaled / _KNEE) if self.squashed else scaled
