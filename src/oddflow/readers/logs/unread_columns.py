"""Columns of a plain table that go unread, though they may hold what detection leans on."""

import re
from collections.abc import Callable, Sequence

import polars as pl

from oddflow.errors import OddflowError
from oddflow.readers.formats.schemas.generic import GENERIC
from oddflow.readers.logs.layout import Layout, Mapped
from oddflow.readers.text.numbers import extremes, to_numbers

SAMPLE_ROWS = 1000

_SIZES = "src_bytes", "dst_bytes", "bytes", "in_bytes"
# Fields that detection can do without, and a pattern for the names that they may be under.
_WANTED = {
    ("dst_port",): "port",
    ("protocol",): "proto",
    ("duration", "end", "milliseconds", "nanoseconds"): "duration|elapsed|secs|seconds",
}
_SIZE_NAME = "(?i)byte|octet|size|length|volume|^vol[^a-z]|sent|rece?i?v|rcvd|load|^[rt]x"
_OTHER_NAME = "(?i)id$|port|rule|policy|asn|vlan|code|seq|index|time|date|zone|number|score|^$"
_MOST_COLUMNS = 50


def overlooked(layout: Layout, names: Sequence[str], mapped: Mapped) -> dict[str, str]:
    """Give the fields that a table lacks, each with an unused column that may hold it."""
    unused = _unused(layout, names)
    return {
        fields[0]: name
        for fields, pattern in _WANTED.items()
        if not (layout.columns.keys() | dict(mapped)) & set(fields)
        for name in reversed(unused)
        if re.search(pattern, name, re.IGNORECASE)
    }


def refuse_unread_sizes(
    layout: Layout,
    names: Sequence[str],
    mapped: Mapped,
    sample: Callable[[list[str]], pl.DataFrame],
) -> None:
    """Refuse a table that seems to have sizes under other names. Without them, scans find little.

    `sample` gives the first rows of some columns.
    """
    if (layout.columns.keys() | dict(mapped)) & set(_SIZES):
        return
    unused = _unused(layout, names)[:_MOST_COLUMNS]
    if unused and (suspects := [repr(c.name[:40]) for c in sample(unused) if _may_be_sizes(c)]):
        raise OddflowError(
            f"no column is known to give sizes, but {' or '.join(suspects[:4])} may. Name them "
            "with --column src_bytes=NAME and --column dst_bytes=NAME, and any duration with "
            "--column duration=NAME. If the table has no sizes, pass --column bytes=-"
        )


def _unused(layout: Layout, names: Sequence[str]) -> list[str]:
    used = layout.used
    return [n for n in dict.fromkeys(names) if n not in used] if layout.format is GENERIC else []


def _may_be_sizes(cells: pl.Series) -> bool:
    """Sizes are whole numbers, and a few are far above the usual. Serial numbers are not so."""
    if not (cells.dtype.is_numeric() or cells.dtype == pl.String):
        return False
    numbers = to_numbers(cells).drop_nulls()
    if 2 * len(numbers) <= cells.count() or extremes(numbers)[0] < 0:
        return False
    if re.search(_SIZE_NAME, cells.name) and not re.search("(?i)time|date", cells.name):
        return True
    middle, greatest = numbers.sort()[(len(numbers) - 1) // 2], extremes(numbers)[1]
    is_varied = numbers.n_unique() >= min(10, len(numbers) / 2) and greatest >= max(500, 3 * middle)
    return is_varied and (numbers % 1 == 0).all() and not re.search(_OTHER_NAME, cells.name)
