"""Bursts of look-ups for domains that do not exist, and the one among them that does."""

import numpy as np
import polars as pl

from oddflow.detection import tuning
from oddflow.net.domains import Popularity
from oddflow.units import HOUR_US

_LENGTH = pl.col("domain").str.len_bytes()


def failed_bursts(conversations: pl.DataFrame) -> pl.DataFrame:
    """Give the `index` of each conversation in a burst, with `failed_domains` and `sequel`."""
    obscure = (
        conversations.lazy()
        .with_row_index()
        .filter(pl.col("domain").is_not_null(), pl.col("popularity") == Popularity.UNLISTED)
        .select("index", "source", "first", "domain", "dst_ip", "unregistered", "is_lookup")
        .collect()
    )
    failed = _in_bursts(obscure.filter("unregistered").sort("source", "first"))
    bursts = failed.group_by("source").agg(
        failed_domains=pl.n_unique("domain"), shortest=_LENGTH.min(), longest=_LENGTH.max()
    )
    # A generated name that resolves comes up among the others, and is as long as they are.
    sequels = (
        obscure.filter(~pl.col("unregistered"))
        .join(bursts, "source")
        .filter(_LENGTH.is_between("shortest", "longest"))
        .sort("first")
        .join_asof(
            failed.select("source", failure="first").sort("failure"),
            left_on="first",
            right_on="failure",
            by="source",
            strategy="nearest",
            tolerance=tuning.MAX_SEQUEL_DELAY_US,
            check_sortedness=False,
        )
        .drop_nulls("failure")
    )
    words = (
        pl.when("is_lookup")
        .then("domain")
        .otherwise(pl.format("{}, and it connected to {}", "domain", "dst_ip"))
    )
    earliest = sequels.sort("is_lookup", "first", "domain").unique("source", keep="first")
    members = pl.concat([failed.select("index", "source"), sequels.select("index", "source")])
    return members.join(bursts, "source").join(
        earliest.select("source", sequel=words), "source", "left"
    )


def _in_bursts(failed: pl.DataFrame) -> pl.DataFrame:
    """Keep the rows, which are in order, that are among enough from one source within an hour."""
    reach = tuning.MIN_SCAN_CONVERSATIONS - 1
    if len(failed) <= reach:
        return failed.clear()
    sources, firsts = failed["source"].to_numpy(), failed["first"].to_numpy()
    opens = (sources[reach:] == sources[:-reach]) & (firsts[reach:] - firsts[:-reach] <= HOUR_US)
    return failed.filter(np.convolve(opens, np.ones(reach + 1)) > 0)
