"""What a scan returns: incidents, with the evidence for each."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, overload

Severity = Literal["info", "low", "medium", "high", "critical"]
Direction = Literal["outbound", "inbound", "internal", "external"]

# Mildest first. "info" is below the threshold, so only `top` shows it.
SEVERITIES: tuple[Severity, ...] = ("info", "low", "medium", "high", "critical")


@dataclass(frozen=True, slots=True)
class Technique:
    """A MITRE ATT&CK technique, such as T1046, Network Service Discovery."""

    id: str
    name: str

    @property
    def url(self) -> str:
        return f"https://attack.mitre.org/techniques/{self.id.replace('.', '/')}/"


@dataclass(frozen=True, slots=True)
class Reason:
    """One fact that sets an incident apart, beside the same fact about its neighbours."""

    feature: str  # A stable name, such as "upload".
    label: str  # The same in words: "Sent out in a day".
    value: float
    neighbor_value: float
    unit: str  # Of both values: "bytes", "seconds", "share", or what is counted, such as "flows".
    value_text: str  # "512 MB"
    neighbor_text: str  # "3.1 kB"
    text: str  # "sent 512 MB (neighbours: 3.1 kB)"
    share: float  # Of the squared distance to the neighbours, from 0 to 1.


@dataclass(frozen=True, slots=True)
class Neighbor:
    """One of the normal conversations most like an incident."""

    src_ip: str
    dst_ip: str
    protocol: str
    dst_port: int | None
    distance: float
    flow_count: int
    src_bytes: int | None
    dst_bytes: int | None
    dst_name: str | None = None
    values: Mapping[str, float] = field(default_factory=dict, compare=False)  # On each axis.


@dataclass(frozen=True, slots=True)
class SampleFlow:
    """One flow of an incident. What the log did not record is None."""

    start: datetime
    flow_id: str
    src_ip: str
    src_port: int | None
    dst_ip: str
    dst_port: int | None
    protocol: str
    service: str | None
    duration: float | None
    src_packets: int | None
    dst_packets: int | None
    src_bytes: int | None
    dst_bytes: int | None
    state: str | None
    dst_name: str | None = None


@dataclass(frozen=True, slots=True)
class Timeline:
    """Flows and bytes in at most 120 equal steps of time, counted where each flow starts."""

    start: datetime
    step_seconds: float
    flows: tuple[int, ...]
    bytes: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class History:
    """How an incident stands to those that were found earlier with the same model."""

    state: Literal["new", "ongoing", "returned"]
    since: datetime  # When its present, unbroken run began.
    last_seen: datetime | None = None  # If it has returned, when its previous run ended.


@dataclass(frozen=True, slots=True, kw_only=True)
class Match:
    """An indicator that occurs in an incident's records."""

    indicator: str  # With its port or path, if it has one.
    type: str  # "address", "range", "domain", "url" or "fingerprint".
    list: str  # The file's name, or "marks".
    label: str | None  # What the list says of it.
    field: str  # Where it was seen, such as "destination", "look-up" or "answer".
    seen: str  # The address, name, page or fingerprint in the log.
    answered: bool  # The other end replied. A resolver's answer does not count.
    host_only: bool  # Only the host of a listed URL was seen, and not the page.
    count: int  # Of records.
    first: datetime
    last: datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class SensorAlert:
    """All the times that one of the sensor's own rules fired on an incident or a host."""

    detector: str  # "Suricata alert", "Zeek notice" or "Zeek intel".
    signature: str
    priority: int | None  # 1 is the worst.
    count: int
    first: datetime
    last: datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class Incident:
    """One activity that is unlike its nearest neighbours.

    An address, port or protocol is None when the incident has more than one.
    """

    id: str  # Depends on who did what to whom, and not on the score or the order of the log.
    score: float  # Higher is worse.
    severity: Severity
    kind: str  # A key of `oddflow.detection.space.kinds.KINDS`.
    technique: Technique | None
    reason: str  # Up to three facts in a sentence, then any remarks.
    reasons: tuple[Reason, ...]  # Weightiest first.
    neighbors: tuple[Neighbor, ...]  # Nearest first.
    start: datetime
    end: datetime
    direction: Direction
    src_ip: str | None
    dst_ip: str | None
    dst_port: int | None
    protocol: str | None
    service: str | None
    source_count: int
    destination_count: int
    port_count: int
    conversation_count: int
    flow_count: int
    src_bytes: int | None
    dst_bytes: int | None
    flows: tuple[SampleFlow, ...]  # Up to 20, spread evenly, in order of time.
    timeline: Timeline
    behavior: Mapping[str, float]  # Of its worst conversation: the measures that need no baseline.
    peaks: Mapping[str, float]  # The highest of each measure among the activities that it merges.
    dst_name: str | None = None
    src_name: str | None = None  # From DHCP.
    matches: tuple[Match, ...] = ()  # Up to 20, weightiest first.
    alerts: tuple[SensorAlert, ...] = ()  # Up to 20, worst first.
    hidden_by: str | None = None  # "marks" or "the allow list".
    history: History | None = None  # Once it has been stored beside a model.
    stage: str | None = None  # Its ATT&CK tactic, such as "command-and-control".
    users: tuple[str, ...] = ()  # The hosts that use its destination, if there are 2 to 7.
    addresses: tuple[str, ...] = ()  # Up to 100 of its destinations, which samples may miss.

    @property
    def flow_ids(self) -> tuple[str, ...]:
        return tuple(flow.flow_id for flow in self.flows)


