"""Any other table whose column names say what they hold, oddflow's own exports among them."""

import time

import polars as pl

from oddflow.errors import OddflowError
from oddflow.net.states import LARGEST_SYN, connection_state
from oddflow.readers.formats import values
from oddflow.readers.formats.base import Format, scaled_up
from oddflow.readers.text.numbers import extremes, to_numbers
from oddflow.readers.text.times import TimeParser

_DAY = 86_400
_SOURCE = "src", "source", "client", "orig", "s"
_DESTINATION = "dst", "dest", "destination", "server", "resp", "d"


def _spellings(sides: tuple[str, ...], *nouns: str) -> str:
    return "|".join(
        f"{side}_{noun}|{noun}_{side}" if len(side) > 1 else f"{side}_{noun}"
        for side in sides
        for noun in nouns
    )


def _prepare(cells: pl.DataFrame) -> pl.DataFrame:
    cells = _with_date(cells) if "date" in cells else cells
    cells = _without_uptimes(cells) if "uptime" in cells or "switched" in cells else cells
    return _with_ipv6(cells) if "src_ipv6" in cells and "dst_ipv6" in cells else cells


def _with_date(cells: pl.DataFrame) -> pl.DataFrame:
    """Put the date in front of a time of day, where each has a column of its own."""
    date, clock = (pl.col(name).cast(pl.String).str.strip_chars() for name in ("date", "start"))
    if not cells.select(clock.str.contains(r"^\d\d?:\d\d").any()).item():
        return cells
    return cells.with_columns(start=date + " " + clock)


def _without_uptimes(cells: pl.DataFrame) -> pl.DataFrame:
    """Make a duration of NetFlow's times, if they are milliseconds since the exporter started."""
    name = "uptime" if "uptime" in cells else "switched"
    first = to_numbers(cells[name])
    if not cells["start"].equals(cells[name]) or first.null_count() == len(first):
        return cells
    last = to_numbers(cells.get_column("end", default=first))
    if name == "switched" and _are_dates(first, last, cells.get_column("received", default=first)):
        return cells
    if "received" not in cells:
        raise OddflowError(
            f"the time {first.drop_nulls()[0]:.0f} counts from when the exporter started, and is "
            "no date. Export the time of receipt too, in a column called timestamp"
        )
    seconds = (last - first) % 2**32 / 1000  # The counter wraps round after 49 days.
    return cells.drop("end", strict=False).with_columns(
        start=first.clear(len(first)), duration=seconds
    )


def _are_dates(first: pl.Series, last: pl.Series, received: pl.Series) -> bool:
    """Tell NetFlow's times that a collector has already turned into dates."""
    earliest, latest = extremes(first.filter(first > 0))
    if earliest >= 2**32:
        return True
    if received is not first:
        logged = TimeParser().read(received.head(1)).dt.epoch("s")[0]
        return logged is not None and abs(logged - (last[0] or latest)) < 2 * _DAY
    return earliest > 10**9 and latest < time.time() + _DAY and extremes(last - first)[1] < _DAY


def _with_ipv6(cells: pl.DataFrame) -> pl.DataFrame:
    """Take the IPv6 addresses of a table that has columns for each version, where it has any."""
    is_set = (
        pl.col("src_ipv6", "dst_ipv6").cast(pl.String).str.contains("[1-9A-Fa-f].*:|:.*[1-9A-Fa-f]")
    )
    return cells.with_columns(
        pl.when(pl.any_horizontal(is_set)).then(f"{name}v6").otherwise(name).alias(name)
        for name in ("src_ip", "dst_ip")
    )


def _finish(flows: pl.LazyFrame) -> pl.LazyFrame:
    # Beside OUT_BYTES, NetFlow's IN_BYTES is the source's count. Alone, it is the row's total.
    has_reply = pl.any_horizontal(pl.col("dst_packets", "dst_bytes").is_not_null())
    for name in ("packets", "bytes"):
        flows = flows.with_columns(
            pl.coalesce(name, f"in_{name}"),
            pl.coalesce(f"src_{name}", pl.when(has_reply).then(f"in_{name}")),
        )
    seconds = pl.col("nanoseconds") / 1e9
    from_nanoseconds = pl.when(seconds.is_between(0, values.MAX_SECONDS)).then(seconds)
    flows = with_sides(flows).with_columns(
        duration=pl.coalesce("duration", pl.col("milliseconds") / 1000, from_nanoseconds)
    )
    return scaled_up(flows.with_columns(state=pl.coalesce("state", connection_state())))


