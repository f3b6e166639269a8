"""The tables of a reproduction as text, with the paper's figure in brackets beside ours."""

import textwrap
from typing import Any

import polars as pl

from oddflow.report.rows import TextTable
from oddflow.report.text import printable

Record = dict[str, Any]

QUICK_WARNING = "A quick run on a small sample: its figures do not compare with the paper's."


def reproduction_text(reproduction: Record) -> str:
    """Give the files that were used, and every table."""
    lines = [
        reproduction["title"],
        *(f"Used {describe_file(file)}" for file in reproduction["files"]),
    ]
    if reproduction["quick"]:
        lines.append(QUICK_WARNING)
    for table in reproduction["tables"]:
        grid = TextTable().lines(pl.DataFrame(cells_of(table))).rstrip("\n")
        lines += ["", table["title"], textwrap.fill(table["note"], 100), "", grid]
    return "\n".join(lines) + "\n"


def describe_file(file: Record) -> str:
    match = "" if file["exact"] else ", though its bytes differ"
    return f"{printable(file['path'])} as {file['name']} ({file['rows']:,} rows{match})"


def cells_of(table: Record) -> dict[str, list[str]]:
    """Give each column's heading and cells.

    >>> cells_of({"places": 2, "rows": [{"recall": 0.5, "recall_sd": 0.1, "paper_recall": 0.6}]})
    {'recall (paper)': ['0.50 ±0.10 (0.60)']}
    """
    rows, places = table["rows"], table["places"]
    keys = dict.fromkeys(key for row in rows for key in row)
    names = [key for key in keys if not key.startswith("paper_") and not key.endswith("_sd")]
    return {
        heading(name, in_paper=f"paper_{name}" in keys): [_cell(row, name, places) for row in rows]
        for name in names
    }


def heading(name: str, *, in_paper: bool) -> str:
    return name.replace("_", " ") + " (paper)" * in_paper


def _cell(row: Record, name: str, places: int) -> str:
    text = _spell(row.get(name), places)
    if (spread := row.get(f"{name}_sd")) is not None:
        text += f" ±{_spell(spread, places)}"
    if (paper := row.get(f"paper_{name}")) is not None:
        # The papers print two decimals, apart from SDMR's thresholds.
        text += f" ({_spell(paper, 2 if paper == round(paper, 2) else places)})"
    return text


def _spell(value: object, places: int) -> str:
    match value:
        case None | []:
            return "-"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.{places}f}"
        case list():
            return " ".join(value)
    return str(value)
