"""Records to look back at, in Parquet files of whole hours that the database lists.

A file counts once the transaction that lists it has ended, so a crash never shows a record twice.
One process writes to an archive, and any number may query it.
"""

import io
import secrets
import sqlite3
import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate
from typing import NamedTuple

import polars as pl

from oddflow.errors import OddflowError
from oddflow.readers.records import FLOW, RECORD_TYPES, Records, RecordType
from oddflow.readers.schema import FLOW_SCHEMA, START_US
from oddflow.readers.stitch.keys import connection_hash
from oddflow.storage.atomic import atomic_write
from oddflow.storage.permissions import PRIVATE_FILE
from oddflow.store.database import Database
from oddflow.store.locations import make_private_folder
from oddflow.units import DAY_US, HOUR_US, microseconds, moment

FILE_ROWS = 200_000  # Quiet hours share a file until it has this many records.
MOST_SMALL_FILES = 8
GRACE_SECONDS = 60

RECORD_KEY = connection_hash() ^ START_US.hash(1)  # Finds a record that has since changed.

_ROW_GROUP = 32_768


@dataclass(frozen=True)
class ArchiveLimits:
    """Records leave, in the order in which they were stored, when either limit is passed."""

    days: float = 30  # Since they were stored, so that old logs and wrong clocks lose nothing.
    gigabytes: float = 5

    def __post_init__(self) -> None:
        if not (self.days > 0 and self.gigabytes > 0):
            raise OddflowError("the archive's limits, in days and gigabytes, must be above 0.")


class Usage(NamedTuple):
    rows: int
    bytes: int
    start: datetime | None
    end: datetime | None


class ArchiveFile(NamedTuple):
    """A row of the table `archive`."""

    file: str
    type: str
    start: int
    end: int
    rows: int
    bytes: int
    stored: float
    is_evidence: bool = False
    retired: float | None = None


