"""JSON lines as cells."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from oddflow.readers.text.delimited import MAX_COLUMNS, Cells
from oddflow.readers.text.lines import Lines

_MAX_DEPTH = 3
# Polars recurses once for each level of nesting. No sensor comes near this many brackets.
_MAX_BRACKETS = 2000


def sample_values(lines: Lines, count: int) -> dict[str, Any]:
    """Give each key of `count` lines, from the first on and evenly spread, with a value it has.

    A slash marks nesting.
    """
    values: dict[str, Any] = {}
    for number in range(0, len(lines), -(-len(lines) // count) or 1):
        with suppress(ValueError, RecursionError):
            for key, value in _flatten(json.loads(lines.text(number)), "", _MAX_DEPTH):
                if values.get(key) is None and len(values) < MAX_COLUMNS:
                    values[key] = value
    return values


def read_objects(lines: Lines, wanted: Mapping[str, pl.DataType]) -> Cells:
    """Read some keys of the lines that are objects. Columns are named by key.

    They come with the types asked for if every value has it, and otherwise as text.
    """
    numbers = np.arange(len(lines))
    shallow = _is_shallow(lines)
    as_text = dict.fromkeys(wanted, pl.String())
    if shallow.all() and lines.data.startswith(b"{"):
        for types in (wanted, as_text):
            with suppress(pl.exceptions.PolarsError):
                if len(frame := _parse(lines, types)) == len(lines):
                    return Cells(frame, numbers, numbers[:0])
    numbers = numbers[shallow]
    texts = lines.take(numbers).texts().str.strip_chars(" \t\r\0")
    # Written out afresh, what is left holds nothing that the quick parser would refuse.
    texts = texts.str.json_path_match("$").zip_with(texts.str.starts_with("{"), texts.clear(1))
    sound = texts.is_not_null()
    frame = _parse(Lines.join(texts.filter(sound)), as_text, lenient=True)
    numbers = numbers[sound.to_numpy()]
    return Cells(frame, numbers, np.setdiff1d(np.arange(len(lines)), numbers, assume_unique=True))


def _is_shallow(lines: Lines) -> np.ndarray[Any, np.dtype[np.bool_]]:
    short = np.diff(lines.offsets) <= _MAX_BRACKETS
    return short if short.all() else lines.count("[") + lines.count("{") <= _MAX_BRACKETS


def _flatten(value: object, prefix: str, depth: int) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict) and depth:
        for key, inner in value.items():
            if "/" not in key and key.isprintable():
                yield from _flatten(inner, f"{prefix}/{key}" if prefix else key, depth - 1)
    elif prefix:
        yield prefix, value


def _parse(
    lines: Lines, wanted: Mapping[str, pl.DataType], *, lenient: bool = False
) -> pl.DataFrame:
    if not len(lines):
        return pl.DataFrame(schema=wanted)
    frame = pl.read_ndjson(lines.data, schema=_nest(wanted), ignore_errors=lenient)
    return pl.DataFrame({key: _follow(frame, key) for key in wanted})


def _nest(wanted: Mapping[str, pl.DataType]) -> dict[str, pl.DataType]:
    flat = {key: dtype for key, dtype in wanted.items() if "/" not in key}
    nested: dict[str, dict[str, pl.DataType]] = {}
    for key in wanted.keys() - flat.keys():
        outer, inner = key.split("/", 1)
        nested.setdefault(outer, {})[inner] = wanted[key]
    return flat | {outer: pl.Struct(_nest(inner)) for outer, inner in nested.items()}


def _follow(frame: pl.DataFrame, key: str) -> pl.Series:
    outer, *inner = key.split("/")
    column = frame.get_column(outer)
    for name in inner:
        column = column.struct.field(name)
    return column
