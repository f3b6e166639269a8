"""Delimited text as people save it. Logs and tables both come through here."""

import csv
import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.errors import OddflowError
from oddflow.readers.text.errors import UnknownContentError
from oddflow.readers.text.lines import Lines
from oddflow.readers.text.numbers import MISSING
from oddflow.readers.text.syntax import MAX_COLUMNS, Cells

SEPARATORS = "\t,;| "

_TOP_BYTES, _SAMPLE_BYTES = 256, 1 << 18
_UNIT_SEPARATOR = "\x1f"
_RAGGED: dict[str, Any] = {
    "truncate_ragged_lines": True,
    "missing_columns": "insert",
    "extra_columns": "ignore",
}


@dataclass(frozen=True)
class Dialect:
    """How the cells of a line are written."""

    separator: str = ","
    quote: str | None = '"'
    # None while nothing in the file has shown it.
    decimal_mark: str | None = field(default=None, compare=False)
    missing: tuple[str, ...] = ()
    # If not 0, rows differ in width, and any with this many cells or more is whole.
    fewest_cells: int = 0

    @property
    def name(self) -> str:
        return "delimited"

    def first_row(self, lines: Lines, names: Sequence[str]) -> Mapping[str, object]:
        return dict(zip(names, lines.text(0).split(self.separator, len(names)), strict=False))

    def read(self, lines: Lines, names: Sequence[str], wanted: Mapping[str, pl.DataType]) -> Cells:
        places = {
            names.index(name): pl.String() if dtype.is_nested() else dtype
            for name, dtype in wanted.items()
        }
        cells = read_cells(lines, self, len(names), places)
        cells.frame.columns = list(wanted)
        return cells

    def describe_misfit(self, line: str, names: Sequence[str]) -> str:
        return describe_misfit(line, self, len(names))

    def split(self, line: str) -> list[str]:
        """Split a single line, such as a header, into trimmed cells."""
        if line.count(self.separator) >= MAX_COLUMNS:
            raise UnknownContentError(
                f"a line has more than the limit of {MAX_COLUMNS:,} columns. "
                "Check that the file has one record on each line"
            )
        line = line.strip(" ")
        cells = line.split(self.separator)
        if self.separator == " " or (self.quote and self.quote in line):
            style = {"delimiter": self.separator, "quotechar": self.quote}
            with suppress(csv.Error):
                cells = next(csv.reader([line], skipinitialspace=True, **style))  # type: ignore[arg-type]
        return [cell.strip() for cell in cells]

    def fitted_to(self, text: bytes, start: int = 0) -> "Dialect":
        """Learn the decimal mark from numbers that can be read only one way, unlike 1,234."""
        # Only programs separate with spaces. Most other logs show their point in the first row.
        top = text[start : start + _TOP_BYTES]
        if self.separator == " " or re.search(self._decimal_cell(".").encode(), top):
            return replace(self, decimal_mark=".")
        sample = pl.Series([text[start : start + _SAMPLE_BYTES].decode(errors="ignore")])
        for mark in ".,":
            if sample.str.contains(f"(?-u){self._decimal_cell(mark)}").item():
                return replace(self, decimal_mark=mark)
        # Where semicolons separate cells, a point groups thousands as often as not.
        doubtful = sample.str.extract(r"(?:^|[;\n])([1-9][0-9]{0,2}\.[0-9]{3})[;\r\n]").item()
        if doubtful and self.separator == ";":
            raise OddflowError(
                f"the point in {doubtful} could be a decimal mark or group thousands. "
                "Save the file with commas between cells and numbers without grouping"
            )
        return self

    def _decimal_cell(self, mark: str) -> str:
        """Give a pattern for a cell in which this can only be the decimal mark."""
        group = ".,".replace(mark, "")
        number = (
            rf"(?:\d+[{mark}](?:\d\d?|\d{{4,}})|(?:0|\d{{4,}}|[\d{group}]+[{group}]\d{{3}})"
            rf"[{mark}]\d+)(?:[eE][-+]?\d+)?"
        )
        edge = rf"[{re.escape(self.separator)}\r\n]"
        cell = f'"-?{number}"' if mark == self.separator else f' *"?-?{number}"? *'
        return f"(?:^|{edge}){cell}{edge}"


