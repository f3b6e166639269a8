"""Renders a template to one self-contained HTML page."""

import hashlib
from base64 import b64encode
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup


def render_page(template: str, *, title: str, script: str | None = None, **values: object) -> str:
    """Fill a template that extends ``base.html``.

    Every value is escaped unless it is ``Markup``. The page's content security policy lets it
    fetch nothing, and run only `script`, the name of a file beside the templates.
    """
    code = _source(script) if script else ""
    page = _environment().get_template(template)
    return page.render(title=title, script=Markup(code), policy=_policy(code), **values)


def _policy(code: str) -> str:
    digest = b64encode(hashlib.sha256(code.encode()).digest()).decode()
    scripts = f"'sha256-{digest}'" if code else "'none'"
    return (
        f"default-src 'none'; script-src {scripts}; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )


def _source(name: str) -> str:
    return _loader().get_source(_environment(), name)[0]


@cache
def _loader() -> PackageLoader:
    return PackageLoader("oddflow.report")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=_loader(),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = lambda value, places=0: f"{value:,.{places}f}"
    environment.filters["percent"] = lambda value, places=1: f"{value:.{places}%}"
    return environment
