"""The recent records that a watch judges, within fixed limits.

No one clock decides what is recent, since sensors disagree and rows are misdated. Time is cut into
slots, and the window reaches back from wherever records have lately been arriving.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Array
from oddflow.readers.records import FLOW, NAME_COLUMNS, Records, RecordType
from oddflow.readers.schema import END_US, START_US
from oddflow.readers.stitch.repeats import drop_repeats
from oddflow.watch.shedding import guess_conversations, worth_keeping

SLOTS = 24  # In the length of a window.
RECORDS_PER_FLOW = 1.5  # The limit on records of all types, as a multiple of that on flows.
FLOWS_PER_CONVERSATION = 5  # A conversation costs about as much to judge as this many flows.
AFTER_SHEDDING = 0.85  # Of a limit, so that shedding is not needed again at once.
SMALL_TABLE_SHARE = 0.01  # Of the limit on flows. Such a table, as of leases, is never thinned.
FEWEST_IN_A_SLOT = 10  # Fewer records may be strays, and do not show that time has passed.

_MOST_CHUNKS = 16
_SERIAL = pl.col("serial")


@dataclass
class Window:
    """Records in order of arrival, each with a `serial` number.

    It holds `most_flows` flows, and half as many again of all types of record together.
    """

    length: timedelta
    most_flows: int
    records: Records = field(default_factory=Records)
    arrived: int = 0
    shed: int = 0  # Records dropped before their time, to stay within the limits.

    @property
    def span(self) -> int:
        """The length in microseconds."""
        return self.length // timedelta(microseconds=1)

    def add(self, records: Records) -> None:
        def numbered(table: pl.DataFrame) -> pl.DataFrame:
            first, self.arrived = self.arrived, self.arrived + len(table)
            return table.rechunk().with_columns(serial=np.arange(first, self.arrived))

        self.records = Records.concat([self.records, records.map(numbered)])

    def since(self, serial: int) -> Records:
        return self.records.map(lambda table: table[table["serial"].search_sorted(serial) :])

    def before(self, serial: int) -> Records:
        return self.records.map(lambda table: table[: table["serial"].search_sorted(serial)])

    def around(self, serial: int) -> Records:
        """Give the records since `serial`, and the earlier ones within a window of any of them."""
        new, held = (
            self._slots(each)["slot"].to_numpy() for each in (self.since(serial), self.records)
        )
        reach = SLOTS + 2  # So that unbroken traffic leaves nothing out, which would take a copy.
        is_near = new.searchsorted(held - reach) < new.searchsorted(held + reach, "right")
        return self.records.map(lambda table: self._in(table, held[is_near], held))

    def is_overfull(self) -> bool:
        return min(self._room(guess_conversations(self.records[FLOW]))) < 1

    def expire(self) -> None:
        """Drop what is old."""
        slots = self._slots(self.records)
        live, held = _live(slots), slots["slot"].to_numpy()
        self._change(lambda _, table: self._in(table, live, held))

    def trim(self, *, conversations: int = 0, repeats: int = 0) -> None:
        """Drop what is repeated or beyond the limits, given counts from the last judging."""
        if repeats:
            self._change(lambda type_, table: drop_repeats(table) if type_ == FLOW else table)
        if min(self._room(conversations)) < 1:
            size = len(self.records)
            self.expire()
            room = self._room(conversations * len(self.records) // size)
            if min(room) < 1:
                self._shed(*(AFTER_SHEDDING * share for share in room))

    def _room(self, conversations: int) -> tuple[float, float]:
        """Give the share of the records, and of the conversations, for which there is room."""
        size = max(len(self.records[FLOW]), len(self.records) / RECORDS_PER_FLOW, 1)
        return self.most_flows / size, self.most_flows / FLOWS_PER_CONVERSATION / max(
            conversations, 1
        )

    def _shed(self, record_share: float, conversation_share: float) -> None:
        size, small = len(self.records), SMALL_TABLE_SHARE * self.most_flows
        kept = worth_keeping(self.records, int(record_share * size), conversation_share).implode()
        self._change(
            lambda type_, table: (
                table.filter(_SERIAL.is_in(kept))
                if type_ in NAME_COLUMNS or len(table) > small
                else table
            )
        )
        self.shed += size - len(self.records)

    def _change(self, change: Callable[[RecordType, pl.DataFrame], pl.DataFrame]) -> None:
        tables, self.records = dict(self.records.items()), Records()
        for type_, table in tables.items():  # Each old table goes before the next is copied.
            table = change(type_, table)
            tables[type_] = _compacted(table) if table.n_chunks() > _MOST_CHUNKS else table
        self.records = Records(tables)

    def _slot(self, table: pl.DataFrame) -> pl.Expr:
        """A flow belongs to the time when it ended, since that is when it is logged."""
        time = END_US if "duration" in table else START_US
        return (time // max(self.span // SLOTS, 1)).alias("slot")

    def _slots(self, records: Records) -> pl.DataFrame:
        """Give each slot that has records, in order, with their number and their last serial."""
        counts = [
            table.group_by(self._slot(table)).agg(_SERIAL.max(), size=pl.len().cast(pl.Int64))
            for _, table in records.items()
        ]
        empty = pl.DataFrame(schema=dict.fromkeys(("slot", "serial", "size"), pl.Int64))
        together = pl.concat([empty, *counts]).group_by("slot")
        return together.agg(_SERIAL.max(), pl.sum("size")).sort("slot")

    def _in(self, table: pl.DataFrame, slots: Array, held: Array) -> pl.DataFrame:
        if len(slots) == len(held):
            return table
        return table.filter(self._slot(table).is_in(pl.Series(slots).implode()))


def _live(slots: pl.DataFrame) -> Array:
    """Choose the slots within a window before the end of any run of slots that is being filled.

    A slot counts as being filled until a window's worth of others have been filled after it.
    """
    latest_first = slots.sort("serial", descending=True)
    filled = latest_first.filter((pl.col("size") >= FEWEST_IN_A_SLOT).cum_sum() <= SLOTS)
    active, held = np.sort(filled["slot"].to_numpy()), slots["slot"].to_numpy()
    ends = np.append(active[~np.isin(active + 1, active)], np.iinfo(np.int64).max)
    is_live = np.isin(held, active) | (ends[ends.searchsorted(held)] <= held + SLOTS)
    live: Array = held[is_live]
    return live


def _compacted(records: pl.DataFrame) -> pl.DataFrame:
    """Copy into one piece. Text is made anew, or it would keep alive a buffer for every batch."""
    texts = pl.col(pl.String) + "", pl.col(pl.List(pl.String)).list.eval(pl.element() + "")
    return pl.DataFrame(
        [each.to_frame().with_columns(texts).to_series().rechunk() for each in records]
    )
