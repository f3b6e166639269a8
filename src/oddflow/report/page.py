"""Renders a template to one self-contained HTML page."""

import hashlib
from base64 import b64encode
from collections.abc import Sequence
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from oddflow.report.text import printable


def render_page(template: str, *, title: str, scripts: Sequence[str] = (), **values: object) -> str:
    """Fill a template that extends ``base.html``.

    The page's content security policy lets it fetch nothing, and run only `scripts`, the names
    of files beside the templates.
    """
    environment = _environment()
    assert environment.loader is not None
    code = "\n".join([environment.loader.get_source(environment, name)[0] for name in scripts])
    page = environment.get_template(template)
    return page.render(title=title, script=Markup(code), policy=_policy(code), **values)


def new_environment(*packages: str) -> Environment:
    """Load the templates of the reports and of `packages`.

    Every value but ``Markup`` is escaped, and has its invisible characters spelled out.
    """
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, "oddflow.report")]),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["number"] = lambda value, places=0: f"{value:,.{places}f}"
    environment.filters["percent"] = lambda value, places=1: f"{value:.{places}%}"
    return environment


@cache
def _environment() -> Environment:
    return new_environment()


def _policy(code: str) -> str:
    digest = b64encode(hashlib.sha256(code.encode()).digest()).decode()
    scripts = f"'sha256-{digest}'" if code else "'none'"
    return (
        f"default-src 'none'; script-src {scripts}; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
