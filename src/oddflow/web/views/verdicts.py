"""Giving verdicts, undoing them, and their history."""

import sqlite3
from typing import cast, get_args

from flask import Blueprint, abort, redirect, render_template, request
from werkzeug import Response

from oddflow.jobs import status as statuses
from oddflow.store.statuses import ConflictError, Status
from oddflow.web import queries
from oddflow.web.links import PAGE_ROWS, Paging, back
from oddflow.web.site import site

blueprint = Blueprint("verdicts", __name__)

_CHANGES = """
SELECT change, time, who, status, note, undone, undoes, count(*) AS count,
    group_concat(incident_id, ' ') AS ids
FROM changes {} GROUP BY change, status, note ORDER BY change DESC
"""
_NAMED_IN_HISTORY = 3  # Incidents, for each change.


@blueprint.post("/verdicts")
def give() -> Response | tuple[str, int]:
    """Each `incident` field has pairs such as ID:new, with the status that the page showed."""
    pairs = (pair for field in request.form.getlist("incident") for pair in field.split())
    shown = {id_: status for id_, _, status in (pair.partition(":") for pair in pairs)}
    status, note = request.form.get("status"), request.form.get("note", "").strip()
    if not shown or status not in get_args(Status):
        abort(400, "Go back, select at least one incident, and choose its status.")
    workspace = site().workspace
    try:
        change = statuses.set_status(
            workspace, list(shown), cast(Status, status), note=note, who="browser", expected=shown
        )
    except ConflictError:
        rows = queries.rows_by_id(workspace, shown)
        return render_template("conflict.html", rows=rows, note=note, back=back()), 409
    return redirect(back(done=change), 303)


@blueprint.post("/verdicts/undo")
def undo() -> Response:
    change = request.form.get("change", 0, _change_number)
    statuses.undo(site().workspace, change)
    return redirect(back(done=change), 303)


@blueprint.get("/history")
def history() -> str:
    workspace, sql = site().workspace, _CHANGES.format("")
    paging = Paging.asked(workspace.query(f"SELECT count(*) FROM ({sql})")[0][0])
    changes = [
        (change, queries.rows_by_id(workspace, change["ids"].split()[:_NAMED_IN_HISTORY]))
        for change in workspace.query(f"{sql} LIMIT ? OFFSET ?", [PAGE_ROWS, paging.offset])
    ]
    return render_template("history.html", changes=changes, paging=paging)


def changes_of(id_: str) -> list[sqlite3.Row]:
    """Give an incident's history, latest first."""
    return site().workspace.query(_CHANGES.format("WHERE incident_id = ?"), [id_])


def confirmed_change() -> sqlite3.Row | None:
    """Give the change that has just led to this page, as it is stored."""
    if change := request.args.get("done", type=_change_number):
        rows = site().workspace.query(_CHANGES.format("WHERE change = ?"), [change])
        return rows[0] if rows else None
    return None


def _change_number(text: str) -> int:
    return min(abs(int(text)), 2**62)  # SQLite takes no more.
