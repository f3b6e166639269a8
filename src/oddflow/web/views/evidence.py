"""One incident with its evidence, and one host's story."""

import sqlite3

from flask import Blueprint, abort, redirect, render_template, request
from werkzeug import Response

from oddflow.detection.results import Incident, Story, Timeline
from oddflow.pivots.dossier import Dossier
from oddflow.pivots.profiles import incident_sections
from oddflow.pivots.selection import LOOKUP_KINDS, destinations_of, incident_records
from oddflow.readers.records import FLOW, LOOKUP, REQUEST
from oddflow.report.dossier.ticket import ticket
from oddflow.report.scan.plots import TimeAxis, worst_steps
from oddflow.units import SECOND_US, moment
from oddflow.web import queries
from oddflow.web.downloads import attachment
from oddflow.web.links import Paging, pivot_url
from oddflow.web.period import StoredPeriod
from oddflow.web.record_table import TABLES, RecordTable
from oddflow.web.site import site
from oddflow.web.traffic import rhythm_of, timeline_of
from oddflow.web.views.pivots import section_rows
from oddflow.web.views.rules import suggested_rule
from oddflow.web.views.verdicts import changes_of

blueprint = Blueprint("evidence", __name__)

MOST_RELATED = 20


@blueprint.get("/incidents/<id_>")
def incident(id_: str) -> str | Response:
    found, scan = _incident(id_), site().workspace.archive.scan
    frames = {type_: incident_records(scan, found, type_) for type_ in TABLES}
    is_in_dns = found.kind in LOOKUP_KINDS
    records = RecordTable.asked(frames, "start", LOOKUP if is_in_dns else FLOW)
    if "export" in request.args:
        return records.download(found.id)
    # A beacon that polls inside one connection has its rhythm in its requests.
    beat = LOOKUP if is_in_dns else max((FLOW, REQUEST), key=lambda t: records.counts.get(t, 0))
    return _render("incident.html", found, records=records, rhythm=rhythm_of(beat, frames[beat]))


@blueprint.get("/incidents/<id_>/context")
def context(id_: str) -> str:
    found = _incident(id_)
    period, related = StoredPeriod.asked(anchor=found.end), _related(found)[:MOST_RELATED]
    sections = incident_sections(period, found, n_rows=section_rows())
    return _render("context.html", found, sections=sections, related=related, period=period)


@blueprint.get("/incidents/<id_>/ticket")
def incident_ticket(id_: str) -> Response:
    found, workspace = _incident(id_), site().workspace
    related = _related(found)
    dossier = Dossier(
        incident=found,
        sections=incident_sections(workspace.archive.scan, found),
        related=tuple(workspace.incidents(row["id"] for row in related[:MOST_RELATED])),
        related_count=len(related),
        story=workspace.story(found.src_ip or ""),
    )
    return attachment(ticket(dossier), f"{found.id}.md")


@blueprint.get("/story")
def story() -> str | Response:
    workspace, host = site().workspace, request.args.get("ip", "")
    found, rows = workspace.story(host), queries.rows_of_host(workspace, host, queries.Filter())
    if not (found or rows):
        return redirect(pivot_url("address", host))
    told = (step.incident_id for step in worst_steps(found)) if found else ()
    return render_template(
        "story.html",
        section="queue.hosts",
        host=host,
        story=found,
        rows=rows,
        paging=Paging.asked(len(rows)),
        servers=_servers(host, rows[:MOST_RELATED]),
        incidents={each.id: each for each in workspace.incidents(filter(None, told))},
        traffic=_traffic_during(found) if found else None,
    )


def _servers(host: str, rows: list[sqlite3.Row]) -> dict[str, list[str]]:
    """Give the kinds of incident that went to each of a host's servers, worst first."""
    kinds: dict[str, list[str]] = {}
    for each in site().workspace.incidents(row["id"] for row in rows if row["src_ip"] == host):
        for server in destinations_of(each):
            kinds.setdefault(server, []).append(each.kind)
    return kinds


def _traffic_during(story: Story) -> Timeline | None:
    axis = TimeAxis.around(story.start, story.end)
    period = int(axis.start), int(axis.start + axis.seconds)
    flows = site().workspace.archive.scan(FLOW, *(moment(end * SECOND_US) for end in period))
    return timeline_of(flows.filter(src_ip=story.host), period)


def _incident(id_: str) -> Incident:
    return site().workspace.incident(id_) or abort(
        404, f"No incident with the ID {id_} is stored. Check that this is the right --model."
    )


def _related(found: Incident) -> list[sqlite3.Row]:
    """Give the other incidents of its host and of its servers."""
    ends = filter(None, (found.src_ip, *destinations_of(found)))
    ids = queries.ids_mentioning(site().workspace, ends)
    rows = queries.rows_by_id(site().workspace, ids)
    return [row for row in rows if row["id"] != found.id]


def _render(template: str, found: Incident, **values: object) -> str:
    workspace = site().workspace
    (row,) = queries.rows_by_id(workspace, [found.id])
    previous, following = queries.open_around(workspace, row)
    return render_template(
        template,
        section="queue.incidents",
        incident=found,
        row=row,
        changes=changes_of(found.id),
        previous=previous,
        following=following,
        has_story=queries.has_story(workspace, found.src_ip),
        rule=suggested_rule(found),
        **values,
    )
