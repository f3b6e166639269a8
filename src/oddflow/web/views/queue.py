"""The queue: hosts or incidents, worst first."""

from dataclasses import replace
from typing import Any

from flask import Blueprint, redirect, render_template, request
from werkzeug import Response

from oddflow.detection.results import SEVERITIES
from oddflow.detection.space.kinds import KINDS
from oddflow.web import queries
from oddflow.web.links import PAGE_ROWS, Paging, back, choice
from oddflow.web.queries import Filter
from oddflow.web.site import site

blueprint = Blueprint("queue", __name__)


@blueprint.get("/")
def hosts() -> str:
    workspace, wanted = site().workspace, asked_filter()
    counts = queries.tab_counts(workspace, wanted, of_hosts=True)
    paging = Paging.asked(counts[wanted.tab])
    entries = [
        (host, workspace.story(host), [row for row in rows if row["listed"]], rows)
        for host in queries.hosts(workspace, wanted, PAGE_ROWS, paging.offset)
        if (rows := queries.rows_of_host(workspace, host, wanted))
    ]
    return _render(
        "hosts.html",
        wanted,
        counts=counts,
        paging=paging,
        entries=entries,
        weak=queries.weak_hosts(workspace),
    )


@blueprint.get("/incidents")
def incidents() -> str:
    workspace, wanted = site().workspace, asked_filter()
    counts = queries.tab_counts(workspace, wanted)
    paging = Paging.asked(counts[wanted.tab])
    rows = queries.incident_rows(workspace, wanted, PAGE_ROWS, paging.offset)
    return _render("incidents.html", wanted, counts=counts, paging=paging, rows=rows)


@blueprint.post("/seen")
def mark_seen() -> Response:
    site().visits.mark_seen()
    return redirect(back(), 303)


def asked_filter() -> Filter:
    return Filter(
        tab=choice("status", queries.TABS, "open"),
        severity=choice("severity", SEVERITIES),
        kind=choice("kind", KINDS),
        text=request.args.get("q", ""),
        host=request.args.get("host", ""),
        domain=request.args.get("domain", ""),
        changed_after=request.args.get("after", type=_wall_time),
        order=choice("order", queries.ORDERS, "worst"),
    )


def _render(template: str, wanted: Filter, **values: Any) -> str:
    workspace, last_visit = site().workspace, site().visits.previous
    changed = Filter(changed_after=last_visit)
    return render_template(
        template,
        wanted=wanted,
        is_filtered=replace(wanted, tab="open", order="worst") != Filter(),
        severities=queries.open_by_severity(workspace),
        changed_count=queries.tab_counts(workspace, changed, tabs=["open"])["open"],
        usage=workspace.archive.usage(),
        **values,
    )


def _wall_time(text: str) -> float | None:
    return seconds if 0 < (seconds := float(text)) < 1e10 else None
