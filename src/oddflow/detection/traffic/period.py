"""The time that a log covers, which neither its gaps nor a few wrong dates stretch."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from oddflow.detection import tuning
from oddflow.kernels.arrays import Array
from oddflow.readers.schema import START_US
from oddflow.units import HOUR_US, SECOND_US

_NEVER = np.iinfo(np.int64).max


def hourly_counts(records: pl.DataFrame) -> pl.DataFrame:
    """Count the records that start in each hour, and give the first and last start."""
    start = pl.col("start")
    return (
        records.lazy()
        .select(START_US)
        .group_by(hour=start // HOUR_US)
        .agg(first=start.min(), last=start.max(), count=pl.len().cast(pl.Int64))
        .collect()
    )


@dataclass(frozen=True)
class Period:
    """The stretches of time in which a log has traffic, as microseconds since 1970, in order."""

    firsts: Array
    lasts: Array
    has_strays: bool  # A few records start far from any stretch.

    @classmethod
    def of(cls, counts: Iterable[pl.DataFrame]) -> "Period":
        """Find the stretches, given some results of `hourly_counts`."""
        count = pl.col("count")
        is_apart = pl.col("first") - pl.col("last").cum_max().shift() > tuning.MIN_LOG_GAP_US
        stretches = (
            pl.concat(counts)
            .sort("first")
            .group_by(is_apart.fill_null(False).cum_sum().alias("stretch"), maintain_order=True)
            .agg(pl.min("first"), pl.max("last"), count.sum())
        )
        few = (count.max() * tuning.MAX_STRAY_SHARE).clip(upper_bound=tuning.MAX_STRAY_RECORDS)
        real = stretches.filter(count > few)
        return cls(real["first"].to_numpy(), real["last"].to_numpy(), len(real) < len(stretches))

    @property
    def first(self) -> int:
        return int(self.firsts[0])

    @property
    def last(self) -> int:
        return int(self.lasts[-1])

    @property
    def seconds(self) -> float:
        return float((self.lasts - self.firsts).sum() / SECOND_US)

    def near(self, records: pl.DataFrame) -> pl.DataFrame:
        """Keep the records that start in a stretch, or within a day of one."""
        is_near = self._is_near(records.select(START_US).to_series().to_numpy())
        return records if is_near.all() else records.filter(is_near)

    def count_far(self, counts: pl.DataFrame) -> int:
        """Count the records that `near` would drop, given their `hourly_counts`."""
        return int(counts["count"].filter(~self._is_near(counts["first"].to_numpy())).sum())

    def _is_near(self, starts: Array) -> Array:
        gap, hours = tuning.MIN_LOG_GAP_US, starts // HOUR_US
        following = np.searchsorted((self.lasts + gap) // HOUR_US, hours)
        return np.asarray(hours >= np.append((self.firsts - gap) // HOUR_US, _NEVER)[following])

    def without_strays(self, starts: Array, ends: Array) -> tuple[Array, Array]:
        """Move flows that lie outside every stretch to the nearer end of the period."""
        if not self.has_strays:
            return starts, ends
        following = np.searchsorted(self.lasts, starts)
        is_stray = ends < np.append(self.firsts, _NEVER)[following]
        shifts = is_stray * (starts.clip(self.first, self.last) - starts)
        return starts + shifts, ends + shifts
