"""How far a point goes beyond its nearest neighbours."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from oddflow.detection import tuning
from oddflow.detection.space.grid import excess_over
from oddflow.kernels.arrays import Array
from oddflow.neighbors.index import NeighborIndex
from oddflow.neighbors.neighborhoods import Neighborhoods
from oddflow.scoring.nndv import NNDVReference, nndv

NOTHING = -1  # The example of a neighbour that is no traffic at all.


class Reference:
    """Points to be compared with, given their positions and their `sources` and `owner`.

    No traffic at all is normal too. It fills in for neighbours where a log has too few.
    """

    def __init__(self, points: pl.DataFrame, positions: Array, origins: Array) -> None:
        # Each host has one vote at a point, so none can vouch for a point by repeating itself.
        rows = np.repeat(np.arange(len(points)), points["sources"].clip(1, tuning.N_NEIGHBORS))
        filling = np.repeat(origins, tuning.N_NEIGHBORS + 1, axis=0)
        self.points, self._positions = points, np.vstack([positions[rows], filling])
        self._examples = np.append(rows, np.full(len(filling), NOTHING))
        self._owners = points["owner"].drop_nulls().unique(maintain_order=True)
        groups = np.append(self._groups_of(points["owner"])[rows], np.full(len(filling), -1))
        groups = np.where(groups < 0, len(self._owners) + np.arange(len(groups)), groups)
        self._nndv = NNDVReference(
            NeighborIndex(self._positions, groups=groups),
            n_neighbors=tuning.N_NEIGHBORS,
            distance_rank=tuning.DISTANCE_RANK,
        )

    def compare(self, queries: Array, owners: pl.Series) -> "Comparison":
        """Find the neighbours of each query, outside the activity that owns it."""
        index = self._nndv.index
        found = index.search(queries, tuning.N_NEIGHBORS, groups=self._groups_of(owners)).gather()
        rows = index.first_row[found.points]
        excess = excess_over(queries[found.owners], self._positions[rows])
        variance = nndv(
            found,
            self._nndv.rank_distances,
            n_neighbors=tuning.N_NEIGHBORS,
            distance_rank=tuning.DISTANCE_RANK,
            signed=True,
        )
        return Comparison(self.points, found, self._examples[rows], excess, variance)

    def _groups_of(self, owners: pl.Series) -> Array:
        numbers = pl.int_range(len(self._owners), eager=True)
        return owners.replace_strict(self._owners, numbers, default=-1).fill_null(-1).to_numpy()


@dataclass(frozen=True)
class Comparison:
    """Queries beside their neighbours. Scores and reasons are both read from it."""

    examples: pl.DataFrame
    found: Neighborhoods
    rows: Array  # The example behind each entry of `found`, or NOTHING.
    excess: Array  # How far the query goes beyond each entry, on each axis.
    variance: Array  # Signed NNDV.

    def scores(self) -> Array:
        """Blend the mean excess with NNDV, which discounts a query among scattered neighbours."""
        distance = self.found.mean(np.linalg.norm(self.excess, axis=1))
        isolation = np.minimum(np.sign(self.variance) * np.sqrt(np.abs(self.variance)), distance)
        scores = (1 - tuning.NNDV_SHARE) * distance + tuning.NNDV_SHARE * isolation
        return np.asarray(scores.clip(0))
