"""Which records a full window keeps, so that slow beacons outlast busy hosts and one-off visits."""

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Array
from oddflow.kernels.groups import Groups, key_of
from oddflow.readers.records import CERTIFICATE, FLOW, HANDSHAKE, LEASE, LOOKUP, REQUEST, RecordType
from oddflow.readers.schema import START_US
from oddflow.readers.stitch.keys import host_pair_hash
from oddflow.units import HOUR_US

KEPT_PER_PAIR = 128  # Thinning always leaves a pair this many records: enough for a rhythm.
MOST_VISITS = 16
VISIT_US = HOUR_US // 12

# The two parties of a record, where they are not its two addresses.
_PAIRS = {
    LOOKUP: pl.struct("src_ip", pl.col("query").str.extract(r"([^.]*\.[^.]*)$")).hash(),
    HANDSHAKE: pl.struct("src_ip", pl.coalesce("server_name", "dst_ip")).hash(),
    REQUEST: pl.struct("src_ip", pl.coalesce("host", "dst_ip")).hash(),
    CERTIFICATE: pl.col("certificate").hash(),
    LEASE: pl.col("src_ip").hash(),
}
# In a one-way reply the service is the source port.
_SERVICE = pl.when("one_way").then(pl.min_horizontal("src_port", "dst_port")).otherwise("dst_port")


def worth_keeping(
    type_: RecordType, records: pl.DataFrame, most_records: int, conversation_share: float
) -> Array:
    """Choose at most `most_records`, which make up at most that share of the conversations."""
    keys = records.select(
        pair=_PAIRS.get(type_, host_pair_hash()),
        service=_SERVICE if type_ == FLOW else pl.lit(0),
        visit=START_US // VISIT_US,
    )
    pairs = Groups(keys["pair"])
    order, offsets = pairs.sort(np.arange(len(records)))
    depth = np.empty(len(records), np.int64)  # How many later records the pair has.
    depth[order] = np.repeat(offsets[1:], np.diff(offsets)) - np.arange(len(records)) - 1
    kept = depth < _deepest(depth, most_records)

    def distinct(column: str) -> Array:
        firsts = Groups(keys.select(key_of("pair", column)).to_series()).first_row
        return np.bincount(pairs.of_row[firsts], minlength=len(pairs))

    # A pair may stay quiet for longer the more often it has come back.
    serials = records["serial"].to_numpy()
    visits = distinct("visit").clip(1, MOST_VISITS)
    ranked = np.argsort((serials[-1] - serials[order[offsets[1:] - 1]]) / visits, kind="stable")
    conversations = np.cumsum(distinct("service")[ranked])
    fits = np.empty(len(pairs), bool)
    fits[ranked] = (np.cumsum(pairs.total(kept)[ranked]) <= most_records) & (
        conversations <= np.ceil(conversation_share * conversations[-1])
    )
    result: Array = kept & fits[pairs.of_row]
    return result


def _deepest(depth: Array, most_records: int) -> int:
    """Find how many records each pair may keep, so that the busy ones take only their share."""
    floor = max(min(KEPT_PER_PAIR, most_records // 2), 1)  # So that any one pair fits.
    within = np.cumsum(np.bincount(depth, minlength=floor))
    room = max(most_records, within[floor - 1] + most_records // 2)
    return int(np.searchsorted(within, room, "right"))
