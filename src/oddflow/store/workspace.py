"""A model together with its database and archive."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from oddflow.detection.results import Incident, Story
from oddflow.storage.atomic import StrPath
from oddflow.storage.locking import locked
from oddflow.storage.permissions import PRIVATE_FILE
from oddflow.store import statuses
from oddflow.store.archive import Archive, ArchiveLimits
from oddflow.store.database import Database, Parameters, set_setting
from oddflow.store.incidents import load_incidents, note_revision
from oddflow.store.locations import default_model, make_private_folder, state_folder
from oddflow.store.model import Model, require_file
from oddflow.store.statuses import Standing
from oddflow.store.stories import load_story

_LOCK = "statuses"
_ELSEWHERE = "model file"  # Who made the marks that arrive with no record of their own.


@dataclass
class Edit:
    """A change of marks and statuses that is being made."""

    model: Model
    standings: dict[str, Standing] = field(default_factory=dict)  # To set, besides by marks.
    undoes: int | None = None
    change: int = 0  # Its number, once it is saved.


class Workspace:
    """All that is kept for one model. Threads may share it."""

    def __init__(self, model: StrPath, limits: ArchiveLimits | None = None) -> None:
        Path(model).stat()  # A mistyped name should leave nothing behind.
        require_file(model)
        self.model, self.folder = Path(model), make_private_folder(state_folder(model))
        self.database = Database(self.folder)
        self.archive = Archive(self.database, ArchiveLimits(**self.setting("archive limits", {})))
        if limits:
            self.set_limits(limits)

    @classmethod
    def open(cls, model: StrPath | None = None, limits: ArchiveLimits | None = None) -> Self:
        """Open a model, or the one in the user's data folder, making it if it does not exist.

        The archive's limits are remembered.
        """
        path = ensure_model(model)
        workspace = cls(path, limits)
        workspace.revision()
        return workspace

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def query(self, sql: str, parameters: Parameters = ()) -> list[sqlite3.Row]:
        return self.database.query(sql, parameters)

    def incident(self, id_: str) -> Incident | None:
        return next(iter(self.incidents([id_])), None)

    def incidents(self, ids: Iterable[str]) -> list[Incident]:
        with self.database.connection() as connection:
            return load_incidents(connection, ids)

    def story(self, host: str) -> Story | None:
        with self.database.connection() as connection:
            return load_story(connection, host)

    def set_limits(self, limits: ArchiveLimits) -> None:
        self.set_setting("archive limits", asdict(limits))
        self.archive.limits = limits

    def set_hidden(self, ids: Iterable[str], cause: str | None) -> None:
        """Hide stored incidents, or show them again. A watch does so only for its window."""
        with self.database.transaction() as connection:
            rows = [(cause, id_) for id_ in ids]
            connection.executemany("UPDATE incidents SET hidden_by = ? WHERE id = ?", rows)
            note_revision(connection)

    def revision(self) -> int:
        """Give a number that grows whenever an incident, a story or a status changes."""
        if self.setting("model stamp") != self._stamp():
            with locked(self.folder / _LOCK):  # Not the model's, which may be read-only.
                self._catch_up()
        return int(self.query("SELECT number FROM revision")[0][0])

    def setting(self, name: str, default: Any = None) -> Any:
        rows = self.query("SELECT json FROM settings WHERE name = ?", [name])
        return json.loads(rows[0][0]) if rows else default

    def set_setting(self, name: str, value: object) -> None:
        with self.database.transaction() as connection:
            set_setting(connection, name, value)

    @contextmanager
    def editing(self, who: str) -> Iterator[Edit]:
        """Change marks and statuses, while every other writer of them waits.

        The model is written first. After a crash the database catches up with it.
        """
        with locked(self.model), locked(self.folder / _LOCK):
            edit = Edit(self._catch_up())
            marks = list(edit.model.marks)
            yield edit
            if edit.model.marks != marks:
                edit.model.write(self.model)
            self._follow(edit, who, self._stamp())

    def _catch_up(self) -> Model:
        """Read the model, and take up any marks that were changed without this database."""
        stamp, model = self._stamp(), Model.read(self.model)
        if self.setting("model stamp") != stamp:
            self._follow(Edit(model), _ELSEWHERE, stamp)
        return model

    def _follow(self, edit: Edit, who: str, stamp: list[int]) -> None:
        with self.database.transaction() as connection:
            standings = statuses.differences(connection, edit.model.marks) | edit.standings
            edit.change = statuses.record_change(connection, standings, who, edit.undoes)
            set_setting(connection, "model stamp", stamp)

    def _stamp(self) -> list[int]:
        status = self.model.stat()
        return [status.st_ino, status.st_size, status.st_mtime_ns]


def ensure_model(model: StrPath | None) -> Path:
    """Give the path of a model, first making one with no baseline if there is none."""
    path = Path(model) if model else default_model()
    if not model:
        make_private_folder(path.parent)
    if not path.exists():
        with locked(path):
            if not path.exists():
                Model().write(path)
                path.chmod(PRIVATE_FILE)  # Its marks will come from logs that are not yet known.
    return path
