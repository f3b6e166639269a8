"""The recent records that a watch judges, within fixed limits."""

from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np
import polars as pl

from oddflow.kernels.groups import Array, Groups, key_of
from oddflow.readers.schema import END_US, RECORD_SCHEMA
from oddflow.readers.stitch.dedupe import drop_repeats, host_pair_hash
from oddflow.units import HOUR_US

WINDOW_SCHEMA = pl.Schema({**RECORD_SCHEMA, "serial": pl.Int64()})

FLOWS_PER_CONVERSATION = 5  # A conversation costs about as much to judge as this many flows.
AFTER_SHEDDING = 0.85  # Of a limit, so that shedding is not needed again at once.
DEPTH = 128  # Records of a pair of hosts that thinning always leaves: enough for a rhythm.
MOST_VISITS = 16
VISIT = HOUR_US // 12
_CLOCK_RECORDS = 1_001
_MOST_CHUNKS = 16

_START = pl.col("start").dt.epoch("us")


@dataclass
class Window:
    """Records in order of arrival, each with a `serial` number."""

    length: timedelta
    most_flows: int
    records: pl.DataFrame = field(default_factory=WINDOW_SCHEMA.to_frame)
    arrived: int = 0
    shed: int = 0  # Records dropped before their time, to stay within the limits.

    @property
    def span(self) -> int:
        """The length in microseconds."""
        return self.length // timedelta(microseconds=1)

    def add(self, records: pl.DataFrame) -> None:
        serial = np.arange(self.arrived, self.arrived + len(records))
        self.records = pl.concat([self.records, records.rechunk().with_columns(serial=serial)])
        self.arrived += len(records)

    def clock(self) -> int:
        """Give the traffic's present, which late rows and rows with a wrong date do not move."""
        return clock_of(self.records)

    def trim(self, *, conversations: int = 0, repeats: int = 0) -> None:
        """Drop what is old, repeated or beyond the limits, given counts from the last judging."""
        records = drop_repeats(self.records) if repeats else self.records
        is_live = records.select(self.clock() - self.span <= END_US).to_series()
        if is_live.sum() < 0.98 * len(records):  # A few are not worth copying all the others.
            records = records.filter(is_live)
        room = self.most_flows / FLOWS_PER_CONVERSATION / max(conversations, 1)
        if len(records) > self.most_flows or room < 1:
            kept = _worth_keeping(
                records, int(AFTER_SHEDDING * self.most_flows), AFTER_SHEDDING * room
            )
            self.shed += len(records) - int(kept.sum())
            records = records.filter(kept)
        self.records = records  # Lets the old ones go before more are copied.
        if records.n_chunks() > _MOST_CHUNKS:
            self.records = _compacted(records)


def clock_of(records: pl.DataFrame) -> int:
    """Give the median end of the last records to arrive, in microseconds."""
    return int(records.tail(_CLOCK_RECORDS).select(END_US.median()).item() or 0)


def _compacted(records: pl.DataFrame) -> pl.DataFrame:
    """Copy into one piece. Text is made anew, or it would keep alive a buffer for every batch."""
    return pl.DataFrame(
        [(each + "" if each.dtype == pl.String else each).rechunk() for each in records]
    )


def _worth_keeping(records: pl.DataFrame, most_records: int, conversation_share: float) -> Array:
    """Choose records so that slow beacons outlast both busy pairs of hosts and one-off visits."""
    pair = host_pair_hash()
    # In a one-way reply the service is the source port.
    lower = pl.min_horizontal("src_port", "dst_port")
    service = pl.when("one_way").then(lower).otherwise("dst_port")
    keys = records.select(pair=pair, service=service, slot=_START // VISIT)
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
    quiet = (serials[-1] - serials[order[offsets[1:] - 1]]) / distinct("slot").clip(1, MOST_VISITS)
    ranked = np.argsort(quiet, kind="stable")
    conversations = np.cumsum(distinct("service")[ranked])
    fits = np.empty(len(pairs), bool)
    fits[ranked] = (np.cumsum(pairs.total(kept)[ranked]) <= most_records) & (
        conversations <= conversation_share * conversations[-1]
    )
    result: Array = kept & fits[pairs.of_row]
    return result


def _deepest(depth: Array, most_records: int) -> int:
    """Find how many records each pair may keep, so that the busy ones take only their share."""
    within = np.cumsum(np.bincount(depth, minlength=DEPTH))
    room = max(most_records, within[DEPTH - 1] + most_records // 2)
    return int(np.searchsorted(within, room, "right"))
