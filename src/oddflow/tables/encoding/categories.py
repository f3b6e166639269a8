"""A column of text as coordinates."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.readers.text.frames import as_text


def as_categories(cells: pl.Series) -> pl.Series:
    """Read a column as text without case or padding. A missing cell is the empty text."""
    cells = cells.alias("value")  # Polars would read a name such as "*" as a pattern.
    return as_text(cells).str.strip_chars().str.to_lowercase().fill_null("")


@dataclass(frozen=True)
class TextColumn:
    """A 0/1 coordinate for each category and one for all others, or else one integer code.

    An unseen value is therefore as far from each category as they are from each other. `complete`
    is false if training had more categories than were kept; the rest then count as others too.
    """

    name: str
    categories: tuple[str, ...]
    one_hot: bool
    complete: bool = True

    @classmethod
    def fit_one_hot(cls, cells: pl.Series, max_categories: int) -> Self:
        """Keep the commonest categories. The order of the rows makes no difference."""
        counts = as_categories(cells).value_counts()
        complete = counts.height <= max_categories
        if not complete:  # A value seen once in such a column is an identifier.
            counts = counts.filter(pl.col("count") > 1)
        kept = counts.sort("count", "value", descending=[True, False]).head(max_categories)
        return cls(cells.name, tuple(kept["value"]), one_hot=True, complete=complete)

    @classmethod
    def fit_codes(cls, cells: pl.Series) -> Self:
        """Number the categories from 0, by first appearance."""
        categories = as_categories(cells).unique(maintain_order=True)
        return cls(cells.name, tuple(categories), one_hot=False)

    @property
    def width(self) -> int:
        return len(self.categories) + 1 if self.one_hot else 1

    @property
    def constant(self) -> bool:
        """Whether training held one value only."""
        return self.complete and len(self.categories) == 1

    def codes(self, cells: pl.Series) -> NDArray[np.int64]:
        """Give each cell's place in `categories`, or their number if it is not among them."""
        known = as_categories(cells).cast(pl.Enum(self.categories), strict=False)
        return known.to_physical().cast(pl.Int64).fill_null(len(self.categories)).to_numpy()

    def encode(self, cells: pl.Series, out: NDArray[np.float64]) -> None:
        """Fill `out`, which holds zeros and has shape (n_rows, width)."""
        if self.one_hot:
            out[np.arange(len(out)), self.codes(cells)] = 1
        else:
            out[:, 0] = self.codes(cells)
