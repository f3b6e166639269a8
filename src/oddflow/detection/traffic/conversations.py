"""From flows to conversations: all that one source did to one port of one destination."""

import numpy as np
import polars as pl

from oddflow.detection import tuning
from oddflow.detection.traffic import timing
from oddflow.detection.traffic.columns import ENDS, MEASURED, declared
from oddflow.kernels.arrays import frozen
from oddflow.kernels.groups import Array, Groups, key_of
from oddflow.net.addresses import Network, is_group, is_local
from oddflow.net.protocols import ICMP_ERRORS, WITH_PORTS
from oddflow.readers.schema import END_US
from oddflow.units import DAY_US


def _is_any(name: str, *words: str) -> pl.Expr:
    """Do what `is_in` does, three times as fast for a few short words."""
    return pl.any_horizontal(pl.col(name) == word for word in words)


# The keys that stand for the ends of a conversation.
PORT = pl.when(_is_any("protocol", *WITH_PORTS).fill_null(True)).then("dst_port")
KEYS = {
    "source": key_of("src_ip"),
    "destination": key_of("dst_ip"),
    "port": key_of("protocol", PORT.cast(pl.Int32)),
}
CONVERSATION = key_of("source", "destination", "port")

# Sensors differ in what they record, so any one sign of failure is enough.
FAILED = (
    _is_any("state", "S0", "REJ", "RSTOS0", "SH")
    | (pl.col("dst_bytes") == 0)
    | (
        (pl.col("protocol") == "tcp")
        & (pl.col("dst_bytes") <= 40 * pl.col("dst_packets"))
        & (pl.col("src_packets") <= 3)
    )
).fill_null(False)

# Readers put the ICMP type in the source port.
ICMP_ERROR = ((pl.col("protocol") == "icmp") & pl.col("src_port").is_in(ICMP_ERRORS)).fill_null(
    False
)

# Far beyond any real flow, and small enough that totals of damaged rows cannot overflow.
MOST_BYTES = 2**44

STEPS = 8  # Logarithms are rounded to this many a doubling, so that they add alike in any order.

# Four facts about a flow travel as the bits of one byte.
_FAILED, _SRC_LOCAL, _DST_LOCAL, _NO_ERROR = 1, 2, 4, 8
_BITS = {
    _FAILED: FAILED,
    _SRC_LOCAL: pl.col("src_local"),
    _DST_LOCAL: pl.col("dst_local"),
    _NO_ERROR: ~ICMP_ERROR,
}
_START = pl.col("start").dt.epoch("us")
_NUMBERS = [
    _START,
    END_US.alias("end"),
    pl.col("src_bytes", "dst_bytes").fill_null(0).clip(0, MOST_BYTES),
    pl.sum_horizontal(bit * fact.cast(pl.UInt8) for bit, fact in _BITS.items()).alias("facts"),
]


def summarize(flows: pl.DataFrame, networks: tuple[Network, ...]) -> tuple[pl.DataFrame, Array]:
    """Return one row for each conversation, and the conversation of each flow."""
    keyed = flows.with_columns(**KEYS)
    groups = Groups(keyed.select(CONVERSATION).to_series())
    names = keyed.select(*ENDS, *KEYS).rechunk()[groups.first_row].with_columns(PORT)
    local = is_local(pl.first(), networks).alias("local")
    sources = _per_address(names["src_ip"], names["source"], local)
    destinations = _per_address(
        names["dst_ip"], names["destination"], local, is_group(pl.first()).alias("group")
    )
    conversations = names.with_columns(**_measure(flows, groups)).with_columns(
        pl.col("src_local") | sources["local"],
        pl.col("dst_local") | destinations["local"],
        pl.col("expects_no_reply") | (destinations["group"] & pl.col("protocol").ne_missing("tcp")),
    )
    # A broadcast or an ICMP error asks for no answer, so only its volume can be odd.
    excused = pl.col("same_size_flows", "failed_flows", "visits", "regularity", "connected")
    conversations = conversations.with_columns(excused * ~pl.col("expects_no_reply"))
    return declared(conversations, MEASURED), groups.of_row


def _per_address(addresses: pl.Series, keys: pl.Series, *facts: pl.Expr) -> pl.DataFrame:
    """Look at each distinct address once."""
    hosts = Groups(keys)
    return addresses.gather(hosts.first_row).to_frame().select(facts)[hosts.of_row]


def _measure(flows: pl.DataFrame, groups: Groups) -> dict[str, Array]:
    numbers = flows.select(_NUMBERS).rechunk()
    order, offsets = groups.sort(np.argsort(numbers["start"].to_numpy()))
    starts, ends, sent, received, facts = (frozen(column.to_numpy()) for column in numbers[order])
    firsts = offsets[:-1]
    flags = np.bitwise_or.reduceat(facts, firsts)
    return {
        "first": starts[firsts],
        "last": np.maximum.reduceat(ends, firsts),
        "flow_count": np.diff(offsets),
        "failed_flows": np.add.reduceat(facts & _FAILED, firsts, dtype=np.int64),
        "src_bytes": np.add.reduceat(sent, firsts),
        "dst_bytes": np.add.reduceat(received, firsts),
        "src_local": flags & _SRC_LOCAL > 0,
        "dst_local": flags & _DST_LOCAL > 0,
        "expects_no_reply": flags & _NO_ERROR == 0,
        "same_size_flows": _same_size_flows(sent + received, offsets),
        "daily_sent": timing.peaks(starts, sent, offsets, DAY_US),
        "daily_received": timing.peaks(starts, received, offsets, DAY_US),
        **timing.pace(starts, ends, offsets),
    }


def _same_size_flows(sizes: Array, offsets: Array) -> Array:
    """Count the flows of each conversation in which all are much the same size."""
    steps = np.rint(STEPS * np.log2(sizes + 1.0))
    counts = np.diff(offsets)
    mean = np.add.reduceat(steps, offsets[:-1]) / counts
    variance = np.add.reduceat(steps * steps, offsets[:-1]) / counts - mean * mean
    return np.where((mean > 0) & (variance <= (tuning.SAME_SIZE_DOUBLINGS * STEPS) ** 2), counts, 1)
