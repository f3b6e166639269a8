"""What is kept of an incident, so that its like can be recognised."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from oddflow.detection.results import Incident
from oddflow.errors import OddflowError

Verdict = Literal["benign", "malicious"]


@dataclass(frozen=True, kw_only=True)
class Case:
    """Who did what to whom. It holds measurements and no scores, so it outlasts any tuning.

    Addresses and ports are those of the incident's sample flows. The counts are of all its flows.
    """

    id: str
    kind: str
    direction: str
    protocol: str | None
    sources: tuple[str, ...]
    destinations: tuple[str, ...]
    ports: tuple[int, ...]
    source_count: int
    destination_count: int
    port_count: int
    behavior: dict[str, float]  # Of its worst conversation.
    peaks: dict[str, float]  # The highest of each measure among its activities.
    names: tuple[str, ...] = ()  # Those of its remote destinations.
    addresses: tuple[str, ...] = ()  # Destinations beyond the samples.
    indicators: tuple[str, ...] = ()  # Those that it matched.

    @property
    def is_a_value(self) -> bool:
        """Whether it is only an address or a domain, which is its one destination."""
        return not self.sources

    @classmethod
    def of(cls, incident: Incident) -> "Case":
        return cls(
            id=incident.id,
            kind=incident.kind,
            direction=incident.direction,
            protocol=incident.protocol,
            sources=_distinct(flow.src_ip for flow in incident.flows),
            destinations=_distinct(flow.dst_ip for flow in incident.flows),
            ports=_distinct(flow.dst_port for flow in incident.flows),
            source_count=incident.source_count,
            destination_count=incident.destination_count,
            port_count=incident.port_count,
            behavior=dict(incident.behavior),
            peaks=dict(incident.peaks),
            names=_remote_names(incident.direction, (flow.dst_name for flow in incident.flows)),
            addresses=incident.addresses,
            indicators=_distinct(match.indicator for match in incident.matches),
        )

    @classmethod
    def of_alert(cls, alert: Mapping[str, Any]) -> "Case":
        """Read back an alert that `oddflow.ecs_event` made."""
        try:
            own, network = alert["oddflow"], alert["network"]
            ports = (flow["dst_port"] for flow in own["flows"] if "dst_port" in flow)
            is_icmpv6 = network.get("transport") == "ipv6-icmp"
            return cls(
                id=str(alert["event"]["id"]),
                kind=str(own["kind"]),
                direction=str(network["direction"]),
                protocol="icmp" if is_icmpv6 else str(network.get("transport", "")) or None,
                sources=_distinct(str(flow["src_ip"]) for flow in own["flows"]),
                destinations=_distinct(str(flow["dst_ip"]) for flow in own["flows"]),
                ports=_distinct(int(_measure(port, most=65_535)) for port in ports),
                source_count=int(own["source_count"]),
                destination_count=int(own["destination_count"]),
                port_count=int(own["port_count"]),
                behavior={name: _measure(value) for name, value in own["behavior"].items()},
                peaks={name: _measure(value) for name, value in own["peaks"].items()},
                names=_remote_names(
                    network["direction"], (flow.get("dst_name") for flow in own["flows"])
                ),
                addresses=tuple(map(str, own.get("addresses", ()))),
                indicators=_distinct(str(each["indicator"]) for each in own.get("matches", ())),
            )._checked()
        except KeyError as error:
            problem = f"it lacks the field {error}"
        except (AttributeError, OverflowError, TypeError, ValueError):
            problem = "its fields have been changed"
        raise OddflowError(
            f"this is not an incident: {problem}. Give a whole line of `--format jsonl` output"
        )

    def _checked(self) -> "Case":
        if not (self.sources and self.destinations and self.behavior):
            raise ValueError
        return self


@dataclass(frozen=True, kw_only=True)
class Mark:
    """An analyst's verdict on a case."""

    case: Case
    verdict: Verdict
    note: str
    time: datetime

    def cite(self) -> str:
        """Name the case in a few words, for the reason of a later incident."""
        note = f' ("{self.note}")' if self.note else ""
        return f"case {self.case.id}, marked {self.verdict} on {self.time:%Y-%m-%d}{note}"


def _distinct(values: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(sorted({value for value in values if value is not None}))


def _remote_names(direction: str, names: Iterable[Any]) -> tuple[str, ...]:
    return _distinct(name and str(name) for name in names if direction in ("outbound", "external"))


def _measure(value: Any, most: float = math.inf) -> float:
    if not (math.isfinite(number := float(value)) and 0 <= number <= most):
        raise ValueError
    return number
