"""Numbers that tell which records belong together, and quick ways to pick those out."""

import numpy as np
import polars as pl

from oddflow.net.addresses import is_local
from oddflow.net.states import LARGEST_SYN
from oddflow.readers.schema import START_US
from oddflow.units import SECOND_US

MAX_CLOCK_SKEW_US = 2 * SECOND_US
MAX_TRANSIT_US = SECOND_US // 10  # From one observer to the next, if their clocks agree.

SRC_PORT, DST_PORT = (pl.col(name).fill_null(0) for name in ("src_port", "dst_port"))
# A start in whole seconds may be up to a second early.
IS_ROUNDED = START_US % SECOND_US == 0
# Without a source port, the addresses and ports do not name one connection. A firewall's ICMP has
# the port 0, and so has a packet sensor's GRE, which its precise times tell from that.
NO_PORT = pl.col("src_port").is_null() | (pl.col("src_port") == 0) & IS_ROUNDED
PRIVATE_SRC, PRIVATE_DST = (is_local(pl.col(name), ()) for name in ("src_ip", "dst_ip"))
HAS_DATA = (pl.col("protocol") == "tcp") & (
    pl.col("dst_bytes") > LARGEST_SYN * pl.col("dst_packets")
)


def host_pair_hash() -> pl.Expr:
    """Give a number that is the same for all records between two hosts, in either direction."""
    return pl.col("src_ip").hash() ^ pl.col("dst_ip").hash()


def port_pair_hash() -> pl.Expr:
    """Give a number that is the same for all records between two ports, in either direction."""
    return (SRC_PORT.hash() + DST_PORT.hash()) ^ pl.col("protocol").hash()


def connection_hash() -> pl.Expr:
    """Give a number for the protocol and both ends, in either order."""
    src = (pl.col("src_ip").hash() ^ SRC_PORT.cast(pl.UInt64)).hash()
    dst = (pl.col("dst_ip").hash() ^ DST_PORT.cast(pl.UInt64)).hash()
    return (src + dst) ^ pl.col("protocol").hash()


def hash_of(*columns: str | pl.Expr) -> pl.Expr:
    """Give a number for the values of several columns."""
    named = {str(place): column for place, column in enumerate(columns)}
    return pl.struct(**named).hash()  # type: ignore[call-overload, no-any-return]


def chain_numbers(group: str, slack: pl.Expr | int = 0) -> pl.Expr:
    """Number the runs of rows that overlap in time, in a table sorted by `group` and `begin`.

    Rows that are less than `slack` microseconds apart count as overlapping.
    """
    # With the group in the high bits, one running maximum serves all groups.
    base = pl.col(group).rle_id().cast(pl.Int128) * 2**64
    reached = (base + pl.col("end")).cum_max().shift()
    return (base + pl.col("begin") - slack >= reached).fill_null(True).cum_sum()


def is_shared(keys: pl.Series) -> pl.Series:
    """Tell which keys occur twice. Few do, and sorting finds those faster than a hash table."""
    ordered = np.sort(keys.to_numpy())
    shared = ordered[1:][ordered[1:] == ordered[:-1]]
    return keys.is_in(pl.Series(shared).implode()) if len(shared) else keys.is_null()


def split(records: pl.DataFrame, chosen: pl.Series | pl.Expr) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give the records that are not chosen, and those that are."""
    marked = chosen if isinstance(chosen, pl.Series) else records.select(chosen).to_series()
    mask = marked.fill_null(False)
    if mask.all():
        return records.clear(), records
    if not mask.any():
        return records, records.clear()
    return records.filter(~mask), records.filter(mask)


def without_rows(records: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    """Leave out the rows with some numbers."""
    keep = np.ones(len(records), bool)
    keep[rows.to_numpy()] = False
    return records.filter(keep) if len(rows) else records
