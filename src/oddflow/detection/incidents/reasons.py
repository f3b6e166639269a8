"""Why a conversation scored as it did, read from the comparison that gave the score."""

from collections.abc import Iterator
from operator import itemgetter

import numpy as np
import polars as pl

from oddflow.detection.incidents.wording import reason
from oddflow.detection.results import Neighbor, Reason
from oddflow.detection.scores.scorer import Comparison
from oddflow.detection.space.axes import AXES, axis_names
from oddflow.detection.space.axis import Row
from oddflow.detection.traffic.columns import ENDS
from oddflow.kernels.groups import Array

N_SHOWN = 5
# Facts are added until they explain ENOUGH of the distance; a fact below SLIGHT is never worth it.
FEWEST_FACTS, MOST_FACTS, ENOUGH, SLIGHT = 2, 4, 0.85, 0.03

Names = tuple[str, str, str, int | None]
_names = itemgetter(*ENDS)


def explain(
    leads: pl.DataFrame, comparisons: list[tuple[Comparison, float]], flagged: pl.DataFrame
) -> Iterator[tuple[tuple[Reason, ...], tuple[Neighbor, ...]]]:
    """Give the reasons and the nearest neighbours of each lead.

    The `flagged` points count towards a reason, as they did towards the score, but are not offered
    as examples of normal traffic while there is any other neighbour.
    """
    odd = set(flagged.select(*ENDS).rows())
    sides = [_ComparisonRows(comparison) for comparison, _ in comparisons]
    squares = np.nan_to_num(sum(weight * c.found.mean(c.excess**2) for c, weight in comparisons))
    for place, lead in enumerate(leads.iter_rows(named=True)):
        neighbors = [row for side in sides for row in side.rows[side.entries(place)]]
        if not neighbors:
            yield (), ()
            continue
        excess = np.concatenate([side.excess[side.entries(place)] for side in sides])
        # For each axis, show the neighbour whose excess is closest to the mean.
        representatives = [
            neighbors[n] for n in np.abs(excess - np.sqrt(squares[place])).argmin(axis=0)
        ]
        yield (
            tuple(_reasons(lead, representatives, squares[place])),
            sides[0].nearest(place, lead, odd),
        )


class _ComparisonRows:
    """The neighbours from one comparison."""

    def __init__(self, comparison: Comparison) -> None:
        self.found, self.excess = comparison.found, comparison.excess
        distinct, of_entry = np.unique(comparison.rows, return_inverse=True)
        examples = comparison.examples[distinct].to_dicts()
        self.rows = [examples[number] for number in of_entry]

    def entries(self, place: int) -> slice:
        return slice(*self.found.offsets[place : place + 2])

    def nearest(self, place: int, lead: Row, odd: set[Names]) -> tuple[Neighbor, ...]:
        entries = self.entries(place)
        others = [
            (row, distance)
            for row, distance in zip(self.rows[entries], self.found.distances[entries], strict=True)
            if distance or _names(row) != _names(lead)
        ]
        normal = [(row, distance) for row, distance in others if _names(row) not in odd] or others
        # A point with several votes is one example.
        distinct = dict.fromkeys(_neighbor(row, float(distance)) for row, distance in normal)
        return tuple(distinct)[:N_SHOWN]


def _neighbor(row: Row, distance: float) -> Neighbor:
    has_sizes = row["src_bytes"] or row["dst_bytes"]
    return Neighbor(
        **{name: row[name] for name in ENDS},
        distance=round(distance, 2),
        flow_count=row["flow_count"],
        src_bytes=row["src_bytes"] if has_sizes else None,
        dst_bytes=row["dst_bytes"] if has_sizes else None,
    )


def _reasons(lead: Row, representatives: list[Row], squares: Array) -> Iterator[Reason]:
    shares = squares / (squares.sum() or 1)
    explained, count = 0.0, 0
    for axis in np.argsort(-shares, kind="stable"):
        feature, representative, share = (
            AXES[axis_names()[axis]],
            representatives[axis],
            float(shares[axis]),
        )
        if share < SLIGHT or count == MOST_FACTS or (count >= FEWEST_FACTS and explained >= ENOUGH):
            return
        value, usual = lead[feature.name], representative.get(feature.name)
        if usual is None:
            continue
        if value < usual if feature.less_is_odder else value > usual:
            yield reason(feature, lead, representative, share)
            explained, count = explained + share, count + 1
        elif feature.role != "behavior":
            # Context counts in step with behaviour, so it can add distance and be no different.
            explained += share
