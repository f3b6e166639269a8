"""Weighs the evidence against each row into one score, and words the verdict."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Floats, Ints
from oddflow.tables.encoding.labels import NORMAL
from oddflow.tables.estimators.hybrid.evidence import Distance, Distances, Poll, Vote
from oddflow.tables.estimators.hybrid.references import N_NEIGHBORS, TrainingRows
from oddflow.tables.estimators.reasons.verdicts import UNKNOWN, reason, vote_text
from oddflow.tables.scoring.tail_score import TailScore

# Odds below the least add nothing to the score, so most normal rows are ranked by distance alone.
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
    tail_score: TailScore
    normal_scores: Floats  # Of distinct normal rows, each judged as if it were new.

    @classmethod
    def fit(
        cls, table: pl.DataFrame, names: pl.Series, random: np.random.Generator, n_jobs: int | None
    ) -> Self:
        """Learn from a table and its attacks' names, which are null for normal rows."""
        normal = TrainingRows.pick(table, names.is_null().to_numpy())
        held_out = shuffled = normal.shuffled(random)
        distance, vote = Distance.fit(normal, shuffled, n_jobs), None
        if names.count():
            attacks = TrainingRows.pick(table, names.is_not_null().to_numpy())
            # The vote's weights are fitted on the probes, so those rows must not set the threshold.
            n_probes = min(_MOST_PROBES, len(shuffled) // 4)
            held_out, orders = shuffled[n_probes:], (shuffled, attacks.shuffled(random))
            vote = Vote.fit(
                (normal, attacks), orders, names.drop_nulls(), n_probes=n_probes, n_jobs=n_jobs
            )
        held_out = held_out[:_MOST_HELD_OUT]
        frame, without = normal.frame[held_out], _to_leave_out(normal)[held_out]
        distances = distance.measure(frame, without=without)
        poll = vote.measure(frame, without=without) if vote else None
        tail_score = TailScore.fit(distances.squares)
        return cls(distance, vote, tail_score, np.sort(_score(tail_score, distances, poll)))

    def scores(self, frame: pl.DataFrame) -> Floats:
        return _score(self.tail_score, *self._measure(frame))

    def verdicts(self, frame: pl.DataFrame, threshold: float) -> pl.DataFrame:
        return self._decide(*self._measure(frame), threshold)

    def explain(self, frame: pl.DataFrame, threshold: float) -> pl.DataFrame:
        """Give verdicts and their reasons, from the same searches."""
        distances, poll = self._measure(frame)
        no_rows = pl.lit([], dtype=pl.List(pl.Int64))
        findings = self._decide(distances, poll, threshold).with_columns(
            *self.distance.contrast.describe(distances.search, distances.queries, frame),
            normal_rows=self.distance.normal.nearest_numbers(distances.search),
            attack_rows=poll.nearest_attacks() if poll else no_rows,
        )
        return findings.with_columns(reason=_reason())

    def _measure(self, frame: pl.DataFrame) -> tuple[Distances, Poll | None]:
        return self.distance.measure(frame), self.vote.measure(frame) if self.vote else None

    def _decide(self, distances: Distances, poll: Poll | None, threshold: float) -> pl.DataFrame:
        scores = _score(self.tail_score, distances, poll)
        odds = poll.odds if poll else np.zeros(len(scores))
        is_known = odds > np.where(self.tail_score(distances.squares) > _FAR, _CLEAR_ODDS, 1)
        name = poll.winners() if poll else pl.lit(UNKNOWN)
        attack = pl.when(pl.Series(is_known)).then(name).otherwise(pl.lit(UNKNOWN))
        return pl.DataFrame(
            {"score": scores, "is_attack": scores > threshold, "attack_share": odds / (1 + odds)}
        ).with_columns(verdict=pl.when("is_attack").then(attack).otherwise(pl.lit(NORMAL)))


def _score(tail_score: TailScore, distances: Distances, poll: Poll | None) -> Floats:
    scores = tail_score(distances.squares)
    if poll:
        scores += _VOTE_WEIGHT * np.log10(np.maximum(poll.odds / _LEAST_ODDS, 1))
    return scores


def _to_leave_out(normal: TrainingRows) -> Ints:
    """Name the copies that each row is scored without: its own, or none (-1).

    With its copies a repeated row scores 0, which would set the threshold too low for new rows.
    A row that makes up a good part of the table will recur, so it keeps its copies.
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
