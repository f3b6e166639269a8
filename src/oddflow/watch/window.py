"""The recent records that a watch judges, within fixed limits.

No one clock decides what is recent, since sensors disagree and rows are misdated. Time is cut into
slots, and the window reaches back from wherever records have lately been arriving.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Array
from oddflow.readers.records import FLOW, Records
from oddflow.readers.schema import END_US, START_US
from oddflow.readers.stitch.repeats import drop_repeats
from oddflow.watch.shedding import worth_keeping

SLOTS = 24  # In the length of a window.
FLOWS_PER_CONVERSATION = 5  # A conversation costs about as much to judge as this many flows.
AFTER_SHEDDING = 0.85  # Of a limit, so that shedding is not needed again at once.
SMALL_TABLE_SHARE = 0.01  # Of the limit on flows. Such a table, as of leases, is never thinned.
FEWEST_IN_A_SLOT = 10  # Fewer records may be strays, and do not show that time has passed.
MOST_STRETCHES = 8  # Of time, that are each judged alone after one batch. The rest go together.
MOST_VIEWS = 16  # Of one stretch. Beyond that, each is longer than a window.

_MOST_CHUNKS = 16
_SERIAL = pl.col("serial")


@dataclass
class Window:
    """Records in order of arrival, each with a `serial` number.

    It holds `most_flows` flows, and about half as many other records.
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

    def views(self, serial: int) -> Iterator[Records]:
        """Give sets of records that put each one since `serial` among those within a window of it.

        Live traffic gives one. A backlog gives one for each window of its time, oldest first.
        """
        new, held = self._slots(self.since(serial)), self._slots(self.records)["slot"].to_numpy()
        slots, sizes = new["slot"].to_numpy(), new["size"].to_numpy()
        stretches = np.split(np.arange(len(new)), np.flatnonzero(np.diff(slots) > SLOTS) + 1)
        stretches.sort(key=lambda rows: -sizes[rows].sum())
        for rows in sorted(filter(len, stretches[:MOST_STRETCHES]), key=min):
            pieces = list(_pieces(slots[rows]))
            for number, (first, last) in enumerate(pieces, 1):
                reach = last + SLOTS * (number == len(pieces))  # Late records meet later ones too.
                yield self._in(held[(first - SLOTS <= held) & (held <= reach)], held)
        if strays := stretches[MOST_STRETCHES:]:
            yield self._in(slots[np.concatenate(strays)], held)

    def trim(self, *, conversations: int = 0, repeats: int = 0) -> None:
        """Drop what is old, repeated or beyond the limits, given counts from the last judging."""
        slots = self._slots(self.records)
        tables = dict(self._in(_live(slots), slots["slot"].to_numpy()).items())
        self.records = Records()  # Lets each old table go before the next is copied.
        if repeats and FLOW in tables:
            tables[FLOW] = drop_repeats(tables[FLOW])
        others = 2 * sum(len(table) for type_, table in tables.items() if type_ != FLOW)
        room = self.most_flows / FLOWS_PER_CONVERSATION / max(conversations, 1)
        for type_, table in tables.items():
            share = self.most_flows / (len(table) if type_ == FLOW else others)
            is_small = type_ != FLOW and len(table) <= SMALL_TABLE_SHARE * self.most_flows
            if min(share, room) < 1 and not is_small:
                most = int(AFTER_SHEDDING * share * len(table))
                kept = worth_keeping(type_, table, most, AFTER_SHEDDING * room)
                self.shed += len(table) - int(kept.sum())
                table = table.filter(kept)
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

    def _in(self, slots: Array, held: Array) -> Records:
        if len(slots) == len(held):
            return self.records
        wanted = pl.Series(slots).implode()
        return self.records.map(lambda table: table.filter(self._slot(table).is_in(wanted)))


def _pieces(slots: Array) -> Iterator[tuple[int, int]]:
    """Cut rising slots into runs of about a window, and give the first and last of each."""
    length = max(SLOTS, (slots[-1] - slots[0]) // MOST_VIEWS)
    while len(slots):
        piece, slots = np.split(slots, [slots.searchsorted(slots[0] + length, "right")])
        yield piece[0], piece[-1]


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
