"""What every way of writing rows offers. Each syntax is one module of this package."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.readers.text.lines import Lines

MAX_COLUMNS = 5000
MIN_COMPILED_BYTES = 2 << 20


def is_worth_compiling(lines: Lines) -> bool:
    """The compiled passes beat Polars' parsers, but seldom by as much as numba takes to start."""
    return len(lines.data) >= MIN_COMPILED_BYTES and "numba" in sys.modules


@dataclass(frozen=True)
class Coded:
    """A column as its distinct cells, in order of appearance, and which each row has.

    A few cells may be listed twice.
    """

    distinct: pl.Series
    codes: pl.Series

    def map(self, read: Callable[[pl.Series], pl.Series]) -> "Coded":
        return Coded(read(self.distinct), self.codes)

    def take(self, rows: NDArray[np.int64]) -> "Coded":
        """Keep some rows, and only the cells that they have."""
        codes = self.codes.to_numpy()[rows]
        kept = pl.Series(codes).unique(maintain_order=True)
        renumbered = np.empty(len(self.distinct), np.uint32)
        renumbered[kept.to_numpy()] = np.arange(len(kept))
        return Coded(self.distinct.gather(kept), pl.Series(renumbered[codes]))

    def cells(self) -> pl.Series:
        if len(self.distinct) == len(self.codes):
            return self.distinct
        if len(self.distinct) == 1:
            return self.distinct.new_from_index(0, len(self.codes))
        return self.distinct.gather(self.codes)


@dataclass(frozen=True)
class Cells:
    """The rows of a chunk, and the lines that are not rows."""

    frame: pl.DataFrame
    numbers: NDArray[np.int64]  # The line of each row.
    misfits: NDArray[np.int64]  # Lines that have the wrong shape. Empty lines are among them.
    coded: Mapping[str, Coded] = field(default_factory=dict)  # Some of the columns, once more.

    @classmethod
    def of(
        cls,
        columns: Mapping[str, pl.Series | Coded],
        numbers: NDArray[np.int64],
        misfits: NDArray[np.int64],
    ) -> "Cells":
        coded = {name: each for name, each in columns.items() if isinstance(each, Coded)}
        frame = pl.DataFrame({**columns, **{name: each.cells() for name, each in coded.items()}})
        return cls(frame, numbers, misfits, coded)


class Syntax(Protocol):
    """Splits lines into cells. `names` are the columns that the header gave."""

    @property
    def name(self) -> str: ...

    @property
    def decimal_mark(self) -> str | None: ...

    def first_row(self, lines: Lines, names: Sequence[str]) -> Mapping[str, object]:
        """Give the cells of the first line, by column."""

    def read(self, lines: Lines, names: Sequence[str], wanted: Mapping[str, pl.DataType]) -> Cells:
        """Read some columns, with the types asked for if every cell has them, or else as text."""

    def describe_misfit(self, line: str, names: Sequence[str]) -> str:
        """Say why a line is not a row."""


@runtime_checkable
class KeyedSyntax(Syntax, Protocol):
    """A syntax in which each row names its own cells, and may leave out those that are empty."""

    @property
    def row_pattern(self) -> str:
        """How a row begins."""

    def sample(self, lines: Lines, count: int) -> dict[str, object]:
        """Give each key of `count` lines, from the first on and evenly spread, with a value."""
