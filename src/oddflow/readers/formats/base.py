"""What describes a format, and the steps that several formats share."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import polars as pl

from oddflow.net.protocols import ICMP_PARTNERS
from oddflow.readers.formats import texts, values
from oddflow.readers.formats.values import ValueType
from oddflow.readers.records import FLOW, RecordType

ETHERNET_HEADER = 14
MIN_RAW_SHARE = 0.02  # Fewer flows that had no frames may have come out of a tunnel.
# "received" is when a record was logged. It stands in for a start that is missing.
TIMES = ("start", "end", "received")

# The type of each field that any format may have, times apart.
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
    "dst_name": texts.DESTINATION,
    "icmp_type": values.PORT,
    "icmp_code": values.PORT,
    **dict.fromkeys(("query", "host_name", "mac"), texts.NAME),
    **dict.fromkeys(("host", "server_name"), texts.HOST),
    **dict.fromkeys(("fingerprint", "ja3", "subject", "issuer", "user_agent"), texts.TEXT),
    **dict.fromkeys(("client", "signature"), texts.TEXT),
    **dict.fromkeys(("certificate", "mime_type"), texts.FIRST),
    **dict.fromkeys(("request_bytes", "response_bytes", "size", "attempts"), values.COUNT),
    **dict.fromkeys(("established", "success"), values.TRUTH),
    **dict.fromkeys(("status", "priority"), values.CODE),
    "query_type": values.QUERY_TYPE,
    "rcode": values.RCODE,
    "answers": texts.ANSWERS,
    "self_signed": values.SELF_SIGNED,
    "method": texts.METHOD,
    "authority": texts.AUTHORITY,
    "path": texts.PATH,
    "has_referrer": texts.PRESENT,
    "requested_ip": values.ADDRESS,
}

_SIDES = [(pl.col(f"{side}_bytes"), pl.col(f"{side}_packets")) for side in ("src", "dst")]
_MAX_TALLIES, _FLOWS_REMEMBERED = 100, 1000
_PARTNER_OF_TYPE = pl.Series([ICMP_PARTNERS.get(kind) for kind in range(256)], dtype=pl.Int32)


# The names that a field's column may have, separated by "|". A slash leads into a nested object.
# A tuple names several columns, of which each row gives the first that it fills.
Spellings = str | tuple[str, ...]
# What a log's earlier batches have shown. It is saved with the parser's state.
Tallies = dict[str, list[float]]


@dataclass(frozen=True)
class Family:
    """A sensor's formats, whose rows may be mixed in one file."""

    name: str
    # For a family whose lines are sorted by `Format.line_pattern`: text that only it writes,
    opening: str | None = None
    # and text that all of its lines have, those of no use too.
    other_lines: str = "^$"


@dataclass(frozen=True)
class Envelope:
    """A way of exporting a log that puts its rows inside something else."""

    opening: re.Pattern[bytes]  # Found near the top of such a file.
    unwrap: Callable[[bytes], bytes]  # Gives the rows in some lines. A JSON object is one line.


