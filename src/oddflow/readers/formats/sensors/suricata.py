"""Suricata's EVE log: what its events share, and those that are flows."""

import re
from collections.abc import Mapping
from typing import Any

import polars as pl

from oddflow.net.direction import IS_ICMP_REPLY, PORTS_ARE_BACKWARD, turned
from oddflow.net.states import LARGEST_SYN, SYN, connection_state
from oddflow.readers.formats import values
from oddflow.readers.formats.base import (
    Family,
    Format,
    Spellings,
    as_ip_bytes,
    as_one_way,
    has_key,
    with_icmp_ports,
    with_raw_ip,
)
from oddflow.readers.formats.cells import says
from oddflow.readers.records import FLOW, RecordType


def _hexadecimal(text: str) -> int | None:
    return int(text, 16) if re.fullmatch("[0-9A-Fa-f]{1,2}", text) else None


def _finish(flows: pl.LazyFrame) -> pl.LazyFrame:
    flows = with_icmp_ports(
        flows, pl.coalesce("icmp_type", "src_port"), pl.coalesce("icmp_code", "dst_port")
    )
    # Data, and no handshake: Suricata took the first sender for the client.
    has_data = pl.col("src_bytes") > 2 * LARGEST_SYN * pl.col("src_packets")
    midstream = ((pl.col("src_flags") | pl.col("dst_flags")) & SYN == 0) & has_data
    flows = turned(as_ip_bytes(flows), midstream & PORTS_ARE_BACKWARD | IS_ICMP_REPLY)
    # Suricata keeps flags only from a SYN on, so what comes from a server with none is a reply.
    is_reply = (pl.col("protocol") == "tcp") & (pl.col("src_flags") == 0) & PORTS_ARE_BACKWARD
    state = connection_state("src_flags", "dst_flags")
    return flows.with_columns(state=pl.when(is_reply).then(pl.lit("OTH")).otherwise(state))


_FLAGS = values.words("two hexadecimal digits", _hexadecimal, pl.UInt8())

_EVENT = 'event_type" ?: ?" *(?i:{}) *"'

FAMILY = Family(
    "Suricata",
    opening="(?i)"
    + _EVENT.format("flow|netflow|alert|stats|dns|tls|http|fileinfo|anomaly")
    + r'|"flow_id" ?: ?[0-9]+,.*"event_type"',
    other_lines=has_key("event_type"),
)
CONNECTION: dict[str, Spellings] = {
    "flow_id": "flow_id",
    "src_ip": "src_ip",
    "src_port": "src_port",
    "dst_ip": "dest_ip",
    "dst_port": "dest_port",
    "protocol": "proto",
}
_FLOW = CONNECTION | {
    "service": "app_proto",
    "icmp_type": "icmp_type",
    "icmp_code": "icmp_code",
    "observer": "in_iface",
}


def event_format(
    events: str,
    record_type: RecordType,
    columns: Mapping[str, Spellings],
    value_types: Mapping[str, values.ValueType] | None = None,
    other_rows: pl.Expr | None = None,
    **details: Any,
) -> Format:
    """Declare the format of some types of event. Its objects may be in others, such as alerts."""
    is_other = ~says("event", events)
    return Format(
        name="Suricata EVE",
        record_type=record_type,
        family=FAMILY,
        signature_columns=("event_type",),
        line_pattern=_EVENT.format(events),
        columns={"event": "event_type", **columns},
        value_types={"event": values.LOWER, **(value_types or {})},
        other_rows=is_other if other_rows is None else is_other | other_rows,
        **details,
    )


def _finish_netflow(records: pl.LazyFrame) -> pl.LazyFrame:
    icmp = pl.coalesce("icmp_type", "src_port"), pl.coalesce("icmp_code", "dst_port")
    return as_one_way(as_ip_bytes(with_icmp_ports(records, *icmp)))


SURICATA = event_format(
    "flow",
    FLOW,
    _FLOW
    | {
        "start": "flow/start",
        "end": "flow/end",
        "src_packets": "flow/pkts_toserver",
        "dst_packets": "flow/pkts_toclient",
        "src_bytes": "flow/bytes_toserver",
        "dst_bytes": "flow/bytes_toclient",
        "src_flags": "tcp/tcp_flags_ts",
        "dst_flags": "tcp/tcp_flags_tc",
    },
    {"src_flags": _FLAGS, "dst_flags": _FLAGS},
    finish=_finish,
    settle=with_raw_ip,
)

NETFLOW = event_format(
    "netflow",
    FLOW,
    _FLOW
    | {
        "start": "netflow/start",
        "end": "netflow/end",
        "src_packets": "netflow/pkts",
        "src_bytes": "netflow/bytes",
        "tcp_flags": "tcp/tcp_flags",
    },
    {"tcp_flags": _FLAGS},
    finish=_finish_netflow,
    settle=with_raw_ip,
)
