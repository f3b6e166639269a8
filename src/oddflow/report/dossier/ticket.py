"""A dossier as a ticket in Markdown, in which nothing from a log is a link or is obeyed."""

import re
from collections.abc import Iterable, Iterator

from oddflow.net.addresses import PRIVATE
from oddflow.pivots.dossier import Dossier
from oddflow.report.dossier.outline import Part, outline

_MARKUP = re.compile(r"[\\`*\[\]|~$#]|^>|(?<![^\W_])_|_(?![^\W_])")
_DOTTED = re.compile(r"(?<![\w-])[\w-]++(?:\.[\w-]++)+")
_HARMLESS = re.compile(rf"T?\d+\.\d+|(?={PRIVATE})[\d.]+")  # Numbers, and our own addresses.


def ticket(dossier: Dossier) -> str:
    """Give Markdown with every name and public address defanged, as in ``evil[.]example``."""
    title, *parts = outline(dossier)
    blocks = [*_blocks(title, "#"), *(block for part in parts for block in _blocks(part, "##"))]
    return "\n\n".join(filter(None, blocks)) + "\n"


def inert(text: str) -> str:
    """Escape Markdown and HTML, and defang what a tracker, a chat or a mail program would link.

    >>> print(inert("GET http://evil.example/<b> from 10.0.0.1, 3.5 kB, @all"))
    GET hxxp[:]//evil[.]example/&lt;b> from 10.0.0.1, 3.5 kB, [@]all
    """
    text = re.sub(r"&(?=#?\w+;)", "&amp;", text).replace("<", "&lt;")
    text = _MARKUP.sub(r"\\\g<0>", text)
    text = re.sub(r"(?i)http(?=s?://)", "hxxp", text).replace("://", "[:]//")
    text = re.sub(r"@(?=\w)", "[@]", text)
    return _DOTTED.sub(
        lambda at: at[0] if _HARMLESS.fullmatch(at[0]) else at[0].replace(".", "[.]"), text
    )


def _blocks(part: Part, level: str) -> Iterator[str]:
    yield f"{level} {inert(part.heading)}"
    if part.rows:
        names = list(part.rows[0])
        rule = "|" + "".join("--:|" if name in part.numeric else "---|" for name in names)
        yield "\n".join([_row(names), rule, *(_row(row.values()) for row in part.rows)])
    yield from map(inert, part.paragraphs)
    yield "\n".join(f"- **{name}:** {inert(value)}" for name, value in part.facts.items())


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(inert, cells))} |"
