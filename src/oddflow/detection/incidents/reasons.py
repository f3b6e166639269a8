"""Why a conversation scored as it did, read from the comparison that gave the score."""

from collections.abc import Iterator, Set
from operator import itemgetter

import numpy as np
import polars as pl

from oddflow.detection.incidents.wording import reason
from oddflow.detection.results import Neighbor, Reason
from oddflow.detection.scores.reference import NOTHING, Comparison
from oddflow.detection.space.axes import AXES, axis_names
from oddflow.detection.space.axis import Row
from oddflow.detection.traffic.columns import ENDS
from oddflow.kernels.arrays import Array

N_SHOWN = 5
# Facts are added until they explain enough of the distance. A slight one is never worth it.
FEWEST_FACTS, MOST_FACTS, ENOUGH_SHARE, SLIGHT_SHARE = 2, 4, 0.85, 0.03

_PAIR = itemgetter("src_ip", "dst_ip")

Pair = tuple[str, str]  # A source's address and a destination's.


def explain(
    leads: list[Row], comparisons: list[tuple[Comparison, Array]], flagged: Set[Pair]
) -> Iterator[tuple[tuple[Reason, ...], tuple[Neighbor, ...]]]:
    """Give each lead's reasons, and its nearest neighbours outside the `flagged` pairs."""
    sides = [_ComparisonRows(comparison, weights) for comparison, weights in comparisons]
    squares = np.sum(
        [weights[:, None] * c.found.mean(c.excess**2) for c, weights in comparisons], axis=0
    )
    for place, lead in enumerate(leads):
        used = [side for side in sides if side.weights[place]]
        neighbors = [row for side in used for row in side.rows[side.entries(place)]]
        excess = np.concatenate([side.excess[side.entries(place)] for side in used])
        # For each axis, show the neighbour whose excess is closest to the mean. Real ones win ties.
        gaps = np.abs(excess - np.sqrt(squares[place])) + 1e-6 * np.array(
            [[not n] for n in neighbors]
        )
        representatives = [neighbors[n] for n in gaps.argmin(axis=0)]
        reasons = tuple(_reasons(lead, representatives, squares[place]))
        yield reasons, used[0].nearest(place, lead, flagged)


class _ComparisonRows:
    """The neighbours from one comparison. The row of no traffic at all is empty."""

    def __init__(self, comparison: Comparison, weights: Array) -> None:
        self.found, self.excess, self.weights = comparison.found, comparison.excess, weights
        distinct = np.setdiff1d(comparison.rows, NOTHING)
        examples = comparison.reference.points.table[
            pl.Series(distinct, dtype=pl.UInt32)
        ].to_dicts()
        by_number = dict(zip(distinct.tolist(), examples, strict=True))
        self.rows = [by_number.get(number, {}) for number in comparison.rows.tolist()]

    def entries(self, place: int) -> slice:
        return slice(*self.found.offsets[place : place + 2])

    def nearest(self, place: int, lead: Row, flagged: Set[Pair]) -> tuple[Neighbor, ...]:
        """Give the nearest, from other hosts and on its protocol if any such are near."""
        entries = self.entries(place)
        pairs = zip(self.rows[entries], self.found.distances[entries].tolist(), strict=True)
        real = [(row, distance) for row, distance in pairs if row and _PAIR(row) not in flagged]
        others = [pair for pair in real if pair[0]["src_ip"] != lead["src_ip"]] or [
            pair for pair in real if not _is_suspect(pair[0], lead)
        ]
        alike = [pair for pair in others if pair[0]["protocol"] == lead["protocol"]] or others
        # A point with several votes is one example.
        return tuple(dict.fromkeys(_neighbor(*pair) for pair in alike))[:N_SHOWN]


def _is_suspect(row: Row, lead: Row) -> bool:
    """Tell whether the same host's traffic may be the same program's: it is to no known site."""
    is_unknown = row["outbound"] and not row["popularity"] and row["dst_port"] == lead["dst_port"]
    return bool(is_unknown or row["dst_ip"] == lead["dst_ip"])


def _neighbor(row: Row, distance: float) -> Neighbor:
    has_sizes = row["src_bytes"] or row["dst_bytes"]
    return Neighbor(
        **{name: row[name] for name in ENDS},
        dst_name=row["dst_name"],
        distance=round(distance, 2),
        flow_count=row["flow_count"],
        src_bytes=row["src_bytes"] if has_sizes else None,
        dst_bytes=row["dst_bytes"] if has_sizes else None,
        values={name: float(row[name]) for name in AXES if row.get(name) is not None},
    )


def _reasons(lead: Row, representatives: list[Row], squares: Array) -> Iterator[Reason]:
    shares, names = squares / (squares.sum() or 1), axis_names()
    explained, count = 0.0, 0
    for place in np.argsort(-shares, kind="stable"):
        axis, neighbor, share = AXES[names[place]], representatives[place], float(shares[place])
        is_enough = count == MOST_FACTS or (count >= FEWEST_FACTS and explained >= ENOUGH_SHARE)
        if share < SLIGHT_SHARE or is_enough:
            return
        value, usual = lead[axis.name], neighbor.get(axis.name)
        if usual is None:
            differs = axis.role == "behavior"
        else:
            differs = value < usual if axis.less_is_odder else value > usual
        if differs:
            yield reason(axis, lead, neighbor, share)
            explained, count = explained + share, count + 1
        elif axis.role != "behavior":
            # Context counts in step with behaviour, so it can add distance and be no different.
            explained += share
