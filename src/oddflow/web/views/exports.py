"""The queue, as it is filtered, in files to hand on."""

import polars as pl
from flask import Blueprint, Response

from oddflow.detection.results import Coverage, ScanResult, Timeline
from oddflow.readers.records import FLOW
from oddflow.report.rows import csv_lines
from oddflow.report.scan.incident_table import incident_frame
from oddflow.report.scan.page import MOST_LISTED, MOST_STORIES, scan_page
from oddflow.store.model import Model
from oddflow.units import moment
from oddflow.web import queries
from oddflow.web.downloads import attachment
from oddflow.web.site import site
from oddflow.web.traffic import timeline_of
from oddflow.web.views.queue import asked_filter

blueprint = Blueprint("exports", __name__, url_prefix="/export")

_VERDICT = ("status", "note")


@blueprint.get("/incidents.csv")
def incidents_csv() -> Response:
    """Give the columns of ``scan --format csv``, with each incident's status and note."""
    rows = queries.incident_rows(site().workspace, asked_filter())
    table = incident_frame(site().workspace.incidents(row["id"] for row in rows))
    verdicts = (pl.Series(name, [row[name] for row in rows], pl.String) for name in _VERDICT)
    return attachment(csv_lines(table.with_columns(verdicts)), "incidents.csv")


@blueprint.get("/report.html")
def report() -> Response:
    workspace, wanted = site().workspace, asked_filter()
    rows = queries.incident_rows(workspace, wanted)
    ids = [row["id"] for row in rows[:MOST_LISTED]]
    hosts = queries.hosts(workspace, wanted, MOST_STORIES)
    timeline, usage = timeline_of(workspace.archive.scan(FLOW)), workspace.archive.usage()
    baseline = Model.read(workspace.model).baseline
    flow_count = sum(timeline.flows) if timeline else 0
    result = ScanResult(
        incidents=tuple(workspace.incidents(ids)),
        stories=tuple(filter(None, map(workspace.story, hosts))),
        threshold=workspace.setting("threshold", 0.0),
        above_threshold=len(rows),
        logs=Coverage(files=site().logs, flow_count=flow_count, start=usage.start, end=usage.end),
        baseline=baseline.coverage if baseline else None,
        timeline=timeline or Timeline(moment(0), 0, (), ()),
        notes=(f"Exported from oddflow serve: {wanted.describe()}.",),
    )
    return attachment(scan_page(result, demo=site().is_demo), "report.html")
