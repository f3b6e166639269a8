"""Any other table whose column names say what they hold, oddflow's own exports among them."""

import polars as pl

from oddflow.readers import values
from oddflow.readers.formats.base import Format
from oddflow.readers.states import LARGEST_SYN, connection_state

_SOURCE = "src", "source", "client", "orig", "s"
_DESTINATION = "dst", "dest", "destination", "server", "resp", "d"


def _spellings(sides: tuple[str, ...], *nouns: str) -> str:
    return "|".join(
        f"{side}_{noun}|{noun}_{side}" if len(side) > 1 else f"{side}_{noun}"
        for side in sides
        for noun in nouns
    )


def _finish(flows: pl.LazyFrame) -> pl.LazyFrame:
    sided = pl.col("src_packets", "dst_packets", "src_bytes", "dst_bytes")
    counted = pl.col("packets").is_not_null() | pl.col("bytes").is_not_null()
    unsided = counted & pl.all_horizontal(sided.is_null())
    # With no source port, all connections to one server would be taken for one.
    pairable = pl.col("src_port").is_not_null() | ~pl.col("protocol").is_in(["tcp", "udp"])
    unanswered = pl.when(unsided & _holds_no_reply()).then(0)
    seconds = pl.col("nanoseconds") / 1e9
    from_nanoseconds = pl.when(seconds.is_between(0, values.MAX_SECONDS)).then(seconds)
    return flows.with_columns(
        one_way=unsided & pairable.fill_null(False),
        duration=pl.coalesce("duration", pl.col("milliseconds") / 1000, from_nanoseconds),
        src_packets=pl.when(unsided).then("packets").otherwise("src_packets"),
        src_bytes=pl.when(unsided).then("bytes").otherwise("src_bytes"),
        dst_packets=pl.coalesce("dst_packets", unanswered),
        dst_bytes=pl.coalesce("dst_bytes", unanswered),
    ).with_columns(state=pl.coalesce("state", connection_state()))


def _holds_no_reply() -> pl.Expr:
    """A firewall's counts may be totals of both directions. Those that come with flags are not."""
    only_syns = pl.col("bytes") <= LARGEST_SYN * pl.col("packets").fill_null(1)
    is_attempt = (pl.col("packets") == 1) | (pl.col("protocol") == "tcp") & only_syns
    return pl.col("tcp_flags").is_not_null() | is_attempt


GENERIC = Format(
    name="flow table",
    marks=(),
    columns={
        "start": "start|start_time|first_seen|flow_start|flow_start_milliseconds|flow_start_seconds"
        "|event.start|stime|date_first_seen|date_flow_start|timestamp|ts|datetime|time|date",
        "end": "end|end_time|last_seen|flow_end|flow_end_milliseconds|flow_end_seconds|event.end"
        "|ltime|etime",
        "date": "date",
        "flow_id": "flow_id|uid",
        "src_ip": _spellings(_SOURCE, "ip", "addr", "address", "ip_addr", "ip_address")
        + "|ipv4_src_addr|sourceIPv4Address|src|source",
        "dst_ip": _spellings(_DESTINATION, "ip", "addr", "address", "ip_addr", "ip_address")
        + "|ipv4_dst_addr|destinationIPv4Address|dst|dest|destination",
        "src_port": _spellings(_SOURCE, "port", "pt") + "|l4_src_port|sourceTransportPort",
        "dst_port": _spellings(_DESTINATION, "port", "pt")
        + "|l4_dst_port|destinationTransportPort|dsport|port",
        "protocol": "protocol|proto|network.transport|transport|ip_protocol|protocolIdentifier|pro",
        "service": "service|app_proto|network.protocol|application",
        "duration": "duration|dur|duration_seconds|duration_sec|duration_s",
        "milliseconds": "duration_ms|flow_duration_milliseconds",
        "nanoseconds": "event.duration",
        "src_packets": _spellings(_SOURCE, "packets", "pkts") + "|packets_sent|pkts_sent|in_pkts",
        "dst_packets": _spellings(_DESTINATION, "packets", "pkts")
        + "|packets_received|pkts_received|out_pkts",
        "src_bytes": _spellings(_SOURCE, "bytes") + "|bytes_sent|sent_bytes|sentbyte|in_bytes",
        "dst_bytes": _spellings(_DESTINATION, "bytes")
        + "|bytes_received|received_bytes|rcvdbyte|out_bytes",
        "packets": "packets|pkts|packetDeltaCount",
        "bytes": "bytes|octets|octetDeltaCount",
        "tcp_flags": "tcp_flags|tcpControlBits",
        "state": "state|conn_state",
    },
    kinds={"milliseconds": values.SECONDS, "nanoseconds": values.NUMBER, "date": values.IDENTIFIER},
    finish=_finish,
)
