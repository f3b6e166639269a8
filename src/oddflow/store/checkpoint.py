"""A watch's state in the database: its window, its place in the logs and its alerts.

They are saved in one transaction, so they always agree. A save writes little but what is new.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import polars as pl

from oddflow.readers.follow.cursors import Cursor, ListingState, Position
from oddflow.readers.records import FLOW, RECORD_TYPES, Records, RecordType
from oddflow.store import version_1
from oddflow.store.database import Database, pack, unpack, upsert

Item = TypeVar("Item")

LARGEST_SEGMENT = 100_000  # Segments are joined up to this many records.


@dataclass(frozen=True)
class Alert:
    """One episode of an incident or a story, which has been reported."""

    name: str  # The id that a scan of the window gives it.
    id: str  # The id under which it was first reported.
    severity: int  # The worst so far, as a place in `SEVERITIES`.
    start: int
    end: int
    traces: tuple[str, ...] = ()  # Its kind and sample conversations, by which it is recognised.


@dataclass
class WatchState:
    """Records are in order of arrival, and have a `serial` number that counts across types."""

    records: Records = field(default_factory=Records)
    arrived: int = 0  # The next serial number.
    judged: int = 0  # The serial number of the first record that has not been judged.
    position: Position = field(default_factory=Position)
    alerts: list[Alert] = field(default_factory=list)


class Segment(NamedTuple):
    """The records with serial numbers from `first` to before `stop`, when there were `size`."""

    first: int
    stop: int
    size: int


class Checkpoint:
    """Loads and saves the watch of this name, which the caller has locked."""

    def __init__(self, database: Database, name: str) -> None:
        self.database, self.name = database, name
        self._segments: dict[str, list[Segment]] = {}
        self._cursors, self._alerts = _Rows("cursors", name, Cursor), _Rows("alerts", name, Alert)

    def load(self) -> WatchState | None:
        """Give the saved state. Some of its records may since have left the window."""
        with self.database.connection() as connection:
            row = connection.execute("SELECT * FROM watches WHERE name = ?", [self.name]).fetchone()
            if not row:
                return None
            position = unpack(row["position"], Position)
            return WatchState(
                Records.concat(self._load_segments(connection)),
                row["arrived"],
                row["judged"],
                replace(position, cursors=self._cursors.load(connection)),
                self._alerts.load(connection),
            )

    @contextmanager
    def saving(self, state: WatchState) -> Iterator[sqlite3.Connection]:
        """Save the state together with what the block writes. After an error, load it again."""
        with self.database.transaction() as connection:
            row = {"name": self.name, "arrived": state.arrived, "judged": state.judged}
            position = pack(replace(state.position, cursors=[]))
            upsert(connection, "watches", "name", row | {"position": position})
            self._cursors.save(connection, state.position.cursors)
            self._alerts.save(connection, state.alerts)
            for type_ in RECORD_TYPES.values():
                self._save_segments(connection, type_, state)
            yield connection

    def clear(self) -> None:
        with self.database.transaction() as connection:
            connection.execute("DELETE FROM watches WHERE name = ?", [self.name])

    def import_version_1(self, folder: Path, path: str) -> None:
        """Take over the files in which the first release kept its watch of `path`."""
        if stopped := version_1.stopped_watch(folder):
            self.clear()
            with Checkpoint(self.database, self.name).saving(_from_version_1(*stopped, path)):
                pass
            version_1.remove_watch(folder)

    def _load_segments(self, connection: sqlite3.Connection) -> Iterator[Records]:
        sql = "SELECT * FROM segments WHERE watch = ? ORDER BY first"
        for _, name, first, stop, size, blob in connection.execute(sql, [self.name]):
            self._segments.setdefault(name, []).append(Segment(first, stop, size))
            try:
                table = pl.read_ipc_stream(blob)
            except (OSError, pl.exceptions.PolarsError) as error:
                raise sqlite3.DatabaseError("a part of the window cannot be read") from error
            yield _conformed(RECORD_TYPES[name], table)

    def _save_segments(
        self, connection: sqlite3.Connection, type_: RecordType, state: WatchState
    ) -> None:
        table, old = state.records[type_], self._segments.get(type_.name, [])
        serials = table["serial"] if len(table) else pl.Series(dtype=pl.Int64)
        new = _plan(old, serials, state.arrived)
        key = self.name, type_.name
        for segment in set(old) - set(new):
            sql = "DELETE FROM segments WHERE watch = ? AND type = ? AND first = ?"
            connection.execute(sql, [*key, segment.first])
        for segment in set(new) - set(old):
            records = table.slice(serials.search_sorted(segment.first), segment.size)
            # The oldest layout writes only these rows' text, and not every buffer that they share.
            blob = records.write_ipc_stream(
                None, compression="lz4", compat_level=pl.CompatLevel.oldest()
            ).getbuffer()
            sql = "INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?)"
            connection.execute(sql, [*key, *segment, blob])
        self._segments[type_.name] = new


class _Rows(Generic[Item]):
    """A list in a table, of which a save writes only the items that have come or gone."""

    def __init__(self, table: str, watch: str, type_: type[Item]) -> None:
        self._table, self._watch, self._type = table, watch, type_
        self._rowids: dict[Item, int | None] = {}

    def load(self, connection: sqlite3.Connection) -> list[Item]:
        sql = f"SELECT item, rowid FROM {self._table} WHERE watch = ? ORDER BY rowid"
        rows = connection.execute(sql, [self._watch])
        self._rowids = {unpack(blob, self._type): rowid for blob, rowid in rows}
        return list(self._rowids)

    def save(self, connection: sqlite3.Connection, items: Iterable[Item]) -> None:
        wanted = dict.fromkeys(items)
        gone = [[self._rowids.pop(item)] for item in self._rowids.keys() - wanted.keys()]
        connection.executemany(f"DELETE FROM {self._table} WHERE rowid = ?", gone)
        for item in wanted:
            if item not in self._rowids:
                sql = f"INSERT INTO {self._table} VALUES (?, ?)"
                self._rowids[item] = connection.execute(sql, [self._watch, pack(item)]).lastrowid


def _plan(saved: list[Segment], serials: pl.Series, arrived: int) -> list[Segment]:
    """Add a segment, drop or rewrite those that are mostly trimmed, and join small ones."""
    bounds = [end for each in saved for end in each[:2]]
    bounds += [saved[-1].stop if saved else 0, arrived]
    rows_before = dict(zip(bounds, serials.search_sorted(pl.Series(bounds)), strict=True))

    def renewed(first: int, stop: int) -> Segment:
        return Segment(first, stop, rows_before[stop] - rows_before[first])

    planned: list[Segment] = []
    for segment in [*saved, renewed(*bounds[-2:])]:
        now = renewed(segment.first, segment.stop)
        if not now.size:
            continue
        segment = segment if 2 * now.size > segment.size else now
        # Joining only those of like size writes each record a few times at most.
        while planned and planned[-1].size <= min(2 * segment.size, LARGEST_SEGMENT - segment.size):
            segment = renewed(planned.pop().first, segment.stop)
        planned.append(segment)
    return planned


def _conformed(type_: RecordType, table: pl.DataFrame) -> Records:
    """Give stored records today's columns."""
    schema = pl.Schema({**type_.schema, "serial": pl.Int64()})
    columns = [pl.col(name) if name in table else pl.lit(None).alias(name) for name in schema]
    return Records({type_: table.select(columns).cast(schema)})


def _from_version_1(flows: list[pl.DataFrame], notes: Mapping[str, Any], path: str) -> WatchState:
    saved, position = notes["position"], Position()
    if "listing" in saved:
        cursors = [Cursor(**row) for row in saved["cursors"].iter_rows(named=True)]
        # It took DNS, TLS and HTTP logs for foreign ones.
        position.cursors = [cursor for cursor in cursors if not cursor.is_foreign]
        listing = saved["listing"]
        position.listings[path] = ListingState(listing["since"], listing["settled"].tolist())
    position.parser = saved.get("parser")
    alerts = [
        Alert(name, id_, severity, seen, seen, tuple(traces))
        for name, id_, severity, _, seen, traces in notes["alerts"].iter_rows()
    ]
    records = Records.concat(_conformed(FLOW, table) for table in flows)
    return WatchState(records, notes["arrived"], notes["judged"], position, alerts)
