"""nfdump's CSV, in the layouts before and after version 1.7.5."""

from dataclasses import replace

import polars as pl

from oddflow.readers.formats import values
from oddflow.readers.formats.base import Format, as_one_way, with_icmp_ports
from oddflow.readers.schema import COUNTS, START_US, TCP_IDLE

# What it takes to see sampling in the counts: a rate this high, in records of this many sizes.
MIN_SAMPLE_RATE, MIN_SIZES = 16, 10
_STARTS, _ENDS = ("1", "add", "create"), ("2", "delete")  # A firewall's events.
_ANY = "any"  # An event of which the layout does not say which it is.
_NO_TIME = r"^\s*(1970-01-01|0000-|0(\.0*)?$)"


def _prepare(cells: pl.DataFrame) -> pl.DataFrame:
    """Blank the times that nfdump makes up for a record that has none."""
    if "duration" in cells:
        endless = (cells["duration"].cast(pl.Float64, strict=False) > 1e15).fill_null(False)
        if endless.any():  # A firewall's events have no last time.
            event = pl.col("event") if "event" in cells else pl.when(endless).then(pl.lit(_ANY))
            cells = cells.with_columns(pl.when(~endless).then("duration"), event=event)
    if "received" in cells and not cells["start"].cast(pl.String).str.contains(_NO_TIME).any():
        return cells.drop("received")
    return cells


def _read_icmp(cells: pl.Series, _: str | None) -> pl.Series:
    """Pack the new layout's ``type.code`` into one number, as the old layout has it."""
    packed = pl.repeat(None, len(cells), dtype=pl.Int32, eager=True)
    if cells.dtype != pl.String or not (dotted := cells.str.contains(".", literal=True)).any():
        return packed
    parts = cells.filter(dotted).str.extract_groups(r"^\s*([0-9]{1,3})\.([0-9]{1,3})\s*$")
    kind, code = (part.cast(pl.Int32) for part in parts.struct.unnest())
    return packed.scatter(dotted.arg_true(), (kind * 256 + code) & 0xFFFF)


def _read_ports(cells: pl.Series, decimal_mark: str | None) -> pl.Series:
    ports = values.PORT.read(cells, decimal_mark)
    return ports.fill_null(_read_icmp(cells, None)) if ports.has_nulls() else ports


def _finish(records: pl.LazyFrame) -> pl.LazyFrame:
    packed, other = pl.coalesce("icmp", "dst_port"), pl.col("src_port")
    # A few exporters put the type in the source port.
    kind = pl.when((packed < 256) & other.is_between(1, 255)).then(other).otherwise(packed // 256)
    records = as_one_way(with_icmp_ports(records, kind, packed & 255))
    elapsed = (pl.col("event_time") / 1000 - START_US / 1e6).clip(0, values.MAX_SECONDS)
    is_event = (pl.col("event_time") > 0) | (pl.col("event") == _ANY)
    return with_events(as_collected(records), is_event, elapsed)


def as_collected(records: pl.LazyFrame) -> pl.LazyFrame:
    """Undo what nfcapd does to counts: it hides their sampling, and writes 0 for a missing one."""
    return _with_missing_counts(_with_sample_rate(records.collect()))


def _with_sample_rate(records: pl.DataFrame) -> pl.LazyFrame:
    """nfcapd multiplies a sample's counts by the rate, which is then a factor of them all."""
    least = pl.min("src_packets")
    if records.group_by("observer").agg(least)["src_packets"].lt(MIN_SAMPLE_RATE).all():
        return records.lazy()
    is_factor = pl.all_horizontal(pl.col("src_packets", "src_bytes") % least == 0).all()
    is_rate = least.is_between(MIN_SAMPLE_RATE, 2**24) & (pl.n_unique("src_bytes") >= MIN_SIZES)
    rate = pl.when(is_factor & is_rate).then(least)
    return records.lazy().with_columns(sample_rate=rate.over("observer"))


def with_events(records: pl.LazyFrame, is_event: pl.Expr, elapsed: pl.Expr) -> pl.LazyFrame:
    """A Cisco ASA reports a connection's start, updates with both sides' counts, and totals."""
    event, is_event = pl.col("event"), is_event.fill_null(False)
    is_empty = is_event & (pl.sum_horizontal(COUNTS) == 0)
    is_update = is_event & (~is_empty | (event == _ANY)) & ~event.is_in(_ENDS)
    is_denial = is_empty & (pl.col("flow_id") == "0") & ~event.is_in([*_STARTS, *_ENDS])
    return records.with_columns(
        pl.when(~is_empty).then(pl.col("src_packets", "src_bytes")),
        pl.when(~is_empty | is_denial).then(pl.col("dst_packets", "dst_bytes")),
        duration=pl.when(is_event).then(elapsed).otherwise("duration"),
        flow_id=pl.when(pl.col("flow_id") != "0").then("flow_id"),
        one_way=~is_event | is_update,
        idle_timeout=pl.when(is_update).then(TCP_IDLE),
        windowed=is_update,
        state=pl.when(is_denial).then(pl.lit("S0")),
    )


def _with_missing_counts(records: pl.LazyFrame) -> pl.LazyFrame:
    for side in ("src", "dst"):
        packets, size = pl.col(f"{side}_packets"), pl.col(f"{side}_bytes")
        records = records.with_columns(
            pl.when((packets > 0) | (size == 0)).then(packets),
            pl.when((size > 0) | (packets == 0)).then(size),
        )
    return records


NFDUMP = Format(
    name="nfdump",
    signature_columns=("ipkt", "ibyt", "firstSeen"),
    columns={
        "start": "ts|firstSeen",
        "end": "te|lastSeen",
        "duration": "td|duration",
        "src_ip": "sa|srcAddr",
        "src_port": "sp|srcPort",
        "dst_ip": "da|dstAddr",
        "dst_port": "dp|dstPort",
        "icmp": "dp|dstPort",
        "protocol": "pr|proto",
        "src_packets": "ipkt|inPackets|packets",
        "src_bytes": "ibyt|inBytes|bytes",
        "dst_packets": "opkt|outPackets",
        "dst_bytes": "obyt|outBytes",
        "tcp_flags": "flg|flags",
        "received": "tr",
        "observer": "ra|routerIP",
        "event": "evt",
        "event_time": "msec",
        "flow_id": "nfc",
    },
    value_types={
        "event": values.LOWER,
        "event_time": values.COUNT,
        "dst_port": replace(values.PORT, read=_read_ports, written=pl.String()),
        "icmp": values.ValueType(None, pl.Int32(), _read_icmp, pl.String()),
    },
    other_lines=r"^\W*(Summary|No matching flows|flows\W+bytes\W.*|([0-9]+\W+){5}[0-9]+)\W*$",
    headless=(
        (
            r"(?:[-0-9]{10} [:.0-9]+,){2}(?:[^,]*,){45}[^,]*$",
            "ts te td sa da sp dp pr flg fwd stos ipkt ibyt opkt obyt",
        ),
        (
            r"[-\d]{10} [:.\d]{12},[.\d]+,\d+,(?:[.:\w]+,[.\d]+,){2}\d+,\d+,\d+$",
            "firstSeen duration proto srcAddr srcPort dstAddr dstPort packets bytes flows",
        ),
        (
            r"[0-9]+,[0-9]+,(?:[0-9]{13},){2}(?:[^,]*,){12}[0-9]+\s*$",
            "cnt af firstSeen lastSeen proto srcAddr srcPort dstAddr dstPort srcAS dstAS input "
            "output flags srcTos packets bytes",
        ),
    ),
    prepare=_prepare,
    finish=_finish,
)
