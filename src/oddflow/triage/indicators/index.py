"""The indicators of several lists, ready to be looked up."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from oddflow.net.domains import ADDRESS_PATTERN
from oddflow.storage.atomic import StrPath
from oddflow.triage.indicators.lists import IndicatorList, read_lists
from oddflow.triage.indicators.ranges import Ranges, numbered
from oddflow.triage.indicators.values import PARTS

_COLUMNS = pl.Schema({**PARTS, "label": pl.String(), "list": pl.String()})
_SEEN, _VALUE = pl.col("seen"), pl.col("value")


@dataclass(frozen=True)
class Indicators:
    """Logs name far fewer things than lists do, so a look-up hashes the logs' side alone."""

    exact: pl.DataFrame
    ranges: Ranges

    @classmethod
    def of(cls, lists: Iterable[IndicatorList]) -> "Indicators":
        tables = (each.table.with_columns(list=pl.lit(each.name)) for each in lists)
        table = pl.concat([_COLUMNS.to_frame(), *tables])
        ranges = table.filter(type="range")
        return cls(
            table.filter(pl.col("type") != "range"),
            Ranges.of(ranges.hstack(numbered(ranges["value"]))),
        )

    @classmethod
    def read(cls, paths: Iterable[StrPath]) -> "Indicators":
        return cls.of(read_lists(paths))

    def __bool__(self) -> bool:
        return not (self.exact.is_empty() and self.ranges.reach.is_empty())

    def about(self, seen: pl.Series) -> pl.DataFrame:
        """Pair each `seen` address, name or fingerprint with the indicators that cover it.

        A domain covers its subdomains, and a URL its own host. Ports and paths are not compared.
        """
        seen = seen.unique().drop_nulls().alias("seen")
        is_address = seen.str.contains(ADDRESS_PATTERN)
        keys = pl.concat(
            [seen.to_frame().with_columns(value=_SEEN), *_parents(seen.filter(~is_address))]
        )
        found = keys.join(self.exact.filter(_VALUE.is_in(keys["value"].implode())), "value")
        found = found.filter((_SEEN == _VALUE) | (pl.col("type") == "domain"))
        in_ranges = self.ranges.holding(seen.filter(is_address)).rename({"address": "seen"})
        found = pl.concat([found, in_ranges], how="diagonal")
        return found.unique(["seen", *PARTS, "list"], keep="first", maintain_order=True)


def _parents(names: pl.Series) -> Iterable[pl.DataFrame]:
    level = names.to_frame().with_columns(value=_SEEN)
    while len(level):
        level = level.with_columns(value=_VALUE.str.splitn(".", 2).struct[1])
        yield (level := level.filter(_VALUE.str.contains(".", literal=True)))