@lru_cache(maxsize=4096)
def simplify(name: str) -> str:
    """Reduce a column's name to what survives retyping.

    >>> simplify(" Src IP") == simplify("src_ip")
    True
    """
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name)).casefold()


def guess_dialect(line: str) -> Dialect:
    """Take the separator that splits a line most, and spaces only for want of another."""
    bare = re.sub(r'"[^"]*"', "", line)
    separator = max(SEPARATORS[:-1], key=bare.count)
    return Dialect(separator if separator in bare else " ")


def is_blank(lines: pl.Series) -> pl.Series:
    """Tell which lines hold nothing, such as a spreadsheet's empty rows."""
    return lines.str.strip_chars(SEPARATORS + '"\r\x1a') == ""


def unwrap(lines: Lines, dialect: Dialect, width: int = 0) -> Lines:
    """Put each row on one line, making spaces of the line breaks inside its quoted cells.

    Empty lines follow such a row, so that all lines keep their numbers.

    >>> unwrap(Lines.of(b'1,"a\\nb",2\\n3,c,4'), Dialect()).data
    b'1,"a b",2\\n\\n3,c,4\\n'
    """
    if (
        dialect.quote != '"'
        or dialect.fewest_cells
        or b'"' not in lines.data
        or not (lines.count('"') % 2).any()
    ):
        return lines
    gap = dialect.separator.encode()
    cell = rb'(?: *+"(?:[^"]++|"")*+" *(?=%s|\r?$)|[^\n%s]*+)' % (re.escape(gap), re.escape(gap))

    def on_one_line(found: re.Match[bytes]) -> bytes:
        parts = found[0].split(b"\n")
        # Two whole rows with a stray quote each, such as a ditto mark, stay two rows.
        if parts[0].count(gap) == parts[-1].count(gap) == width - 1 > 1:
            return found[0]
        return b" ".join(part.removesuffix(b"\r") for part in parts) + b"\n" * (len(parts) - 1)

    odd_quotes = rb'(?=[^"\n]*+(?:"[^"\n]*+"[^"\n]*+)*+")'
    gaps = min(max(width - 1, 0), 2)  # A match is slow, so junk with too few cells must not be one.
    row = rb"(?m)^%s%s(?:%s%s){%d,}+\r?$" % (odd_quotes, cell, re.escape(gap), cell, gaps)
    return Lines.of(re.sub(row, on_one_line, lines.data))


def read_cells(
    lines: Lines, dialect: Dialect, width: int, wanted: Mapping[int, pl.DataType]
) -> Cells:
    """Read some columns of the lines that have `width` cells. Columns are named by position.

    They come with the types asked for if every cell is plainly written, and otherwise as text.
    """
    if dialect.decimal_mark == ",":  # Polars would take a point for a decimal mark too.
        wanted = {key: pl.String() if kind.is_float() else kind for key, kind in wanted.items()}
    counts = lines.count(dialect.separator)
    if dialect.fewest_cells:
        return _read_ragged(lines, dialect, width, wanted, counts >= dialect.fewest_cells - 1)
    if dialect.quote and dialect.quote.encode() in lines.data:
        if (counts == width - 1).all():
            with suppress(pl.exceptions.PolarsError):
                frame = _parse(lines, dialect, width, wanted)
                if len(frame) == len(lines) and _quotes_are_plain(lines, dialect):
                    return Cells(frame, np.arange(len(lines)), np.arange(0))
        lines, dialect = unquote(lines, dialect)
        counts = lines.count(dialect.separator)
    elif dialect.separator == " " and (counts != width - 1).any():
        lines = Lines.join(lines.texts().str.strip_chars().str.replace_all(" +", " "))
        counts = lines.count(" ")
    numbers = np.flatnonzero(counts == width - 1)
    frame = _parse_or_text(lines.take(numbers), replace(dialect, quote=None), width, wanted)
    return Cells(frame, numbers, np.flatnonzero(counts != width - 1))


