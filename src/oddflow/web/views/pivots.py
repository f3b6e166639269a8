"""The page of any address, domain or port, and the stored traffic itself."""

import polars as pl
from flask import Blueprint, abort, render_template, request
from werkzeug import Response

from oddflow.net.addresses import canonical_address
from oddflow.pivots.dossier import Dossier
from oddflow.pivots.profiles import N_ROWS, destination_sections, profile
from oddflow.pivots.subjects import Subject
from oddflow.readers.records import FLOW, NAME_COLUMNS, RecordType
from oddflow.report.dossier.ticket import ticket
from oddflow.web import queries
from oddflow.web.downloads import attachment
from oddflow.web.period import StoredPeriod
from oddflow.web.queries import Filter
from oddflow.web.record_table import TABLES, RecordTable
from oddflow.web.site import site
from oddflow.web.traffic import timeline_of

blueprint = Blueprint("pivots", __name__)

MOST_INCIDENTS, MOST_SECTION_ROWS = 5, 200


@blueprint.get("/address")
def address() -> str | Response:
    text = request.args.get("ip", "")
    # Some sensors put a hardware address here, and it is looked up as it stands.
    subject = Subject.parse(text) if "/" in text else None
    if not subject or subject.is_domain:
        subject = Subject(canonical_address(text) or text, "address")
    return _subject_page(subject, Filter(tab="all", host=subject.value))


@blueprint.get("/domain")
def domain() -> str | Response:
    subject = Subject(request.args.get("name", "").lower(), "domain")
    return _subject_page(subject, Filter(tab="all", domain=subject.value))


@blueprint.get("/port")
def port() -> str | Response:
    if not 0 <= (number := request.args.get("number", -1, int)) <= 65_535:
        abort(404, "A port is a number from 0 to 65535.")
    is_on_it = (pl.col("dst_port") == number) & pl.col("protocol").ne_missing("icmp")
    wanted = Filter(tab="all", text=str(number))
    return _records_page(dict.fromkeys(TABLES, is_on_it), f"Port {number}", wanted)


@blueprint.get("/traffic")
def traffic() -> str | Response:
    return _records_page(dict.fromkeys(TABLES, pl.lit(True)), "Traffic")


def section_rows() -> int:
    return MOST_SECTION_ROWS if "more" in request.args else N_ROWS


def _subject_page(subject: Subject, wanted: Filter) -> str | Response:
    workspace, view = site().workspace, request.args.get("view")
    if not subject.value:
        abort(404, "Search for an address or a name.")
    shared = {"subject": subject, "has_story": queries.has_story(workspace, subject.value)}
    if view == "records":
        return _records_page(_conditions_on(subject), subject.value, None, **shared)
    period = StoredPeriod() if view == "ticket" else StoredPeriod.asked()
    found = profile(period, subject, n_rows=section_rows())
    if view == "ticket":
        rows = queries.incident_rows(workspace, wanted)
        related = tuple(workspace.incidents(row["id"] for row in rows[:MOST_SECTION_ROWS]))
        dossier = Dossier(
            profile=found,
            sections=destination_sections(period, subject.value, related) + found.sections,
            related=related,
            related_count=len(rows),
            story=workspace.story(subject.value),
        )
        return attachment(ticket(dossier), f"{subject.value}.md")
    return render_template(
        "profile.html", profile=found, period=period, **_incidents(wanted), **shared
    )


def _records_page(
    conditions: dict[RecordType, pl.Expr],
    heading: str,
    wanted: Filter | None = None,
    **values: object,
) -> str | Response:
    period = StoredPeriod.asked()
    frames = {type_: period(type_).filter(condition) for type_, condition in conditions.items()}
    records = RecordTable.asked(frames, default_sort="-start")
    if "export" in request.args:
        return records.download(heading.lower())
    return render_template(
        "traffic.html",
        heading=heading,
        records=records,
        period=period,
        timeline=timeline_of(frames[FLOW]),
        **{"subject": None} | _incidents(wanted) | values,
    )


def _incidents(wanted: Filter | None) -> dict[str, object]:
    workspace = site().workspace
    rows = queries.incident_rows(workspace, wanted, MOST_INCIDENTS) if wanted else []
    count = queries.tab_counts(workspace, wanted, tabs=["all"])["all"] if wanted else 0
    return {"wanted": wanted, "rows": rows, "incident_count": count}


def _conditions_on(subject: Subject) -> dict[RecordType, pl.Expr]:
    """Behind a proxy, an address that was asked for is where a name would be."""
    conditions = {}
    for type_ in TABLES:
        columns = [NAME_COLUMNS[type_]] if type_ in NAME_COLUMNS else []
        if columns := columns + ["src_ip", "dst_ip"] * (not subject.is_domain):
            conditions[type_] = pl.any_horizontal(map(subject.is_in, columns))
    return conditions
