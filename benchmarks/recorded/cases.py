"""A scan whose right answer is known, how it came out, and the figures for many of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import oddflow
from benchmarks.recorded.catalogue import Recording
from oddflow.detection.results import SEVERITIES, Incident, ScanResult

MODES = {
    "alone": "each recording as it was published",
    "site": "one infection at a time, on a host of a network joined from ordinary recordings",
    "baseline": "the same network's afternoon, with its morning as the baseline",
}


@dataclass(frozen=True, kw_only=True)
class Case:
    """Logs that hold one infection, or none: then the case is quiet."""

    mode: str
    name: str
    logs: tuple[Path, ...]
    baseline: tuple[Path, ...] = ()
    local_networks: tuple[str, ...] = ()
    recording: Recording | None = None  # Of the infection.
    infected: frozenset[str] = frozenset()
    attack_uids: frozenset[str] | None = None  # None unless the logs are Zeek's own.
    control_logs: tuple[Path, ...] = ()  # In the site: `logs` without the malicious connections.

    @property
    def quiet(self) -> bool:
        return self.recording is None

    @property
    def family(self) -> str | None:
        return self.recording and self.recording.family

    def scan(self, *, control: bool = False, **settings: Any) -> ScanResult:
        return oddflow.scan(
            list(self.control_logs if control else self.logs),
            baseline=list(self.baseline) or None,
            local_networks=self.local_networks,
            **settings,
        )

    def is_true(self, incident: Incident) -> bool:
        """Say whether most of an incident's sample flows are the infection's."""
        if self.quiet:
            return False
        true = [
            self.recording.is_attack(flow.src_ip, flow.src_port, flow.dst_ip, flow.dst_port)
            if self.attack_uids is None
            else flow.flow_id in self.attack_uids
            for flow in incident.flows
        ]
        return sum(true) > len(true) / 2

    def outcome(
        self, result: Sequence[Incident], control: Sequence[Incident] | None = None
    ) -> "Outcome":
        """Grade a result, worst incident first, and perhaps that of `scan(control=True)`."""
        found = ((rank, each) for rank, each in enumerate(result, 1) if self.is_true(each))
        rank, incident = next(found, (None, None))
        # A recording made on a public address is probed all day, and those reports are right.
        counted = [each for each in result if self.mode != "alone" or each.direction != "inbound"]
        return Outcome(
            case=self,
            rank=rank,
            incident=incident,
            severities=Counter(each.severity for each in counted),
            host_first=self._has_infected_host_first(result),
            control_host_first=self._has_infected_host_first(control),
        )

    def _has_infected_host_first(self, result: Sequence[Incident] | None) -> bool | None:
        stories = getattr(result, "stories", None)  # A plain list of incidents ranks no hosts.
        return None if stories is None else any(each.host in self.infected for each in stories[:1])


@dataclass(frozen=True, kw_only=True)
class Outcome:
    case: Case
    rank: int | None  # Of the first true incident, from 1.
    incident: Incident | None
    severities: Counter[str]
    host_first: bool | None
    control_host_first: bool | None  # If so, the move into the site gave the host away.


def figures(outcomes: Sequence[Outcome]) -> dict[str, float | None]:
    """Give shares of the infections, then counts of the incidents in the quiet cases."""
    infections = [each for each in outcomes if not each.case.quiet]
    quiet = sum((each.severities for each in outcomes if each.case.quiet), Counter())
    serious = SEVERITIES[SEVERITIES.index("medium") :]
    marks = {
        **{
            f"top {n}": [each.rank is not None and each.rank <= n for each in infections]
            for n in (1, 3, 10)
        },
        "medium or worse": [
            each.rank is not None and each.incident.severity in serious for each in infections
        ],
        "host first": [each.host_first for each in infections],
        "control": [each.control_host_first for each in infections],
    }
    return {
        "cases": len(infections),
        **{name: _share(values) for name, values in marks.items()},
        **{f"quiet {severity}": quiet[severity] for severity in SEVERITIES[1:]},
    }


def _share(marks: list[bool | None]) -> float | None:
    return sum(marks) / len(marks) if marks and None not in marks else None
