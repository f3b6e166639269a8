"""Incidents as Elastic Common Schema alerts."""

import json
import math
import os
import socket
from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from statistics import mode
from typing import Any

from oddflow.detection.results import (
    History,
    Incident,
    Match,
    SampleFlow,
    SensorAlert,
    Story,
    Technique,
)
from oddflow.detection.space.kinds import KINDS
from oddflow.net.protocols import protocol_number
from oddflow.report.scan.community_id import community_id
from oddflow.report.scan.sentences import message

ECS_VERSION = "9.0.0"

# From low up, these are the numbers that Elastic Security gives to the same words.
_SEVERITY_NUMBERS = {"info": 0, "low": 21, "medium": 47, "high": 73, "critical": 99}
_PARENT_TECHNIQUES = {
    "T1071": "Application Layer Protocol",
    "T1110": "Brute Force",
    "T1568": "Dynamic Resolution",
}
_LARGEST_LONG = 2**63 - 1
_INDICATOR_TYPES = {"domain": "domain-name", "url": "url"}
_DIGESTS = {"fingerprint": "software", "certificate": "x509-certificate"}
_MATCHED_FIELDS = {
    "destination": "destination.ip", "server": "destination.ip", "source": "source.ip",
    "name": "destination.domain", "look-up": "dns.question.name", "answer": "dns.answers.data",
    "request": "url.domain", "fingerprint": "tls.client.ja3", "certificate": "tls.server.hash",
    "server name": "tls.client.server_name",
}  # fmt: skip


def ecs_event(incident: Incident) -> dict[str, Any]:
    """Give an incident as a nested Elastic Common Schema alert, ready for `json.dumps`.

    A field that has no value, or more than one, is left out. The exception is ``source.ip``,
    which consumers count on: of many sources, it is the commonest among the sample flows.

    ``event.created`` is the time of the call. ``observer.name`` is the environment variable
    ``ODDFLOW_SENSOR``, or else this machine's name.
    """
    source = valid_address(incident.src_ip or mode(flow.src_ip for flow in incident.flows))
    destination = valid_address(incident.dst_ip)
    event = alert_frame(incident, incident.id, "oddflow.incident") | {
        "message": message(incident),
        "source": {"ip": source, "domain": incident.src_name, "bytes": incident.src_bytes},
        "destination": {
            "ip": destination,
            "domain": None if valid_address(incident.dst_name) else incident.dst_name,
            "port": incident.dst_port,
            "bytes": incident.dst_bytes,
        },
        "network": _network(incident, source or destination),
        "related": {"ip": related_addresses(incident)},
        "rule": {"name": incident.kind},
        "threat": _threat(incident.technique) | _enrichments(incident.matches),
        "oddflow": _evidence(incident),
    }
    return {name: kept for name, value in event.items() if (kept := cleaned(value))}


def alert_frame(alert: Incident | Story, id_: str, dataset: str) -> dict[str, Any]:
    """Give the fields that every alert has."""
    return {
        "@timestamp": iso_time(alert.start),
        "ecs": {"version": ECS_VERSION},
        "event": _event(alert, id_, dataset),
        "observer": {"type": "ids", "product": "oddflow", "name": _sensor_name()},
    }


def ecs_lines(incidents: Iterable[Incident]) -> str:
    """Give one alert a line, in ASCII."""
    return json_lines(map(ecs_event, incidents))


def json_lines(events: Iterable[dict[str, Any]]) -> str:
    return "".join(json.dumps(event, separators=(",", ":")) + "\n" for event in events)


def related_addresses(incident: Incident) -> list[str]:
    """Give the valid addresses among the incident's own and those of its sample flows."""
    ends = [incident.src_ip, incident.dst_ip]
    ends += (end for flow in incident.flows for end in (flow.src_ip, flow.dst_ip))
    return [address for address in map(valid_address, dict.fromkeys(ends)) if address]


