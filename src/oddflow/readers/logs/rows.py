"""Read the lines under one header: records from the rows, and which lines are left over."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.errors import OddflowError
from oddflow.readers.formats.base import TIMES, Family
from oddflow.readers.formats.catalog import FAMILIES
from oddflow.readers.formats.values import TRUTH
from oddflow.readers.logs.headers import FEW_LINES, Header
from oddflow.readers.logs.layout import Layout, Mapped, layout_of_lines, line_patterns
from oddflow.readers.logs.to_records import Converted, convert
from oddflow.readers.logs.unread_columns import SAMPLE_ROWS, refuse_unread_sizes
from oddflow.readers.records import FLOW
from oddflow.readers.text.lines import Lines
from oddflow.readers.text.syntax import KeyedSyntax
from oddflow.readers.text.times import TimeParser

_NONE = np.arange(0)


@dataclass
class Rows:
    """What some lines gave. All numbers, those of bad rows too, count these lines."""

    converted: list[Converted] = field(default_factory=list)
    misfits: NDArray[np.int64] = field(default_factory=_NONE.copy)

    @property
    def leftovers(self) -> NDArray[np.int64]:
        """The lines that gave no record and are not another kind of event."""
        return np.flatnonzero(
            np.bincount(np.concatenate([self.misfits, *(c.bad_rows for c in self.converted)]))
        )

    def add(self, other: "Rows", numbers: NDArray[np.int64]) -> None:
        """Take in what the lines with these numbers gave."""
        self.converted += [
            replace(c, rows=numbers[c.rows], bad_rows=numbers[c.bad_rows]) for c in other.converted
        ]
        self.misfits = np.concatenate((self.misfits, numbers[other.misfits]))


def read_rows(lines: Lines, header: Header, mapped: Mapped, clock: TimeParser) -> Rows:
    """Read one or more lines."""
    syntax = header.syntax
    if not (header.family and isinstance(syntax, KeyedSyntax)):
        layouts = header.layouts(mapped)
        for layout in layouts:
            refuse_unread_sizes(layout, header.names, mapped, partial(_first_rows, lines, header))
        return _read(lines, header, layouts, clock)
    rows = Rows()
    for pattern, numbers in _sort_lines(lines, FAMILIES[header.family], header.names):
        if not pattern:
            rows.misfits = np.concatenate((rows.misfits, numbers))
            continue
        alike = lines.take(numbers)
        keys = tuple(dict.fromkeys((*syntax.sample(alike, FEW_LINES), *header.names)))
        rows.add(_read(alike, header, [layout_of_lines(pattern, keys, mapped)], clock), numbers)
    return rows


def _first_rows(lines: Lines, header: Header, columns: list[str]) -> pl.DataFrame:
    as_text = dict.fromkeys(columns, pl.String())
    return header.syntax.read(lines.between(0, SAMPLE_ROWS), header.names, as_text).frame


def _sort_lines(
    lines: Lines, family: Family, keys: Sequence[str]
) -> Iterator[tuple[str | None, NDArray[np.int64]]]:
    """Give the lines of each of a family's formats, and last those that are none of its own.

    Searching the text first means that a line is parsed once, and for its own columns only.
    """
    texts, numbers = lines.texts(), np.arange(len(lines))
    if any(key.lower() != key for key in keys[:1]):
        texts = texts.str.to_lowercase()
    flows, *others = line_patterns(family)
    first = texts.head(1)
    # Most files are of one format, so one search or two place all lines. Flows always go first,
    # because a site may add other logs' columns to them.
    others.sort(key=lambda pattern: not first.str.contains(pattern).item())
    for pattern in (flows, *others):
        if (found := texts.str.contains(pattern)).any():
            yield pattern, numbers[found.to_numpy()]
            texts, numbers = texts.filter(~found), numbers[~found.to_numpy()]
        if not len(numbers):
            return
    is_whole = texts.str.starts_with("{") & texts.str.strip_chars_end().str.ends_with("}")
    yield None, numbers[~(is_whole & texts.str.contains(family.other_lines)).to_numpy()]


def _read(lines: Lines, header: Header, layouts: Sequence[Layout], clock: TimeParser) -> Rows:
    syntax = header.syntax
    cells = syntax.read(
        lines, header.names, _wanted(layouts, syntax.first_row(lines, header.names))
    )
    rows = Rows(misfits=cells.misfits)
    rows.add(
        Rows(convert_all(cells.frame.rechunk(), layouts, clock, syntax.decimal_mark)), cells.numbers
    )
    return rows


def convert_all(
    table: pl.DataFrame, layouts: Sequence[Layout], clock: TimeParser, decimal_mark: str | None
) -> list[Converted]:
    """Make the records of each format that a table holds. Only flows can make that fail."""
    converted = []
    for layout in layouts:
        try:
            converted.append(convert(table, layout, clock, decimal_mark, shared=len(layouts) > 1))
        except OddflowError as error:
            if (record_type := layout.format.record_type) is FLOW:
                raise
            empty, cause = record_type.empty(), str(error).rstrip(".")
            converted.append(Converted(layout, empty, _NONE, np.arange(len(table)), cause))
    return converted


def _wanted(layouts: Sequence[Layout], first_row: Mapping[str, object]) -> dict[str, pl.DataType]:
    """Give the type to ask the parser for in each column: text, if two fields disagree."""
    wanted: dict[str, pl.DataType] = {}
    for layout in layouts:
        for name, columns in layout.columns.items():
            for column in columns:
                dtype = _written_type(layout, name, first_row.get(column))
                wanted[column] = dtype if wanted.get(column, dtype) == dtype else pl.String()
    return wanted


def _written_type(layout: Layout, name: str, first: object) -> pl.DataType:
    if name in TIMES:
        # Times are numbers if the first is one, which saves making text of them all.
        return pl.Float64() if re.fullmatch(r"[0-9]+(\.[0-9]*)?", str(first)) else pl.String()
    value_type = layout.format.value_type(name)
    if value_type is TRUTH and isinstance(first, bool):
        return pl.Boolean()
    return value_type.written or value_type.dtype
