"""The lines above the rows of delimited text, for logs and labelled tables alike.

Which line is the header is for the caller to say: a log's has names that are known, and a table's
differs from its rows.
"""

import re
from dataclasses import replace
from functools import lru_cache

from oddflow.readers.text.delimited import Dialect, guess_dialect, unwrap
from oddflow.readers.text.lines import Lines

ZEEK_DIALECT = Dialect("\t", quote=None, decimal_mark=".", missing=("-", "(empty)"))

_FIELDS = re.compile(r'\s*"?#fields"*([^\r\0"\x80-\U0010ffff])')


def unwrapped(top: Lines) -> Lines:
    """Put on one line any header, among a file's first lines, whose names hold line breaks."""
    return unwrap(top, guess_dialect(top.data.decode()))


def zeek_fields(line: str, dialect: Dialect) -> tuple[Dialect, tuple[str, ...]] | None:
    """Read Zeek's line of column names, also as a spreadsheet saves it.

    Whatever ``#separator`` said, the separator that follows ``#fields`` is the one in use.

    >>> zeek_fields('"#fields";"ts";"uid"', ZEEK_DIALECT)[1]
    ('ts', 'uid')
    """
    if not (found := _FIELDS.match(line)):
        return None
    if found[1] != "\t":
        dialect = replace(dialect, separator=found[1], quote='"', decimal_mark=None)
    return dialect, _names(line[found.end() :], dialect)


@lru_cache(maxsize=32)  # An archive repeats a few headers in every file.
def _names(cells: str, dialect: Dialect) -> tuple[str, ...]:
    return tuple(name.strip('"') for name in dialect.split(cells))
