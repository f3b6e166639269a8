"""Recognise a format from column names, and find each field among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import polars as pl

from oddflow.readers.delimited import Dialect, simplify
from oddflow.readers.formats.argus import ARGUS
from oddflow.readers.formats.aws import AWS
from oddflow.readers.formats.base import Format
from oddflow.readers.formats.cicflowmeter import CICFLOWMETER
from oddflow.readers.formats.generic import GENERIC
from oddflow.readers.formats.nfdump import NFDUMP
from oddflow.readers.formats.suricata import SURICATA
from oddflow.readers.formats.zeek import OTHER_LOGS, ZEEK
from oddflow.readers.schema import REQUIRED

FORMATS = {
    found.name: found for found in (ZEEK, SURICATA, NFDUMP, ARGUS, AWS, CICFLOWMETER, GENERIC)
}

_NEEDS = {"start": "start time", "src_ip": "source address", "dst_ip": "destination address"}


@dataclass(frozen=True)
class Layout:
    """Where the fields of a format are in one file."""

    format_name: str
    names: Sequence[str]  # All columns. In JSON, a slash leads into a nested object.
    positions: Mapping[str, int]  # The column of each field that the file has.
    dialect: Dialect | None = None  # None for JSON and for frames.

    @property
    def format(self) -> Format:
        return FORMATS[self.format_name]

    @property
    def other_rows(self) -> pl.Expr | None:
        """Given the cells as written, true for rows that are sound but are not flows."""
        mixed = self.format is ZEEK and "path" in self.positions
        return OTHER_LOGS if mixed else self.format.other_rows

    def unmatched(self, mapping: Mapping[str, str]) -> list[str]:
        """List the columns that the user named and the file lacks."""
        present = _index(self.names) if mapping else {}
        return [name for name in mapping.values() if simplify(name) not in present]

    def column(self, field: str) -> str:
        """Give the file's name for a field."""
        return self.names[self.positions[field]]


def find_layout(
    names: Sequence[str], mapping: Mapping[str, str], dialect: Dialect | None = None
) -> Layout | None:
    """Give the layout of the first format that these columns fit, if any does."""
    simple = _index(names)
    for candidate in FORMATS.values():
        if _is_marked(candidate, simple):
            positions = _locate(candidate, simple, mapping)
            if all(field in positions for field in REQUIRED):
                return Layout(candidate.name, names, positions, dialect)
    return None


def find_json_layout(keys: Sequence[str], mapping: Mapping[str, str]) -> Layout | None:
    """Do the same for JSON, where Zeek and Suricata leave out the keys that have no value."""
    simple = _index(keys)
    for candidate in (ZEEK, SURICATA):
        if _is_marked(candidate, simple):
            present = _locate(candidate, simple, mapping)
            absent = (names for field, names in candidate.columns.items() if field not in present)
            return find_layout([*keys, *(names.split("|")[0] for names in absent)], mapping)
    return find_layout(keys, mapping)


def describe_lack(names: Sequence[str], mapping: Mapping[str, str]) -> str | None:
    """Say what keeps these columns from being flows, if they come anywhere near."""
    simple = _index(names)
    marked = (found for found in FORMATS.values() if _is_marked(found, simple))
    positions = max((_locate(found, simple, mapping) for found in marked), key=len)
    if len(positions) < 2:
        return None
    lacking = [field for field in REQUIRED if field not in positions]
    needs = " or ".join(_NEEDS[field] for field in lacking)
    shown = ", ".join(name[:30] for name in names[:12]) + (", ..." if len(names) > 12 else "")
    remedy = " ".join(f"--column {field}=NAME" for field in lacking)
    return f"no column gives the {needs} (found {shown}). If one does, name it with {remedy}"


def _index(names: Sequence[str]) -> dict[str, int]:
    """Map each simplified name to the first column that has it."""
    return {simplify(name): position for position, name in reversed(list(enumerate(names)))}


def _is_marked(candidate: Format, simple: Mapping[str, int]) -> bool:
    return not candidate.marks or any(name in simple for name in _split("|".join(candidate.marks)))


def _locate(
    candidate: Format, simple: Mapping[str, int], mapping: Mapping[str, str]
) -> dict[str, int]:
    chosen = {
        field: simple[simplify(name)] for field, name in mapping.items() if simplify(name) in simple
    }
    positions = {}
    for field, spellings in candidate.columns.items():
        found = (simple[name] for name in _split(spellings) if name in simple)
        position = next((place for place in found if place not in chosen.values()), None)
        if position is not None:
            positions[field] = position
    return positions | chosen


@cache
def _split(spellings: str) -> tuple[str, ...]:
    return tuple(map(simplify, spellings.split("|")))
