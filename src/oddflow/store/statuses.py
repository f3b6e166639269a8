"""Each incident's status, and the history of its changes.

The model's marks are the verdicts. The database follows them, so that it can be queried.
"""

import sqlite3
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import msgspec

from oddflow.errors import OddflowError
from oddflow.store.database import pack, unpack, upsert
from oddflow.store.incidents import note_revision
from oddflow.store.model_migrations import LAYOUT, migrated_case
from oddflow.triage.cases import Mark

Status = Literal["new", "investigating", "benign", "malicious"]


class ConflictError(OddflowError):
    """Someone else has changed a status since it was shown."""


@dataclass(frozen=True)
class Standing:
    """A status, with its note and any marks that make it a verdict."""

    status: Status = "new"
    note: str = ""
    marks: tuple[Mark, ...] = ()

    @classmethod
    def of(cls, marks: tuple[Mark, ...]) -> "Standing":
        return cls(marks[-1].verdict, marks[-1].note, marks) if marks else cls()


def standing_of(connection: sqlite3.Connection, id_: str) -> Standing:
    row = connection.execute("SELECT status, note, marks FROM statuses WHERE id = ?", [id_])
    return next((_standing(*each) for each in row.fetchall()), Standing())


def shown_status(connection: sqlite3.Connection, id_: str) -> str:
    """Give the status as the queue has it, where what outgrows a benign mark is new again."""
    row = connection.execute("SELECT status FROM queue WHERE id = ?", [id_]).fetchone()
    return str(row[0]) if row else standing_of(connection, id_).status


def stored_marks(connection: sqlite3.Connection) -> list[Mark]:
    rows = connection.execute("SELECT marks FROM statuses WHERE marks IS NOT NULL")
    return [mark for (blob,) in rows for mark in _unpack_marks(blob)]


def differences(connection: sqlite3.Connection, marks: Iterable[Mark]) -> dict[str, Standing]:
    """Give the standings that must change for the database to agree with the marks."""
    rows = connection.execute("SELECT id, marks FROM statuses WHERE marks IS NOT NULL")
    stored = {id_: _unpack_marks(blob) for id_, blob in rows}
    wanted: dict[str, tuple[Mark, ...]] = dict.fromkeys(stored, ())
    for mark in marks:
        wanted[mark.case.id] = (*wanted.get(mark.case.id, ()), mark)
    return {id_: Standing.of(its) for id_, its in wanted.items() if its != stored.get(id_)}


def record_change(
    connection: sqlite3.Connection,
    standings: Mapping[str, Standing],
    who: str,
    undoes: int | None = None,
) -> int:
    """Set some standings as one change, and give its number."""
    (latest,) = connection.execute("SELECT max(change) FROM changes").fetchone()
    change: int = (latest or 0) + 1
    for id_, new in standings.items():
        old = standing_of(connection, id_)
        connection.execute(
            "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?)",
            [change, id_, time.time(), who, new.status, new.note, *_columns(old).values(), undoes],
        )
        upsert(connection, "statuses", "id", {"id": id_} | _columns(new))
        connection.execute("UPDATE incidents SET outgrown = 0 WHERE id = ?", [id_])
        if new.status != "benign":
            unhide = "UPDATE incidents SET hidden_by = NULL WHERE id = ? AND hidden_by = 'marks'"
            connection.execute(unhide, [id_])
    connection.execute("UPDATE changes SET undone = 1 WHERE change = ?", [undoes])
    if standings:
        note_revision(connection)
    return change


def before_change(connection: sqlite3.Connection, change: int) -> dict[str, Standing]:
    """Give the standings that a change replaced, unless a later change still stands on top."""
    rows = connection.execute(
        """
        SELECT incident_id, previous_status, previous_note, previous_marks, undone OR EXISTS (
            SELECT 1 FROM changes AS later
            WHERE later.incident_id = changes.incident_id AND later.change > changes.change
                AND NOT later.undone AND coalesce(later.undoes, 0) <= changes.change
        )
        FROM changes WHERE change = ?
        """,
        [change],
    ).fetchall()
    if not rows:
        raise OddflowError(f"there is no change {change} to undo.")
    if stale := [row[0] for row in rows if row[4]]:
        raise ConflictError(f"The status of {stale[0]} has changed since, so nothing was undone.")
    return {row[0]: _standing(*row[1:4]) for row in rows}


def _columns(standing: Standing) -> dict[str, object]:
    marks = pack({"layout": LAYOUT, "marks": standing.marks}) if standing.marks else None
    return {"status": standing.status, "note": standing.note, "marks": marks}


def _standing(status: Status, note: str, marks: bytes | None) -> Standing:
    return Standing(status, note, _unpack_marks(marks) if marks else ())


def _unpack_marks(blob: bytes) -> tuple[Mark, ...]:
    stored = unpack(blob, dict)
    marks = [m | {"case": migrated_case(m["case"], stored["layout"])} for m in stored["marks"]]
    return msgspec.convert(marks, tuple[Mark, ...])
