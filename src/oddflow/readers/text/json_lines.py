"""JSON lines as cells. In a column's name, a slash leads into a nested object."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.readers.text.lines import Lines
from oddflow.readers.text.syntax import MAX_COLUMNS, Cells

_MAX_DEPTH = 6
# Polars recurses once for each level of nesting. No sensor comes near this many brackets.
_MAX_BRACKETS = 2000


@dataclass(frozen=True)
class JsonLines:
    """One object on each line."""

    name: str = "JSON"
    decimal_mark: str = "."
    row_pattern: str = r"\s*\{"

    def sample(self, lines: Lines, count: int) -> dict[str, object]:
        values: dict[str, object] = {}
        for text in lines.spread(count):
            with suppress(ValueError, RecursionError):
                for key, value in _flatten(json.loads(text), "", _MAX_DEPTH):
                    if values.get(key) is None and len(values) < MAX_COLUMNS:
                        values[key] = value
        return values

    def first_row(self, lines: Lines, names: Sequence[str]) -> Mapping[str, object]:
        return self.sample(lines, 1)

    def read(self, lines: Lines, names: Sequence[str], wanted: Mapping[str, pl.DataType]) -> Cells:
        numbers = np.flatnonzero(_is_shallow(lines))
        if (frame := _parse_all(lines.take(numbers), wanted)) is None:
            texts = lines.take(numbers).texts().str.strip_chars(" \t\r\0")
            closed = texts.str.starts_with("{") & texts.str.ends_with("}")
            numbers, texts = numbers[closed.to_numpy()], texts.filter(closed)
            frame = None if closed.all() else _parse_all(Lines.join(texts), wanted)
        if frame is None:
            # Written out afresh, what is left holds nothing that the quick parser would refuse.
            texts = texts.str.json_path_match("$")
            numbers = numbers[texts.is_not_null().to_numpy()]
            frame = _parse(Lines.join(texts.drop_nulls()), _as_text(wanted), lenient=True)
        return Cells(frame, numbers, lines.others(numbers))

    def describe_misfit(self, line: str, names: Sequence[str]) -> str:
        return "not a whole JSON object of this log"


JSON_LINES = JsonLines()


def _is_shallow(lines: Lines) -> NDArray[np.bool_]:
    short = np.diff(lines.offsets) <= _MAX_BRACKETS
    return short if short.all() else lines.count("[") + lines.count("{") <= _MAX_BRACKETS


def _flatten(value: object, prefix: str, depth: int) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict) and depth:
        for key, inner in value.items():
            if "/" not in key and key.isprintable():
                yield from _flatten(inner, f"{prefix}/{key}" if prefix else key, depth - 1)
    elif prefix:
        yield prefix, value


def _as_text(wanted: Mapping[str, pl.DataType]) -> Mapping[str, pl.DataType]:
    return dict.fromkeys(wanted, pl.String())


def _parse_all(lines: Lines, wanted: Mapping[str, pl.DataType]) -> pl.DataFrame | None:
    """Give a row for each line, or None unless all are sound objects."""
    for types in (wanted, _as_text(wanted)) if lines.data[:1] in b"{" else ():
        with suppress(pl.exceptions.PolarsError):
            return frame if len(frame := _parse(lines, types)) == len(lines) else None
    return None


def _parse(
    lines: Lines, wanted: Mapping[str, pl.DataType], *, lenient: bool = False
) -> pl.DataFrame:
    if not len(lines):
        return pl.DataFrame(schema=wanted)
    schema = _nest(wanted)
    for name in _absent_objects(lines, schema):
        del schema[name]
    frame = pl.read_ndjson(lines.data, schema=schema, ignore_errors=lenient)
    found = dict(_columns(frame, "", wanted))
    return pl.DataFrame(
        {
            key: found[key] if key in found else _empty(wanted[key]).clear(len(frame))
            for key in wanted
        }
    )


def _absent_objects(lines: Lines, schema: Mapping[str, pl.DataType]) -> list[str]:
    """Find the objects that no line has. Looking for one costs less than filling it with nulls."""
    first = lines.text(0)
    doubtful = [name for name in schema if schema[name].is_nested() and f'"{name}"' not in first]
    if len(doubtful) < 3 or len(doubtful) == len(schema):
        return []
    texts = lines.texts()
    return [name for name in doubtful if not texts.str.contains(f'{re.escape(name)}" *:').any()]


@cache
def _empty(dtype: pl.DataType) -> pl.Series:
    return pl.Series(dtype=dtype)


def _nest(wanted: Mapping[str, pl.DataType]) -> dict[str, pl.DataType]:
    flat = {key: dtype for key, dtype in wanted.items() if "/" not in key}
    nested: dict[str, dict[str, pl.DataType]] = {}
    for key in wanted.keys() - flat.keys():
        outer, inner = key.split("/", 1)
        nested.setdefault(outer, {})[inner] = wanted[key]
    return flat | {outer: pl.Struct(_nest(inner)) for outer, inner in nested.items()}


def _columns(
    frame: pl.DataFrame, prefix: str, wanted: Mapping[str, pl.DataType]
) -> Iterator[tuple[str, pl.Series]]:
    for column in frame:
        key = prefix + column.name
        if column.dtype != pl.Struct:
            yield key, column
            continue
        yield from _columns(column.struct.unnest(), f"{key}/", wanted)
        if key in wanted:  # The same key may be an object in some rows and a value in others.
            yield key, column.struct.json_encode()
