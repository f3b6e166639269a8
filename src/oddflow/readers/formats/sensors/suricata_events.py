"""The events that Suricata writes beside its flows."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from oddflow.net.direction import PORTS_ARE_BACKWARD, turned
from oddflow.readers import records as types
from oddflow.readers.formats import texts, values
from oddflow.readers.formats.base import Format, Spellings
from oddflow.readers.formats.sensors.suricata import CONNECTION, event_format
from oddflow.readers.formats.side_records import (
    as_handshakes,
    as_leases,
    as_requests,
)
from oddflow.readers.formats.values import ValueType

_SRC_PORT, _DST_PORT = pl.col("src_port"), pl.col("dst_port")
# Files and alerts have the ends of a packet. Older versions do not say which way it went.
_TO_CLIENT = pl.coalesce(pl.col("direction") == "to_client", PORTS_ARE_BACKWARD)


def _event(
    names: str, record_type: types.RecordType, columns: Mapping[str, Spellings], **details: Any
) -> Format:
    return event_format(
        names, record_type, {"start": "timestamp", **CONNECTION, **columns}, **details
    )


def _inside(key: str, value_type: ValueType) -> ValueType:
    """Make a type for a value that newer versions wrap in an object, under this key."""

    def read(cells: pl.Series, _: str | None) -> pl.Series:
        cells = cells.cast(pl.String)
        if (wrapped := cells.str.contains(r'^\[?\{"|^\[\]')).any():
            inner = cells.str.extract(rf'"{key}": ?"((?:[^"\\]|\\.)*)"')
            cells = inner.zip_with(wrapped, cells)
        return value_type.read(cells, None)

    return ValueType(None, value_type.dtype, read, pl.String())


def _finish_lookups(records: pl.LazyFrame) -> pl.LazyFrame:
    # In version 3 a request has a response code too, and a response has the server first.
    is_reply = pl.col("message").is_in(["answer", "response"])
    from_server = (pl.col("message") == "response") & (_SRC_PORT <= _DST_PORT)
    return turned(records, from_server).with_columns(
        is_reply=is_reply,
        rcode=pl.when(is_reply).then("rcode"),
        answers=pl.coalesce("answers", "grouped"),
    )


def _finish_alerts(records: pl.LazyFrame) -> pl.LazyFrame:
    from_server = pl.coalesce(pl.col("client_ip") != pl.col("src_ip"), _TO_CLIENT)
    return turned(records, from_server).with_columns(detector=pl.lit("Suricata alert"))


DNS = _event(
    "dns",
    types.LOOKUP,
    {
        "message": "dns/type",
        "query_id": "dns/id",
        "query": ("dns/rrname", "dns/queries"),
        "query_type": ("dns/rrtype", "dns/queries"),
        "rcode": "dns/rcode",
        "answers": "dns/answers",
        "grouped": "dns/grouped",
    },
    value_types={
        "message": values.LOWER,
        "query_id": values.PORT,
        "query": _inside("rrname", texts.NAME),
        "query_type": _inside("rrtype", values.QUERY_TYPE),
        "answers": texts.values_of("rdata"),
        "grouped": texts.values_of("A|AAAA|CNAME|TXT|PTR|MX"),
    },
    finish=_finish_lookups,
)

TLS = _event(
    "tls|quic",
    types.HANDSHAKE,
    {
        "server_name": ("tls/sni", "quic/sni"),
        "fingerprint": ("tls/ja4|tls/ja4/hash", "quic/ja4", "tls/ja3/hash", "quic/ja3/hash"),
        "ja3": ("tls/ja3/hash", "quic/ja3/hash"),
        "certificate": "tls/fingerprint",
        "subject": "tls/subject",
        "issuer": "tls/issuerdn",
    },
    value_types={"fingerprint": _inside("hash", texts.TEXT)},
    # QUIC has an event for each of the first packets, and only the client's hello says anything.
    finish=lambda records: as_handshakes(
        records.filter(
            (pl.col("event") == "tls") | pl.coalesce("server_name", "fingerprint").is_not_null()
        )
    ),
)

HTTP = _event(
    "http",
    types.REQUEST,
    {
        "method": "http/http_method",
        "host": "http/hostname",
        "authority": "http/url",
        "path": "http/url",
        "has_referrer": "http/http_refer",
        "user_agent": "http/http_user_agent",
        "status": "http/status",
        "response_bytes": "http/length",
        "mime_type": "http/http_content_type",
    },
    finish=as_requests,
)

FILEINFO = _event(
    "fileinfo",
    types.FILE,
    {
        "direction": "direction",
        "mime_type": "fileinfo/mimetype",
        "content_type": "http/http_content_type",
        "size": "fileinfo/size",
    },
    value_types={"direction": values.LOWER, "content_type": texts.FIRST},
    # The content type is the response's, so it says nothing about an upload.
    finish=lambda records: turned(
        records.with_columns(pl.coalesce("mime_type", pl.when(_TO_CLIENT).then("content_type"))),
        _TO_CLIENT,
    ),
)

SSH = _event("ssh", types.LOGIN, {"client": "ssh/client/software_version"})

DHCP = _event(
    "dhcp",
    types.LEASE,
    {
        "src_ip": ("dhcp/assigned_ip", "src_ip"),
        "requested_ip": ("dhcp/requested_ip", "dhcp/client_ip"),
        "mac": "dhcp/client_mac",
        "host_name": "dhcp/hostname",
    },
    finish=as_leases,
)

ALERT = _event(
    "alert",
    types.ALERT,
    {
        "direction": "direction",
        "client_ip": "flow/src_ip",
        "signature": "alert/signature",
        "priority": "alert/severity",
    },
    value_types={"direction": values.LOWER, "client_ip": values.ADDRESS},
    other_rows=pl.col("src_ip").is_null(),  # A packet that could not be decoded.
    finish=_finish_alerts,
)

EVENTS = (DNS, TLS, HTTP, FILEINFO, SSH, DHCP, ALERT)
