"""The filterlog of pfSense and OPNsense, in which a row is the packet that a rule matched."""

import polars as pl

from oddflow.net.states import ACK, SYN
from oddflow.readers.formats import values
from oddflow.readers.formats.base import Format, with_icmp_ports

# A row as the firewall writes it. Its only time is syslog's, which is then put in front.
UNDATED_ROW = r"[0-9]*,(?:[^,]*,){6} *(?i:in|out) *, *[46] *,"

# The place of each field in a row about IPv4, and in one about IPv6, counting from 1.
_PLACES = {
    "protocol": (16, 14),
    "length": (18, 15),
    "src_ip": (19, 16),
    "dst_ip": (20, 17),
    "src_port": (21, 18),
    "dst_port": (22, 19),
    "tcp_flags": (24, 21),
}
_NAMES = {5: "interface", 7: "action", 9: "ip_version"}
_ICMP_TYPES = {"request": 8, "reply": 0, "unreach": 3, "unreachport": 3, "timexceed": 11}
_IPV6_HEADER = 40


def _prepare(cells: pl.DataFrame) -> pl.DataFrame:
    is_ipv6 = pl.col("version").cast(pl.String).str.strip_chars() == "6"
    cells = cells.with_columns(
        pl.when(is_ipv6).then(f"{field}_6").otherwise(field).alias(field) for field in _PLACES
    ).drop(f"{field}_6" for field in _PLACES)
    # Other protocols have words where the ports and flags would be.
    protocol = pl.col("protocol").cast(pl.String).str.strip_chars()
    return cells.with_columns(
        pl.when(protocol.is_in(["6", "17", "132"])).then(pl.col("src_port", "dst_port")),
        pl.when(protocol == "6").then("tcp_flags"),
        icmp_type=pl.when(protocol == "1").then("src_port"),
    )


def _finish(packets: pl.LazyFrame) -> pl.LazyFrame:
    # What followed a packet that passed is not logged, so only a blocked one gives counts.
    blocked = pl.col("action").is_in(["block", "reject"])
    size = pl.col("length") + pl.when(pl.col("version") == "6").then(_IPV6_HEADER).otherwise(0)
    is_attempt = (pl.col("protocol") == "udp") | (pl.col("tcp_flags") & (SYN | ACK) == SYN)
    return with_icmp_ports(packets, pl.col("icmp_type"), pl.lit(0)).with_columns(
        src_packets=pl.when(blocked).then(1),
        src_bytes=pl.when(blocked).then(size),
        dst_packets=pl.when(blocked).then(0),
        dst_bytes=pl.when(blocked).then(0),
        state=pl.when(blocked).then(
            pl.when(is_attempt).then(pl.lit("S0")).otherwise(pl.lit("OTH"))
        ),
        tcp_flags=None,
    )


def _as_text(value_type: values.ValueType) -> values.ValueType:
    return values.ValueType(value_type.expected, value_type.dtype, value_type.read, pl.String())


FILTERLOG = Format(
    name="filterlog",
    syntaxes=("delimited",),
    signature_columns=("syslog_time",),
    columns={
        "start": "syslog_time",
        "observer": "interface",
        "action": "action",
        "version": "ip_version",
        **{field: f"cell_{place}" for field, (place, _) in _PLACES.items()},
        **{f"{field}_6": f"cell_{place}" for field, (_, place) in _PLACES.items()},
    },
    value_types={
        **dict.fromkeys(("action", "version", *(f"{f}_6" for f in _PLACES)), values.LOWER),
        **dict.fromkeys(("src_port", "dst_port"), _as_text(values.PORT)),
        "length": _as_text(values.COUNT),
        "icmp_type": values.words(None, _ICMP_TYPES.get, pl.Int32()),
        "tcp_flags": values.words(None, values.flag_bits, pl.UInt8()),
    },
    prepare=_prepare,
    # A translation is logged beside the rule that then passes or blocks the packet.
    other_rows=pl.col("action").is_in(["rdr", "nat", "binat"]),
    headless=(
        (
            f"[^,]+,{UNDATED_ROW}",
            "syslog_time " + " ".join(_NAMES.get(place, f"cell_{place}") for place in range(1, 25)),
        ),
    ),
    fewest_cells=18,
    usual_date_order="Bd",
    finish=_finish,
)
