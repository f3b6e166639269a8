"""A dossier for a terminal."""

from io import StringIO

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from oddflow.pivots.dossier import Dossier
from oddflow.report.dossier.outline import Part, outline

_UNLIMITED = 10_000


def dossier_text(dossier: Dossier, *, width: int | None = None, color: bool = False) -> str:
    """Lay a dossier out in `width` columns or, with None, with each row on one line."""
    output = StringIO()
    system = "standard" if color else None
    console = Console(file=output, width=width or _UNLIMITED, color_system=system)  # type: ignore[arg-type]
    for part in outline(dossier):
        # Every string is wrapped in Text, so that none is taken for Rich's markup.
        console.print(Text(part.heading, "bold"))
        blocks: list[Text | Table] = [_rows(part)] if part.rows else []
        blocks += map(Text, part.paragraphs)
        blocks += [_facts(part)] if part.facts else []
        for block in blocks:
            console.print(Padding(block, (0, 0, 0, 2), expand=False))
        console.print()
    lines = output.getvalue().rstrip().splitlines()
    return "".join(line.rstrip() + "\n" for line in lines)


def _facts(part: Part) -> Table:
    table = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, value in part.facts.items():
        table.add_row(Text(name), Text(value))
    return table


def _rows(part: Part) -> Table:
    columns = (
        Column(Text(name), justify="right" if name in part.numeric else "left", overflow="fold")
        for name in part.rows[0]
    )
    table = Table(*columns, box=None, header_style="dim", pad_edge=False)
    for row in part.rows:
        table.add_row(*map(Text, row.values()))
    return table
