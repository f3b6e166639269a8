"""How the gaps between an incident's flows, or their sizes, are spread."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from oddflow.report.scan.plots import Tick, amount_text

_BARS = 48
_HEADROOM = 1.5  # The axis reaches this far past the 90th percentile.


@dataclass(frozen=True)
class Histogram:
    """Counts in equal steps from zero. The last also has all that lies beyond it."""

    counts: list[int]
    ticks: list[Tick]
    median: str

    @classmethod
    def of(cls, values: pl.Series, unit: str) -> "Histogram | None":
        """
        >>> sizes = Histogram.of(pl.Series([100] * 19 + [9_000]), "bytes")
        >>> sizes.median, sizes.counts[32], sizes.counts[-1], sizes.ticks[1]
        ('100 B', 19, 1, (66.67, '100 B'))
        """
        known = values.drop_nulls().to_numpy()
        if len(known) < 3 or not (top := _HEADROOM * float(np.quantile(known, 0.9))) > 0:
            return None
        counts, _ = np.histogram(known.clip(0, top), _BARS, (0, top))
        ticks = [
            (round(100 * at / top, 2), amount_text(at, unit)) for at in _round_values(top, unit)
        ]
        return cls(counts.tolist(), ticks, amount_text(float(np.median(known)), unit))


def _round_values(top: float, unit: str) -> list[float]:
    """Give a few multiples of 1, 2 or 5 below `top`, in the unit in which they will be written."""
    base = 3_600 if top > 14_400 else 60 if top > 900 else 1
    base = base if unit == "seconds" else 1
    power = base * 10.0 ** math.floor(math.log10(top / base / 5))
    step = next(power * n for n in (1, 2, 5, 10) if top / (power * n) <= 5)
    return [step * n for n in range(1, math.ceil(top / step))]