@dataclass(frozen=True, kw_only=True, eq=False)
class Format:
    """A sensor's way of writing one type of record."""

    name: str
    record_type: RecordType = FLOW
    # The syntaxes that it is written in. With none given, any: users convert their logs.
    syntaxes: tuple[str, ...] = ()
    columns: Mapping[str, Spellings]
    # A header is this format's if it has one of these columns, and the type's required fields.
    signature_columns: tuple[str, ...]
    # If given, a header with any other column is not this format's.
    only_columns: tuple[str, ...] = ()
    # The types of its own fields, and of those that it writes in its own way.
    value_types: Mapping[str, ValueType] = field(default_factory=dict)
    # Rearranges the cells as written, before their values are read.
    prepare: Callable[[pl.DataFrame], pl.DataFrame] = lambda cells: cells
    # Turns the fields, all present and typed, into the columns of a record.
    finish: Callable[[pl.LazyFrame], pl.LazyFrame] = lambda records: records
    # Corrects the records by what it takes many rows to show, and adds to the tallies.
    settle: Callable[[pl.DataFrame, Tallies], pl.DataFrame] = lambda records, _: records
    # Given the cells as written, true for rows that are sound but are not such records.
    other_rows: pl.Expr | None = None
    # Whole lines that are not rows, such as a footer.
    other_lines: str | None = None
    # A pattern for a row, and the header that it implies, for files that come without one.
    headless: tuple[tuple[str, str], ...] = ()
    # If not 0, such rows differ in width, and have at least this many cells.
    fewest_cells: int = 0
    # Given such rows' cells as numbers, true where they cannot be in the order that was assumed.
    misordered: pl.Expr | None = None
    family: Family | None = None
    # Tells its lines from the rest of the family's, where each line names its own cells.
    line_pattern: str | None = None
    # A pattern for what Zeek's #path calls the log.
    log_name: str | None = None
    # The order of its dates, such as "dmY", for files in which no date shows it.
    usual_date_order: str | None = None
    # Its times may start at zero, as a sandbox's do.
    counts_from_zero: bool = False

    def value_type(self, name: str) -> ValueType:
        """Give the type of a field that is not a time."""
        return self.value_types.get(name) or VALUE_TYPES[name]


def has_key(*keys: str) -> str:
    """Give a pattern for JSON that has one of these keys. Text in a value cannot match it."""
    # A pattern that began with the opening quote would be tried at every string.
    return rf'(?-u:\b)(?:{"|".join(key.replace(".", "[._]") for key in keys)})" ?:'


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


def as_ip_bytes(flows: pl.LazyFrame) -> pl.LazyFrame:
    """Take the frames off the bytes. `with_raw_ip` puts them back where there were none."""
    return flows.with_columns(without_frames(size, packets) for size, packets in _SIDES)


def with_raw_ip(flows: pl.DataFrame, tallies: Tallies) -> pl.DataFrame:
    """Undo that for the interfaces on which some flows came out too small, as on a VPN."""
    smallest = smallest_ip_header() + smallest_transport_header()
    too_small = pl.any_horizontal(size.is_between(1, smallest * n - 1) for size, n in _SIDES)
    marked = flows.select("observer", raw=too_small.fill_null(False))
    raw = list[int]()
    counts = marked.group_by(pl.col("observer").cast(pl.Int64).fill_null(-1)).agg(
        pl.sum("raw"), pl.len()
    )
    for observer, n_small, n_flows in counts.head(_MAX_TALLIES).iter_rows():
        share, weight = tallies.get(str(observer), (0, 0))
        share = (share * weight + n_small) / (weight + n_flows)
        if len(tallies) < _MAX_TALLIES or weight:
            tallies[str(observer)] = [share, min(weight + n_flows, _FLOWS_REMEMBERED)]
        raw += [observer] * (share >= MIN_RAW_SHARE)
    if not marked["raw"].any() and not raw:
        return flows
    is_raw = marked["raw"] | marked["observer"].cast(pl.Int64).fill_null(-1).is_in(raw)
    return flows.with_columns(
        size + (ETHERNET_HEADER * n * is_raw).fill_null(0) for size, n in _SIDES
    )


def with_headers(side: str) -> pl.Expr:
    """Add the smallest headers to a payload. An empty one may still have been an answer."""
    payload, packets = pl.col(f"{side}_bytes"), pl.col(f"{side}_packets")
    headers = smallest_ip_header() + smallest_transport_header()
    return pl.coalesce(payload + headers * packets, pl.when(payload > 0).then(payload))


def elapsed() -> pl.Expr:
    """Give `duration` as a length of time to add or subtract, zero where it is missing."""
    return pl.duration(microseconds=(pl.col("duration").fill_null(0) * 1e6).cast(pl.Int64))


def in_utc(cells: pl.DataFrame) -> pl.DataFrame:
    """Name the zone in starts that are in UTC without saying so, whatever zone the user gives."""
    if cells["start"].dtype != pl.String:
        return cells
    start = pl.col("start").str.strip_chars()
    is_bare = start.str.contains(r" [0-9]+:[0-9:.]+$")
    return cells.with_columns(start=pl.when(is_bare).then(start + " UTC").otherwise(start))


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
