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
    seen: int  # The traffic's clock when it was last above the threshold.
    traces: list[str]  # Its kind and sample conversations at that time.


_SCHEMA: dict[str, Any] = {
    "name": pl.String, "id": pl.String, "severity": pl.Int8, "seen": pl.Int64,
    "traces": pl.List(pl.String),
}  # fmt: skip


class Alerts:
    """Alerts, by the id that a scan of the window gives their incident."""

    def __init__(self, saved: pl.DataFrame | None = None) -> None:
        rows = () if saved is None else saved.iter_rows()
        self._alerts = {name: Alert(*facts) for name, *facts in rows}

    def __len__(self) -> int:
        return len({alert.id for alert in self._alerts.values()})

    def news(self, incidents: Sequence[Incident], clock: int) -> list[Incident]:
        """Take in the window's incidents, and give those that are new or have become worse."""
        present = {incident.id for incident in incidents}
        taken = {alert.id for name, alert in self._alerts.items() if name in present}
        # An incident is named after its earliest activity, so it is renamed when that slides out
        # of the window, or an earlier one arrives late. Its conversations show who it was.
        vanished = {
            trace: alert
            for alert in self._alerts.values()
            if alert.id not in taken
            for trace in alert.traces
        }
        news = []
        for incident in incidents:
            traces, severity = (
                sorted(set(_traces(incident))),
                SEVERITIES.index(incident.severity),
            )
            heirs = (vanished[trace] for trace in traces if trace in vanished)
            earlier = self._alerts.pop(incident.id, None) or next(
                (alert for alert in heirs if alert.id not in taken), Alert(incident.id, -1, 0, [])
            )
            taken.add(earlier.id)
            self._alerts[incident.id] = Alert(
                earlier.id, max(severity, earlier.severity), clock, traces
            )
            if severity > earlier.severity:
                news.append(replace(incident, id=earlier.id))
        return news

    def forget(self, before: int) -> None:
        """Forget what has been over for so long that more of it would be news."""
        recent = [(name, alert) for name, alert in self._alerts.items() if alert.seen >= before]
        self._alerts = dict(recent[-MOST_KEPT:])

    def table(self) -> pl.DataFrame:
        rows = [(name, *alert) for name, alert in self._alerts.items()]
        return pl.DataFrame(rows, _SCHEMA, orient="row")


def _traces(incident: Incident) -> Iterator[str]:
    for flow in incident.flows:
        port = "" if incident.port_count > 1 else flow.dst_port
        yield f"{incident.kind} {flow.src_ip} {flow.dst_ip} {port}"
