"""Lists in JSON: STIX 2.1, MISP, and the plain records of other feeds."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import polars as pl

from oddflow.errors import OddflowError
from oddflow.triage.indicators.entries import NOT_IN_LOGS, WITHDRAWN, Entries
from oddflow.triage.indicators.json_records import plain_records, whole_text
from oddflow.triage.indicators.tables import read_rows
from oddflow.triage.indicators.values import classify, with_port

_COMPARISON = re.compile(
    r"(?<![a-z0-9-])([a-z0-9-]++:(?:[\w.*\[\]-]|'[\w-]+')++)\s*(?:=|ISSUBSET|IN)\s*"
    r"('(?:[^'\\]|\\.)*+'|\d+|\((?:\s*'(?:[^'\\]|\\.)*+'\s*,?)++\s*\))"
)
_LITERAL = re.compile(r"'((?:[^'\\]|\\.)*+)'|(\d+)")
_ONE_COMPARISON = re.compile(r"\[(?:ipv[46]-addr|domain-name|(url)):value ?= ?'([^'\\]*+)'\]")
_STIX_PORT = re.compile(r"network-traffic:(dst|src)_port")
_STIX_VALUE = re.compile(
    r"(ipv[46]-addr|domain-name|hostname|url):value|domain-name:resolves_to_refs\[\*\]\.value"
    r"|network-traffic:(dst|src)_ref\.value|x509-certificate:hashes\..*"
)
# What a pattern may say beside a server and its port, without narrowing the match much.
_STIX_ASIDE = re.compile(r"network-traffic:((dst|src)_ref\.type|protocols.*)")
_MISP_TYPE = re.compile(
    r"ip-(src|dst)(\|port)?|(domain|hostname)(\|ip|\|port)?|url|ja3-fingerprint-md5"
    r"|x509-fingerprint-.*"
)
_LONGEST_PATTERN = 1 << 20
_NEXT = re.compile(r"\S")


class _LeftOutError(Exception):
    """A sound entry that is not used, and why."""


def read_json(content: bytes) -> Entries:
    """Take the indicators from one JSON document, or from one on each line."""
    try:
        documents = list(_documents(content.decode("utf-8-sig")))
        objects = list(_objects(documents))
        # The rest of a bundle or an event is context, such as links to reports.
        is_standard = objects or re.search(rb'"(bundle|objects|response|Event|Attribute)"', content)
        records = None if is_standard else plain_records(documents)
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise OddflowError(f"this starts as JSON and is not valid: {error}") from None
    return _read_objects(objects) if records is None else replace(read_rows(records), unit="object")


def _documents(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(parse_int=str), 0
    while start := _NEXT.search(text, end):
        document, end = decoder.raw_decode(text, start.start())
        yield document


def _read_objects(objects: list[tuple[dict[str, Any], str | None]]) -> Entries:
    now = datetime.now(UTC)
    rows, unread, left_out = [], [], Counter[str]()
    for place, (entry, event) in enumerate(objects):
        is_stix = "pattern" in entry
        try:
            values = _stix_values(entry, now) if is_stix else _misp_values(entry)
        except _LeftOutError as reason:
            left_out[str(reason)] += 1
        except (KeyError, TypeError, ValueError):
            unread.append((place, ascii(entry.get("pattern") or entry.get("value"))[1:-1]))
        else:
            label = entry.get("name") or entry.get("description") or entry.get("comment") or event
            rows += [(place, whole_text(value), label and whole_text(label)) for value in values]
    schema = {"place": pl.UInt32(), "text": pl.String(), "label": pl.String()}
    found = classify(pl.DataFrame(rows, schema, orient="row"))
    bad = pl.DataFrame([(*row, None) for row in unread], schema, orient="row")
    return Entries(pl.concat([found, bad], how="diagonal"), dict(left_out), "object")


def _objects(value: Any, event: str | None = None) -> Iterator[tuple[dict[str, Any], str | None]]:
    """Yield indicators and attributes, each with the title of its MISP event."""
    if isinstance(value, list):
        for item in value:
            yield from _objects(item, event)
    elif isinstance(value, dict):
        if "pattern" in value or ("value" in value and ("to_ids" in value or "category" in value)):
            yield value, event
        elif not _is_true(value.get("deleted")):
            event = value.get("info", event)
            yield from _attributes(value.get("Attribute"), event)
            for name in ("objects", "response", "Event", "Object"):
                yield from _objects(value.get(name), event)


def _attributes(value: Any, event: str | None) -> Iterator[tuple[dict[str, Any], str | None]]:
    listed = value if isinstance(value, list) else [value]
    return ((each, event) for each in listed if isinstance(each, dict))


def _is_true(flag: Any) -> bool:
    return str(flag).lower() in ("true", "1")


def _misp_values(attribute: dict[str, Any]) -> list[str]:
    kind, value = attribute["type"], str(attribute["value"])
    if not _MISP_TYPE.fullmatch(kind):
        raise _LeftOutError(NOT_IN_LOGS)
    if _is_true(attribute.get("deleted")) or not _is_true(attribute.get("to_ids", True)):
        raise _LeftOutError(WITHDRAWN)
    if kind.endswith("|port"):
        return [with_port(*value.split("|"))]
    return value.split("|") if "|" in kind else [_as_url(value) if kind == "url" else value]


def _stix_values(indicator: dict[str, Any], now: datetime) -> list[str]:
    """Give the values of a pattern if any one of them is enough."""
    if indicator.get("pattern_type", "stix") != "stix":
        raise _LeftOutError(NOT_IN_LOGS)
    until = indicator.get("valid_until")
    has_expired = until and datetime.fromisoformat(until).astimezone(UTC) < now
    if indicator.get("revoked") or has_expired or indicator.get("indicator_types") == ["benign"]:
        raise _LeftOutError(WITHDRAWN)
    pattern = indicator["pattern"][:_LONGEST_PATTERN]
    if only := _ONE_COMPARISON.fullmatch(pattern):  # As nearly all are, and far quicker to read.
        return [_as_url(only[2]) if only[1] else only[2]]
    compared = [
        (path, re.sub(r"\\(.)", r"\1", text or number))
        for path, literals in _COMPARISON.findall(pattern)
        for text, number in _LITERAL.findall(literals)
    ]
    operators = set(re.findall(r"[^\s\[\]()]+", _COMPARISON.sub(" ", pattern)))
    values = [
        _as_url(value) if path == "url:value" else value
        for path, value in compared
        if _STIX_VALUE.fullmatch(path)
    ]
    if compared and not values:
        raise _LeftOutError(NOT_IN_LOGS)
    if values and operators <= {"OR"}:
        return values
    needed = [each for each in compared if not _STIX_ASIDE.fullmatch(each[0])]
    ports = [value for path, value in needed if _STIX_PORT.fullmatch(path)]
    if operators == {"AND"} and len(values) + len(ports) == len(needed):
        if len(values) == 1 >= len(ports):
            return [with_port(values[0].removesuffix("/32"), ports[0])] if ports else values
        if all(path.startswith("domain-name:") for path, _ in needed):  # And where it resolves to.
            return values
    raise ValueError(pattern)


def _as_url(text: str) -> str:
    return text if "/" in text else text + "/"
