"""A dossier for a terminal."""

import textwrap
from collections.abc import Iterator, Mapping

from oddflow.pivots.dossier import Dossier
from oddflow.report.dossier.outline import Part, outline
from oddflow.report.scan.incident_table import styled

_BOLD, _DIM = "1", "2"
_INDENT = "  "
_UNLIMITED = 1 << 20


def dossier_text(dossier: Dossier, *, width: int | None = None, color: bool = False) -> str:
    """Lay a dossier out in `width` columns or, with None, with each row on one line."""
    room = max(width or _UNLIMITED, 40)
    parts = (
        "".join(f"{styled(line, style, color)}\n" for line, style in _lines(part, room))
        for part in outline(dossier)
    )
    return "\n".join(parts)


def _lines(part: Part, width: int) -> Iterator[tuple[str, str | None]]:
    """Yield each line with its style."""

    def wrapped(
        text: str, style: str | None = None, first: str = _INDENT, rest: str = _INDENT
    ) -> Iterator[tuple[str, str | None]]:
        wrapper = textwrap.TextWrapper(width, first, rest, break_on_hyphens=False)
        return ((line, style) for line in wrapper.wrap(text))

    yield from wrapped(part.heading, _BOLD, "", "")
    table = _table(part) if part.rows else []
    if all(len(line) <= width for line in table):
        yield from ((line, None if number else _DIM) for number, line in enumerate(table))
    else:
        for opening, details in map(_stacked, part.rows):
            yield from wrapped(opening, rest=2 * _INDENT)
            yield from wrapped(details, _DIM, 2 * _INDENT, 2 * _INDENT)
    for paragraph in part.paragraphs:
        yield from wrapped(paragraph)
    column = max(map(len, part.facts), default=0) + 2
    for name, value in part.facts.items():
        yield from wrapped(value, None, _INDENT + name.ljust(column), _INDENT + " " * column)


def _table(part: Part) -> list[str]:
    rows = [{name: name for name in part.rows[0]}, *part.rows]
    widths = {name: max(len(row[name]) for row in rows) for name in rows[0]}
    pad = {name: str.rjust if name in part.numeric else str.ljust for name in widths}
    return [
        _INDENT + "  ".join(pad[name](row[name], widths[name]) for name in widths).rstrip()
        for row in rows
    ]


def _stacked(row: Mapping[str, str]) -> tuple[str, str]:
    """Word a row that is too wide: its first two cells, and then the others by name."""
    cells = list(row.items())
    others = (f"{name.lower()} {value}" for name, value in cells[2:] if value != "-")
    return "  ".join(value for _, value in cells[:2]), "; ".join(others)
