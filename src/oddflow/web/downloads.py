"""Answers that the browser saves as a file."""

from collections.abc import Iterable
from pathlib import PurePath

from flask import Response
from werkzeug.utils import secure_filename

_TYPES = {".csv": "text/csv", ".html": "text/html", ".md": "text/markdown"}


def attachment(text: str | Iterable[str], name: str) -> Response:
    """`name` may come from a log, so it is cut down to a few safe characters."""
    response = Response(text, mimetype=_TYPES[PurePath(name).suffix])
    file = f"oddflow-{secure_filename(name)[-100:]}"
    response.headers.set("Content-Disposition", "attachment", filename=file)
    return response
