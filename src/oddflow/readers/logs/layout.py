"""Recognise a format from column names, and find each field among them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import polars as pl

from oddflow.readers.formats.argus import ARGUS
from oddflow.readers.formats.aws import AWS
from oddflow.readers.formats.base import Format
from oddflow.readers.formats.cicflowmeter import CICFLOWMETER
from oddflow.readers.formats.generic import GENERIC
from oddflow.readers.formats.nfdump import NFDUMP
from oddflow.readers.formats.suricata import SURICATA
from oddflow.readers.formats.zeek import OTHER_LOGS, ZEEK, ZEEK_PAYLOAD
from oddflow.readers.schema import REQUIRED
from oddflow.readers.text.delimited import Dialect, simplify

FORMATS = {
    found.name: found
    for found in (ZEEK, ZEEK_PAYLOAD, SURICATA, NFDUMP, ARGUS, AWS, CICFLOWMETER, GENERIC)
}

_NEEDS = {"start": "start time", "src_ip": "source address", "dst_ip": "destination address"}
# Files that lie among flow logs and have times and addresses too, and the columns that tell them.
_LOOKALIKES = {
    "this is one of Zeek's other logs. Flows are in its conn log": "uids|suppress_for|sig_id",
    "these are oddflow's incidents. Give it the logs": "oddflow.kind|destination_count",
}
# Fields that detection leans on, and a pattern for the names that they may be under.
_WANTED = {
    ("dst_port",): "port",
    ("protocol",): "proto",
    ("src_bytes", "dst_bytes", "in_bytes"): "byte|octet",
    ("duration", "end", "milliseconds", "nanoseconds"): "duration|elapsed",
}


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
    def is_zeek(self) -> bool:
        return self.format is ZEEK or self.format is ZEEK_PAYLOAD

    @property
    def other_rows(self) -> pl.Expr | None:
        """Given the cells as written, true for rows that are sound but are not flows."""
        mixed = self.is_zeek and "path" in self.positions
        return OTHER_LOGS if mixed else self.format.other_rows

    def unmatched(self, mapping: Mapping[str, str]) -> list[str]:
        """List the columns that the user named and the file lacks."""
        present = _index(self.names) if mapping else {}
        return [name for name in mapping.values() if simplify(name) not in present]

    def overlooked(self) -> dict[str, str]:
        """Give the fields that a table lacks, each with an unused column that may hold it."""
        unused = [name for at, name in enumerate(self.names) if at not in self.positions.values()]
        return {
            fields[0]: name
            for fields, pattern in _WANTED.items()
            if self.format is GENERIC and not self.positions.keys() & fields
            for name in reversed(unused)
            if re.search(pattern, name, re.IGNORECASE)
        }

    def column(self, field: str) -> str:
        """Give the file's name for a field."""
        return self.names[self.positions[field]]


def find_layout(
    names: Sequence[str], mapping: Mapping[str, str], dialect: Dialect | None = None
) -> Layout | None:
    """Give the layout of the format that these columns fit best, if any does."""
    simple = _index(names)
    for candidate, positions in _by_fit(simple, mapping):
        if all(field in positions for field in REQUIRED) and not _lookalike(candidate, simple):
            return Layout(candidate.name, names, positions, dialect)
    return None


def find_json_layout(keys: Sequence[str], mapping: Mapping[str, str]) -> Layout | None:
    """Do the same for JSON, where Zeek and Suricata leave out the keys that have no value."""
    simple = _index(keys)
    layout = find_layout(keys, mapping)
    for candidate, present in _by_fit(simple, mapping):
        # Zeek's names for counts and states are borrowed by tables that are not its own.
        is_zeek = candidate in (ZEEK, ZEEK_PAYLOAD) and (
            not layout or layout.is_zeek or "_path" in keys
        )
        if is_zeek or candidate is SURICATA:
            absent = [field for field in candidate.columns if field not in present]
            names = [*keys, *(candidate.columns[field].split("|")[0] for field in absent)]
            added = {field: place for place, field in enumerate(absent, len(keys))}
            return Layout(candidate.name, names, present | added)
    return layout


def describe_lack(names: Sequence[str], mapping: Mapping[str, str]) -> str | None:
    """Say what keeps these columns from being flows, if they come anywhere near."""
    simple = _index(names)
    candidate, positions = _by_fit(simple, mapping)[0]
    if (cause := _lookalike(candidate, simple)) or len(positions) < 2:
        return cause
    lacking = [field for field in REQUIRED if field not in positions]
    needs = " or ".join(_NEEDS[field] for field in lacking)
    shown = ", ".join(name[:30] for name in names[:12]) + (", ..." if len(names) > 12 else "")
    remedy = " ".join(f"--column {field}=NAME" for field in lacking)
    return f"no column gives the {needs} (found {shown}). If one does, name it with {remedy}"


def _index(names: Sequence[str]) -> dict[str, int]:
    """Map each simplified name to the first column that has it."""
    return {simplify(name): position for position, name in reversed(list(enumerate(names)))}


def _by_fit(
    simple: Mapping[str, int], mapping: Mapping[str, str]
) -> list[tuple[Format, dict[str, int]]]:
    """List the possible formats with their positions, first the one that knows most columns."""
    fits = []
    for candidate in FORMATS.values():
        marks = {
            simple[name] for name in map(simplify, candidate.signature_columns) if name in simple
        }
        if marks or not candidate.signature_columns:
            positions = _locate(candidate, simple, mapping)
            known = marks.union(positions.values())
            fits.append(((len(known), len(set(positions.values()))), candidate, positions))
    return [fit[1:] for fit in sorted(fits, key=lambda fit: fit[0], reverse=True)]


def _lookalike(candidate: Format, simple: Mapping[str, int]) -> str | None:
    causes = (cause for cause, marks in _LOOKALIKES.items() if simple.keys() & _split(marks))
    return next(causes, None) if candidate is GENERIC else None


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
