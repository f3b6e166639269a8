"""Searching the stored past for pasted indicators."""

from typing import Any

from flask import Blueprint, abort, redirect, render_template, request, url_for
from werkzeug import Response

from oddflow.report.rows import csv_lines
from oddflow.triage.indicators.index import Indicators
from oddflow.triage.indicators.lists import parse_indicators
from oddflow.triage.indicators.sightings import find_sightings
from oddflow.web.downloads import attachment
from oddflow.web.links import PAGE_ROWS, Paging
from oddflow.web.period import StoredPeriod
from oddflow.web.site import site

blueprint = Blueprint("indicators", __name__, url_prefix="/indicators")

KEPT_SEARCHES = 20

_LATEST = "latest indicator search"
_LONGEST_SHOWN = 20_000  # Characters of a search that are put back in the box.


@blueprint.get("")
def show() -> str | Response:
    """A search is stored and has a number, since a list would not fit in an address."""
    if (number := request.args.get("search", type=int)) is None:
        return render_template("indicators.html", text="", listed=None)
    workspace = site().workspace
    saved: dict[str, Any] = workspace.setting(_slot(number), {})
    if saved.get("number") != number:
        abort(404, f"Only the last {KEPT_SEARCHES} searches are kept. Paste the list again.")
    listed = parse_indicators(saved["text"], "Pasted")
    period = StoredPeriod() if "export" in request.args else StoredPeriod.asked()
    sightings = find_sightings(period, Indicators.of([listed]))
    if "export" in request.args:
        return attachment(csv_lines(sightings), "sightings.csv")
    paging = Paging.asked(len(sightings))
    return render_template(
        "indicators.html",
        text=saved["text"] if len(saved["text"]) <= _LONGEST_SHOWN else "",
        listed=listed,
        seen_count=sightings["indicator"].n_unique(),
        sightings=sightings.slice(paging.offset, PAGE_ROWS).to_dicts(),
        paging=paging,
        period=period,
        usage=workspace.archive.usage(),
    )


@blueprint.post("")
def search() -> Response:
    workspace = site().workspace
    number = workspace.setting(_LATEST, 0) + 1
    workspace.set_setting(_LATEST, number)
    workspace.set_setting(_slot(number), {"number": number, "text": request.form["text"]})
    return redirect(url_for(".show", search=number), 303)


def _slot(number: int) -> str:
    return f"indicator search {number % KEPT_SEARCHES}"
