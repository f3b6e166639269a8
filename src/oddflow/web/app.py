"""Puts the web application together."""

from typing import Any

from flask import Flask, g, render_template, request
from jinja2 import Environment
from werkzeug.exceptions import HTTPException

from oddflow.errors import OddflowError
from oddflow.pivots.sections import FEW
from oddflow.report.dossier import outline
from oddflow.report.page import new_environment
from oddflow.report.scan.page import TEMPLATE_HELPERS
from oddflow.units import moment
from oddflow.web import links, queries, security
from oddflow.web.site import Site, site
from oddflow.web.views import (
    assets,
    evidence,
    exports,
    indicators,
    logs,
    pivots,
    queue,
    rules,
    search,
    verdicts,
)

MOST_REQUEST_BYTES = 8 << 20

_VIEWS = assets, evidence, exports, indicators, logs, pivots, queue, rules, search, verdicts
_HEADINGS = {401: "This page needs its link", 500: "Something went wrong"}
_ADVICE = {
    404: "There is no such page. Search for an address, a name or an ID.",
    413: "That is over the limit of 8 MiB. Save it as a file, and give it to --intel or --allow.",
    500: "oddflow failed to make this page. The terminal that runs it has the details.",
}


class _App(Flask):
    def create_jinja_environment(self) -> Any:
        """Use the reports' environment, which has their templates and their escaping."""
        environment: Environment = new_environment("oddflow.web")
        environment.filters["moment"] = moment
        environment.filters["wall_time"] = lambda seconds: moment(int(seconds * 1e6))
        environment.globals.update(
            TEMPLATE_HELPERS,
            FEW=FEW,
            cell_text=outline.cell_text,
            column_heading=outline.column_heading,
            profile_summary=outline.profile_summary,
            confirmed_change=verdicts.confirmed_change,
            pivot_url=links.pivot_url,
            queries=queries,
            section=None,
            this_view=links.this_view,
            url_for=self.url_for,
        )
        return environment


def create_app(its_site: Site, token: str) -> Flask:
    """Give the application for a site. Only a browser that has shown `token` may use it."""
    app = _App(__name__, static_folder=None)
    app.extensions["oddflow"] = its_site
    app.config.update(
        MAX_CONTENT_LENGTH=MOST_REQUEST_BYTES, MAX_FORM_MEMORY_SIZE=MOST_REQUEST_BYTES
    )
    security.protect(app, token)
    app.before_request(_prepare_frame)
    app.context_processor(lambda: {"frame": g.get("frame"), "site": its_site, "request": request})
    app.register_error_handler(HTTPException, _show_refusal)
    app.register_error_handler(OddflowError, _show_error)
    for view in _VIEWS:
        app.register_blueprint(view.blueprint)
    return app


def _prepare_frame() -> None:
    """Gather what the side bar shows. The revision comes first, so that no change is missed."""
    if request.blueprint == "assets":
        return
    site().allow_file.refresh()
    workspace = site().workspace
    revision, state = workspace.revision(), site().watch_state()
    if "Oddflow-Background" not in request.headers:
        site().visits.note_page()
    hosts, incidents = queries.open_counts(workspace, revision)
    g.frame = {
        "revision": f"{revision} {state.name} {state.detail}",
        "watch": state,
        "open_hosts": hosts,
        "open_incidents": incidents,
    }


def _show_refusal(error: HTTPException) -> tuple[str, int]:
    code = error.code or 500
    is_stock = error.description == type(error).description
    advice = _ADVICE.get(code, error.description) if is_stock else error.description
    return _problem(_HEADINGS.get(code, error.name.capitalize()), advice or ""), code


def _show_error(error: OddflowError) -> tuple[str, int]:
    message = str(error)
    return _problem("That did not work", message[:1].upper() + message[1:]), 400


def _problem(heading: str, advice: str) -> str:
    template = "problem.html" if "frame" in g else "refused.html"
    return render_template(template, heading=heading, advice=advice)