def with_sides(flows: pl.LazyFrame) -> pl.LazyFrame:
    """Give `packets` and `bytes` to the sender, in rows that have no count for either side."""
    sided = pl.col("src_packets", "dst_packets", "src_bytes", "dst_bytes")
    counted = pl.col("packets").is_not_null() | pl.col("bytes").is_not_null()
    unsided = counted & pl.all_horizontal(sided.is_null())
    # With no source port, all connections to one server would be taken for one.
    pairable = pl.col("src_port").is_not_null() | ~pl.col("protocol").is_in(["tcp", "udp"])
    unanswered = pl.when(unsided & _holds_no_reply()).then(0)
    return flows.with_columns(
        one_way=unsided & pairable.fill_null(False),
        src_packets=pl.when(unsided).then("packets").otherwise("src_packets"),
        src_bytes=pl.when(unsided).then("bytes").otherwise("src_bytes"),
        dst_packets=pl.coalesce("dst_packets", unanswered),
        dst_bytes=pl.coalesce("dst_bytes", unanswered),
    )


def _holds_no_reply() -> pl.Expr:
    """A firewall's counts may be totals of both directions. Those that come with flags are not."""
    only_syns = pl.col("bytes") <= LARGEST_SYN * pl.col("packets").fill_null(1)
    is_attempt = (pl.col("packets") == 1) | (pl.col("protocol") == "tcp") & only_syns
    return pl.col("tcp_flags").is_not_null() | is_attempt


GENERIC = Format(
    name="flow table",
    signature_columns=(),
    columns={
        "start": "start|start_time|first_seen|flow_start|flow_start_milliseconds|flow_start_seconds"
        "|event.start|stime|date_first_seen|date_flow_start|first_switched|flowStartSysUpTime"
        "|timestamp_start|time_flow_start_ns|timestamp|ts|datetime|time|date",
        "end": "end|end_time|last_seen|flow_end|flow_end_milliseconds|flow_end_seconds|event.end"
        "|ltime|etime|last_switched|flowEndSysUpTime|timestamp_end|time_flow_end_ns",
        "received": "timestamp|export_time|time_received|received_time|collector_time|unix_secs",
        "switched": "first_switched",
        "uptime": "flowStartSysUpTime",
        "date": "date",
        "sample_rate": "sampling_rate|sampling_interval",
        "flow_id": "flow_id|uid",
        "src_ip": _spellings(_SOURCE, "ip", "addr", "address", "ip_addr", "ip_address")
        + "|ipv4_src_addr|sourceIPv4Address|ipv6_src_addr|sourceIPv6Address|src|source",
        "dst_ip": _spellings(_DESTINATION, "ip", "addr", "address", "ip_addr", "ip_address")
        + "|ipv4_dst_addr|destinationIPv4Address|ipv6_dst_addr|destinationIPv6Address"
        + "|dst|dest|destination",
        "src_ipv6": "ipv6_src_addr|sourceIPv6Address",
        "dst_ipv6": "ipv6_dst_addr|destinationIPv6Address",
        "src_port": _spellings(_SOURCE, "port", "pt") + "|l4_src_port|sourceTransportPort",
        "dst_port": _spellings(_DESTINATION, "port", "pt")
        + "|l4_dst_port|destinationTransportPort|dsport|port",
        "protocol": "protocol|proto|network.transport|transport|ip_protocol|protocolIdentifier|pro",
        "service": "service|app_proto|network.protocol|application",
        "duration": "duration|dur|duration_seconds|duration_secs|duration_sec|duration_s"
        "|elapsed_seconds",
        "milliseconds": "duration_ms|flow_duration_milliseconds",
        "nanoseconds": "event.duration",
        "src_packets": _spellings(_SOURCE, "packets", "pkts")
        + "|packets_sent|pkts_sent|sentpkt|packets_out|pkts_toserver",
        "dst_packets": _spellings(_DESTINATION, "packets", "pkts")
        + "|packets_received|pkts_received|rcvdpkt|out_pkts|packets_in|pkts_toclient",
        "src_bytes": "src_ip_bytes|"
        + _spellings(_SOURCE, "bytes")
        + "|bytes_sent|sent_bytes|sentbyte|bytes_out|bytes_toserver",
        "dst_bytes": "dst_ip_bytes|"
        + _spellings(_DESTINATION, "bytes")
        + "|bytes_received|received_bytes|rcvdbyte|out_bytes|bytes_in|bytes_toclient",
        "packets": "packets|pkts|packetDeltaCount|total_packets",
        "in_packets": "in_pkts",
        "in_bytes": "in_bytes",
        "bytes": "bytes|octets|octetDeltaCount|total_bytes",
        "tcp_flags": "tcp_flags|tcpControlBits",
        "state": "state|conn_state",
        "dst_name": "dst_name|destination.domain|dst_hostname|dest_hostname|dhost|sni|server_name",
    },
    value_types={
        "milliseconds": values.SECONDS,
        "nanoseconds": values.NUMBER,
        **dict.fromkeys(("in_packets", "in_bytes"), values.COUNT),
        **dict.fromkeys(("date", "src_ipv6", "dst_ipv6", "switched", "uptime"), values.IDENTIFIER),
    },
    prepare=_prepare,
    finish=_finish,
)
