"""CloudWatch's exports, which wrap each line of another log in an event."""

import re

import polars as pl

from oddflow.readers.formats.base import Envelope

_GAP = r"[,;\t]"
_HEADER = rf'(?i)^\W*"?@?timestamp"? *{_GAP} *"?@?message"? *(?:{_GAP}|\r?$)'


def _from_json(events: pl.Series) -> pl.Series:
    messages = events.str.extract(r'"@?message"\s*:\s*"(?:[^"\\]|\\.)*"', 0)
    messages = messages.str.replace(r'^"@?message"\s*:\s*', "")
    if messages.str.contains("\\", literal=True).any():
        return messages.str.json_path_match("$").str.replace_all(r"[\r\n]", " ")
    return messages.str.strip_chars('"')


def _from_csv(rows: pl.Series) -> pl.Series:
    rest = rows.filter(~rows.str.contains(_HEADER)).str.replace(rf"^[^,;\t]*{_GAP} *", "")
    if not rest.str.starts_with('"').any():
        return rest.str.replace(f"{_GAP}.*", "")
    cells = rest.str.extract(r'^(?:"(?:[^"]|"")*"|[^,;\t]*)', 0)
    return cells.str.replace_all('^"|"$', "").str.replace_all('""', '"', literal=True)


# From a subscription, or from `aws logs get-log-events` and `filter-log-events`.
JSON_EVENTS = Envelope(
    re.compile(rb'\A[^[]*(?:\[[^]{]*\][^[]*)?"(?:logEvents|events)"\s*:\s*\[\s*\{[^}]*"message"'),
    _from_json,
)
# From the console.
CSV_EVENTS = Envelope(re.compile(_HEADER.replace("(?i)", "(?im)").encode()), _from_csv)
