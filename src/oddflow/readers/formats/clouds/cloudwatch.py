"""CloudWatch's exports, which wrap each line of another log in an event."""

import re

import polars as pl

from oddflow.readers.formats.base import Envelope
from oddflow.readers.text.delimited import Dialect, guess_dialect, read_cells
from oddflow.readers.text.json_lines import JSON_LINES
from oddflow.readers.text.lines import Lines
from oddflow.readers.text.syntax import Cells

_SAMPLE_BYTES = 4096
_GAP = r"[,;\t]"
_HEADER = rf'(?i)^\W*"?@?timestamp"? *{_GAP} *"?@?message"? *(?:{_GAP}|\r?$)'


def _from_json(events: bytes) -> bytes:
    lines = Lines.of(events)
    cells = JSON_LINES.read(lines, (), {"message": pl.String()})
    return _with_misfits(lines, cells, cells.frame["message"])


def _from_csv(rows: bytes) -> bytes:
    lines = Lines.of(rows)
    separator = guess_dialect(lines.data[:_SAMPLE_BYTES].decode(errors="ignore")).separator
    cells = read_cells(lines, Dialect(separator, fewest_cells=2), 2, {1: pl.String()})
    messages = cells.frame.to_series().str.strip_chars()
    return _with_misfits(lines, cells, messages.filter(~messages.str.contains("(?i)^@?message$")))


def _with_misfits(lines: Lines, cells: Cells, messages: pl.Series) -> bytes:
    """Keep the lines that are no events too, so that they are counted as bad rows."""
    messages = messages.drop_nulls().str.replace_all("[\r\n]", " ")
    return Lines.join(messages).data + lines.take(cells.misfits).data


# From a subscription, or from `aws logs get-log-events` and `filter-log-events`.
JSON_EVENTS = Envelope(
    re.compile(rb'\A[^[]*(?:\[[^]{]*\][^[]*)?"(?:logEvents|events)"\s*:\s*\[\s*\{[^}]*"message"'),
    _from_json,
)
# From the console.
CSV_EVENTS = Envelope(re.compile(_HEADER.replace("(?i)", "(?im)").encode()), _from_csv)
