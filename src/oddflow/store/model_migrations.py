"""How the contents of an older model become today's.

A model's layout is 1 plus the number of migrations that it has had. To rename, drop or reinterpret
a stored field, append a migration and never change an earlier one. A new field that has a default
needs none.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

Plain = dict[str, Any]
"""A dataclass as it is stored: its fields by name, with tables as Polars frames."""


@dataclass(frozen=True)
class Migration:
    """One change of layout. Each part gets the old values and gives the new."""

    name: str
    baseline: Callable[[Plain], Plain] = dict
    case: Callable[[Plain], Plain] = dict  # Of a mark, or of a recent incident.
    model: Callable[[Plain], Plain] = dict  # The whole, after those two.


def _with_names(old: Plain) -> Plain:
    """Give a baseline of addresses alone the columns that names brought."""
    unnamed = {
        "target": pl.lit(None, pl.String),
        "popularity": pl.lit(0, pl.UInt8),
        "asks_blocklist": False,
        "sample_rate": pl.lit(1, pl.UInt32),
    }
    # A point knew how many hosts it had, and the address of one.
    others = pl.int_ranges(1, pl.col("sources").clip(upper_bound=11)).cast(pl.List(pl.String))
    points = old["points"].with_columns(
        **unnamed,
        **dict.fromkeys(("dst_name", "kind"), pl.lit(None, pl.String)),
        network_size=pl.col("clients").max(),
        fan=pl.lit(0, pl.UInt8),
        voters=pl.concat_list("src_ip", others),
    )
    sites = old["destinations"].rename({"dst_ip": "host", "strangers": "unanswered_remotes"})
    return {
        "points": points,
        "habits": old["habits"].with_columns(
            **unnamed,
            internal=pl.col("dst_local") & pl.col("from_inside"),
            outbound=~pl.col("dst_local"),
        ),
        "sites": sites.with_columns(
            served_hosts=pl.lit(0, pl.UInt32),
            is_server=False,
            by_address=True,
            added=pl.lit(None, pl.Int64),
        ),
        "ports": old["ports"],
        "coverage": old["coverage"],
    }


MIGRATIONS: tuple[Migration, ...] = (
    Migration("rename lessons to periods", model=lambda old: old | {"periods": old["lessons"]}),
    Migration("know destinations by name", baseline=_with_names),
)

LAYOUT = 1 + len(MIGRATIONS)


def migrated_model(stored: Plain, layout: int) -> Plain:
    for step in MIGRATIONS[layout - 1 :]:
        parts = {
            "baseline": stored["baseline"] and step.baseline(stored["baseline"]),
            "marks": [mark | {"case": step.case(mark["case"])} for mark in stored["marks"]],
        }
        stored = step.model(stored | parts)
    return stored


def migrated_case(stored: Plain, layout: int) -> Plain:
    for step in MIGRATIONS[layout - 1 :]:
        stored = step.case(stored)
    return stored
