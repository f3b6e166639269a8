"""Which incidents have been reported, so that each is reported once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from oddflow.detection.results import SEVERITIES, Incident

MOST_KEPT = 100_000


class Alert(NamedTuple):
    id: str  # As it was first reported.
    severity: int  # The worst so far.
    score: float  # The highest so far.
    seen: int  # The traffic's clock when it was last above the threshold.
    traces: list[str]  # Its kind and sample conversations at that time.


_SCHEMA: dict[str, Any] = {
    "name": pl.String, "id": pl.String, "severity": pl.Int8, "score": pl.Float64,
    "seen": pl.Int64, "traces": pl.List(pl.String),
}  # fmt: skip


class Alerts:
    """Alerts, by the id that a scan of the window gives their incident."""

    def __init__(self, saved: pl.DataFrame | None = None) -> None:
        rows = () if saved is None else saved.iter_rows()
        self._alerts = {name: Alert(*facts) for name, *facts in rows}

    def __len__(self) -> int:
        return len({alert.id for alert in self._alerts.values()})

    def take_in(
        self, incidents: Sequence[Incident], clock: int
    ) -> tuple[list[Incident], list[Incident]]:
        """Give the incidents that are new or more severe, and those that score higher at all."""
        news, grown = [], []
        for incident, earlier in self._with_history(incidents):
            severity = SEVERITIES.index(incident.severity)
            worst = max(severity, earlier.severity), max(incident.score, earlier.score)
            self._alerts[incident.id] = Alert(earlier.id, *worst, clock, _traces(incident))
            if severity > earlier.severity:
                news.append(replace(incident, id=earlier.id))
            if incident.score > earlier.score:
                grown.append(replace(incident, id=earlier.id))
        return news, grown

    def forget(self, before: int) -> None:
        """Forget what has been over for so long that more of it would be news."""
        recent = [(name, alert) for name, alert in self._alerts.items() if alert.seen >= before]
        self._alerts = dict(recent[-MOST_KEPT:])

    def table(self) -> pl.DataFrame:
        rows = [(name, *alert) for name, alert in self._alerts.items()]
        return pl.DataFrame(rows, _SCHEMA, orient="row")

    def _with_history(self, incidents: Sequence[Incident]) -> Iterator[tuple[Incident, Alert]]:
        """Pair each incident with its last alert.

        An incident is named after its earliest activity, so it is renamed when that slides out of
        the window, or an earlier one arrives late. Its conversations then show who it was.
        """
        taken = {self._alerts[each.id].id for each in incidents if each.id in self._alerts}
        vanished = {t: a for a in self._alerts.values() if a.id not in taken for t in a.traces}
        for incident in incidents:
            if not (earlier := self._alerts.pop(incident.id, None)):
                alike = (vanished[trace] for trace in _traces(incident) if trace in vanished)
                never = Alert(incident.id, -1, -1.0, 0, [])
                earlier = next((alert for alert in alike if alert.id not in taken), never)
                taken.add(earlier.id)
            yield incident, earlier


def _traces(incident: Incident) -> list[str]:
    port = incident.dst_port or ""
    return sorted({f"{incident.kind} {f.src_ip} {f.dst_ip} {port}" for f in incident.flows})
