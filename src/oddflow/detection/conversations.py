"""From flows to conversations: all that one source did to one port of one destination."""

import numpy as np
import polars as pl

from oddflow.detection import timing
from oddflow.detection.addresses import Network, is_group, is_local
from oddflow.detection.groups import Array, Groups, frozen, key_of

# What names a conversation, and the keys that stand for those names.
NAMES = ["src_ip", "dst_ip", "protocol", "dst_port"]
PORT = pl.when(
    pl.col("protocol").is_in(["tcp", "udp", "sctp"]) | pl.col("protocol").is_null()
).then("dst_port")
KEYS = {
    "source": key_of("src_ip"),
    "destination": key_of("dst_ip"),
    "port": key_of("protocol", PORT.cast(pl.Int32)),
}
CONVERSATION = key_of("source", "destination", "port")

# Sensors differ in what they record, so any one sign of failure is enough.
FAILED = (
    pl.col("state").is_in(["S0", "REJ", "RSTOS0", "SH"])
    | (pl.col("dst_bytes") == 0)
    | (
        (pl.col("protocol") == "tcp")
        & (pl.col("dst_bytes") <= 40 * pl.col("dst_packets"))
        & (pl.col("src_packets") <= 3)
    )
).fill_null(False)

# Readers put the ICMP type in the source port.
ICMP_ERROR = ((pl.col("protocol") == "icmp") & pl.col("src_port").is_in([1, 3, 5, 11])).fill_null(
    False
)

# Far beyond any real flow, and small enough that totals of damaged rows cannot overflow.
MOST_BYTES, MOST_SECONDS = 2**44, 10**8


def summarize(flows: pl.DataFrame, networks: tuple[Network, ...]) -> tuple[pl.DataFrame, Array]:
    """Return one row for each conversation, and the conversation of each flow."""
    keyed = flows.with_columns(**KEYS)
    groups = Groups(keyed.select(CONVERSATION).to_series())
    names = keyed.select(*NAMES[:3], PORT, *KEYS)[groups.first_row]
    conversations = names.with_columns(**_measure(flows, groups)).with_columns(
        pl.col("src_local") | is_local(pl.col("src_ip"), networks),
        pl.col("dst_local") | is_local(pl.col("dst_ip"), networks),
        pl.col("notice")
        | ((pl.col("protocol") != "tcp").fill_null(False) & is_group(pl.col("dst_ip"))),
    )
    # A notice (a broadcast or an ICMP error) asks for no answer, so only its volume can be odd.
    quiet = pl.col("failed_flows", "visits", "regularity", "connected") * ~pl.col("notice")
    return conversations.with_columns(quiet), groups.of_row


def _measure(flows: pl.DataFrame, groups: Groups) -> dict[str, Array]:
    start = pl.col("start").dt.epoch("us")
    seconds = pl.col("duration").fill_nan(0).fill_null(0).clip(0, MOST_SECONDS)
    numbers = flows.select(
        start,
        pl.col("src_bytes", "dst_bytes").fill_null(0).clip(0, MOST_BYTES),
        end=start + (seconds * timing.SECOND).round().cast(pl.Int64),
        marks=FAILED.cast(pl.UInt8)
        + 2 * pl.col("src_local").fill_null(False).cast(pl.UInt8)
        + 4 * pl.col("dst_local").fill_null(False).cast(pl.UInt8)
        + 8 * (~ICMP_ERROR).cast(pl.UInt8),
    )
    order, offsets = groups.sort(np.argsort(numbers["start"].to_numpy()))
    starts, sent, received, ends, marks = (frozen(c.to_numpy()) for c in numbers[order])
    firsts = offsets[:-1]

    def peak(amounts: Array, window: int) -> Array:
        out = np.empty(len(groups), np.int64)
        timing.peaks(starts, frozen(amounts), offsets, window, out)
        return out

    fresh, connected = np.ones(len(starts), np.int64), np.empty(len(groups), np.int64)
    timing.stretches(starts, ends, offsets, fresh, connected)
    rhythm = np.zeros((4, len(groups)))
    timing.rhythms(starts, fresh, offsets, np.empty((3, timing.N_BINS + 1)), rhythm)
    flags = np.bitwise_or.reduceat(marks, firsts)
    return {
        "first": starts[firsts],
        "last": np.maximum.reduceat(ends, firsts),
        "flow_count": np.diff(offsets),
        "failed_flows": np.add.reduceat(marks & 1, firsts, dtype=np.int64),
        "src_bytes": np.add.reduceat(sent, firsts),
        "dst_bytes": np.add.reduceat(received, firsts),
        "src_local": flags & 2 > 0,
        "dst_local": flags & 4 > 0,
        "notice": flags & 8 == 0,
        "hourly_flows": peak(fresh, timing.HOUR),
        "daily_sent": peak(sent, timing.DAY),
        "daily_received": peak(received, timing.DAY),
        "connected": connected / timing.SECOND,
        **dict(zip(("visits", "regularity", "interval", "jitter"), rhythm, strict=True)),
    }
