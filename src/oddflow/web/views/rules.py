"""The allow list: trying a rule, saving it and removing it."""

import re

from flask import Blueprint, redirect, render_template, request, url_for
from werkzeug import Response

from oddflow.detection.results import Incident
from oddflow.errors import OddflowError
from oddflow.report.scan.captions import known_as
from oddflow.web import queries
from oddflow.web.allow_file import parse_rule
from oddflow.web.links import PAGE_ROWS, Paging
from oddflow.web.site import site

blueprint = Blueprint("rules", __name__, url_prefix="/allow")


@blueprint.get("")
def show() -> str:
    """With a `rule`, show what it would hide. Without, show the rules that are saved."""
    file, rule = site().allow_file, request.args.get("rule", "").strip()
    lines = [line for line in reversed(file.lines()) if line.partition("#")[0].strip()]
    reach = problem = None
    try:
        reach = file.reach(parse_rule(rule)) if rule else None
    except OddflowError as error:
        problem = str(error)
    rows = queries.rows_by_id(site().workspace, reach.whole if reach else ())
    paging = Paging.asked(len(rows) if reach else len(lines))
    return render_template(
        "rules.html",
        rule=rule,
        problem=problem,
        reach=reach,
        rows=rows,
        is_saved=rule in (line.partition("#")[0].strip() for line in lines),
        lines=lines[paging.offset :][:PAGE_ROWS],
        paging=paging,
    )


@blueprint.post("")
def add() -> Response:
    site().allow_file.add(request.form["rule"], request.form.get("note", "")[:500])
    return redirect(url_for(".show"), 303)


@blueprint.post("/remove")
def remove() -> Response:
    line = request.form["line"]
    site().allow_file.remove(line)
    # The rule is offered again, so that a slip is one click to mend.
    return redirect(url_for(".show", rule=line.partition("#")[0].strip(), removed=1), 303)


def suggested_rule(incident: Incident) -> str:
    """Give a narrow rule that allows an incident."""
    parts = {
        "from": incident.src_ip,
        "to": known_as(incident.direction, incident.dst_ip, incident.dst_name),
        "port": None if incident.protocol == "icmp" else incident.dst_port,
        "kind": incident.kind,
    }
    # A name is written by whoever is being watched, and must not add words to the rule.
    return " ".join(
        f"{word} {re.sub(r'[^a-z0-9_.:-]', '?', str(value))}"
        for word, value in parts.items()
        if value is not None
    )
