"""The types of record that logs hold, and a batch of records of several types."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache

import polars as pl

from oddflow.readers.schema import RECORD_SCHEMA, REQUIRED, TIME


@dataclass(frozen=True)
class RecordType:
    """What one row of a log can be about. Every type has a `start`."""

    name: str
    schema: pl.Schema = field(compare=False)
    required: tuple[str, ...] = ("start", "src_ip")

    def empty(self) -> pl.DataFrame:
        return _empty_table(self).clone()


@cache
def _empty_table(record_type: RecordType) -> pl.DataFrame:
    return record_type.schema.to_frame()


# The connection that carried a record. The source is the client.
_CONNECTION = {
    name: RECORD_SCHEMA[name]
    for name in ("start", "flow_id", "src_ip", "src_port", "dst_ip", "dst_port", "protocol")
}
_TEXT, _TRUTH, _COUNT = pl.String(), pl.Boolean(), pl.Int64()


def _on_connection(name: str, **columns: pl.DataType) -> RecordType:
    return RecordType(name, pl.Schema(_CONNECTION | columns))


# Names are in lower case, with no port and no final dot. All text is bounded in length.
FLOW = RecordType("flow", RECORD_SCHEMA, REQUIRED)
LOOKUP = _on_connection(
    "lookup",
    query=_TEXT,
    query_type=_TEXT,  # A, AAAA, TXT and so on.
    rcode=_TEXT,  # NOERROR, NXDOMAIN and so on, or null if no answer was seen.
    answers=pl.List(_TEXT),  # Addresses, aliases and text.
    # Where a sensor logs the question and the answer apart, until `stitch.side_records` joins them.
    is_reply=_TRUTH,
    query_id=pl.Int32(),
)
HANDSHAKE = _on_connection(
    "handshake",  # Of TLS or QUIC.
    server_name=_TEXT,
    established=_TRUTH,
    fingerprint=_TEXT,  # The client's JA4, or else its JA3.
    ja3=_TEXT,
    certificate=_TEXT,  # The ID of the server's certificate.
    subject=_TEXT,
    issuer=_TEXT,
    self_signed=_TRUTH,  # Where the sensor says so.
)
REQUEST = _on_connection(
    "request",  # Of HTTP.
    method=_TEXT,
    host=_TEXT,  # A name or an address: through a proxy, the one that was asked for.
    proxied=_TRUTH,  # It is a CONNECT, or gives a whole URL.
    host_port=pl.Int32(),  # The port that a proxy was asked for.
    path=_TEXT,  # With no credentials or query string.
    has_referrer=_TRUTH,
    user_agent=_TEXT,
    status=pl.Int32(),
    request_bytes=_COUNT,
    response_bytes=_COUNT,
    mime_type=_TEXT,  # Of the response.
)
FILE = _on_connection("file", mime_type=_TEXT, size=_COUNT)
LOGIN = _on_connection("login", success=_TRUTH, attempts=_COUNT, client=_TEXT)
ALERT = _on_connection(
    "alert",
    detector=_TEXT,  # "Suricata alert", "Zeek notice" or "Zeek intel".
    signature=_TEXT,
    priority=pl.Int32(),  # 1 is the worst.
)
CERTIFICATE = RecordType(
    "certificate",
    pl.Schema({"start": TIME, "certificate": _TEXT, "subject": _TEXT, "issuer": _TEXT}),
    ("start", "certificate"),
)
LEASE = RecordType(
    "lease", pl.Schema({"start": TIME, "src_ip": _TEXT, "mac": _TEXT, "host_name": _TEXT})
)

NAMING_TYPES = (LOOKUP, HANDSHAKE, REQUEST)
# The column that says which name a record is about.
NAME_COLUMNS = {FLOW: "dst_name", LOOKUP: "query", HANDSHAKE: "server_name", REQUEST: "host"}
RECORD_TYPES = {
    each.name: each
    for each in (FLOW, LOOKUP, HANDSHAKE, REQUEST, FILE, LOGIN, ALERT, CERTIFICATE, LEASE)
}

# Gives the records of a type, from memory or from files: `Records.scan`, or an archive's.
RecordSource = Callable[[RecordType], pl.LazyFrame]


class Records:
    """A table for each type of record. A type that it lacks gives an empty table.

    Examples
    --------
    >>> leases = pl.DataFrame({"start": [0]})
    >>> both = Records.concat([Records({LEASE: leases}), Records({LEASE: leases})])
    >>> len(both), len(both[LEASE]), len(both[FLOW])
    (2, 2, 0)
    """

    def __init__(self, tables: Mapping[RecordType, pl.DataFrame] | None = None) -> None:
        self._tables = {type_: table for type_, table in (tables or {}).items() if len(table)}

    @classmethod
    def concat(cls, batches: Iterable["Records"]) -> "Records":
        tables: dict[RecordType, list[pl.DataFrame]] = {}
        for batch in batches:
            for type_, table in batch.items():
                tables.setdefault(type_, []).append(table)
        return cls({type_: pl.concat(parts) for type_, parts in tables.items()})

    def __getitem__(self, type_: RecordType) -> pl.DataFrame:
        return self._tables[type_] if type_ in self._tables else type_.empty()

    def __len__(self) -> int:
        return sum(map(len, self._tables.values()))

    def scan(self, type_: RecordType) -> pl.LazyFrame:
        return self[type_].lazy()

    def items(self) -> Iterator[tuple[RecordType, pl.DataFrame]]:
        """Give the tables that have rows."""
        return iter(self._tables.items())

    def from_origin(self, origin: int) -> "Records":
        """Say which log the flows were read from."""
        if FLOW not in self._tables:
            return self
        stamped = self[FLOW].with_columns(origin=pl.lit(origin, RECORD_SCHEMA["origin"]))
        return Records({**self._tables, FLOW: stamped})

    def map(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> "Records":
        return Records({type_: change(table) for type_, table in self.items()})
