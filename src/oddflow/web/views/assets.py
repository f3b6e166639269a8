"""The style sheet, the script and the logo. Each begins with what the report has too."""

from importlib.resources import files

from flask import Blueprint, Response

blueprint = Blueprint("assets", __name__, url_prefix="/assets")

_SHARED, _OWN = files("oddflow.report") / "templates", files("oddflow.web") / "static"


@blueprint.get("/app.css")
def styles() -> Response:
    parts = _SHARED / "base.css", _SHARED / "scan" / "common.css", _OWN / "app.css"
    return Response([part.read_bytes() for part in parts], mimetype="text/css")


@blueprint.get("/app.js")
def script() -> Response:
    parts = _SHARED / "scan" / "common.js", _OWN / "app.js"
    return Response([part.read_bytes() for part in parts], mimetype="text/javascript")


@blueprint.get("/logo.svg")
def logo() -> Response:
    return Response((_SHARED / "logo.svg").read_bytes(), mimetype="image/svg+xml")
