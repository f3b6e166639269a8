"""The SQLite database in a state folder. Any number of threads and processes may share it."""

import json
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from oddflow.errors import OddflowError
from oddflow.storage.locking import locked
from oddflow.storage.permissions import PRIVATE_FILE
from oddflow.store.locations import DATABASE
from oddflow.store.schema import MIGRATIONS

Value = TypeVar("Value")
Parameters = Sequence[Any] | Mapping[str, Any]

BUSY_SECONDS = 60  # How long a writer waits for another.

_PRAGMAS = ("journal_mode = WAL", "synchronous = FULL", f"journal_size_limit = {4 << 20}")


class DamagedStateError(OddflowError):
    """The database cannot be read."""


class Database:
    """Opens the database in `folder`, making it or bringing it up to date."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / DATABASE
        self._idle: list[sqlite3.Connection] = []
        try:
            with locked(self.path):
                if not self.path.exists():  # SQLite gives its side files the same mode.
                    self.path.touch(PRIVATE_FILE)
                self._migrate()
        except BaseException:
            self.close()
            raise

    def query(self, sql: str, parameters: Parameters = ()) -> list[sqlite3.Row]:
        with self.connection() as connection:
            return connection.execute(sql, parameters).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Write alone. When the block ends all of it is on disk, or after an error none is."""
        with self.connection() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        """Lend a connection, and word SQLite's errors."""
        try:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._connect()
            try:
                yield connection
            finally:
                self._idle.append(connection)
        except (sqlite3.DatabaseError, zlib.error, msgspec.DecodeError) as error:
            if isinstance(error, sqlite3.OperationalError):
                raise OddflowError(
                    f"{self.path}: {error}. Check that its disk has room, and may be written to."
                ) from error
            if isinstance(error, sqlite3.ProgrammingError | sqlite3.IntegrityError):
                raise
            raise DamagedStateError(
                f"{self.path} is damaged: {error}. Restore it, or start over by deleting it or "
                "with `watch --fresh`. The marks are safe in the model."
            ) from error

    def check(self) -> None:
        """Read every page, and raise if one is damaged."""
        with self.connection() as connection:
            if connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise sqlite3.DatabaseError("it fails SQLite's check")

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path, BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            for pragma in (*_PRAGMAS, "foreign_keys = ON"):
                connection.execute(f"PRAGMA {pragma}")
        except sqlite3.Error:
            connection.close()
            raise
        connection.row_factory = sqlite3.Row
        return connection

    def _migrate(self) -> None:
        with self.connection() as connection:
            connection.execute("CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY)")
        applied = {name for (name,) in self.query("SELECT name FROM migrations")}
        if applied - MIGRATIONS.keys():
            raise OddflowError(f"{self.path} was made by a later oddflow. Upgrade oddflow.")
        for name, migrate in MIGRATIONS.items():
            if name not in applied:
                with self.transaction() as connection:
                    migrate(connection, self.path.parent)
                    connection.execute("INSERT INTO migrations VALUES (?)", [name])


def pack(value: object) -> bytes:
    """Serialise dataclasses and plain values for a BLOB column."""
    return zlib.compress(msgspec.msgpack.encode(value, enc_hook=_as_python), 1)


def unpack(blob: bytes, type_: type[Value]) -> Value:
    """Undo `pack`. A field that has been added since takes its default."""
    return msgspec.msgpack.decode(zlib.decompress(blob), type=type_, strict=False)


def upsert(connection: sqlite3.Connection, table: str, key: str, row: Mapping[str, Any]) -> None:
    """Add a row, or set these columns of the one that has its key."""
    names = ", ".join(row)
    connection.execute(
        f"INSERT INTO {table} ({names}) VALUES ({', '.join('?' * len(row))}) ON CONFLICT ({key}) "
        f"DO UPDATE SET ({names}) = ({', '.join(f'excluded.{name}' for name in row)})",
        list(row.values()),
    )


def set_setting(connection: sqlite3.Connection, name: str, value: object) -> None:
    upsert(connection, "settings", "name", {"name": name, "json": json.dumps(value)})


def _as_python(number: Any) -> Any:
    """Convert one of NumPy's."""
    return number.item()
