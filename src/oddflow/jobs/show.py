"""All that logs and a model know about an address, a domain or an incident."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import polars as pl

from oddflow.detection.results import Incident, ScanResult, Story
from oddflow.errors import OddflowError
from oddflow.jobs.mark import SHORTEST_ID
from oddflow.pivots.dossier import Dossier, are_related, involves
from oddflow.pivots.owners import Owners
from oddflow.pivots.profiles import N_ROWS, destination_sections, incident_sections, profile
from oddflow.pivots.selection import destinations_of
from oddflow.pivots.subjects import Subject
from oddflow.readers.records import LEASE, RecordSource
from oddflow.storage.atomic import StrPath
from oddflow.store.workspace import Workspace

MOST_SEARCHED = 1_000  # An ID may be of an incident under the threshold, which `top` listed.

Scan = Callable[[int | None], ScanResult]
"""Scans the logs for that many of their worst incidents or, with None, as usual."""


def show(
    asked: str,
    source: RecordSource,
    scan: Scan | None,
    workspace: Workspace | None,
    *,
    n_rows: int = N_ROWS,
    owners: Owners | None = None,
) -> Dossier:
    """Gather a dossier from records, a scan of them, and any incidents that have been stored."""
    result = scan(None) if scan else None
    found = list(result or ())
    if subject := Subject.parse(asked) or _leased_to(asked, source):
        told = profile(source, subject, n_rows=n_rows, owners=owners)
        dossier = Dossier(profile=told, sections=told.sections)
        related = [each for each in found + _stored(workspace, subject) if involves(each, subject)]
        host: str | None = subject.value
    else:
        incident = _incident(asked, found, scan, workspace)
        sections = incident_sections(source, incident, n_rows=n_rows, owners=owners)
        dossier = Dossier(incident=incident, sections=sections)
        ends = (Subject.parse(end) for end in (incident.src_ip, *destinations_of(incident)) if end)
        found += _stored(workspace, *filter(None, ends))
        related = [each for each in found if are_related(incident, each)]
        host = incident.dst_ip if incident.direction == "inbound" else incident.src_ip
    distinct = {each.id: each for each in reversed(related)}  # The scan's word is the latest.
    worst = sorted(distinct.values(), key=lambda each: (-each.score, each.id))
    went = destination_sections(source, subject.value, worst, owners) if subject else ()
    return replace(
        dossier,
        sections=went + dossier.sections,
        related=tuple(worst[:n_rows]),
        related_count=len(worst),
        story=_story(host, result, workspace) if host else None,
    )


@contextmanager
def opened(model: StrPath | None) -> Iterator[Workspace | None]:
    if model is None:
        yield None
        return
    with Workspace(model) as workspace:
        yield workspace


def _leased_to(name: str, source: RecordSource) -> Subject | None:
    """Find the address that DHCP last gave to a host name."""
    leases = source(LEASE).filter(pl.col("host_name").str.to_lowercase() == name.lower())
    addresses = leases.sort("start").select("src_ip").collect()["src_ip"]
    return Subject(addresses[-1], "address") if len(addresses) else None


def _incident(
    start: str, found: Sequence[Incident], scan: Scan | None, workspace: Workspace | None
) -> Incident:
    if not re.fullmatch(rf"[0-9a-fA-F]{{{SHORTEST_ID},16}}", start):
        raise OddflowError(
            f"{start[:60]!r} is not an address, a domain, a host name from DHCP or an "
            "incident's ID. Give that first, and the logs after it."
        )

    def searches() -> Iterator[Iterable[Incident]]:
        yield found
        if workspace:
            rows = workspace.query(
                "SELECT id FROM incidents WHERE id LIKE ? LIMIT 3", [f"{start}%"]
            )
            yield workspace.incidents(id_ for (id_,) in rows)
        if scan:
            yield scan(MOST_SEARCHED)

    for incidents in searches():
        matching = [each for each in incidents if each.id.startswith(start.lower())]
        if len(matching) > 1:
            ids = " or ".join(each.id for each in matching[:3])
            raise OddflowError(f"{start} could be {ids}. Give more of the id.")
        if matching:
            return matching[0]
    raise OddflowError(
        f"there is no incident {start}. Give the logs, and the --model, --baseline, --intel and "
        "--local, of the scan that showed it."
    )


def _stored(workspace: Workspace | None, *subjects: Subject) -> list[Incident]:
    if not workspace or not subjects:
        return []
    rows = workspace.query(
        "SELECT incident_id, value FROM mentions JOIN queue ON id = incident_id "
        "WHERE hidden_by IS NULL AND status != 'benign'"
    )
    mentions = pl.DataFrame(
        map(tuple, rows), dict.fromkeys(("id", "value"), pl.String), orient="row"
    )
    mentions = mentions.filter(pl.any_horizontal(each.is_in("value") for each in subjects))
    return workspace.incidents(mentions["id"].unique())


def _story(host: str, result: ScanResult | None, workspace: Workspace | None) -> Story | None:
    if result is None:
        return workspace.story(host) if workspace else None
    return next((story for story in result.stories if story.host == host), None)
