"""CloudWatch's exports, which wrap each line of another log in an event."""

import re
from dataclasses import replace

import polars as pl

from oddflow.readers.formats.base import Envelope
from oddflow.readers.formats.clouds import aws
from oddflow.readers.text.delimited import guess_dialect, read_cells
from oddflow.readers.text.json_lines import JSON_LINES
from oddflow.readers.text.lines import Lines
from oddflow.readers.text.syntax import Cells

_SAMPLE_LINES, _SAMPLE_BYTES = 20, 4096
_HEADINGS = [at + name for at in ("", "@") for name in ("message", "Message", "MESSAGE")]
_OTHER_COLUMN = r'"?@?(?:timestamp|ingestionTime|log|logStream|logStreamName|eventId|ptr)"?'
_GAP = r" *[,;\t] *"
_COLUMNS = rf'(?:{_OTHER_COLUMN}{_GAP})*"?@?message"?(?:{_GAP}{_OTHER_COLUMN})*'
_USUAL = rf"[^\w\n]{{0,4}}{_COLUMNS}[,;\t\r ]*$"
# Other tables have a time and a message too, so with further columns a row must show what it is.
_WIDER = rf'(?=.*\bmessage\b).*\n\s*.*(?:{_GAP}|^)"?[2-9] [^,;\t\n]*{aws.ANY_ROW}'
_HEADER = rf"(?im)^(?=.*timestamp)(?:{_USUAL}|{_WIDER})"


def _from_json(events: bytes) -> bytes:
    lines = Lines.of(events)
    key = "@message" if b'"@message"' in events[:_SAMPLE_BYTES] else "message"
    cells = JSON_LINES.read(lines, (), {key: pl.String()})
    return _with_misfits(lines, cells, cells.frame[key].str.replace_all("[\r\n]", " "))


def _from_csv(rows: bytes) -> bytes:
    lines = Lines.of(rows)
    row = max(lines.spread(_SAMPLE_LINES), key=len)
    dialect = guess_dialect(row)
    sizes = list(map(len, dialect.split(row))) or [0]
    place = sizes.index(max(sizes))  # The message is the longest cell.
    dialect = replace(dialect, fewest_cells=max(place + 1, 2))
    cells = read_cells(lines, dialect, dialect.fewest_cells, {place: pl.String()})
    messages = cells.frame.to_series().str.strip_chars()
    return _with_misfits(lines, cells, messages.filter(~messages.is_in(_HEADINGS).fill_null(False)))


def _with_misfits(lines: Lines, cells: Cells, messages: pl.Series) -> bytes:
    """Keep the lines that are no events too, so that they are counted as bad rows."""
    return Lines.join(messages.fill_null("")).data + lines.take(cells.misfits).data


# From a subscription, or from `aws logs get-log-events` and `filter-log-events`.
_LISTED = r'(?:\A\W*"events"|"logEvents")\s*:\s*\[\s*\{[^}]*"message"'
# From Logs Insights or Firehose.
_BARE = rf'\A\W*(?:{_OTHER_COLUMN}\s*:[^,]*,\s*)*"?@?message"\s*:\s*"[2-9] [^"]*{aws.ANY_ROW}'
JSON_EVENTS = Envelope(re.compile(f"{_LISTED}|{_BARE}".encode()), _from_json)
# From the console.
CSV_EVENTS = Envelope(re.compile(_HEADER.encode()), _from_csv)
