"""What describes a format, and the steps that several formats share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import polars as pl

from oddflow.net.protocols import ICMP_PARTNERS
from oddflow.readers.formats import values
from oddflow.readers.formats.values import ValueType

ETHERNET_HEADER = 14
TIMES = ("start", "end")

# The kind of each field that any format may have, times apart.
VALUE_TYPES = {
    "flow_id": values.IDENTIFIER,
    "src_ip": values.ADDRESS,
    "src_port": values.PORT,
    "dst_ip": values.ADDRESS,
    "dst_port": values.PORT,
    "protocol": values.PROTOCOL,
    "service": values.SERVICE,
    "duration": values.SECONDS,
    "src_packets": values.COUNT,
    "dst_packets": values.COUNT,
    "src_bytes": values.COUNT,
    "dst_bytes": values.COUNT,
    "state": values.STATE,
    "src_local": values.TRUTH,
    "dst_local": values.TRUTH,
    "packets": values.COUNT,
    "bytes": values.COUNT,
    "tcp_flags": values.FLAGS,
    "observer": values.OBSERVER,
    "sample_rate": values.COUNT,
}

_PARTNER_OF_TYPE = pl.Series([ICMP_PARTNERS.get(kind) for kind in range(256)], dtype=pl.Int32)


@dataclass(frozen=True, kw_only=True)
class Format:
    """A sensor's way of writing flows."""

    name: str
    # Each field's spellings, separated by "|". A slash leads into a nested JSON object.
    columns: Mapping[str, str]
    # A header is this format's if it has one of these columns, and a start and two addresses.
    signature_columns: tuple[str, ...]
    # Turns the fields, all present and typed, into the columns of a record.
    finish: Callable[[pl.LazyFrame], pl.LazyFrame]
    # The kinds of its own fields, and of those that it writes in its own way.
    value_types: Mapping[str, ValueType] = field(default_factory=dict)
    # Given the cells as written, true for rows that are sound but are not flows.
    other_rows: pl.Expr | None = None
    # Whole lines that are not rows, such as a footer.
    other_lines: str | None = None
    # A pattern for a row, and the header that it implies, for files that come without one.
    headless: tuple[tuple[str, str], ...] = ()
    # The order of its dates, such as "dmY", for files in which no date shows it.
    usual_date_order: str | None = None

    def value_type(self, name: str) -> ValueType:
        """Give the kind of a field that is not a time."""
        return self.value_types.get(name) or VALUE_TYPES[name]


def as_one_way(records: pl.LazyFrame) -> pl.LazyFrame:
    """Mark the records of a sensor that logs every reply, so that none logged means none sent."""
    return records.with_columns(pl.col("dst_packets", "dst_bytes").fill_null(0), one_way=True)


def as_deltas(records: pl.LazyFrame, idle_timeout: pl.Expr | int) -> pl.LazyFrame:
    """Mark records that count both directions since the last one. A timeout of 0 ends a flow."""
    return records.with_columns(one_way=True, idle_timeout=idle_timeout)


def scaled_up(records: pl.LazyFrame) -> pl.LazyFrame:
    """Multiply the counts of a sample by `sample_rate`. A rate of 0 or 1 is no sampling."""
    rate = pl.col("sample_rate")
    counts = pl.col("src_packets", "dst_packets", "src_bytes", "dst_bytes").cast(pl.Float64)
    return records.with_columns(pl.when(rate.is_between(2, 2**32 - 1)).then(rate)).with_columns(
        (counts * rate.fill_null(1)).clip(0, values.MAX_COUNT).cast(pl.Int64)
    )


def without_frames(size: pl.Expr, packets: pl.Expr) -> pl.Expr:
    """Turn bytes on the wire into IP bytes."""
    return (size - ETHERNET_HEADER * packets).clip(0)


def smallest_ip_header() -> pl.Expr:
    return pl.when(pl.col("src_ip").str.contains(":", literal=True)).then(40).otherwise(20)


def smallest_transport_header() -> pl.Expr:
    return pl.col("protocol").replace_strict({"tcp": 20, "udp": 8}, default=0)


def with_icmp_ports(flows: pl.LazyFrame, kind: pl.Expr, code: pl.Expr) -> pl.LazyFrame:
    """Follow Zeek: the type is the source port, and the partner's type or the code is the other."""
    icmp = pl.col("protocol") == "icmp"
    partner = pl.coalesce(pl.lit(_PARTNER_OF_TYPE).gather(kind & 255), code)
    return flows.with_columns(
        src_port=pl.when(icmp).then(kind).otherwise("src_port"),
        dst_port=pl.when(icmp).then(partner).otherwise("dst_port"),
    )