def _read_ragged(
    lines: Lines,
    dialect: Dialect,
    width: int,
    wanted: Mapping[int, pl.DataType],
    is_row: NDArray[np.bool_],
) -> Cells:
    if b'"' in lines.data:
        is_row &= lines.count('"') % 2 == 0
    numbers = np.flatnonzero(is_row)
    rows = lines.take(numbers)
    with suppress(pl.exceptions.PolarsError):
        if len(frame := _parse_or_text(rows, dialect, width, wanted)) == len(rows):
            return Cells(frame, numbers, lines.others(numbers))
    rows, dialect = unquote(rows, dialect)
    frame = _parse_or_text(rows, replace(dialect, quote=None), width, wanted)
    return Cells(frame, numbers, lines.others(numbers))


def _parse_or_text(
    lines: Lines, dialect: Dialect, width: int, wanted: Mapping[int, pl.DataType]
) -> pl.DataFrame:
    try:
        return _parse(lines, dialect, width, wanted)
    except pl.exceptions.PolarsError:
        return _parse(lines, dialect, width, dict.fromkeys(wanted, pl.String()))


def describe_misfit(line: str, dialect: Dialect, width: int) -> str:
    """Say why a line is not a row."""
    if dialect.quote and re.search(
        f"(^|{re.escape(dialect.separator)}){dialect.quote}[^{dialect.quote}]*$", line[:MAX_COLUMNS]
    ):
        return "a quoted cell has no closing quote"
    found = (
        len(dialect.split(line)) if len(line) < MAX_COLUMNS else line.count(dialect.separator) + 1
    )
    return (
        f"{found:,} {'field' if found == 1 else 'fields'}, expected {dialect.fewest_cells or width}"
    )


def _parse(
    lines: Lines, dialect: Dialect, width: int, wanted: Mapping[int, pl.DataType]
) -> pl.DataFrame:
    schema = {str(position): wanted.get(position, pl.String()) for position in range(width)}
    names = [str(position) for position in wanted]
    if not len(lines):
        return pl.DataFrame(schema=schema).select(names)
    # Polars would take a chunk that starts with these bytes for a zlib stream.
    shield = lines.data.startswith((b"x^", b"x\x01"))
    # Each marker slows every cell. Those in MISSING are left to the value types, which know them.
    markers = [*dialect.missing[:1], *(text for text in dialect.missing[1:] if text not in MISSING)]
    rows = pl.scan_csv(
        b"\n" + lines.data if shield else lines.data,
        skip_lines=shield,
        has_header=False,
        **(_RAGGED if dialect.fewest_cells else {}),
        schema=schema,
        separator=dialect.separator,
        quote_char=dialect.quote,
        null_values=markers[0] if len(markers) == 1 else markers or None,
    )
    return rows.select(names).collect()


def _quotes_are_plain(lines: Lines, dialect: Dialect) -> bool:
    """Tell whether every quote is paired, touches its cell's edge and hides no separator."""
    mark, gap = dialect.quote, re.escape(dialect.separator)
    cell = f"(?:{mark}[^{mark}{gap}]*{mark}|[^{mark}{gap}]*)"
    return bool(lines.texts().str.contains(f"^{cell}(?:{gap}{cell})*$").all())


def unquote(lines: Lines, dialect: Dialect) -> tuple[Lines, Dialect]:
    """Rewrite lines with a separator that needs no quotes. A stray quote stays as text."""
    mark, gap = str(dialect.quote), re.escape(dialect.separator)
    quoted = f" *{mark}((?:[^{mark}]|{mark}{mark})*){mark} *"
    ended = lines.texts().str.replace_all(_UNIT_SEPARATOR, " ", literal=True) + dialect.separator
    rewritten = (
        ended.str.replace_all(f"(?:{quoted}|([^{gap}]*)){gap}", "${1}${2}" + _UNIT_SEPARATOR)
        .str.strip_suffix(_UNIT_SEPARATOR)
        .str.replace_all(mark * 2, mark, literal=True)
    )
    return Lines.join(rewritten), replace(dialect, separator=_UNIT_SEPARATOR)
