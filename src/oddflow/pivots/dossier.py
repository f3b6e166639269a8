"""The whole answer to "what is this?", for `show` and for a ticket."""

from dataclasses import dataclass

from oddflow.detection.results import Incident, Story
from oddflow.pivots.profiles import Profile, Section
from oddflow.pivots.selection import destinations_of
from oddflow.pivots.subjects import Subject


@dataclass(frozen=True, kw_only=True)
class Dossier:
    """It is about an incident, or else about the subject of its profile."""

    incident: Incident | None = None
    profile: Profile | None = None
    sections: tuple[Section, ...] = ()
    related: tuple[Incident, ...] = ()  # Worst first.
    related_count: int = 0  # Of which `related` may be only the worst.
    story: Story | None = None  # The host's.


def involves(incident: Incident, subject: Subject) -> bool:
    """Tell whether the subject is among an incident's ends, samples or indicators."""
    seen = [incident.src_ip, incident.dst_ip, incident.dst_name, *incident.addresses]
    seen += (end for flow in incident.flows for end in (flow.src_ip, flow.dst_ip, flow.dst_name))
    return subject.covers(*seen, *(match.seen for match in incident.matches))


def are_related(one: Incident, other: Incident) -> bool:
    """Tell whether two incidents share a host or a server. A proxy or a resolver is neither."""

    def ends(incident: Incident) -> set[str | None]:
        return {incident.src_ip, *destinations_of(incident)} - {None}

    return one.id != other.id and bool(ends(one) & ends(other))
