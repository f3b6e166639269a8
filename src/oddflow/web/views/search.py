"""The search box: it goes straight to an address, a name, a port or an incident."""

import re

import polars as pl
from flask import Blueprint, redirect, render_template, request, url_for
from werkzeug import Response

from oddflow.pivots.subjects import Subject
from oddflow.readers.records import FLOW, LEASE, LOOKUP, RecordSource
from oddflow.web import queries
from oddflow.web.links import pivot_url
from oddflow.web.period import StoredPeriod
from oddflow.web.queries import Filter
from oddflow.web.site import site

blueprint = Blueprint("search", __name__)

MOST_FOUND = 20  # Of each sort.

_PORT = re.compile(r"(?:port\s*|:)?([0-9]{1,5})(?:/[a-z]+)?")


@blueprint.get("/search")
def show() -> str | Response:
    workspace, text = site().workspace, request.args.get("q", "").strip().lower()[:255]
    if not text:
        return redirect(url_for("queue.hosts"))
    if (port := _PORT.fullmatch(text)) and int(port[1]) <= 65_535:
        return redirect(pivot_url("port", int(port[1])))
    if subject := Subject.parse(text):
        return redirect(pivot_url("domain" if subject.is_domain else "address", subject.value))
    wanted = Filter(tab="all", text=text)
    rows = queries.incident_rows(workspace, wanted, MOST_FOUND)
    if len(rows) == 1 and len(text) >= 4 and rows[0]["id"].startswith(text):
        return redirect(url_for("evidence.incident", id_=rows[0]["id"]))
    period = StoredPeriod.asked()
    hosts, names = _mentioning(period, text)
    return render_template(
        "search.html", text=text, rows=rows, hosts=hosts, names=names, period=period
    )


def _mentioning(scan: RecordSource, text: str) -> tuple[list[tuple[str, str]], list[str]]:
    """Find the hosts and the domain names that contain some text, shortest first."""
    name = pl.col("name")
    sources = [(FLOW, "dst_name"), (LOOKUP, "query")]
    names = pl.concat(scan(type_).select(name=pl.col(field).unique()) for type_, field in sources)
    hosts = scan(LEASE).select("src_ip", name="host_name")
    found_hosts, found_names = pl.collect_all(
        each.filter(name.str.to_lowercase().str.contains(text, literal=True))
        .unique()
        .sort(name.str.len_chars(), name)
        .head(MOST_FOUND)
        for each in (hosts, names)
    )
    return found_hosts.rows(), found_names["name"].to_list()
