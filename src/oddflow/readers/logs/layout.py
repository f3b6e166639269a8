"""Recognise a format from column names, and find each of its fields among them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from oddflow.readers.formats.base import Family, Format
from oddflow.readers.formats.catalog import FORMATS
from oddflow.readers.formats.schemas.generic import GENERIC
from oddflow.readers.records import FLOW
from oddflow.readers.text.delimited import simplify

# The columns that the user gave for fields, as pairs so that results can be cached.
Mapped = tuple[tuple[str, str], ...]

NO_COLUMN = "-"  # Given for a field, to say that the table does not have it.

_NEEDS = {"start": "start time", "src_ip": "source address", "dst_ip": "destination address"}
# A search hit from Elasticsearch has the document under this key.
_HIT = re.compile(r"^_source[./]")
_INCIDENTS = "these are oddflow's incidents. Give it the logs"
_ZEEK_OTHER = "this is one of Zeek's other logs. Flows are in its conn log"
# Files that lie among flow logs and have times and addresses too, and the columns that tell them.
_LOOKALIKES = {
    "oddflowkind": _INCIDENTS,
    "destinationcount": _INCIDENTS,
    "sigid": _ZEEK_OTHER,
}


@dataclass(frozen=True)
class Layout:
    """Where the fields of a format are in one file."""

    format: Format
    # The columns that may hold each field. In each row, the first that is filled does.
    columns: Mapping[str, tuple[str, ...]]

    @property
    def used(self) -> set[str]:
        return {name for names in self.columns.values() for name in names}

    @property
    def signature_fields(self) -> list[str]:
        """The fields whose columns tell this format from others."""
        signature = _simplified(self.format.signature_columns)
        return [
            field
            for field, names in self.columns.items()
            if any(_simple(name) in signature for name in names)
        ]


@lru_cache(maxsize=256)
def find_layouts(
    names: tuple[str, ...],
    mapped: Mapped,
    *,
    syntax: str = "",
    log_name: str | None = None,
    keyed: bool = False,
) -> tuple[Layout, ...]:
    """Give the layout of the format that these columns fit best, and of any that shares the file.

    With `keyed`, the columns are those of a sample of rows, and other rows may have more.
    """
    index = _index(names)
    candidates = [
        each
        for each in FORMATS
        if (not each.syntaxes or syntax in each.syntaxes)
        and not (keyed and each.line_pattern)
        and _has_signature(each, index, log_name)
    ]
    fits = [layout for layout in _by_fit(candidates, index, mapped) if not _lacking(layout)]
    if not fits or _lookalike(index):
        return ()
    if family := fits[0].format.family:
        members = _by_fit(_members(family), index, mapped) if keyed else fits
        fits = _best_of_each(layout for layout in members if layout.format.family is family)
    else:
        fits = fits[:1]
    return tuple(_completed(layout, names) for layout in fits) if keyed else tuple(fits)


@lru_cache(maxsize=256)
def layout_of_lines(pattern: str, keys: tuple[str, ...], mapped: Mapped) -> Layout:
    """Give the layout of the lines that match a format's `line_pattern`, given their keys."""
    candidates = [each for each in FORMATS if each.line_pattern == pattern]
    return _completed(_by_fit(candidates, _index(keys), mapped)[0], keys)


def line_patterns(family: Family) -> list[str]:
    return list(dict.fromkeys(each.line_pattern for each in _members(family) if each.line_pattern))


@lru_cache(maxsize=256)
def why_not_flows(names: tuple[str, ...], mapped: Mapped) -> str | None:
    """Say what keeps these columns from being flows, if they come anywhere near."""
    index = _index(names)
    if cause := _lookalike(index):
        return cause
    candidates = [
        each for each in FORMATS if each.record_type is FLOW and _has_signature(each, index, None)
    ]
    layout = _by_fit(candidates, index, mapped)[0]
    if layout.format is GENERIC and "idorigh" in index:
        return _ZEEK_OTHER
    if len(layout.columns) < 2 or not (lacking := _lacking(layout)):
        return None
    needs = " or ".join(_NEEDS[field] for field in lacking)
    shown = ", ".join(name[:30] for name in names[:12]) + (", ..." if len(names) > 12 else "")
    remedy = " ".join(f"--column {field}=NAME" for field in lacking)
    return f"no column gives the {needs} (found {shown}). If one does, name it with {remedy}"


