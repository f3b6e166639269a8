"""A view's address: reading its arguments, and making the address of one like it."""

from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlencode

from flask import request, url_for

from oddflow.web.security import local_path

PAGE_ROWS = 50

_PIVOTS = {"address": "ip", "domain": "name", "port": "number"}


def this_view(**changes: object) -> str:
    """Give this page's address with other arguments, of which None drops one.

    A change leads back to the first page, unless it is to the page.
    """
    dropped = {"done": None} | ({"page": None} if changes else {})
    arguments = request.args.to_dict() | dropped | changes
    query = urlencode({name: value for name, value in arguments.items() if value not in (None, "")})
    return request.path + (query and f"?{query}")


def pivot_url(kind: str, value: object) -> str:
    """Give the app's own page for an address, a domain or a port."""
    return url_for(f"pivots.{kind}") + "?" + urlencode({_PIVOTS[kind]: value})


def choice(name: str, choices: Collection[str], default: str = "") -> str:
    """Read an argument that must be one of a few."""
    value = request.args.get(name, default)
    return value if value in choices else default


@dataclass(frozen=True)
class Paging:
    """Which part of a list to show."""

    total: int
    number: int

    @classmethod
    def asked(cls, total: int) -> "Paging":
        last = max(1, -(-total // PAGE_ROWS))
        return cls(total, min(max(request.args.get("page", 1, int), 1), last))

    @property
    def offset(self) -> int:
        return (self.number - 1) * PAGE_ROWS

    @property
    def end(self) -> int:
        return min(self.offset + PAGE_ROWS, self.total)


def back(**added: object) -> str:
    """Give the view that a form was sent from, with more arguments."""
    target = local_path(request.form.get("back", ""))
    return target + "?&"["?" in target] + urlencode(added) if added else target
