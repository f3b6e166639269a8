"""Lines that went through a spreadsheet, which split them into cells and saved those its own way.

A table's header is saved as its rows are. Other rows, such as syslog's, are known by their shape,
and so have to be put together again.
"""

import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from oddflow.readers.text.delimited import Dialect, guess_dialect, unquote
from oddflow.readers.text.lines import Lines

_SEPARATORS = ",\t| "
_RETYPED = re.compile("[\u00a0\uff0e\uff10-\uff19\uff21-\uff3a\uff41-\uff5a]+")


class Resaving(NamedTuple):
    """The separator that lines were saved with, and the one that they had been split at."""

    saved: str
    written: str

    @classmethod
    def of(cls, line: str, is_row: Callable[[str], bool]) -> "Resaving | None":
        """Find how to make a row of a line."""
        saved = guess_dialect(line).separator.replace(" ", ",")
        cells = Dialect(saved).split(line.rstrip(saved))
        if len(cells) == 1:
            return cls(saved, saved) if is_row(cells[0]) else None
        joined = ((gap, gap.join(cell.replace(gap, "") for cell in cells)) for gap in _SEPARATORS)
        return next((cls(saved, gap) for gap, row in joined if is_row(row)), None)

    def undo(self, lines: Lines) -> Lines:
        """Put all lines together again, but for Zeek's directives, which are known in any form."""
        split, dialect = unquote(lines, Dialect(self.saved))
        gap, line = dialect.separator, pl.col("line")
        cells = pl.col("cells").str.strip_chars_end(gap)
        joined = cells.str.replace_many([self.written, gap], ["", self.written])
        texts = pl.DataFrame({"line": lines.texts(), "cells": split.texts()}).select(
            pl.when(line.str.starts_with("#"))
            .then(line)
            .when(cells.str.contains(gap, literal=True))
            .then(joined)
            .otherwise(cells)
        )
        return Lines.join(texts.to_series())


def with_plain_letters(lines: Lines) -> Lines:
    """Make full-width letters and digits, and spaces that do not break, ordinary ones."""
    if b"\xef" not in lines.data and b"\xa0" not in lines.data:
        return lines
    text = _RETYPED.sub(lambda found: unicodedata.normalize("NFKC", found[0]), lines.data.decode())
    return Lines.of(text.encode())
