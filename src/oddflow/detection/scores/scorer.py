"""Scores a log's points against the ordinary points of the log and of a baseline."""

from functools import cached_property

import numpy as np
import polars as pl

from oddflow.detection import tuning
from oddflow.detection.scores.ordinary import ordinary_points
from oddflow.detection.scores.reference import Comparison, Points, Reference
from oddflow.detection.space.grid import is_measured
from oddflow.kernels.arrays import Array


class Scorer:
    """With a baseline, most of a score comes from the baseline alone.

    An attack on many hosts then cannot vouch for itself. The rest also lets the log vouch, so that
    a short baseline, or another sensor's, does not make everything look new. A baseline has no say
    about a point that lies out along an axis that it never measured.
    """

    def __init__(self, points: pl.DataFrame, baseline: pl.DataFrame | None, trust: float) -> None:
        self.trust, self._points = trust, Points.of(points)
        self._today, self._baseline = ordinary_points(self._points), None
        if baseline is not None and len(baseline):
            # A baseline keeps no activities, so a point of one host is taken to be one activity.
            number = pl.int_range(1, pl.len() + 1, dtype=pl.UInt64)
            owner = pl.when(pl.col("sources") == 1).then(number)
            self._baseline = Points.of(baseline.with_columns(owner=owner))

    def scores(self, points: pl.DataFrame | None = None) -> Array:
        """Score some points, or else the log's own."""
        shares = [weight * each.scores() for each, weight in self.compare(points)]
        return np.asarray(np.sum(shares, axis=0))

    def compare(self, points: pl.DataFrame | None = None) -> list[tuple[Comparison, Array]]:
        """Give each comparison with its weight for each point."""
        queries = self._points if points is None else Points.of(points)
        if self._baseline is None:
            return [(self._own.compare(queries), np.ones(len(queries.places)))]
        measured = is_measured(self._baseline.table)
        unmeasured = ~measured & is_measured(queries.table, "behavior")
        is_known = np.linalg.norm(queries.places[:, unmeasured], axis=1) < tuning.NOTABLE_STRENGTH
        share = tuning.BASELINE_SHARE * self.trust * is_known
        known = Points(queries.table, queries.places * measured)
        weighted = [(self._earlier.compare(known), share)] if self.trust else []
        weighted.append((self._both.compare(known), is_known - share))
        if not is_known.all():
            weighted.append((self._own.compare(queries), 1.0 - is_known))
        return weighted

    def baseline_scores(self) -> Array | None:
        """Score the baseline's own points, each left out, if the baseline is trusted in full."""
        if self.trust < 1 or self._baseline is None:
            return None
        points = self._baseline[~self._baseline.table["background"].to_numpy()]
        return self._earlier.compare(points).scores()

    @cached_property
    def _own(self) -> Reference:
        return Reference(self._today)

    @cached_property
    def _earlier(self) -> Reference:
        assert self._baseline is not None
        return Reference(ordinary_points(self._baseline))

    @cached_property
    def _both(self) -> Reference:
        earlier = self._earlier.points
        # What hosts began to do today vouches for less: one vote each time that they double.
        votes = pl.col("sources").log(2).ceil().clip(1).cast(pl.Int64)
        shared = [name for name in earlier.table.columns if name in self._today.table]
        tables = [earlier.table[shared], self._today.table[shared].with_columns(votes)]
        places = [earlier.places, self._today.places * is_measured(earlier.table)]
        return Reference(Points(pl.concat(tables, how="vertical_relaxed"), np.vstack(places)))
