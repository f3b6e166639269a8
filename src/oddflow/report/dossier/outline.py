"""A dossier in words, before any choice of layout."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from oddflow.detection.results import Incident, Story
from oddflow.detection.space.kinds import KINDS
from oddflow.pivots.dossier import Dossier
from oddflow.pivots.profiles import Profile, Section
from oddflow.pivots.sections import FEW
from oddflow.report.scan import captions
from oddflow.report.scan.sentences import headline, match_text
from oddflow.report.scan.stories import host_text
from oddflow.units import count_text, duration_text, size_text

_SIZES = ("sent", "received", "size")
_HEADINGS = {"first": "First (UTC)", "mac": "MAC", "lookups": "Look-ups", "id": "ID", "ja3": "JA3"}
_LONGEST_CELL, _LONGEST_TEXT = 120, 2_000


@dataclass(frozen=True)
class Part:
    """A heading, and what stands under it. All of its text is printable, and none is escaped."""

    heading: str
    paragraphs: Sequence[str] = ()
    facts: Mapping[str, str] = field(default_factory=dict)
    rows: Sequence[Mapping[str, str]] = ()
    numeric: Sequence[str] = ()  # Columns.


def outline(dossier: Dossier) -> list[Part]:
    """Give the parts in order. The first has the title."""
    parts = list(_incident(dossier.incident)) if dossier.incident else []
    parts += [profile_summary(dossier.profile)] if dossier.profile else []
    parts += [_story(dossier.story)] if dossier.story else []
    if dossier.related:
        heading = "Related incidents" if dossier.incident else "Incidents"
        rows, total = [_incident_row(each) for each in dossier.related], dossier.related_count
        parts.append(_table(heading, rows, _what_is_cut(len(rows), total, "worst")))
    return parts + [_section(section) for section in dossier.sections]


def profile_summary(profile: Profile) -> Part:
    rows = {section.key: section.rows for section in profile.sections}
    totals = {section.key: section.total for section in profile.sections}
    earliest = [found[0] for key in ("clients", "askers") if (found := rows.get(key))]
    first = min(earliest, key=lambda row: row["first"], default=None)
    users = {"clients": "connected", "askers": "looked it up"}
    facts = {
        "Host name": cell_text(
            "", sorted({row["host_name"] or "" for row in rows.get("leases", ())} - {""})
        ),
        "Owner": profile.owner,
        "Seen": profile.first and profile.last and _period(profile.first, profile.last),
        "Clients": ", ".join(
            f"{count_text(totals[key], 'host')} {verb}"
            for key, verb in users.items()
            if key in totals
        ),
        "First client": first and f"{first['address']} at {captions.moment(first['first'])} UTC",
    }
    return Part(profile.subject.value, facts=_filled(facts))


def _incident(incident: Incident) -> Iterator[Part]:
    technique, kind = incident.technique, KINDS.get(incident.kind)
    sizes = {"sent": incident.src_bytes, "received": incident.dst_bytes}
    traffic = [f"{size_text(size)} {verb}" for verb, size in sizes.items() if size is not None]
    addresses = sorted({*incident.addresses, *(flow.dst_ip for flow in incident.flows)})
    facts = {
        "ID": incident.id,
        "Severity": f"{incident.severity}, score {incident.score:.1f}",
        "Kind": f"{incident.kind} (ATT&CK {technique.id}, {technique.name})"
        if technique
        else incident.kind,
        "When": _period(incident.start, incident.end),
        "Traffic": ", ".join([count_text(incident.flow_count, "flow"), *traffic]),
        "Addresses": None if incident.dst_ip else cell_text("", addresses),
        "Flow IDs": cell_text("", list(dict.fromkeys(incident.flow_ids))),
        "Next step": kind and kind.next_step,
    }
    yield Part(_text(headline(incident)), [_text(incident.reason)], _filled(facts))
    if incident.matches:
        yield Part("Indicators", [_text(match_text(match)) for match in incident.matches])
    if incident.reasons:
        rows = [
            {"measure": each.label, "value": each.value_text, "neighbours": each.neighbor_text}
            for each in incident.reasons
        ]
        nearest = ", ".join(map(captions.conversation, incident.neighbors[:FEW]))
        notes = [_text(f"Nearest normal traffic: {nearest}")] if nearest else []
        yield _table("Beside its neighbours", rows, notes)
    if incident.alerts:
        names = "first", "signature", "detector", "priority", "count", "last"
        rows = [{name: getattr(alert, name) for name in names} for alert in incident.alerts]
        yield _table("The sensor's alerts on it", rows)


def _story(story: Story) -> Part:
    heading = f"The story of {host_text(story)}: {story.severity}, score {story.score:.1f}"
    rows = [
        {"first": step.start, "it": step.text, "stage": step.stage, "id": step.incident_id}
        for step in story.steps
    ]
    links = [_text(f"Linked to {link.host}: {link.reason}.") for link in story.links]
    return _table(heading, rows, links)


def _incident_row(incident: Incident) -> dict[str, Any]:
    return {
        "first": incident.start,
        "kind": incident.kind,
        "severity": incident.severity,
        "source": captions.source(incident),
        "destination": captions.destination(incident),
        "flows": incident.flow_count,
        "id": incident.id,
    }


def _section(section: Section) -> Part:
    rows = [{"first": row["first"], **row} for row in section.rows]
    return _table(section.title, rows, _what_is_cut(len(rows), section.total, section.chosen))


def _what_is_cut(shown: int, total: int, chosen: str) -> list[str]:
    return [f"{shown:,} of {total:,} are shown: the {chosen}."] * (shown < total)


def _table(heading: str, rows: Sequence[Mapping[str, Any]], notes: Sequence[str] = ()) -> Part:
    """Word the cells, and leave out the columns that have nothing."""
    worded = [{name: cell_text(name, value, row) for name, value in row.items()} for row in rows]
    names = [name for name in worded[0] if any(row.get(name) for row in worded)]
    headings = {name: column_heading(name) for name in names}
    return Part(
        heading,
        notes,
        rows=[{headings[name]: row.get(name) or "-" for name in names} for row in worded],
        numeric=[
            headings[n] for n in names if any(type(row.get(n)) in (int, float) for row in rows)
        ],
    )


def column_heading(name: str) -> str:
    return _HEADINGS.get(name, name.replace("_", " ").capitalize())


def cell_text(name: str, value: Any, row: Mapping[str, Any] | None = None) -> str:
    if isinstance(value, list):
        shown = ", ".join(captions.clipped(str(each), _LONGEST_CELL) for each in value[:FEW])
        return shown + ", ..." * (len(value) > FEW)
    if isinstance(value, datetime):
        is_same_day = name != "first" and row and value.date() == row["first"].date()
        return f"{value:%H:%M:%S}" if is_same_day else captions.moment(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return size_text(value) if name in _SIZES else f"{value:,}"
    return captions.clipped(value or "", _LONGEST_CELL)


def _period(start: datetime, end: datetime) -> str:
    lasted = duration_text((end - start).total_seconds())
    return f"{captions.moment(start)} to {captions.moment(end)} UTC ({lasted})"


def _filled(facts: Mapping[str, Any]) -> dict[str, str]:
    return {name: _text(value) for name, value in facts.items() if value}


def _text(text: str) -> str:
    return captions.clipped(text, _LONGEST_TEXT)
