"""Why a conversation scored as it did, read from the comparison that gave the score."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from oddflow.detection.conversations import NAMES
from oddflow.detection.features import BEHAVIOR_NAMES, FEATURE_NAMES, FEATURES, Feature
from oddflow.detection.groups import Array
from oddflow.detection.reference import Comparison
from oddflow.detection.results import Neighbor, Reason
from oddflow.detection.timing import SECOND
from oddflow.detection.units import count_text, duration_text, number_text, size_text

N_SHOWN = 5
# Facts are added until they explain ENOUGH of the distance; a fact below SLIGHT is never worth it.
FEWEST_FACTS, MOST_FACTS, ENOUGH, SLIGHT = 2, 4, 0.85, 0.03

PHRASES = {
    "hourly_flows": "{} in its busiest hour",
    "failures": "{} unanswered or refused",
    "visits": "came back {}",
    "regularity": "{}",
    "repeats": "{} of much the same size",
    "connected": "stayed connected for {}",
    "upload": "sent out {}",
    "download": "took in {}",
    "hosts": "tried {} in the same way",
    "ports": "tried {}",
    "crowd": "{} from a crowd of hosts that turned up together",
    "clients": "to a destination that only {} used",
    "port_users": "on a port seen in only {}",
}
STATES: dict[str, dict[float, str]] = {
    "new": {
        0: "as in the baseline",
        0.5: "unlike what this host did in the baseline",
        1: "to a destination that the baseline never saw",
    },
    "internal": {0: "across the network's edge", 1: "between local hosts"},
    "outbound": {0: "to a local host", 1: "to a remote host"},
    "login": {0: "other services", 1: "to a service that takes passwords"},
    "session": {0: "logins, UDP or ICMP", 1: "over TCP"},
    "from_inside": {0: "from a remote host", 1: "from a local host"},
}

Row = dict[str, Any]


def explain(
    leads: pl.DataFrame, comparisons: list[tuple[Comparison, float]]
) -> Iterator[tuple[tuple[Reason, ...], tuple[Neighbor, ...]]]:
    """Give the reasons and the nearest neighbours of each lead."""
    sides = [_Side(comparison) for comparison, _ in comparisons]
    squares = np.nan_to_num(sum(weight * c.found.mean(c.excess**2) for c, weight in comparisons))
    for place, lead in enumerate(leads.iter_rows(named=True)):
        values, excess = np.concatenate([side.near(place) for side in sides], axis=1)
        if not len(values):
            yield (), ()
            continue
        # On each axis, the neighbours are spoken for by the one at the distance that was scored.
        speakers = np.abs(excess - np.sqrt(squares[place])).argmin(axis=0)
        typical = values[speakers, np.arange(len(FEATURES))]
        yield tuple(_reasons(lead, typical, squares[place])), sides[0].nearest(place, lead)


class _Side:
    """The neighbours from one comparison."""

    def __init__(self, comparison: Comparison) -> None:
        self.found, examples = comparison.found, comparison.examples[comparison.rows]
        values = examples.select(pl.col(FEATURE_NAMES).cast(pl.Float64)).to_numpy()
        self.entries = np.stack([values, comparison.excess])
        self.names = examples.select(*NAMES, "flow_count", "src_bytes", "dst_bytes").rows()

    def near(self, place: int) -> Array:
        """Give the real values of a lead's neighbours, and its excess over each."""
        return self.entries[:, slice(*self.found.offsets[place : place + 2])]

    def nearest(self, place: int, lead: Row) -> tuple[Neighbor, ...]:
        own, neighbors = tuple(lead[name] for name in NAMES), []
        for entry in range(*self.found.offsets[place : place + 2]):
            src_ip, dst_ip, protocol, port, flows, sent, received = self.names[entry]
            if self.found.distances[entry] or (src_ip, dst_ip, protocol, port) != own:
                distance = round(float(self.found.distances[entry]), 2)
                sizes = (sent, received) if sent or received else (None, None)
                neighbors.append(Neighbor(src_ip, dst_ip, protocol, port, distance, flows, *sizes))
        return tuple(neighbors[:N_SHOWN])


def _reasons(lead: Row, typical: Array, squares: Array) -> Iterator[Reason]:
    shares = squares / (squares.sum() or 1)
    explained, count = 0.0, 0
    for axis in np.argsort(-shares, kind="stable"):
        feature, share = FEATURES[axis], float(shares[axis])
        if share < SLIGHT or count == MOST_FACTS or (count >= FEWEST_FACTS and explained >= ENOUGH):
            return
        value, usual = float(lead[feature.name]), float(typical[axis])
        # Context counts in step with behaviour, so it can add distance while being no different.
        if (usual - value if feature.name in ("clients", "port_users") else value - usual) > 0:
            yield _reason(feature, lead, value, usual, share)
            explained, count = explained + share, count + 1
        elif feature.name not in BEHAVIOR_NAMES:
            explained += share


def _reason(feature: Feature, lead: Row, value: float, usual: float, share: float) -> Reason:
    usual_text = _text(feature, usual)
    return Reason(
        feature=feature.name,
        label=feature.label,
        value=value,
        neighbor_value=usual,
        unit=feature.unit,
        value_text=_value_text(feature, lead),
        neighbor_text=usual_text,
        text=f"{phrase(feature.name, lead)} (neighbours: {usual_text})",
        share=round(share, 3),
    )


def phrase(name: str, lead: Row) -> str:
    """State one feature of a conversation."""
    return PHRASES.get(name, "{}").format(_value_text(FEATURES[FEATURE_NAMES.index(name)], lead))


def _value_text(feature: Feature, lead: Row) -> str:
    if feature.name != "regularity":
        return _text(feature, lead[feature.name])
    interval, jitter = duration_text(lead["interval"]), duration_text(lead["jitter"])
    span = duration_text((lead["last"] - lead["first"]) / SECOND)
    return f"every {interval}, give or take {jitter}, over {span}"


def _text(feature: Feature, value: float) -> str:
    if feature.name in STATES:
        return STATES[feature.name][value]
    if feature.name == "regularity":
        return "no rhythm" if value < 0.2 else f"{number_text(100 * value)}% regular"
    if feature.unit == "bytes":
        return size_text(value)
    if feature.unit == "seconds":
        return duration_text(value)
    return count_text(value, feature.unit.removesuffix("s"))
