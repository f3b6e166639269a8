"""The geometry of the plots that the report and the app share. Positions run from 0 to 100."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from oddflow.detection.results import Incident, Step, Story, Timeline
from oddflow.units import duration_text, number_text, size_text

Tick = tuple[float, str]
"""A place on an axis, and its label."""

_DAY = 86_400
_TICK_STEPS = (
    *(1, 2, 5, 15, 30),
    *(60 * minutes for minutes in (1, 2, 5, 15, 30, 60, 120, 180, 240, 360, 720)),
    *(_DAY * days for days in (1, 2, 7, 14, 28, 91, 182)),
)
_LAST_SECOND = datetime(9999, 12, 31, tzinfo=UTC).timestamp()


@dataclass(frozen=True)
class TimeAxis:
    """A stretch of time, in seconds since 1970."""

    start: float
    seconds: float

    @classmethod
    def of(cls, timeline: Timeline) -> "TimeAxis":
        return cls(timeline.start.timestamp(), timeline.step_seconds * len(timeline.flows) or 1)

    @classmethod
    def around(cls, start: datetime, end: datetime) -> "TimeAxis":
        """Cover a period with a little to spare, so that a moment at either end shows."""
        seconds = (end - start).total_seconds()
        spare = max(0.02 * seconds, 1)
        return cls(max(start.timestamp() - spare, 0), seconds + 2 * spare)

    def place(self, time: float) -> float:
        return round(min(max(100 * (time - self.start) / self.seconds, 0), 100), 2)

    def ticks(self, most: int = 6) -> list[Tick]:
        """Give the places and labels of a few round times.

        >>> TimeAxis(start=3_000, seconds=20_000).ticks()[:2]
        [(3.0, '01:00'), (21.0, '02:00')]
        """
        least = self.seconds / most
        years = math.ceil(least / (365 * _DAY))
        step = next((step for step in _TICK_STEPS if step >= least), years * 365 * _DAY)
        end = min(self.start + self.seconds, _LAST_SECOND)
        times = range(math.ceil(self.start / step) * step, math.ceil(end), step)
        return [(self.place(time), _tick_label(time, step)) for time in times]


def bar_path(values: Sequence[int]) -> str:
    """Give SVG path data for bars one unit apart, to be stroked. No bar is too short to see.

    >>> bar_path([10, 0, 5])
    'M0.5 100v-100M2.5 100v-50'
    """
    tallest = max(values, default=0)
    bars = (
        (n, max(3, round(100 * value / tallest))) for n, value in enumerate(values) if value > 0
    )
    return "".join(f"M{n}.5 100v-{height}" for n, height in bars)


def lane_path(incident: Incident, axis: TimeAxis) -> str:
    """Give SVG path data for the steps in which its flows started, on another plot's axis."""
    timeline, boxes = incident.timeline, []
    for n, count in enumerate(timeline.flows):
        if count:
            opens = timeline.start.timestamp() + n * timeline.step_seconds
            left = axis.place(max(opens, incident.start.timestamp()))
            right = axis.place(min(opens + timeline.step_seconds, incident.end.timestamp()))
            boxes.append(f"M{left} 0H{right}V1H{left}Z")
    return "".join(boxes)


def worst_steps(story: Story, most: int = 30) -> list[Step]:
    """Give as many steps as a timeline has room for, in order of time."""
    worst = sorted(story.steps, key=lambda step: -step.score)[:most]
    return [step for step in story.steps if step in worst]


def amount_text(value: float, unit: str) -> str:
    """Label a tick.

    >>> amount_text(2e6, "bytes"), amount_text(3_600, "seconds"), amount_text(1_000, "flows")
    ('2 MB', '60 min', '1,000')
    """
    return {"bytes": size_text, "seconds": duration_text}.get(unit, number_text)(value)


def _tick_label(time: int, step: int) -> str:
    moment = datetime.fromtimestamp(time, UTC)
    if step > 28 * _DAY:
        return f"{moment:%b %Y}"
    if step >= 60 and time % _DAY == 0:
        return f"{moment.day} {moment:%b}"
    return f"{moment:%H:%M}" if step >= 60 else f"{moment:%H:%M:%S}"
