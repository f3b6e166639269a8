"""An incident among its neighbours, on the two measures that most set it apart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from oddflow.detection.results import Incident, Neighbor
from oddflow.report.scan.plots import Tick, amount_text

_MARGIN = 7  # Per cent of an axis that is left clear at each end.
_ROUND_SECONDS = (0, 1, 10, 60, 600, 3_600, 21_600, 86_400, 604_800)
_MOST_TICKS = 4
_TRUTHS = {0: "no", 0.5: "partly", 1: "yes"}


@dataclass(frozen=True)
class Measure:
    """One axis: even for a share, and otherwise logarithmic."""

    label: str
    unit: str
    own: float
    neighbors: Sequence[float]

    def place(self, value: float) -> float:
        """
        >>> ports = Measure("Ports tried", "ports", own=999, neighbors=[0, 9])
        >>> ports.place(0), ports.place(9), ports.place(999)
        (7.0, 35.67, 93.0)
        """
        scale = float if self.unit == "share" else math.log1p
        low, high = scale(self._least), scale(self._most)
        share = (scale(value) - low) / (high - low) if high > low else 0.5
        return round(_MARGIN + (100 - 2 * _MARGIN) * share, 2)

    def ticks(self) -> list[Tick]:
        """Give a few round values, or else the two ends."""
        if self.unit == "share":
            ends = sorted({self._least, self._most})
            is_truth = {self.own, *self.neighbors} <= _TRUTHS.keys()
            return [(self.place(end), _TRUTHS[end] if is_truth else f"{end:.0%}") for end in ends]
        steps = _ROUND_SECONDS if self.unit == "seconds" else (0, *(10**n for n in range(15)))
        values: list[float] = [step for step in steps if self._least <= step <= self._most]
        values = values[:: math.ceil(len(values) / _MOST_TICKS)] if len(values) > 1 else []
        values = values or sorted({self._least, self._most})
        return [(self.place(value), amount_text(value, self.unit)) for value in values]

    @property
    def _least(self) -> float:
        return min(self.own, *self.neighbors)

    @property
    def _most(self) -> float:
        return max(self.own, *self.neighbors)


@dataclass(frozen=True)
class Scatter:
    """The two axes. Places run from 0 to 100, from the left and from the top."""

    across: Measure
    up: Measure
    neighbors: Sequence[Neighbor]

    @classmethod
    def of(cls, incident: Incident) -> "Scatter | None":
        measures = _measures(incident) if incident.neighbors else []
        return cls(measures[0], measures[1], incident.neighbors) if len(measures) > 1 else None

    def own(self) -> tuple[float, float]:
        return self._place(self.across.own, self.up.own)

    def dots(self) -> dict[tuple[float, float], list[Neighbor]]:
        """Give the neighbours by place, since several may share one."""
        dots: dict[tuple[float, float], list[Neighbor]] = {}
        for neighbor, across, up in zip(
            self.neighbors, self.across.neighbors, self.up.neighbors, strict=True
        ):
            dots.setdefault(self._place(across, up), []).append(neighbor)
        return dots

    def _place(self, across: float, up: float) -> tuple[float, float]:
        return self.across.place(across), round(100 - self.up.place(up), 2)


def _measures(incident: Incident) -> list[Measure]:
    """List its reasons, weightiest first, and then the size of a conversation."""
    neighbors, count = incident.neighbors, incident.conversation_count
    measures = [
        Measure(reason.label, reason.unit, reason.value, [n.values[name] for n in neighbors])
        for reason in incident.reasons
        for name in [reason.feature]
        if all(name in each.values for each in neighbors)
    ]
    sizes = [("Flows", "flows", "flow_count"), ("Sent", "bytes", "src_bytes")]
    for label, unit, field in sizes:
        own, *others = (getattr(each, field) for each in (incident, *neighbors))
        if None not in (own, *others) and all(measure.unit != unit for measure in measures):
            measures.append(Measure(f"{label} in a conversation", unit, own / count, others))
    return sorted(measures, key=lambda each: set(each.neighbors) == {each.own})  # Flat ones last.
