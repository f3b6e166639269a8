"""The allow list as the app edits it, and what its rules do to stored incidents."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from oddflow.errors import OddflowError
from oddflow.report.text import printable
from oddflow.storage.atomic import atomic_write
from oddflow.storage.locking import locked
from oddflow.store.workspace import Workspace
from oddflow.triage.allow_list import MOST_BYTES, AllowList, today

CAUSE = "the allow list"
LONGEST_RULE = 2_000

_ENDS = pl.Schema(
    dict.fromkeys(("id", "kind", "src_ip", "dst_ip", "dst_name", "protocol"), pl.String())
    | {"dst_port": pl.Int32()}
)


@dataclass(frozen=True)
class Reach:
    """The stored incidents that rules cover, judged by their sample flows."""

    whole: list[str]
    partly: list[str]


class AllowFile:
    """A file that need not exist yet. The watch reads it too, for the traffic in its window."""

    def __init__(self, path: Path, workspace: Workspace) -> None:
        self.path, self._workspace = path, workspace
        self.problem: str | None = None  # Why the file as it stands cannot be used.
        self._applied: object = None
        self._applying = threading.Lock()

    def lines(self) -> list[str]:
        return [_decoded(line) for line in self._read()]

    def add(self, rule: str, note: str) -> None:
        parse_rule(rule)
        line = " ".join(rule.split()) + (f"  # {' '.join(note.split())}" if note.strip() else "")
        self._edit(lambda lines: [*lines, line.encode(errors="replace")])

    def remove(self, line: str) -> None:
        self._edit(lambda lines: [each for each in lines if _decoded(each) != line])

    def reach(self, rules: AllowList) -> Reach:
        if not rules.rules:
            return Reach([], [])
        names = ", ".join(f"ends.{name}" for name in _ENDS.names()[2:])
        sql = f"SELECT id, kind, {names} FROM ends JOIN incidents ON id = incident_id"
        ends = pl.DataFrame(list(map(tuple, self._workspace.query(sql))), _ENDS, orient="row")
        shares = ends.with_columns(share=rules.allows(ends)).group_by("id").agg(pl.mean("share"))
        touched = shares.filter(pl.col("share") > 0)
        return Reach(
            touched.filter(share=1)["id"].to_list(), touched.remove(share=1)["id"].to_list()
        )

    def refresh(self) -> None:
        """Hide and show stored incidents, if the file has changed or a rule may have expired."""
        with self._applying:
            status = self.path.stat() if self.path.exists() else None
            stamp = status and (status.st_ino, status.st_size, status.st_mtime_ns), today()
            if stamp == self._applied:
                return
            try:
                self._apply(AllowList.read(self.path) if status else AllowList(()))
                self.problem = None
            except (OSError, OddflowError) as error:
                self.problem = str(error)
            self._applied = stamp

    def _apply(self, rules: AllowList) -> None:
        covered = set(self.reach(rules).whole)
        causes = dict(map(tuple, self._workspace.query("SELECT id, hidden_by FROM incidents")))
        if hide := [id_ for id_, cause in causes.items() if not cause and id_ in covered]:
            self._workspace.set_hidden(hide, CAUSE)
        if show := [id_ for id_, cause in causes.items() if cause == CAUSE and id_ not in covered]:
            self._workspace.set_hidden(show, None)

    def _edit(self, change: Callable[[list[bytes]], list[bytes]]) -> None:
        """Change the file as it is now, so that edits made elsewhere are kept."""
        try:
            with locked(self.path):
                content = b"".join(line + b"\n" for line in change(self._read()))
                if len(content) > MOST_BYTES:
                    raise OddflowError(f"{self.path} is full, at 1 MiB. Remove some rules first.")
                with atomic_write(self.path, [self._workspace.model]) as stream:
                    stream.write(content)
        except OSError as error:
            raise OddflowError(
                f"cannot save {self.path}: {error.strerror}. Give --allow a file of yours."
            ) from None
        self.refresh()

    def _read(self) -> list[bytes]:
        return self.path.read_bytes().splitlines() if self.path.exists() else []


def parse_rule(rule: str) -> AllowList:
    """Read one rule that a user has typed."""
    if len(rule) > LONGEST_RULE or len(rule.strip().splitlines()) > 1:
        raise OddflowError(f"Give one rule, of at most {LONGEST_RULE:,} characters.")
    try:
        rules = AllowList.parse(rule, "")
    except OddflowError as error:
        problem = str(error).partition(": ")[2]  # One line has no place to name.
        raise OddflowError(problem[:1].upper() + problem[1:]) from None
    if not rules.rules:
        raise OddflowError("That allows nothing: it is empty, a comment, or past its date.")
    return rules


def _decoded(line: bytes) -> str:
    return printable(line.decode("utf-8-sig", "replace").expandtabs())
