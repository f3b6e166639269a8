"""Incidents written out in full, so that outputs can be tested apart from detection."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from oddflow.detection.results import (
    Coverage,
    Incident,
    Neighbor,
    Reason,
    SampleFlow,
    ScanResult,
    Timeline,
)
from oddflow.detection.space.kinds import KINDS

START = datetime(2018, 5, 1, 12, tzinfo=UTC)
END = START + timedelta(hours=2)
TIMELINE = Timeline(START, 60, tuple(n % 3 for n in range(120)), tuple(range(120)))
FLOW = SampleFlow(
    START, "Cabc", "10.0.0.1", 50000, "203.0.113.9", 443, "tcp", "ssl", 0.4, 6, 5, 900, 4000, "SF"
)
REASON = Reason("bytes_sent", "Sent", 5e8, 3e3, "bytes", "500 MB", "3 kB", "sent 500 MB", 0.8)
NEIGHBOR = Neighbor("10.0.0.7", "198.51.100.4", "tcp", 443, 2.5, 12, 3000, None)
HOSTILE = "</script><img src=//example.invalid/x onerror=alert(1)>\"'\x1b[2J\u202e{{7*7}}"


def incident(**changes):
    fields = {
        "id": "0123456789abcdef",
        "score": 7.25,
        "severity": "high",
        "kind": "beacon",
        "technique": KINDS[changes.get("kind", "beacon")].technique,
        "reason": "Connected every 298 s, give or take 31, to a host that nobody else contacts.",
        "reasons": (REASON,) * 3,
        "neighbors": (NEIGHBOR,) * 3,
        "start": START,
        "end": END,
        "direction": "outbound",
        "src_ip": "10.0.0.1",
        "dst_ip": "203.0.113.9",
        "dst_port": 443,
        "protocol": "tcp",
        "service": "ssl",
        "source_count": 1,
        "destination_count": 1,
        "port_count": 1,
        "conversation_count": 1,
        "flow_count": 24,
        "src_bytes": 21_600,
        "dst_bytes": 96_000,
        "timeline": TIMELINE,
        "behavior": {"flows": 3.2},
        "peaks": {},
    } | changes
    flow = replace(FLOW, src_ip=fields["src_ip"] or "192.0.2.1")
    return Incident(**{"flows": (flow,) * 20} | fields)


def hostile_incident(text=HOSTILE):
    """An incident with `text` in every field that a log could fill."""
    ends = {"src_ip": text, "dst_ip": text, "protocol": text}
    return incident(
        **ends,
        service=text,
        reason=text,
        reasons=(replace(REASON, value_text=text, text=text),),
        neighbors=(replace(NEIGHBOR, **ends),),
        flows=(replace(FLOW, **ends, flow_id=text, service=text, state=text),) * 20,
    )


def result(*incidents, **changes):
    logs = Coverage(
        files=("conn.log",), flow_count=9_000, conversation_count=800, start=START, end=END
    )
    fields = {"threshold": 3.0, "logs": logs, "baseline": None, "timeline": TIMELINE}
    return ScanResult(incidents=incidents, **{"above_threshold": len(incidents)} | fields | changes)