def iso_time(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def _sensor_name() -> str:
    return os.environ.get("ODDFLOW_SENSOR") or socket.gethostname()


def _event(incident: Incident | Story, id_: str, dataset: str) -> dict[str, Any]:
    nanoseconds = (incident.end - incident.start) // timedelta(microseconds=1) * 1_000
    return {
        "id": id_,
        "kind": "alert",
        "category": ["intrusion_detection", "network"],
        "type": ["info"],
        "module": "oddflow",
        "dataset": dataset,
        "created": iso_time(datetime.now(UTC)),
        "start": iso_time(incident.start),
        "end": iso_time(incident.end),
        "duration": min(nanoseconds, _LARGEST_LONG),
        "severity": _SEVERITY_NUMBERS[incident.severity],
        "risk_score": incident.score,
        "reason": incident.reason,
    }


def _network(incident: Incident, address: str | None) -> dict[str, Any]:
    ipv6 = address is not None and ":" in address
    number = protocol_number(incident.protocol or "", ipv6=ipv6)
    sizes = [size for size in (incident.src_bytes, incident.dst_bytes) if size is not None]
    return {
        "type": address and ("ipv6" if ipv6 else "ipv4"),
        "transport": "ipv6-icmp" if number == 58 else incident.protocol,
        "iana_number": number and str(number),
        "protocol": incident.service and incident.service.lower(),
        "direction": incident.direction,
        "bytes": min(sum(sizes), _LARGEST_LONG) if sizes else None,
        "community_id": community_id(incident.flows[0]) if incident.flows else None,
    }


def _threat(technique: Technique | None) -> dict[str, Any]:
    if technique is None:
        return {}
    fields = _technique(technique)
    parent, _, child = technique.id.partition(".")
    if child:
        fields = _technique(Technique(parent, _PARENT_TECHNIQUES[parent])) | {
            "subtechnique": fields
        }
    return {"framework": "MITRE ATT&CK", "technique": fields}


def _technique(technique: Technique) -> dict[str, Any]:
    return {"id": [technique.id], "name": [technique.name], "reference": [technique.url]}


def _enrichments(matches: tuple[Match, ...]) -> dict[str, Any]:
    return {"enrichments": [_enrichment(match) for match in matches]} if matches else {}


def _enrichment(match: Match) -> dict[str, Any]:
    is_address = match.type in ("address", "range")
    family = "ipv6-addr" if ":" in match.seen else "ipv4-addr"
    return {
        "indicator": {
            "type": family
            if is_address
            else _INDICATOR_TYPES.get(match.type, _DIGESTS.get(match.field)),
            "name": match.indicator,
            "ip": valid_address(match.seen) if is_address else None,
            "provider": match.list,
            "description": match.label,
        },
        "matched": {
            "atomic": match.seen,
            "field": "url.full"
            if match.type == "url" and "/" in match.seen
            else _MATCHED_FIELDS[match.field],
            "occurred": iso_time(match.first),
            "type": "indicator_match_rule",
        },
    }


def with_iso_times(fact: Match | SensorAlert | History) -> dict[str, Any]:
    return {n: iso_time(v) if isinstance(v, datetime) else v for n, v in asdict(fact).items()}


def _evidence(incident: Incident) -> dict[str, Any]:
    return {
        "kind": incident.kind,
        "stage": incident.stage,
        "next_step": KINDS[incident.kind].next_step if incident.kind in KINDS else None,
        "severity": incident.severity,
        "score": incident.score,
        "flow_count": incident.flow_count,
        "conversation_count": incident.conversation_count,
        "source_count": incident.source_count,
        "destination_count": incident.destination_count,
        "port_count": incident.port_count,
        "users": incident.users or None,
        "addresses": incident.addresses or None,
        "flow_ids": incident.flow_ids,
        "reasons": [asdict(reason) for reason in incident.reasons],
        "neighbors": [asdict(neighbor) | {"values": None} for neighbor in incident.neighbors],
        "flows": [_flow(flow) for flow in incident.flows],
        "matches": [with_iso_times(match) for match in incident.matches] or None,
        "alerts": [with_iso_times(alert) for alert in incident.alerts] or None,
        "history": incident.history and with_iso_times(incident.history),
        "behavior": dict(incident.behavior),
        "peaks": dict(incident.peaks),
    }


def _flow(flow: SampleFlow) -> dict[str, Any]:
    fields = {name: getattr(flow, name) for name in flow.__slots__}
    return fields | {"start": iso_time(flow.start), "community_id": community_id(flow)}


def valid_address(text: str | None) -> str | None:
    """Give the address if it is one: a single bad `ip` field makes an index refuse the alert."""
    bare = (text or "").partition("%")[0]
    try:
        ip_address(bare)
    except ValueError:
        return None
    return bare


def cleaned(value: Any) -> Any:
    """Drop nulls, and numbers that JSON cannot hold."""
    if isinstance(value, dict):
        return {name: kept for name, item in value.items() if (kept := cleaned(item)) is not None}
    if isinstance(value, list | tuple):
        return [cleaned(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
