"""The evidence against a row: distance from normal rows, crowding, and a vote for attacks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Floats, Ints
from oddflow.neighbors.neighborhoods import Neighborhoods
from oddflow.neighbors.search import Search
from oddflow.scoring.costs import class_precedence
from oddflow.scoring.votes import Ballots
from oddflow.tables.encoding.categories import TextColumn
from oddflow.tables.encoding.encoder import Encoder
from oddflow.tables.estimators.hybrid.references import (
    N_NEIGHBORS,
    IndexedRows,
    Space,
    TrainingRows,
)
from oddflow.tables.estimators.reasons.contrast import Contrast
from oddflow.tables.scoring.distance_by_column import distance_by_column
from oddflow.tables.scoring.feature_weights import (
    SAMPLE_SIZE,
    joint_steadiness,
    relevance,
    steadiness,
)
from oddflow.tables.scoring.tail_score import TailScore

# A row within this squared distance of another counts as an exact copy of it.
_COPY_SQUARE = 1e-10
_RARE_VALUES, _RARE_SHARE = 2, 0.005
_CROWDING_FLOOR = 0.1  # As a share of normal rows' mean distance.


@dataclass(frozen=True)
class Distance:
    """How far a row lies from its nearest normal rows. Attacks play no part in it."""

    normal: IndexedRows

    @classmethod
    def fit(cls, normal: TrainingRows, shuffled: Ints, n_jobs: int | None) -> Self:
        encoder = Encoder.fit(normal.frame, scaling="squashed")
        sample = encoder.transform(normal.frame[shuffled[:SAMPLE_SIZE]])
        weights = steadiness(sample, n_jobs=n_jobs)
        for place, column in enumerate(encoder.columns):
            own = encoder.sources == place
            # Rare values would each get a high weight, and cause all the false alarms between them.
            if isinstance(column, TextColumn) and _has_long_tail(sample[:, own]):
                weights[own] = joint_steadiness(weights[own])
        return cls(IndexedRows(normal, Space(encoder, weights), n_jobs))

    @property
    def encoder(self) -> Encoder:
        return self.normal.space.encoder

    @cached_property
    def contrast(self) -> Contrast:
        return Contrast(self.encoder, self.normal.index, self.normal.rows.frame)

    def measure(self, frame: pl.DataFrame, *, without: Ints | None = None) -> "Distances":
        index, queries = self.normal.index, self.normal.space.place(frame)
        search = self.normal.search(queries, without=without)
        squares = search.map(lambda found: distance_by_column(found, index, queries).sum(axis=1))
        return Distances(np.maximum(squares, _COPY_SQUARE), queries, search)


@dataclass(frozen=True)
class Distances:
    """Squared distances from the normal rows, with the search that gave them."""

    squares: Floats
    queries: Floats
    search: Search


@dataclass(frozen=True)
class Crowding:
    """A row's distance from normal rows, over its distance from a sample of unlabelled traffic.

    A new attack is many rows that resemble each other more than they resemble any normal row.
    """

    traffic: IndexedRows
    floor: float  # Added to the divisor, which is 0 for a row with many copies.
    tail_score: TailScore

    @classmethod
    def fit(cls, traffic: IndexedRows, normal: Distances) -> Self:
        floor = _CROWDING_FLOOR * float(np.sqrt(normal.squares).mean())
        return cls(traffic, floor, TailScore.fit(_crowding(traffic, floor, normal)))

    def scores(self, distances: Distances) -> Floats:
        return self.tail_score(_crowding(self.traffic, self.floor, distances))


def _crowding(traffic: IndexedRows, floor: float, distances: Distances) -> Floats:
    gaps, _ = traffic.index.search(distances.queries, N_NEIGHBORS + 1).nearest_rows()
    is_in_traffic = gaps[:, :1] ** 2 <= _COPY_SQUARE  # Such a row is not its own neighbour.
    to_others = np.where(is_in_traffic, gaps[:, 1:], gaps[:, :-1]).mean(axis=1)
    return np.asarray(np.sqrt(distances.squares) / (to_others + floor))


@dataclass(frozen=True)
class Vote:
    """The nearest normal rows against the nearest attacks, where the two are best told apart."""

    normal: IndexedRows
    attacks: IndexedRows
    names: tuple[str, ...]
    name_of_row: Ints  # For each attack row, a place in `names`.

    @classmethod
    def fit(
        cls,
        rows: tuple[TrainingRows, TrainingRows],
        shuffled: tuple[Ints, Ints],
        names: pl.Series,
        *,
        n_probes: int,
        n_jobs: int | None,
    ) -> Self:
        """Learn from the normal rows and the attacks, in that order, and the attacks' names."""
        encoder = Encoder.fit(pl.concat(side.frame for side in rows))
        normal, attacks = (
            encoder.transform(side.frame[order[:SAMPLE_SIZE]])
            for side, order in zip(rows, shuffled, strict=True)
        )
        space = Space(encoder, relevance(normal, attacks, n_probes=n_probes, n_jobs=n_jobs))
        return cls(
            IndexedRows(rows[0], space, n_jobs),
            IndexedRows(rows[1], space, n_jobs),
            names=tuple(names.unique().sort()),
            name_of_row=names.rank("dense").cast(pl.Int64).to_numpy() - 1,
        )

    def measure(self, frame: pl.DataFrame, *, without: Ints | None = None) -> "Poll":
        queries = self.normal.space.place(frame)
        against = self.normal.search(queries, without=without).map(_total_votes)
        search = self.attacks.search(queries)
        return Poll(self, search.map(_total_votes) / against, search)

    @cached_property
    def ballots(self) -> Ballots:
        return Ballots.count(self.attacks.index.point_of_row, self.name_of_row, len(self.names))


