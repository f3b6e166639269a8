"""The logs that Zeek writes beside conn: look-ups, handshakes, requests, files and more."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from oddflow.net.direction import turned
from oddflow.readers import records as types
from oddflow.readers.formats import texts, values
from oddflow.readers.formats.base import Format, Spellings, has_key
from oddflow.readers.formats.cells import all_null, is_empty
from oddflow.readers.formats.sensors.zeek import CONNECTION, FAMILY
from oddflow.readers.formats.side_records import (
    as_handshakes,
    as_leases,
    as_requests,
)

_START = {"start": CONNECTION["start"]}


def _log(
    name: str,
    record_type: types.RecordType,
    signature: str,
    columns: Mapping[str, Spellings],
    **details: Any,
) -> Format:
    """Declare a log, which is told by any one of the columns in `signature`."""
    return Format(
        name=f"Zeek {name.partition('|')[0]}",
        record_type=record_type,
        family=FAMILY,
        log_name=name,
        signature_columns=tuple(signature.split()),
        line_pattern=has_key(*signature.split()),
        columns=columns,
        counts_from_zero=True,
        **details,
    )


def _finish_handshakes(records: pl.LazyFrame) -> pl.LazyFrame:
    return as_handshakes(records.with_columns(protocol=pl.when("is_quic").then(pl.lit("udp"))))


def _finish_files(records: pl.LazyFrame) -> pl.LazyFrame:
    # Before Zeek 5.1 the ends are the file's receiver and sender.
    return turned(records, pl.col("has_sender") & pl.col("from_client"))


def _finish_intel(records: pl.LazyFrame) -> pl.LazyFrame:
    seen = pl.col("indicator").str.replace("(?s)[?#;&].*", "").str.replace_all("[^/]*:[^/]*@", "")
    signature = pl.concat_str("signature", seen, separator=" ", ignore_nulls=True)
    return records.with_columns(detector=pl.lit("Zeek intel"), signature=signature)


DNS = _log(
    "dns",
    types.LOOKUP,
    "query qtype qtype_name",
    CONNECTION
    | {
        "query": "query",
        "query_type": "qtype_name|qtype",
        "rcode": "rcode_name|rcode",
        "answers": "answers",
    },
    other_rows=all_null("query"),
)

SSL = _log(
    "ssl|quic",
    types.HANDSHAKE,
    "established server_name client_initial_dcid",
    CONNECTION
    | {
        "server_name": "server_name",
        "established": "established",
        "fingerprint": ("ja4", "ja3"),
        "ja3": "ja3",
        "certificate": ("cert_chain_fps", "cert_chain_fuids"),
        "subject": "subject",
        "issuer": "issuer",
        "self_signed": "validation_status",
        "is_quic": "client_initial_dcid",
    },
    value_types={"is_quic": texts.PRESENT},
    finish=_finish_handshakes,
)

HTTP = _log(
    "http",
    types.REQUEST,
    "request_body_len method",
    CONNECTION
    | {
        "method": "method",
        "host": "host",
        "authority": "uri",
        "path": "uri",
        "has_referrer": "referrer",
        "user_agent": "user_agent",
        "status": "status_code",
        "request_bytes": "request_body_len",
        "response_bytes": "response_body_len",
        "mime_type": "resp_mime_types",
        "call": "call_id",
    },
    value_types={"call": texts.PRESENT},
    other_rows=pl.col("call").is_not_null(),  # The sip log has most of the same columns.
    finish=as_requests,
)

FILES = _log(
    "files",
    types.FILE,
    "seen_bytes",
    CONNECTION
    | {
        "flow_id": "uid|conn_uids",
        "src_ip": "id.orig_h|rx_hosts",
        "dst_ip": "id.resp_h|tx_hosts",
        "has_sender": "tx_hosts",
        "from_client": "is_orig",
        "mime_type": "mime_type",
        "size": "seen_bytes",
    },
    value_types={
        "flow_id": texts.FIRST,
        "src_ip": texts.FIRST_ADDRESS,
        "dst_ip": texts.FIRST_ADDRESS,
        "has_sender": texts.PRESENT,
        "from_client": values.TRUTH,
    },
    other_rows=is_empty("src_ip"),  # A file that did not come over the network.
    finish=_finish_files,
)

X509 = _log(
    "x509",
    types.CERTIFICATE,
    "certificate.subject certificate.issuer",
    _START
    | {
        "certificate": "fingerprint|id",
        "subject": "certificate.subject",
        "issuer": "certificate.issuer",
    },
)

SSH = _log(
    "ssh",
    types.LOGIN,
    "auth_attempts auth_success",
    CONNECTION | {"success": "auth_success", "attempts": "auth_attempts", "client": "client"},
    finish=lambda records: records.with_columns(protocol=pl.lit("tcp")),
)

DHCP = _log(
    "dhcp",
    types.LEASE,
    "uids assigned_addr assigned_ip",
    _START
    | {
        "src_ip": ("assigned_addr|assigned_ip", "client_addr"),
        "requested_ip": "requested_addr",
        "mac": "mac",
        "host_name": ("host_name", "client_fqdn"),
    },
    other_rows=is_empty("src_ip"),
    finish=as_leases,
)

NOTICE = _log(
    "notice",
    types.ALERT,
    "suppress_for peer_descr",
    CONNECTION
    | {"src_ip": ("id.orig_h", "src"), "dst_ip": ("id.resp_h", "dst"), "signature": "note"},
    other_rows=is_empty("src_ip"),  # A notice about the sensor itself.
    finish=lambda records: records.with_columns(detector=pl.lit("Zeek notice")),
)

INTEL = _log(
    "intel",
    types.ALERT,
    "seen.indicator",
    CONNECTION | {"signature": "seen.indicator_type", "indicator": "seen.indicator"},
    value_types={"indicator": texts.TEXT},
    other_rows=is_empty("src_ip"),
    finish=_finish_intel,
)

SIDE_LOGS = (DNS, SSL, HTTP, FILES, X509, SSH, DHCP, NOTICE, INTEL)