class Archive:
    """The archive of one state folder."""

    def __init__(self, database: Database, limits: ArchiveLimits) -> None:
        self.limits, self.folder = limits, database.path.with_name("archive")
        self._database = database

    def scan(
        self, type_: RecordType, since: datetime | None = None, until: datetime | None = None
    ) -> pl.LazyFrame:
        """Give the records that start from `since` to `until`. Collect them within a minute."""
        low = microseconds(since) if since else -(2**63)
        high = microseconds(until) if until else 2**63 - 1
        files = self._files("type = ? AND end >= ? AND start <= ?", type_.name, low, high)
        records = self._scan(type_, files)
        return records.filter(START_US.is_between(low, high)) if since or until else records

    def usage(self) -> Usage:
        sums = "coalesce(sum(rows), 0), coalesce(sum(bytes), 0), min(start), max(end)"
        rows, size, *ends = self._database.query(
            f"SELECT {sums} FROM archive WHERE retired IS NULL"
        )[0]
        start, end = (None if time is None else moment(time) for time in ends)
        return Usage(rows, size, start, end)

    def write(self, records: Records) -> list[ArchiveFile]:
        """Write files, which are no part of the archive until they are given to `add`."""
        return [
            file
            for type_, table in records.items()
            for file in self._write(type_, table, time.time())
        ]

    def without(self, type_: RecordType, records: pl.DataFrame) -> list[ArchiveFile]:
        """Write files again without some records, and give the new and the retired for `add`."""
        changes = list[ArchiveFile]()
        starts, keys = records.select(START_US, RECORD_KEY.alias("key"))
        for file in self._files("type = ?", type_.name) if len(records) else ():
            if starts.is_between(file.start, file.end).any():
                is_gone = RECORD_KEY.is_in(keys.implode())
                changes += self._rewritten([file], ~is_gone, is_evidence=file.is_evidence)
        return changes

    def add(self, connection: sqlite3.Connection, files: Sequence[ArchiveFile]) -> None:
        connection.executemany("REPLACE INTO archive VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", files)

    def tidy(self) -> None:
        """Join small files, apply the limits, and delete what no query can still be reading."""
        groups: dict[tuple[str, float], list[ArchiveFile]] = {}
        for file in self._files("rows < ? AND NOT is_evidence", FILE_ROWS):
            day = file.stored * 1e6 // DAY_US  # Joined across days, they would never grow old.
            groups.setdefault((file.type, day), []).append(file)
        for files in groups.values():
            if len(files) > MOST_SMALL_FILES:
                # They are joined in memory, so take only the first few that fill a file.
                count = bisect_left(list(accumulate(file.rows for file in files)), FILE_ROWS) + 1
                self._commit(self._rewritten(files[:count], pl.lit(True)))
        for file in self._beyond_limits():
            self._commit(self._rewritten([file], self._is_evidence(file), is_evidence=True))
        sql, cutoff = "FROM archive WHERE retired <= ?", [time.time() - GRACE_SECONDS]
        if expired := self._database.query(f"SELECT file {sql}", cutoff):
            for (name,) in expired:
                (self.folder / name).unlink(missing_ok=True)
            with self._database.transaction() as connection:
                connection.execute(f"DELETE {sql}", cutoff)

    def reconcile(self) -> None:
        """Delete files that a crash left unlisted, and forget those that someone has deleted."""
        listed = {name for (name,) in self._database.query("SELECT file FROM archive")}
        present = {path.name for path in self.folder.glob("*")}
        for name in present - listed:
            (self.folder / name).unlink()
        with self._database.transaction() as connection:
            missing = [[name] for name in listed - present]
            connection.executemany("DELETE FROM archive WHERE file = ?", missing)

    def _files(self, condition: str, *values: object) -> list[ArchiveFile]:
        sql = f"SELECT * FROM archive WHERE retired IS NULL AND {condition} ORDER BY stored, start"
        return [ArchiveFile(*row) for row in self._database.query(sql, values)]

    def _scan(self, type_: RecordType, files: Sequence[ArchiveFile]) -> pl.LazyFrame:
        if not files:
            return pl.LazyFrame(schema=_schema(type_))
        return pl.scan_parquet(
            [self.folder / each.file for each in files],
            schema=_schema(type_),
            glob=False,
            missing_columns="insert",
            extra_columns="ignore",
        )

    def _write(
        self, type_: RecordType, table: pl.DataFrame, stored: float
    ) -> Iterator[ArchiveFile]:
        make_private_folder(self.folder)
        schema = _schema(type_)
        for part in _by_hour(table.select(schema.names()).cast(schema)):
            start, end = part.select(START_US.min(), START_US.max().alias("end")).row(0)
            name = f"{type_.name}-{moment(start):%Y-%m-%dT%H}-{secrets.token_hex(6)}.parquet"
            # A query for one host then passes over most row groups by their statistics.
            part = part.sort("src_ip", maintain_order=True) if "src_ip" in part else part
            with atomic_write(self.folder / name, mode=PRIVATE_FILE) as stream:
                size = stream.write(_parquet(part))
            yield ArchiveFile(name, type_.name, start, end, len(part), size, stored)

    def _rewritten(
        self, files: Sequence[ArchiveFile], keep: pl.Expr, *, is_evidence: bool = False
    ) -> list[ArchiveFile]:
        """Copy some records of these files to new ones. Give those, and these as retired."""
        type_ = RECORD_TYPES[files[0].type]
        new = self._write(type_, self._scan(type_, files).filter(keep).collect(), files[-1].stored)
        retired = [each._replace(retired=time.time()) for each in files]
        return [*(each._replace(is_evidence=is_evidence) for each in new), *retired]

    def _commit(self, files: Sequence[ArchiveFile]) -> None:
        with self._database.transaction() as connection:
            self.add(connection, files)

    def _beyond_limits(self) -> Iterator[ArchiveFile]:
        files = self._files("NOT is_evidence")
        excess = sum(file.bytes for file in files) - self.limits.gigabytes * 1e9
        for file in files:
            if excess > 0 or time.time() - file.stored > self.limits.days * DAY_US / 1e6:
                excess -= file.bytes
                yield file

    def _is_evidence(self, file: ArchiveFile) -> pl.Expr:
        """Tell which of a file's records belong to an incident that has been given a status."""
        type_ = RECORD_TYPES[file.type]
        # The look-up, certificate or lease that explains a connection comes before it.
        rows = self._database.query(
            """
            SELECT src_ip, dst_ip, episodes.start - :lead AS start, episodes.end AS end, id
            FROM statuses JOIN incidents USING (id) JOIN episodes ON incident_id = id
            WHERE status != 'new' AND episodes.start - :lead <= :end AND episodes.end >= :start
            """,
            {"start": file.start, "end": file.end, "lead": 0 if type_ == FLOW else DAY_US},
        )
        return pl.any_horizontal(False, *(self._belongs_to(row, type_) for row in rows))

    def _belongs_to(self, incident: sqlite3.Row, type_: RecordType) -> pl.Expr:
        during = START_US.is_between(incident["start"], incident["end"])
        # A look-up goes to a resolver, so only flows are narrowed to a known source's destination.
        sides = ("src_ip", "dst_ip") if type_ == FLOW or not incident["src_ip"] else ("src_ip",)
        ends = [pl.col(s) == incident[s] for s in sides if incident[s] and s in type_.schema]
        if not ends and "src_ip" in type_.schema:  # Many to many: keep those of its samples.
            sql = "SELECT value FROM mentions WHERE incident_id = ?"
            named = [value for (value,) in self._database.query(sql, [incident["id"]])]
            ends = [pl.col("src_ip").is_in(named)]
        return pl.all_horizontal(during, *ends)


def _schema(type_: RecordType) -> pl.Schema:
    return FLOW_SCHEMA if type_ == FLOW else type_.schema


def _by_hour(table: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Cut records at the ends of hours, into parts of at least `FILE_ROWS` and a remainder."""
    table = table.sort("start")
    hours = table.select(START_US // HOUR_US).to_series().to_numpy()
    first = 0
    while first < len(table):
        stop = int(hours.searchsorted(hours[min(first + FILE_ROWS, len(table)) - 1], "right"))
        yield table[first:stop]
        first = stop


def _parquet(table: pl.DataFrame) -> bytes:
    table.write_parquet(buffer := io.BytesIO(), compression="lz4", row_group_size=_ROW_GROUP)
    return buffer.getvalue()