@dataclass(frozen=True)
class Poll:
    """The attacks' votes over the normal rows' votes, with the search among the attacks."""

    vote: Vote
    odds: Floats
    search: Search

    def winners(self) -> pl.Series:
        """Name the attack that has most of the attacks' vote."""
        return pl.Series(self.vote.names).gather(self._winning_places())

    def _winning_places(self) -> Ints:
        names, name_of_row, ballots = self.vote.names, self.vote.name_of_row, self.vote.ballots
        n_voters = min(N_NEIGHBORS, len(name_of_row))
        precedence = class_precedence(name_of_row, len(names))
        return self.search.map(
            lambda found: ballots.winners(found, n_voters, "distance", precedence=precedence)
        )

    def shares(self) -> Floats:
        """Give each attack's share of the attacks' vote. The winner of a tie is just ahead."""
        ballots, n_voters = self.vote.ballots, min(N_NEIGHBORS, len(self.vote.name_of_row))
        shares = self.search.map(lambda found: ballots.shares(found, n_voters, "distance"))
        shares[np.arange(len(shares)), self._winning_places()] += 1e-9
        return shares

    def nearest_attacks(self) -> pl.Series:
        return self.vote.attacks.nearest_numbers(self.search)


def _has_long_tail(one_hot: Floats) -> bool:
    """Tell whether many rows of a text column have too few of their value to be neighbours."""
    counts = one_hot.sum(axis=0)
    rare = counts[(counts > 0) & (counts <= N_NEIGHBORS)]
    return len(rare) > _RARE_VALUES and int(rare.sum()) > _RARE_SHARE * len(one_hot)


def _total_votes(found: Neighborhoods) -> Floats:
    """Add up a class's votes, each the inverse of a squared distance.

    Every exact copy of the query votes. Other rows share what is left of five votes, so that
    thousands of identical rows at a distance weigh no more than five.
    """
    squares = found.distances**2
    exact = found.counts * (squares <= _COPY_SQUARE)
    others = found.counts - exact
    places_left = np.maximum(N_NEIGHBORS - found.sum(exact), 0)
    share = np.minimum(places_left / np.maximum(found.sum(others), 1), 1)
    return found.sum((exact + others * share[found.owners]) / np.maximum(squares, _COPY_SQUARE))
