"""How the contents of an older model become today's.

A model's layout is 1 plus the number of migrations that it has had. To rename, drop or reinterpret
a stored field, append a migration and never change an earlier one. A new field that has a default
needs none.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Plain = dict[str, Any]
"""A dataclass as it is stored: its fields by name, with tables as Polars frames."""


@dataclass(frozen=True)
class Migration:
    """One change of layout. Each part gets the old values and gives the new."""

    name: str
    baseline: Callable[[Plain], Plain] = dict
    case: Callable[[Plain], Plain] = dict  # Of a mark, or of a recent incident.
    model: Callable[[Plain], Plain] = dict  # The whole, after those two.


MIGRATIONS: tuple[Migration, ...] = (
    Migration("rename lessons to periods", model=lambda old: old | {"periods": old["lessons"]}),
)

LAYOUT = 1 + len(MIGRATIONS)


def migrated_model(stored: Plain, layout: int) -> Plain:
    for step in MIGRATIONS[layout - 1 :]:
        parts = {
            "baseline": stored["baseline"] and step.baseline(stored["baseline"]),
            "marks": [mark | {"case": step.case(mark["case"])} for mark in stored["marks"]],
        }
        stored = step.model(stored | parts)
    return stored


def migrated_case(stored: Plain, layout: int) -> Plain:
    for step in MIGRATIONS[layout - 1 :]:
        stored = step.case(stored)
    return stored
