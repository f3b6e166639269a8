"""Ranges of addresses as numbers, so that any count of them is one sorted search."""

from dataclasses import dataclass

import polars as pl

from oddflow.net.addresses import IPV4
from oddflow.triage.indicators.values import IPV4_AS_IPV6, bounds

_BOUNDS = pl.Schema({"first": pl.UInt128(), "last": pl.UInt128()})


def numbered(texts: pl.Series) -> pl.DataFrame:
    """Give the `first` and `last` address of each address or range, or nulls."""
    address, prefix = texts.str.splitn("/", 2).struct.unnest()
    bits = prefix.fill_null("32").cast(pl.Int64, strict=False)
    is_plain = (address.str.contains(IPV4) & bits.is_between(0, 32)).fill_null(False)
    a, b, c, d = address.str.split_exact(".", 3).struct.unnest().cast(pl.Int64, strict=False)
    number, size = ((a * 256 + b) * 256 + c) * 256 + d + IPV4_AS_IPV6, 2 ** (32 - bits.clip(0, 32))
    first = number - number % size
    table = pl.select(
        first=pl.when(is_plain).then(first), last=pl.when(is_plain).then(first + size - 1)
    )
    table = table.cast(_BOUNDS)
    if not len(rows := (~is_plain & texts.is_not_null()).arg_true()):
        return table
    others = [bounds(text) or (None, None) for text in texts.gather(rows)]
    wide = pl.DataFrame(others, _BOUNDS, orient="row").with_columns(row=rows)
    return table.with_row_index("row").update(wide, on="row").sort("row").drop("row")


@dataclass(frozen=True)
class Ranges:
    """Ranges that may overlap."""

    reach: pl.DataFrame  # In order of `first`: the range that reaches furthest so far.

    @classmethod
    def of(cls, ranges: pl.DataFrame) -> "Ranges":
        """Index a table that has the columns of `numbered`."""
        ranges = ranges.sort("first", "last", descending=[False, True])
        goes_further = (pl.col("last") > pl.col("last").cum_max().shift()).fill_null(True)
        return cls(ranges.filter(goes_further))

    def holding(self, addresses: pl.Series) -> pl.DataFrame:
        """Give each `address` that is in a range, with that range's columns."""
        addresses = addresses.clear() if self.reach.is_empty() else addresses
        asked = pl.DataFrame({"address": addresses, "number": numbered(addresses)["first"]})
        asked = asked.drop_nulls()
        after = self.reach["first"].search_sorted(asked["number"], "right")
        asked, after = asked.filter(after > 0), after.filter(after > 0)
        found = asked.hstack(self.reach[after - 1])
        return found.filter(pl.col("number") <= pl.col("last")).drop("number", *_BOUNDS)
