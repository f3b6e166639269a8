"""Scores a log's points against the ordinary points of the log and of a baseline."""

import numpy as np
import polars as pl

from oddflow.detection import tuning
from oddflow.detection.scores.ordinary import ordinary_points
from oddflow.detection.scores.reference import Comparison, Reference
from oddflow.detection.space.grid import is_measured, origins, positions
from oddflow.kernels.arrays import Array


class Scorer:
    """With a baseline, most of a score comes from the baseline alone.

    An attack on many hosts then cannot vouch for itself. The rest also lets the log vouch, so that
    a short baseline, or another sensor's, does not make everything look new. A baseline has no say
    about a point that lies out along an axis that it never measured.
    """

    def __init__(self, points: pl.DataFrame, baseline: pl.DataFrame | None, trust: float) -> None:
        self.trust, self._baseline = trust, baseline
        self._own = self._both = self._earlier = _reference(today := ordinary_points(points))
        if baseline is not None and len(baseline):
            # A baseline keeps no activities, so a point of one host is taken to be one activity.
            number = pl.int_range(pl.len(), dtype=pl.UInt64)
            self._baseline = baseline.with_columns(
                owner=pl.when(pl.col("sources") == 1).then(number)
            )
            self._earlier = _reference(earlier := ordinary_points(self._baseline))
            # What hosts began to do today vouches for less: one vote each time that they double.
            today = today.with_columns(pl.col("sources").log(2).ceil().clip(1).cast(pl.Int64))
            shared = [name for name in earlier.columns if name in today]
            self._both = _reference(
                pl.concat([earlier[shared], today[shared]], how="vertical_relaxed")
            )

    def baseline_scores(self) -> Array | None:
        """Score the baseline's own points, each left out, if the baseline is trusted in full."""
        if self.trust < 1 or self._earlier is self._own or self._baseline is None:
            return None
        points = self._baseline.filter(~pl.col("background"))
        return self._earlier.compare(positions(points), points["owner"]).scores()

    def compare(self, points: pl.DataFrame) -> list[tuple[Comparison, Array]]:
        """Give each comparison with its weight for each point."""
        queries, owners = positions(points), points["owner"]
        if self._earlier is self._own:
            return [(self._own.compare(queries, owners), np.ones(len(points)))]
        measured = is_measured(self._earlier.points)
        # Context counts in step with behaviour, so what matters is whether there is any behaviour.
        unknown = np.linalg.norm(queries * ~measured * is_measured(points, "behavior"), axis=1)
        is_known = unknown < tuning.NOTABLE_STRENGTH
        share = tuning.BASELINE_SHARE * self.trust * is_known
        weighted = [
            (self._earlier, queries * measured, share),
            (self._both, queries * measured, is_known - share),
            (self._own, queries, 1.0 - is_known),
        ]
        return [(each.compare(at, owners), weight) for each, at, weight in weighted if weight.any()]

    def scores(self, points: pl.DataFrame) -> Array:
        return np.asarray(sum(weight * each.scores() for each, weight in self.compare(points)))


def _reference(points: pl.DataFrame) -> Reference:
    return Reference(points, positions(points), origins())
