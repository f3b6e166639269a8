"""Suricata's EVE flow events."""

import re

import polars as pl

from oddflow.net.states import connection_state
from oddflow.readers.formats import values
from oddflow.readers.formats.base import Format, with_icmp_ports, without_frames


def _hexadecimal(text: str) -> int | None:
    return int(text, 16) if re.fullmatch("[0-9A-Fa-f]{1,2}", text) else None


def _finish(flows: pl.LazyFrame) -> pl.LazyFrame:
    flows = with_icmp_ports(
        flows, pl.coalesce("icmp_type", "src_port"), pl.coalesce("icmp_code", "dst_port")
    ).with_columns(
        src_bytes=without_frames(pl.col("src_bytes"), pl.col("src_packets")),
        dst_bytes=without_frames(pl.col("dst_bytes"), pl.col("dst_packets")),
    )
    return flows.with_columns(state=connection_state("client_flags", "server_flags"))


_FLAGS = values.words("two hexadecimal digits", _hexadecimal, pl.UInt8())

SURICATA = Format(
    name="Suricata EVE",
    signature_columns=("event_type",),
    columns={
        "event": "event_type",
        "start": "flow/start",
        "end": "flow/end",
        "flow_id": "flow_id",
        "src_ip": "src_ip",
        "src_port": "src_port",
        "dst_ip": "dest_ip",
        "dst_port": "dest_port",
        "protocol": "proto",
        "service": "app_proto",
        "src_packets": "flow/pkts_toserver",
        "dst_packets": "flow/pkts_toclient",
        "src_bytes": "flow/bytes_toserver",
        "dst_bytes": "flow/bytes_toclient",
        "icmp_type": "icmp_type",
        "icmp_code": "icmp_code",
        "client_flags": "tcp/tcp_flags_ts",
        "server_flags": "tcp/tcp_flags_tc",
    },
    value_types={
        "event": values.LOWER,
        "icmp_type": values.PORT,
        "icmp_code": values.PORT,
        "client_flags": _FLAGS,
        "server_flags": _FLAGS,
    },
    # Alerts carry a flow object too.
    other_rows=~pl.col("event").cast(pl.String).str.contains(r"(?i)^\s*flow\s*$"),
    finish=_finish,
)
