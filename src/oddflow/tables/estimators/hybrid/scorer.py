"""Weighs the evidence against each row into one score, and words the verdict."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Floats, Ints
from oddflow.tables.encoding.labels import NORMAL, UNKNOWN, no_attacks
from oddflow.tables.estimators.hybrid.evidence import Crowding, Distance, Distances, Poll, Vote
from oddflow.tables.estimators.hybrid.references import N_NEIGHBORS, TrainingRows
from oddflow.tables.estimators.reasons.verdicts import reason, vote_text
from oddflow.tables.scoring.calibration import conformal_threshold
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
    normal_scores: Floats  # Of distinct normal rows, each scored as if it were new.
    # The rest comes from adapting to a new network.
    first_local_row: int | None = None  # Rows from this one on are that network's normal rows.
    local_scores: Floats | None = None  # Their scores, as `normal_scores`.
    crowding: Crowding | None = None

    @classmethod
    def fit(
        cls, table: pl.DataFrame, names: pl.Series, random: np.random.Generator, n_jobs: int | None
    ) -> Self:
        """Learn from a table and its attacks' names, which are null for normal rows."""
        return cls._fit(table, names, random, n_jobs, first_local_row=None, traffic=None)

    def adapted(
        self,
        normal: pl.DataFrame | None,
        traffic: pl.DataFrame | None,
        random: np.random.Generator,
        n_jobs: int | None,
    ) -> Self:
        """Learn again, with more normal rows and with a new sample of traffic, if given."""
        table, names = self._training_table()
        first = self.first_local_row
        if normal is not None:
            first = table.height if first is None else first
            table, names = table.vstack(normal), names.extend_constant(None, normal.height)
        if traffic is None and self.crowding:
            traffic = self.crowding.traffic.rows.frame
        return self._fit(table, names, random, n_jobs, first_local_row=first, traffic=traffic)

    @classmethod
    def _fit(
        cls,
        table: pl.DataFrame,
        names: pl.Series,
        random: np.random.Generator,
        n_jobs: int | None,
        *,
        first_local_row: int | None,
        traffic: pl.DataFrame | None,
    ) -> Self:
        normal = TrainingRows.pick(table, names.is_null().to_numpy())
        held_out = shuffled = normal.shuffled(random)
        distance, vote, crowding = Distance.fit(normal, shuffled, n_jobs), None, None
        if names.count():
            attacks = TrainingRows.pick(table, names.is_not_null().to_numpy())
            # The vote's weights are fitted on the probes, so those rows must not set the threshold.
            n_probes = min(_MOST_PROBES, len(shuffled) // 4)
            held_out, orders = shuffled[n_probes:], (shuffled, attacks.shuffled(random))
            vote = Vote.fit(
                (normal, attacks), orders, names.drop_nulls(), n_probes=n_probes, n_jobs=n_jobs
            )
        distances, poll = _measure_as_new(distance, vote, held_out)
        if traffic is not None:
            rows = TrainingRows.pick(traffic, np.ones(traffic.height, bool))
            crowding = Crowding.fit(replace(distance.normal, rows=rows), distances)
        scorer = cls(
            distance, vote, TailScore.fit(distances.squares), np.empty(0), crowding=crowding
        )
        scorer = replace(scorer, normal_scores=np.sort(scorer._score(distances, poll)))
        if first_local_row is None:
            return scorer
        is_local = np.isin(normal.copy_of, normal.copy_of[normal.numbers >= first_local_row])
        local = scorer._score(*_measure_as_new(distance, vote, shuffled[is_local[shuffled]]))
        return replace(scorer, first_local_row=first_local_row, local_scores=np.sort(local))

    def threshold(self, false_alarm_rate: float) -> float:
        """Give the least score that keeps the rate on the training network and on a new one."""
        networks = (each for each in (self.normal_scores, self.local_scores) if each is not None)
        return max(conformal_threshold(scores, false_alarm_rate) for scores in networks)

    def scores(self, frame: pl.DataFrame) -> Floats:
        return self._score(*self._measure(frame))

    def scores_and_shares(self, frame: pl.DataFrame) -> tuple[Floats, Floats]:
        """Give the scores, and each known attack's share of the attacks' vote."""
        distances, poll = self._measure(frame)
        shares = poll.shares() if poll else np.ones((frame.height, 1))
        return self._score(distances, poll), shares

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
        scores = self._score(distances, poll)
        odds = poll.odds if poll else np.zeros(len(scores))
        is_known = odds > np.where(self.tail_score(distances.squares) > _FAR, _CLEAR_ODDS, 1)
        name = poll.winners() if poll else pl.lit(UNKNOWN)
        attack = pl.when(pl.Series(is_known)).then(name).otherwise(pl.lit(UNKNOWN))
        return pl.DataFrame(
            {"score": scores, "is_attack": scores > threshold, "attack_share": odds / (1 + odds)}
        ).with_columns(verdict=pl.when("is_attack").then(attack).otherwise(pl.lit(NORMAL)))

    def _score(self, distances: Distances, poll: Poll | None) -> Floats:
        scores = self.tail_score(distances.squares)
        if self.crowding:
            scores = (scores + self.crowding.scores(distances)) / 2
        if poll:
            scores += _VOTE_WEIGHT * np.log10(np.maximum(poll.odds / _LEAST_ODDS, 1))
        return scores

    def _training_table(self) -> tuple[pl.DataFrame, pl.Series]:
        """Give back the table and the attacks' names that this was fitted on."""
        normal, vote = self.distance.normal.rows, self.vote
        names = no_attacks(normal.frame.height)
        if not vote:
            return normal.frame, names
        order = np.append(normal.numbers, vote.attacks.rows.numbers).argsort()
        names = pl.concat([names, pl.Series(names.name, vote.names).gather(vote.name_of_row)])
        return normal.frame.vstack(vote.attacks.rows.frame)[order], names.gather(order)


def _measure_as_new(
    distance: Distance, vote: Vote | None, places: Ints
) -> tuple[Distances, Poll | None]:
    """Measure some of the normal training rows, each without itself."""
    normal, places = distance.normal.rows, places[:_MOST_HELD_OUT]
    frame, without = normal.frame[places], _to_leave_out(normal)[places]
    poll = vote.measure(frame, without=without) if vote else None
    return distance.measure(frame, without=without), poll


def _to_leave_out(normal: TrainingRows) -> Ints:
    """Name the copies that each row is scored without: its own, or none (-1).

    With its copies a repeated row scores 0, which would set the threshold too low for new rows.
    A row that makes up a good part of the table will recur, so it keeps its copies.
    """
    counts = np.bincount(normal.copy_of)
    is_common = (counts >= _COMMON_SHARE * counts.sum()) & (counts > N_NEIGHBORS)
    is_common |= len(counts) == 1  # Without its copies, it would have no neighbour at all.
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
