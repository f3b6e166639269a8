"""The score: how far a point goes beyond its nearest neighbours."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from oddflow.detection import tuning
from oddflow.detection.space.grid import is_measured, positions
from oddflow.kernels.groups import Array
from oddflow.neighbors.index import NeighborIndex
from oddflow.neighbors.neighborhoods import Neighborhoods
from oddflow.scoring.nndv import NNDVReference, nndv


class Reference:
    """Points to be compared with, from `oddflow.detection.space.points`."""

    def __init__(self, points: pl.DataFrame) -> None:
        # A point gets one more vote each time its hosts double. What many hosts do is thus normal,
        # while one host cannot vouch for a point by repeating itself.
        votes = (
            np.ceil(np.log2(points["sources"].to_numpy()))
            .clip(1, tuning.N_NEIGHBORS)
            .astype(np.int64)
        )
        self.points, self.rows = points, points[np.repeat(np.arange(len(points)), votes)]
        self.measured = is_measured(points)
        self.positions = np.repeat(positions(points), votes, axis=0)
        owners = self.rows["owner"]
        self._owners = owners.drop_nulls().unique(maintain_order=True)
        alone = len(self._owners) + np.arange(len(owners))
        groups = np.where(owners.is_null(), alone, self._groups_of(owners))
        index = NeighborIndex(self.positions, groups=groups)
        self._nndv = NNDVReference(
            index, n_neighbors=tuning.N_NEIGHBORS, distance_rank=tuning.DISTANCE_RANK
        )

    def compare(self, queries: Array, owners: pl.Series) -> "Comparison":
        """Find the neighbours of each query, outside the activity that owns it."""
        index, queries = self._nndv.index, queries * self.measured
        found = index.search(queries, tuning.N_NEIGHBORS, groups=self._groups_of(owners)).gather()
        rows = index.first_row[found.points]
        excess = np.maximum(queries[found.owners] - self.positions[rows], 0)
        # With too few local neighbours, strangers fill in. That must not make dull traffic odd.
        extent = np.linalg.norm(queries[:, :-1], axis=1)
        excess[:, -1] = np.minimum(excess[:, -1], extent[found.owners] / 2)
        with np.errstate(invalid="ignore"):  # An activity that is alone in a log has no neighbours.
            variance = nndv(
                found,
                self._nndv.rank_distances,
                n_neighbors=tuning.N_NEIGHBORS,
                distance_rank=tuning.DISTANCE_RANK,
                signed=True,
            )
        return Comparison(self.rows, found, rows, excess, variance)

    def _groups_of(self, owners: pl.Series) -> Array:
        numbers = pl.int_range(len(self._owners), eager=True)
        return owners.replace_strict(self._owners, numbers, default=-1).fill_null(-1).to_numpy()


@dataclass(frozen=True)
class Comparison:
    """Queries beside their neighbours. Scores and reasons are both read from it."""

    examples: pl.DataFrame
    found: Neighborhoods
    rows: Array  # The example behind each entry of `found`.
    excess: Array  # How far the query goes beyond each entry, on each axis.
    variance: Array  # Signed NNDV.

    def scores(self) -> Array:
        """Blend the mean excess with NNDV, which discounts a query among scattered neighbours."""
        # Doing less than the neighbours is no attack, so only the excess counts.
        distance = self.found.mean(np.linalg.norm(self.excess, axis=1))
        isolation = np.minimum(np.sign(self.variance) * np.sqrt(np.abs(self.variance)), distance)
        scores = (1 - tuning.NNDV_SHARE) * distance + tuning.NNDV_SHARE * isolation
        return np.asarray(np.nan_to_num(scores).clip(0))


class Scorer:
    """Scores a log's points against the log itself and, if there is one, a baseline.

    With a baseline, most of the score comes from the baseline alone, so that an attack on many
    hosts cannot vouch for itself. The rest also lets the log vouch, so that a short baseline,
    or another sensor's, does not make everything look new.
    """

    def __init__(self, points: pl.DataFrame, baseline: pl.DataFrame | None, trust: float) -> None:
        self.trust = trust
        if baseline is None or baseline.is_empty():
            self._references = [(Reference(points), 1.0)]
            return
        # A baseline keeps no activities, so a point of one host is taken to be one activity.
        number = pl.int_range(pl.len(), dtype=pl.UInt64)
        earlier = baseline.with_columns(owner=pl.when(pl.col("sources") == 1).then(number))
        shared = [name for name in earlier.columns if name in points]
        both = pl.concat([earlier[shared], points[shared]], how="vertical_relaxed")
        if not is_measured(earlier).all():
            both = points
        share = tuning.BASELINE_SHARE * trust
        self._references = [(Reference(earlier), share)] if trust else []
        self._references.append((Reference(both), 1 - share))

    def baseline_scores(self) -> Array | None:
        """Score the baseline's own points, each left out, if the baseline is trusted in full."""
        if self.trust < 1:
            return None
        reference, _ = self._references[0]
        points = reference.points.filter(~pl.col("background"))
        return reference.compare(positions(points), points["owner"]).scores()

    def compare(self, points: pl.DataFrame) -> list[tuple[Comparison, float]]:
        """Give each comparison with its weight."""
        queries, owners = positions(points), points["owner"]
        return [(each.compare(queries, owners), weight) for each, weight in self._references]

    def scores(self, points: pl.DataFrame) -> Array:
        return np.asarray(sum(weight * each.scores() for each, weight in self.compare(points)))
