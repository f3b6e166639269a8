"""A table of stored records, of the type, order and page that the address asks for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl
from flask import Response

from oddflow.readers.records import ALERT, FILE, FLOW, HANDSHAKE, LOGIN, LOOKUP, REQUEST, RecordType
from oddflow.report.rows import csv_lines
from oddflow.web.downloads import attachment
from oddflow.web.links import PAGE_ROWS, Paging, choice


class Column(NamedTuple):
    field: str
    heading: str
    style: str = "text"  # A case of the macro `cell` in records.html.


_START = Column("start", "Start", "time")
_CLIENT, _SERVER = Column("src_ip", "Source", "address"), Column("dst_ip", "Destination", "address")
_ENDS = _START, _CLIENT, _SERVER, Column("dst_port", "Port", "port")

TABLES: dict[RecordType, tuple[str, tuple[Column, ...]]] = {
    FLOW: ("Flows", (
        *_ENDS, Column("dst_name", "Name", "host"), Column("service", "Service"),
        Column("state", "State"), Column("duration", "Lasted", "duration"),
        Column("src_bytes", "Sent", "size"), Column("dst_bytes", "Received", "size"),
    )),
    LOOKUP: ("Look-ups", (
        _START, _CLIENT, Column("query", "Name", "host"), Column("query_type", "Type"),
        Column("rcode", "Result"), Column("answers", "Answers", "answers"),
        Column("dst_ip", "Resolver", "address"),
    )),
    REQUEST: ("Requests", (
        _START, _CLIENT, Column("method", "Method"), Column("host", "Host", "host"),
        Column("path", "Path", "long"), Column("status", "Status"),
        Column("mime_type", "Content", "long"), Column("response_bytes", "Received", "size"),
        Column("user_agent", "User agent", "long"),
    )),
    HANDSHAKE: ("Handshakes", (
        *_ENDS, Column("server_name", "Name", "host"), Column("subject", "Subject", "long"),
        Column("issuer", "Issuer", "long"), Column("fingerprint", "Fingerprint", "long"),
    )),
    FILE: ("Files", (*_ENDS, Column("mime_type", "Content"), Column("size", "Size", "size"))),
    LOGIN: ("Logins", (
        *_ENDS, Column("success", "Succeeded"), Column("attempts", "Attempts"),
        Column("client", "Client", "long"),
    )),
    ALERT: ("Alerts", (
        *_ENDS, Column("detector", "From"), Column("signature", "Signature", "long"),
        Column("priority", "Priority"),
    )),
}  # fmt: skip


@dataclass(frozen=True)
class RecordTable:
    """The records of one type, and how many there are of each of the others."""

    counts: Mapping[RecordType, int]
    type: RecordType
    records: pl.LazyFrame
    sort: str
    descending: bool

    @classmethod
    def asked(
        cls,
        frames: Mapping[RecordType, pl.LazyFrame],
        default_sort: str,
        default_type: RecordType = FLOW,
    ) -> "RecordTable":
        """A sort such as -start is descending."""
        frames = {type_: frames[type_] for type_ in TABLES if type_ in frames}
        lengths = pl.collect_all(frame.select(pl.len()) for frame in frames.values())
        counts = {type_: n.item() for type_, n in zip(frames, lengths, strict=True) if n.item()}
        types = {type_.name: type_ for type_ in counts or frames}
        usual = default_type.name if default_type.name in types else next(iter(types))
        type_ = types[choice("type", types, usual)]
        fields = [column.field for column in TABLES[type_][1] if column.style != "answers"]
        sort = choice("sort", [*fields, *(f"-{field}" for field in fields)], default_sort)
        return cls(counts, type_, frames[type_], sort.lstrip("-"), sort.startswith("-"))

    @property
    def columns(self) -> tuple[Column, ...]:
        return TABLES[self.type][1]

    @property
    def tabs(self) -> list[tuple[RecordType, str, int]]:
        return [(type_, TABLES[type_][0], count) for type_, count in self.counts.items()]

    @property
    def paging(self) -> Paging:
        return Paging.asked(self.counts.get(self.type, 0))

    def rows(self) -> list[dict[str, Any]]:
        if not self.paging.total:
            return []
        return self._sorted().slice(self.paging.offset, PAGE_ROWS).collect().to_dicts()

    def download(self, name: str) -> Response:
        """Give every row and field as CSV, in the order in which they are stored."""
        return attachment(self._csv(), f"{name}-{self.type.name}s.csv")

    def _csv(self) -> Iterator[str]:
        yield csv_lines(self.records.clear().collect())
        for batch in self.records.collect_batches(chunk_size=50_000):
            yield csv_lines(batch, header=False)

    def _sorted(self) -> pl.LazyFrame:
        keys = list(dict.fromkeys([self.sort, "start", "flow_id"]))  # Ties must not move about.
        return self.records.sort(keys, descending=self.descending, nulls_last=True)
