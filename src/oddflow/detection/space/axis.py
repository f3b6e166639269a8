"""What an axis is: a measure of a conversation, a scale for it, and words to state it in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import polars as pl

from oddflow.readers.records import RecordType
from oddflow.units import count_text, duration_text, size_text

Row = dict[str, Any]
Words = str | Callable[[Row], str]


@dataclass(frozen=True, kw_only=True)
class Axis:
    """One way in which conversations can differ.

    Behaviour is what a conversation does. Context is where it does it, and counts in proportion
    to behaviour. The side keeps what remote hosts start apart from what local hosts start.
    """

    name: str  # It is stored in models and marks.
    label: str
    unit: str
    about: str  # For the manual.
    role: Literal["behavior", "context", "side"] = "behavior"
    measure: pl.Expr | None = None  # The real value, unless it is the column `name` already.
    scale: pl.Expr  # Zero for the dullest. It may use the columns of `columns.EXAMPLE`.
    weight: float  # Score for each unit of the scale.
    phrase: Words = "{}"  # A clause about the source. In text, {} stands for the amount.
    neighbor_phrase: Words = "{}"
    amounts: Mapping[float, str] | Callable[[Row], str] = field(default_factory=dict)
    logged: Callable[[Row], float] | None = None  # The value before any discount, as in the log.
    less_is_odder: bool = False
    needs: tuple[RecordType, ...] = ()  # A log measures it only if it has one of these, if any.
    is_scored: bool = True  # Otherwise it only decides who is a neighbour.

    @cached_property
    def position(self) -> pl.Expr:
        return self.weight * self.scale

    def amount(self, row: Row) -> str:
        """Word the value, in its unit unless `amounts` has words for it."""
        if callable(self.amounts):
            return self.amounts(row)
        if (value := row[self.name]) in self.amounts:
            return self.amounts[value]
        if self.unit in ("bytes", "seconds"):
            return size_text(value) if self.unit == "bytes" else duration_text(value)
        return count_text(value, self.unit.removesuffix("s"))

    def as_logged(self, row: Row) -> Row:
        return row | {self.name: self.logged(row)} if self.logged else row

    def clause(self, row: Row) -> str:
        return self._say(self.phrase, self.as_logged(row))

    def neighbor_clause(self, row: Row) -> str:
        return self._say(self.neighbor_phrase, row)

    def _say(self, words: Words, row: Row) -> str:
        return words(row) if callable(words) else words.format(self.amount(row))


def doublings(name: str, low: float, high: float) -> pl.Expr:
    """Rise by 1 each time that a value doubles, from `low` up to `high`."""
    return (pl.col(name).cast(pl.Float64).clip(low, high) / low).log(2)


def scarcity(name: str, common: int) -> pl.Expr:
    """Fall from 1 to 0 as a count rises from 1 to `common`."""
    return 1 - pl.col(name).clip(1, common).log(common)
