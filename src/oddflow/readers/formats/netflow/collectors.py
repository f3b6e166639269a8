"""What NetFlow, IPFIX and sFlow collectors print, apart from nfdump's CSV. All rows are one-way."""

import polars as pl

from oddflow.readers.formats import values
from oddflow.readers.formats.base import Format, as_one_way, scaled_up, with_icmp_ports
from oddflow.readers.formats.netflow.nfdump import as_collected, with_events

_ICMP = {"icmp_type": "icmp_type", "icmp_code": "icmp_code"}


def _finish(records: pl.LazyFrame) -> pl.LazyFrame:
    # Where ICMP has no fields of its own, its type and code are packed into the destination port.
    packed, kind = pl.col("dst_port"), pl.col("icmp_type")
    is_packed = kind.is_null() | ((kind == 0) & (packed > 255))
    kind = pl.when(is_packed).then(packed // 256).otherwise(kind)
    code = pl.when(is_packed).then(packed & 255).otherwise("icmp_code")
    return as_one_way(with_icmp_ports(records, kind, code))


def _finish_sampled(records: pl.LazyFrame) -> pl.LazyFrame:
    return scaled_up(_finish(records))


NFDUMP_JSON = Format(
    name="nfdump JSON",
    signature_columns=("src4_addr", "src6_addr"),
    columns={
        "start": "first|t_first",
        "end": ("t_event", "last|t_last"),
        "received": "received|t_received",
        "src_ip": ("src4_addr", "src6_addr"),
        "src_port": "src_port",
        "dst_ip": ("dst4_addr", "dst6_addr"),
        "dst_port": "dst_port",
        "protocol": "proto",
        "src_packets": "in_packets",
        "src_bytes": "in_bytes",
        "dst_packets": "out_packets",
        "dst_bytes": "out_bytes",
        "tcp_flags": "tcp_flags",
        "observer": ("ip4_router", "ip6_router", "export_sysid"),
        "event": "event_id",
        "flow_id": "connect_id",
        **_ICMP,
    },
    value_types={"event": values.LOWER},
    finish=lambda records: with_events(
        as_collected(_finish(records)), pl.col("flow_id").is_not_null(), pl.col("duration")
    ),
)

PMACCT = Format(
    name="pmacct",
    signature_columns=("stamp_inserted", "peer_ip_src", "writer_id", "event_type"),
    columns={
        "start": "timestamp_start|timestamp_min|stamp_inserted",
        "end": "timestamp_end|timestamp_max",
        "received": "timestamp_arrival|stamp_inserted",
        "src_ip": "ip_src",
        "src_port": "port_src",
        "dst_ip": "ip_dst",
        "dst_port": "port_dst",
        "protocol": "ip_proto",
        "src_packets": "packets",
        "src_bytes": "bytes",
        "tcp_flags": "tcp_flags",
        "observer": "peer_ip_src",
        "sample_rate": "sampling_rate",
        **_ICMP,
    },
    # It may frame each batch with lines about the batch.
    other_lines=r'"event_type" ?: ?"purge_(init|close)"',
    finish=_finish_sampled,
)

GOFLOW2 = Format(
    name="goflow2",
    signature_columns=("sampler_address", "time_received_ns"),
    columns={
        "start": "time_flow_start_ns|time_flow_start_ms|time_flow_start|time_received_ns",
        "end": "time_flow_end_ns|time_flow_end_ms|time_flow_end",
        "received": "time_received_ns|time_received",
        "src_ip": "src_addr",
        "src_port": "src_port",
        "dst_ip": "dst_addr",
        "dst_port": "dst_port",
        "protocol": "proto",
        "src_packets": "packets",
        "src_bytes": "bytes",
        "tcp_flags": "tcp_flags",
        "observer": "sampler_address",
        "sample_rate": "sampling_rate",
        **_ICMP,
    },
    other_rows=pl.col("src_ip").cast(pl.String) == "",  # A sampled frame that was not IP.
    finish=_finish_sampled,
)

SILK = Format(
    name="SiLK",
    signature_columns=("sensor", "sen", "eTime", "nhIP", "initialFlags"),
    columns={
        "start": "sTime",
        "end": "eTime",
        "duration": "duration|dur",
        "src_ip": "sIP",
        "src_port": "sPort",
        "dst_ip": "dIP",
        "dst_port": "dPort",
        "protocol": "protocol|pro",
        "src_packets": "packets",
        "src_bytes": "bytes",
        "tcp_flags": "flags",
        "observer": "sensor|sen",
        "icmp_type": "iType|iTy",
        "icmp_code": "iCode|iCo",
    },
    finish=_finish,
)

COLLECTORS = (NFDUMP_JSON, PMACCT, GOFLOW2, SILK)
