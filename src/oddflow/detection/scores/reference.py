"""How far a point goes beyond its nearest neighbours."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from oddflow.detection import tuning
from oddflow.detection.space.grid import excess_over, origins, positions
from oddflow.kernels.arrays import Array
from oddflow.neighbors.index import NeighborIndex
from oddflow.neighbors.neighborhoods import Neighborhoods
from oddflow.scoring.nndv import NNDVReference, nndv

NOTHING = -1  # The example of a neighbour that is no traffic at all.


@dataclass(frozen=True)
class Points:
    """Rows that have an `owner`, with their positions."""

    table: pl.DataFrame
    places: Array

    @classmethod
    def of(cls, table: pl.DataFrame) -> "Points":
        return cls(table, positions(table))

    def __getitem__(self, chosen: Array) -> "Points":
        return Points(self.table.filter(chosen), self.places[chosen])

    @property
    def owners(self) -> Array:
        """The key of each point's activity, or 0 if it has several."""
        return self.table["owner"].fill_null(0).to_numpy()


class Reference:
    """Points to be compared with, each with the number of its `sources`.

    No traffic at all is normal too. It fills in for neighbours where a log has too few.
    """

    def __init__(self, points: Points) -> None:
        # Each host has one vote at a point, so none can vouch for a point by repeating itself.
        votes = points.table["sources"].clip(1, tuning.N_NEIGHBORS).to_numpy()
        rows = np.repeat(np.arange(len(votes)), votes)
        filling = np.repeat(origins(), tuning.N_NEIGHBORS + 1, axis=0)
        self.points, self._places = points, np.vstack([points.places[rows], filling])
        self._examples = np.append(rows, np.full(len(filling), NOTHING))
        self._owners = np.unique(np.append(points.owners, np.uint64(0)))
        groups = np.append(self._groups_of(points.owners)[rows], np.full(len(filling), -1))
        groups = np.where(groups < 0, len(self._owners) + np.arange(len(groups)), groups)
        self._index = NeighborIndex(self._places, groups=groups)

    def compare(self, queries: Points) -> "Comparison":
        """Find the neighbours of each query, outside the activity that owns it."""
        groups = self._groups_of(queries.owners)
        found = self._index.search(queries.places, tuning.N_NEIGHBORS, groups=groups).gather()
        rows = self._index.first_row[found.points]
        excess = excess_over(queries.places[found.owners], self._places[rows])
        return Comparison(self, found, self._examples[rows], excess)

    @cached_property
    def rank_distances(self) -> Array:
        settings = {"n_neighbors": tuning.N_NEIGHBORS, "distance_rank": tuning.DISTANCE_RANK}
        return NNDVReference(self._index, **settings).rank_distances

    def _groups_of(self, owners: Array) -> Array:
        places = np.searchsorted(self._owners, owners).clip(max=len(self._owners) - 1)
        return np.where((self._owners[places] == owners) & (owners > 0), places, -1)


@dataclass(frozen=True)
class Comparison:
    """Queries beside their neighbours. Scores and reasons are both read from it."""

    reference: Reference
    found: Neighborhoods
    rows: Array  # The reference's point behind each entry of `found`, or NOTHING.
    excess: Array  # How far the query goes beyond each entry, on each axis.

    def mean_excess(self) -> Array:
        return self.found.mean(np.sqrt(np.einsum("ij,ij->i", self.excess, self.excess)))

    def scores(self) -> Array:
        """Blend the mean excess with NNDV, which discounts a query among scattered neighbours."""
        variance = nndv(
            self.found,
            self.reference.rank_distances,
            n_neighbors=tuning.N_NEIGHBORS,
            distance_rank=tuning.DISTANCE_RANK,
            signed=True,
        )
        distance = self.mean_excess()
        isolation = np.minimum(np.sign(variance) * np.sqrt(np.abs(variance)), distance)
        scores = (1 - tuning.NNDV_SHARE) * distance + tuning.NNDV_SHARE * isolation
        return np.asarray(scores.clip(0))
