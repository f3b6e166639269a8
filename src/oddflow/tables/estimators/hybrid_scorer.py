"""Weighs the evidence against each row into one score, and words the verdict."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Floats, Ints
from oddflow.tables.encoding.labels import NORMAL
from oddflow.tables.estimators.evidence import Departure, Distance, Poll, Vote
from oddflow.tables.estimators.references import N_NEIGHBORS, Rows
from oddflow.tables.estimators.verdicts import UNKNOWN, reason, vote_text
from oddflow.tables.scoring.tail_score import Surprise

# Lesser odds add nothing, so what the vote does not need of the budget goes to the distance.
_LEAST_ODDS, _VOTE_WEIGHT = 0.25, 3.0
# A row far from everything has odds near 1, and takes an attack's name only by a clear margin.
_FAR, _CLEAR_ODDS = 2.0, 4.0
_MOST_PROBES, _MOST_HELD_OUT = 1000, 20_000
_COMMON_SHARE = 0.02


@dataclass(frozen=True)
class HybridScorer:
    """All that a detector has learned. No part of it depends on the false-alarm budget."""

    distance: Distance
    vote: Vote | None
    surprise: Surprise
    normal_scores: Floats  # Of distinct normal rows, each judged as if it were new.

    @classmethod
    def fit(
        cls, table: pl.DataFrame, names: pl.Series, random: np.random.Generator, n_jobs: int | None
    ) -> Self:
        """Learn from a table and its attacks' names, which are null for normal rows."""
        normal = Rows.pick(table, names.is_null().to_numpy())
        held_out = shuffled = normal.shuffled(random)
        distance, vote = Distance.fit(normal, shuffled, n_jobs), None
        if names.count():
            attacks = Rows.pick(table, names.is_not_null().to_numpy())
            # The vote is tuned on its probes, so they would flatter it.
            n_probes = min(_MOST_PROBES, len(shuffled) // 4)
            held_out, orders = shuffled[n_probes:], (shuffled, attacks.shuffled(random))
            vote = Vote.fit(
                (normal, attacks), orders, names.drop_nulls(), n_probes=n_probes, n_jobs=n_jobs
            )
        held_out = held_out[:_MOST_HELD_OUT]
        frame, without = normal.frame[held_out], _to_leave_out(normal)[held_out]
        departure = distance.measure(frame, without=without)
        poll = vote.measure(frame, without=without) if vote else None
        surprise = Surprise.fit(departure.squares)
        return cls(distance, vote, surprise, np.sort(_score(surprise, departure, poll)))

    def scores(self, frame: pl.DataFrame) -> Floats:
        return _score(self.surprise, *self._measure(frame))

    def verdicts(self, frame: pl.DataFrame, threshold: float) -> pl.DataFrame:
        return self._decide(*self._measure(frame), threshold)

    def explain(self, frame: pl.DataFrame, threshold: float) -> pl.DataFrame:
        """Give verdicts and their reasons, from the same searches."""
        departure, poll = self._measure(frame)
        no_rows = pl.lit([], dtype=pl.List(pl.Int64))
        findings = self._decide(departure, poll, threshold).with_columns(
            *self.distance.contrast.describe(departure.search, departure.queries, frame),
            normal_rows=self.distance.normal.nearest_numbers(departure.search),
            attack_rows=poll.nearest_attacks() if poll else no_rows,
        )
        return findings.with_columns(reason=_reason())

    def _measure(self, frame: pl.DataFrame) -> tuple[Departure, Poll | None]:
        return self.distance.measure(frame), self.vote.measure(frame) if self.vote else None

    def _decide(self, departure: Departure, poll: Poll | None, threshold: float) -> pl.DataFrame:
        scores = _score(self.surprise, departure, poll)
        odds = poll.odds if poll else np.zeros(len(scores))
        is_known = odds > np.where(self.surprise(departure.squares) > _FAR, _CLEAR_ODDS, 1)
        name = poll.winners() if poll else pl.lit(UNKNOWN)
        attack = pl.when(pl.Series(is_known)).then(name).otherwise(pl.lit(UNKNOWN))
        return pl.DataFrame(
            {"score": scores, "is_attack": scores > threshold, "attack_share": odds / (1 + odds)}
        ).with_columns(verdict=pl.when("is_attack").then(attack).otherwise(pl.lit(NORMAL)))


def _score(surprise: Surprise, departure: Departure, poll: Poll | None) -> Floats:
    scores = surprise(departure.squares)
    if poll:
        scores += _VOTE_WEIGHT * np.log10(np.maximum(poll.odds / _LEAST_ODDS, 1))
    return scores


def _to_leave_out(normal: Rows) -> Ints:
    """Name the copies that each row must be judged without: its own, or none (-1).

    A table that repeats its rows would otherwise vouch for itself, and every new row would be an
    alarm. But a row that makes up a good part of the table will be seen again, and keeps them.
    """
    counts = np.bincount(normal.copy_of)
    is_common = (counts >= _COMMON_SHARE * counts.sum()) & (counts > N_NEIGHBORS)
    return np.where(is_common[normal.copy_of], -1, normal.copy_of)


def _reason() -> pl.Expr:
    """Mention the vote only where it added to the score."""
    share, attack_row = pl.col("attack_share"), pl.col("attack_rows").list.first()
    vote = pl.format("{}; the nearest is training row {}.", vote_text(share), attack_row)
    return reason(
        contrast=pl.col("text"),
        normal_row=pl.col("normal_rows").list.first(),
        vote=pl.when(share > _LEAST_ODDS / (1 + _LEAST_ODDS)).then(vote),
    )
