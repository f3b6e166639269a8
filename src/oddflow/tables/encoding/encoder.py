"""A frame as a matrix of finite numbers, with the way back to its columns."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.errors import OddflowError
from oddflow.readers.text.frames import as_frame, select_columns
from oddflow.tables.encoding.categories import TextColumn
from oddflow.tables.encoding.numbers import NumberColumn, Scaling, as_numbers

Column = NumberColumn | TextColumn


@dataclass(frozen=True)
class Encoder:
    """How each of a table's columns becomes one or more coordinates.

    Examples
    --------
    >>> flows = pl.DataFrame({"bytes": [0, 50, 200], "service": ["dns", "dns", "ssh"]})
    >>> encoder = Encoder.fit(flows, scaling="minmax")
    >>> encoder.transform(pl.DataFrame({"service": ["irc"], "bytes": [100]})).tolist()
    [[0.5, 0.0, 0.0, 1.0]]
    >>> encoder.sources.tolist()
    [0, 1, 1, 1]
    """

    columns: tuple[Column, ...]

    @classmethod
    def fit(
        cls,
        table: Any,
        *,
        scaling: Scaling = "log",
        text: Literal["one-hot", "codes"] = "one-hot",
        max_categories: int = 100,
    ) -> Self:
        """Learn from a frame or an array.

        `scaling="log"` is a signed log1p followed by standard scaling. "squashed" then draws in
        the far tails, so that a column that is seldom used cannot drown the rest. Text is never
        scaled.
        """
        frame = as_frame(table)
        if frame.is_empty():
            raise OddflowError(f"the table has shape {frame.shape}. It needs rows and columns.")

        def fit_column(cells: pl.Series) -> Column:
            if holds_numbers(cells):
                return NumberColumn.fit(cells, scaling)
            if text == "codes":
                return TextColumn.fit_codes(cells)
            return TextColumn.fit_one_hot(cells, max_categories)

        return cls(tuple(map(fit_column, frame)))

    @property
    def names(self) -> list[str]:
        """The user's columns."""
        return [column.name for column in self.columns]

    @property
    def numeric(self) -> list[str]:
        """Those of them that hold numbers."""
        return [column.name for column in self.columns if isinstance(column, NumberColumn)]

    @property
    def sources(self) -> NDArray[np.intp]:
        """For each coordinate, the place in `columns` of the column that it comes from."""
        return np.repeat(np.arange(len(self.columns)), [column.width for column in self.columns])

    def select(self, table: Any, *, first_row: int = 0) -> pl.DataFrame:
        """Take the columns by name, reading text as numbers where training had numbers.

        Errors count rows from `first_row`.
        """
        frame = select_columns(table, self.names)
        for place, (column, kind) in enumerate(zip(self.columns, frame.dtypes, strict=True)):
            if isinstance(column, NumberColumn) and not kind.is_numeric():
                numbers = as_numbers(frame[:, place], first_row=first_row)
                frame.replace_column(place, pl.Series(column.name, numbers))
        return frame

    def transform(self, table: Any) -> NDArray[np.float64]:
        """Encode a table, matching its columns by name."""
        frame = select_columns(table, self.names)
        matrix = np.zeros((frame.height, len(self.sources)))
        start = 0
        for column, cells in zip(self.columns, frame, strict=True):
            column.encode(cells, matrix[:, start : start + column.width])
            start += column.width
        return matrix

    def cells(self, frame: pl.DataFrame) -> NDArray[np.float64]:
        """Give each column in its own units, with NaN for a gap, or as category codes."""
        values = [
            column.codes(cells) if isinstance(column, TextColumn) else as_numbers(cells)
            for column, cells in zip(self.columns, select_columns(frame, self.names), strict=True)
        ]
        return np.array(values, np.float64).T


def holds_numbers(cells: pl.Series) -> bool:
    """Tell a column of numbers from one of text, and refuse any other."""
    kind = cells.dtype
    if kind.is_numeric() or kind in (pl.Boolean, pl.Duration):
        return True
    if kind in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        return False
    raise OddflowError(
        f"column {cells.name!r} holds {kind}, not numbers or text. Drop or convert it."
    )