@dataclass(frozen=True, slots=True, kw_only=True)
class Step:
    """One thing that a host did, or that was done to it."""

    start: datetime
    end: datetime
    stage: str | None
    kind: str
    text: str  # With the host as its subject: "beaconed to a.example every 60 s for 2 h".
    score: float
    incident_id: str | None  # None for a finding that is too weak to be listed alone.


@dataclass(frozen=True, slots=True)
class ScorePart:
    """What the worst step of one stage adds to a story's score."""

    stage: str | None
    kind: str
    score: float
    points: float


@dataclass(frozen=True, slots=True)
class Link:
    """Another host that has to do with a story."""

    host: str
    reason: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Story:
    """What one host did, in order of time."""

    host: str
    name: str | None  # From DHCP.
    score: float  # The sum of its parts' points.
    severity: Severity
    reason: str  # The story in a few sentences.
    start: datetime
    end: datetime
    stages: tuple[str, ...]  # In the order in which they began.
    steps: tuple[Step, ...]
    incident_ids: tuple[str, ...]
    parts: tuple[ScorePart, ...]
    links: tuple[Link, ...]
    alerts: tuple[SensorAlert, ...] = ()  # Those with the host at either end.


@dataclass(frozen=True, slots=True, kw_only=True)
class Coverage:
    """What was read, and what was not."""

    files: tuple[str, ...] = ()
    flow_count: int = 0
    conversation_count: int = 0
    start: datetime | None = None
    end: datetime | None = None
    skipped_rows: int = 0
    repeated_flows: int = 0  # Seen more than once, and counted once.
    problems: tuple[str, ...] = ()  # One line for each damaged file.
    record_counts: Mapping[str, int] = field(default_factory=dict)  # Of the other types, by name.
    active_seconds: float | None = None  # From start to end, less any gaps of over a day.
    one_sided_hosts: int = 0  # Those whose replies the sensor misses.
    sample_rate: int = 1
    seems_sampled: bool = False
    untimely_records: int = 0  # Of names, left out because they are over a day from any flow.

    @property
    def seconds(self) -> float:
        span = (self.end - self.start).total_seconds() if self.start and self.end else 0.0
        return span if self.active_seconds is None else min(span, self.active_seconds)

    def __add__(self, other: "Coverage") -> "Coverage":
        return Coverage(
            files=tuple(dict.fromkeys(self.files + other.files)),
            flow_count=self.flow_count + other.flow_count,
            conversation_count=self.conversation_count + other.conversation_count,
            start=min(filter(None, (self.start, other.start)), default=None),
            end=max(filter(None, (self.end, other.end)), default=None),
            skipped_rows=self.skipped_rows + other.skipped_rows,
            repeated_flows=self.repeated_flows + other.repeated_flows,
            problems=self.problems + other.problems,
            record_counts=dict(Counter(self.record_counts) + Counter(other.record_counts)),
            active_seconds=self.seconds + other.seconds,
            one_sided_hosts=self.one_sided_hosts + other.one_sided_hosts,
            sample_rate=max(self.sample_rate, other.sample_rate),
            seems_sampled=self.seems_sampled or other.seems_sampled,
            untimely_records=self.untimely_records + other.untimely_records,
        )


@dataclass(frozen=True, kw_only=True)
class ScanResult(Sequence[Incident]):
    """The incidents of a scan, worst first, with an account of what was looked at."""

    incidents: tuple[Incident, ...]
    threshold: float
    above_threshold: int  # How many incidents are, whatever `top` was.
    logs: Coverage
    baseline: Coverage | None  # None when the logs were compared with themselves.
    timeline: Timeline
    hidden: Mapping[str, int] = field(default_factory=dict)  # Incidents, by what hid them.
    notes: tuple[str, ...] = ()
    ended: tuple[Incident, ...] = ()  # Those of the scan before, with the model, that are gone.
    stories: tuple[Story, ...] = ()  # One for each host worth a look, worst first.
    hidden_incidents: tuple[Incident, ...] = ()  # Only if they were asked for.

    def __len__(self) -> int:
        return len(self.incidents)

    def __iter__(self) -> Iterator[Incident]:
        return iter(self.incidents)

    @overload
    def __getitem__(self, place: int) -> Incident: ...
    @overload
    def __getitem__(self, place: slice) -> Sequence[Incident]: ...
    def __getitem__(self, place: int | slice) -> Incident | Sequence[Incident]:
        return self.incidents[place]
