"""JSON that follows no standard, as the rows of a table: abuse.ch's exports, or a list of texts."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import polars as pl

from oddflow.errors import OddflowError
from oddflow.readers.text.delimited import simplify
from oddflow.triage.indicators.tables import COLUMNS, VALUE_COLUMNS

_LOG_FIELDS = {"id.orig_h", "src_ip", "@timestamp"}
_column = lru_cache(maxsize=1_000)(simplify)


def plain_records(documents: list[Any]) -> pl.DataFrame:
    """Give a row, with its `place`, for each record that has a field of indicators."""
    # A lone object may wrap the records, and give the feed's own URL beside them.
    is_lone = len(documents) == 1 and isinstance(documents[0], dict)
    records = (is_lone and list(_inside(documents[0]))) or list(_records(documents))
    if not records:
        raise OddflowError(
            "this JSON holds neither STIX indicators nor MISP attributes, nor records with a "
            "field such as indicator, ip, domain or url"
        )
    return pl.DataFrame(records, infer_schema_length=None).with_row_index("place")


def whole_text(value: Any) -> str:
    return str(value).encode(errors="replace").decode()  # JSON can hold half a character.


def _records(value: Any) -> Iterator[dict[str, str]]:
    if isinstance(value, list):
        for item in value:
            is_text = isinstance(item, str)
            yield from [{"indicator": whole_text(item)}] if is_text else _records(item)
    elif isinstance(value, dict):
        cells = {
            _column(name): whole_text(cell)
            for name, cell in value.items()
            if isinstance(cell, str | bool) and _column(name) in COLUMNS
        }
        is_record = not cells.keys().isdisjoint(VALUE_COLUMNS) and _LOG_FIELDS.isdisjoint(value)
        yield from [cells] if is_record else _inside(value)


def _inside(wrapper: dict[str, Any]) -> Iterator[dict[str, str]]:
    if not _LOG_FIELDS.isdisjoint(wrapper):
        raise OddflowError("this is a log, and not a list of indicators")
    for name, inner in wrapper.items():
        # A list of texts under any other name holds tags, or links to reports.
        has_texts = isinstance(inner, list) and any(isinstance(each, str) for each in inner)
        if not has_texts or re.sub("(?:(?<=ss)e)?s$", "", _column(name)) in VALUE_COLUMNS:
            yield from _records(inner)
