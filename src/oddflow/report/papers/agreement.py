"""Whether each of our figures matches the one that a paper prints."""

from collections import Counter
from typing import Literal

from oddflow.report.papers.text import Record

Agreement = Literal["matches", "higher", "lower"]

TOLERANCE = 0.01  # Of a share or a weight. A percentage may be off by one point.


def agreements(table: Record) -> dict[str, list[Agreement | None]]:
    """Compare each column that the paper has too. A cell that either lacks gives None.

    >>> agreements({"rows": [{"f1": 0.904, "paper_f1": 0.89}, {"f1": 0.95, "paper_f1": 0.89}]})
    {'f1': ['matches', 'higher']}
    """
    rows = table["rows"]
    keys = dict.fromkeys(key for row in rows for key in row)
    return {name: _compare(rows, name) for name in keys if f"paper_{name}" in keys}


def tally(table: Record) -> Counter[Agreement]:
    """Count a table's figures by how they compare."""
    return Counter(each for column in agreements(table).values() for each in column if each)


def _compare(rows: list[Record], name: str) -> list[Agreement | None]:
    pairs = [(row.get(name), row.get(f"paper_{name}")) for row in rows]
    is_percentage = any(isinstance(paper, float) and paper > 1 for _, paper in pairs)
    tolerance = TOLERANCE * (100 if is_percentage else 1)
    return [
        None if ours is None or paper is None else _agreement(round(ours, 2) - paper, tolerance)
        for ours, paper in pairs
    ]


def _agreement(excess: float, tolerance: float) -> Agreement:
    if round(abs(excess), 6) <= tolerance:
        return "matches"
    return "higher" if excess > 0 else "lower"