def unmatched(names: Sequence[str], mapped: Mapped) -> list[str]:
    """List the columns that the user named and the file lacks."""
    present = _index(names) if mapped else {}
    return [name for _, name in mapped if name != NO_COLUMN and _simple(name) not in present]


def _simple(name: str) -> str:
    return simplify(_HIT.sub("", name) if name[:1] == "_" else name)


@cache
def _simplified(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(simplify, names))


@cache
def _alternatives(spellings: str | tuple[str, ...]) -> list[list[str]]:
    groups = (spellings,) if isinstance(spellings, str) else spellings
    return [[simplify(name) for name in group.split("|")] for group in groups]


def _index(names: Sequence[str]) -> dict[str, str]:
    """Map each simplified name to the first column that has it."""
    return {_simple(name): name for name in reversed(names)}


def _members(family: Family) -> list[Format]:
    return [each for each in FORMATS if each.family is family]


def _lookalike(index: Mapping[str, str]) -> str | None:
    return next((cause for name, cause in _LOOKALIKES.items() if name in index), None)


def _lacking(layout: Layout) -> list[str]:
    return [field for field in layout.format.record_type.required if field not in layout.columns]


def _has_signature(candidate: Format, index: Mapping[str, str], log_name: str | None) -> bool:
    if log_name and candidate.log_name:
        if re.fullmatch(candidate.log_name, log_name):
            return True
        if candidate.record_type is not FLOW and not re.search(candidate.log_name, log_name):
            return False
    if candidate.only_columns and not index.keys() <= _simplified(candidate.only_columns):
        return False
    # Zeek's own `_path` is not the `path` that some of its logs have.
    return not candidate.signature_columns or any(
        simplify(name) in index and (name[0] != "_" or name in index[simplify(name)].lower())
        for name in candidate.signature_columns
    )


def _by_fit(candidates: Iterable[Format], index: Mapping[str, str], mapped: Mapped) -> list[Layout]:
    """Lay out each format, and put first the one that knows the most columns."""

    def fit(layout: Layout) -> tuple[int, int]:
        signature = _simplified(layout.format.signature_columns) & index.keys()
        return len(layout.used | {index[name] for name in signature}), len(layout.used)

    return sorted((_locate(each, index, mapped) for each in candidates), key=fit, reverse=True)


def _best_of_each(layouts: Iterable[Layout]) -> list[Layout]:
    """Keep the first of the formats that are variants of one log."""
    best: dict[object, Layout] = {}
    for layout in layouts:
        best.setdefault((layout.format.record_type, layout.format.line_pattern), layout)
    return list(best.values())


def _locate(candidate: Format, index: Mapping[str, str], mapped: Mapped) -> Layout:
    chosen = {
        field: (index[_simple(name)],)
        for field, name in mapped
        if candidate.record_type is FLOW and name != NO_COLUMN and _simple(name) in index
    }
    columns = {}
    for field, spellings in candidate.columns.items():
        found = (
            next((index[s] for s in group if s in index and (index[s],) not in chosen.values()), "")
            for group in _alternatives(spellings)
        )
        if names := tuple(filter(None, found)):
            columns[field] = names
    return Layout(candidate, columns | chosen)


def _completed(layout: Layout, keys: Sequence[str]) -> Layout:
    """Add the keys that the sampled rows left out, written in the style of those that they have."""
    if layout.format is GENERIC:
        return layout
    example = layout.columns.get("src_ip", ("",))[0]
    prefix = hit[0] if (hit := _HIT.match(example)) else ""
    is_dotted = "." in example[len(prefix) :]
    columns = dict(layout.columns)
    for field, spellings in layout.format.columns.items():
        present = {_simple(name): name for name in columns.get(field, ())}
        groups = (spellings,) if isinstance(spellings, str) else spellings
        names = []
        for group, simple in zip(groups, _alternatives(spellings), strict=True):
            usual = group.partition("|")[0]
            usual = prefix + (usual.replace("/", ".") if is_dotted else usual)
            names.append(next((present.pop(s) for s in simple if s in present), usual))
        # What is left in `present` is a column that the user named.
        columns[field] = tuple(present.values()) or tuple(
            name for name in names if not any(name.startswith(f"{key}/") for key in keys)
        )
    return replace(layout, columns={field: names for field, names in columns.items() if names})
