"""What every way of writing rows offers. Each syntax is one module of this package."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.readers.text.lines import Lines

MAX_COLUMNS = 5000


@dataclass(frozen=True)
class Cells:
    """The rows of a chunk, and the lines that are not rows."""

    frame: pl.DataFrame
    numbers: NDArray[np.int64]  # The line of each row.
    misfits: NDArray[np.int64]  # Lines that have the wrong shape. Empty lines are among them.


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
