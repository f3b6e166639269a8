"""Columns that say which row this is and not how the traffic behaved. They leak labels."""

import re

import polars as pl

from oddflow.readers.text.delimited import simplify
from oddflow.readers.text.numbers import extremes

# Simplified names. Times that mark a start come first.
_ROW_NUMBERS = (
    "id",
    "index",
    "row",
    "rowid",
    "rownumber",
    "unnamed0",
    "no",
    "pkseqid",
    "indexlevel0",
)
_IDENTIFIERS = ("flowid", "uid", "uuid", "communityid")
_TIMES = (
    "timestamp", "ts", "stime", "starttime", "start", "flowstartmilliseconds", "firstseen",
    "datefirstseen", "datetime", "time", "date", "ltime", "endtime", "end", "flowendmilliseconds",
    "lastseen", "lasttime",
)  # fmt: skip
# These names count only if the values bear them out.
_SERIAL_NAME = re.compile(r"(?i:(^|[^a-z])(u?id|no|idx|index|number)$|^unnamed)|[a-z]I[Dd]$")
_TIME_NAME = re.compile("time|epoch|date|seen|start|first|last|end|(at|ts)$")
_ADDRESS_NAME = re.compile("(ipv[46])?(src|dst|source|dest|destination)(ip|(ip)?addr(ess)?)")
_ADDRESS = r"^(\d{1,3}(\.\d{1,3}){3}(:\d+)?|[0-9A-Fa-f]{0,4}(:[0-9A-Fa-f]{0,4}){2,7})$"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"^\d{1,4}[-/.]\d\d?[-/.]\d{2,4}([ T+]|$)|^\d\d?:\d\d:\d\d"
    rf"|^(\w+,? )?(\d\d?[-/ ]{_MONTH}|{_MONTH} +\d\d?),?[-/ ]\d\d"
)
_SAMPLE = 1000
_FIRST_LIKELY_EPOCH = 10**8
_RECENT_EPOCHS = 9e8, 2.5e9  # The years 1998 to 2049.


def timestamps(table: pl.DataFrame) -> pl.Series | None:
    """Give the column that best says when each row happened."""
    ranks = {name: rank for rank, name in enumerate(_TIMES)}
    stamps = filter(_is_time, table)
    return min(stamps, key=lambda cells: ranks.get(simplify(cells.name), len(ranks)), default=None)


def why_left_out(table: pl.DataFrame, name: str) -> str | None:
    """Say why a detector should not learn from a column, if it should not."""
    cells, simple = table[name], simplify(name)
    if simple in ("difficulty", "difficultylevel") or (simple == "level" and table.width == 43):
        return "gives the label away"
    if _is_time(cells):
        return "timestamp"
    if simple in _ROW_NUMBERS or (name == table.columns[0] and _counts_rows(cells)):
        return "row number"
    if _ADDRESS_NAME.fullmatch(simple) or _mostly_matches(cells, _ADDRESS):
        return "address"
    is_serial = _SERIAL_NAME.search(name) and 20 < len(cells) == cells.n_unique()
    return "identifier" if simple in _IDENTIFIERS or (is_serial and _is_whole(cells)) else None


def _is_whole(cells: pl.Series) -> bool:
    return not cells.dtype.is_float() or bool((cells == cells.round()).all())


def _counts_rows(cells: pl.Series) -> bool:
    if not cells.dtype.is_numeric() or len(cells) < 3 or cells.has_nulls():
        return False
    # An unnamed index keeps its gaps and its order when rows are sampled.
    if cells.name == "column_1" and len(cells) > 20 and cells.is_unique().all():
        return _is_whole(cells)
    return len(cells) > 20 and cells[0] in (0, 1) and bool((cells.diff() == 1).all())


def _is_time(cells: pl.Series) -> bool:
    if cells.dtype.is_numeric() and (simple := simplify(cells.name)) in _TIMES:
        return simple in _TIMES[:2] or cells.drop_nulls().gt(_FIRST_LIKELY_EPOCH).any()
    if cells.dtype.is_numeric() and _TIME_NAME.search(simplify(cells.name)):
        low, high = extremes(cells)
        first, last = _RECENT_EPOCHS
        return any(first * unit <= low and high <= last * unit for unit in (1, 1e3, 1e6, 1e9))
    named = cells.dtype == pl.String and simplify(cells.name) in _TIMES
    return named or cells.dtype in (pl.Datetime, pl.Date) or _mostly_matches(cells, _DATE)


def _mostly_matches(cells: pl.Series, pattern: str) -> bool:
    if cells.dtype != pl.String:
        return False
    sample = cells.drop_nulls().head(_SAMPLE)
    return sample.str.contains(pattern).sum() * 2 > len(sample)
