"""Turns frames into text, a batch at a time: an aligned table, JSON lines or CSV."""

import json
import re
from collections.abc import Callable

import polars as pl

from oddflow.report.text import printable

_INVISIBLE = r"[\p{C}\p{Zl}\p{Zp}]"
# Spreadsheets in many countries start a new cell at a semicolon, even between quotes.
_FORMULA = r"(^|;)([\s\x22]*[=+\-@\uff1d\uff0b\uff0d\uff20])"
_NUMBER = r"^-?[0-9]*\.?[0-9]*$"
_ISO_TIME = "%Y-%m-%dT%H:%M:%S%.6f"


def json_lines(frame: pl.DataFrame) -> str:
    """Give one JSON object a row, in ASCII, so that no terminal can obey it.

    >>> json_lines(pl.DataFrame({"port": [22], "service": ["ssh"]}))
    '{"port":22,"service":"ssh"}\\n'
    """
    text = _with_iso_times(frame).write_ndjson()
    if text.isascii():
        return text
    return re.sub(r"[^\x00-\x7f]+", lambda found: json.dumps(found[0])[1:-1], text)


def csv_lines(frame: pl.DataFrame, *, header: bool = True) -> str:
    """Give CSV in which a spreadsheet finds no formula: such text gets a leading apostrophe.

    >>> print(csv_lines(pl.DataFrame({"service": ["=1+1"], "change": [-2]})), end="")
    service,change
    '=1+1,-2
    """
    safe = _with_iso_times(_map_text(frame, _spreadsheet_safe))
    rows = safe.write_csv(include_header=False)
    if not header:
        return rows
    names = _spreadsheet_safe(pl.Series(frame.columns, dtype=pl.String))
    return pl.DataFrame([names.to_list()], orient="row").write_csv(include_header=False) + rows


class TextTable:
    """Lines columns up. Widths carry over from batch to batch, and only grow.

    >>> print(TextTable().lines(pl.DataFrame({"port": [22, 8080], "state": ["SF", None]})), end="")
    port  state
      22  SF
    8080  -
    """

    def __init__(self) -> None:
        self._widths: dict[str, int] = {}

    def lines(self, frame: pl.DataFrame, *, header: bool = True) -> str:
        """Give the rows of one batch."""
        cells = _map_text(frame, _printable)
        cells = cells.select(_cell(pl.nth(n), kind) for n, kind in enumerate(cells.dtypes))
        if header:
            names = [printable(name) for name in frame.columns]
            cells = pl.concat([pl.DataFrame([names], schema=cells.schema, orient="row"), cells])
        longest = cells.select(pl.all().str.len_chars().max().fill_null(0)).row(0)
        padded = []
        for n, (name, kind) in enumerate(frame.schema.items()):
            width = self._widths[name] = max(self._widths.get(name, 0), min(longest[n], 48))
            text = pl.nth(n).str
            padded.append(text.pad_start(width) if kind.is_numeric() else text.pad_end(width))
        lines = cells.select(pl.concat_str(padded, separator="  ").str.strip_chars_end(" "))
        return lines.write_csv(include_header=False, quote_style="never")


def _cell(column: pl.Expr, kind: pl.DataType) -> pl.Expr:
    if kind.is_float():
        fixed = column.cast(pl.Decimal(18, 3), strict=False).cast(pl.String)
        column = fixed.fill_null(column.cast(pl.String))
    elif kind == pl.Datetime:
        column = column.dt.to_string("%Y-%m-%d %H:%M:%S")
    return column.cast(pl.String).fill_null("-")


def _with_iso_times(frame: pl.DataFrame) -> pl.DataFrame:
    zoned = pl.selectors.datetime(time_zone="*")
    return frame.with_columns(zoned.dt.convert_time_zone("UTC").dt.to_string(_ISO_TIME + "Z"))


def _map_text(frame: pl.DataFrame, change: Callable[[pl.Series], pl.Series]) -> pl.DataFrame:
    """Apply `change` to every column of text. Lists become text first."""
    columns = []
    for column in frame:
        if column.dtype == pl.List:
            column = column.cast(pl.List(pl.String)).list.join(" ")
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            column = change(column.cast(pl.String))
        columns.append(column)
    return pl.DataFrame(columns)


def _printable(text: pl.Series) -> pl.Series:
    odd = text.filter(text.str.contains(_INVISIBLE)).unique()
    return text.replace({value: printable(value) for value in odd}) if len(odd) else text


def _spreadsheet_safe(text: pl.Series) -> pl.Series:
    text = _printable(text)
    formulas = text.filter(text.str.contains(_FORMULA)).unique()
    formulas = formulas.filter(~formulas.str.contains(_NUMBER))
    if formulas.is_empty():
        return text
    return text.replace(formulas, formulas.str.replace_all(_FORMULA, "${1}'${2}"))
