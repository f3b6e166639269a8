"""Which files may have something new: those of a folder, or a log and its rotated copies."""

import os
import re
import sys
import time
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple

from oddflow.errors import OddflowError
from oddflow.readers.follow.cursors import ListingState, storable
from oddflow.readers.logs.inputs import list_files

_MOST_HELD, _HELD_SECONDS = 16, 60
_MOST_ACTIVE = 200  # The newest files, which are checked between listings.


class Entry(NamedTuple):
    """A file as it was when it was listed."""

    name: str
    path: str  # What to open, which for a file that has lost its name is a descriptor.
    status: os.stat_result

    @property
    def stamp(self) -> int:
        """A number that changes when the file does, but not when it is renamed."""
        facts = b"%d %d %d" % (self.status.st_ino, self.status.st_size, self.status.st_mtime_ns)
        return int.from_bytes(blake2b(facts, digest_size=8).digest())


class Listing:
    """Finds changed files. Those last changed before `since`, in seconds, do not count."""

    def __init__(self, path: Path, since: float, saved: ListingState | None) -> None:
        self.path = path
        if saved is None and not path.is_dir():
            since = min(path.stat().st_mtime, time.time())  # Leaves out earlier rotations.
        self._since = saved.since if saved else since
        self._settled: set[int] = set(saved.settled if saved else ())
        self._unreadable: set[int] = set()  # Not saved, so that a restart tries them again.
        self._held: dict[int, tuple[str, int]] = {}  # The name and descriptor of each inode.
        self._active: list[Entry] = []
        self._next_listing = 0.0

    def changed(self) -> list[Entry]:
        """List the files that are not settled, oldest first."""
        if (began := time.monotonic()) >= self._next_listing:
            entries = self._list()
            # A folder with a year of logs is slow to list, so that gets a tenth of the time.
            self._next_listing = began + 10 * (time.monotonic() - began)
        else:
            entries = _entries([entry.path for entry in self._active])
        entries = self._departed(entries) + entries
        return [
            e for e in entries if e.stamp not in self._settled and e.stamp not in self._unreadable
        ]

    def settle(self, entry: Entry) -> None:
        """Note that a file has been read as it was, unless another had just taken its name."""
        with suppress(OSError):
            if Path(entry.path).stat().st_ino == entry.status.st_ino:
                self._settled.add(entry.stamp)

    def set_aside(self, entry: Entry) -> None:
        """Leave a file that cannot be read until it changes."""
        self._unreadable.add(entry.stamp)

    def hold(self, entry: Entry, descriptor: int) -> None:
        """Keep a log open, so that its end can be read even if it is moved away or deleted."""
        inode = os.fstat(descriptor).st_ino
        if sys.platform != "win32":  # There, an open file cannot be rotated at all.
            is_held = inode in self._held
            self._held[inode] = (
                self._held.pop(inode) if is_held else (entry.name, os.dup(descriptor))
            )
        if len(self._held) > _MOST_HELD:
            self._release(next(iter(self._held)))

    def state(self) -> ListingState:
        return ListingState(self._since, list(self._settled))

    def close(self) -> None:
        for inode in list(self._held):
            self._release(inode)

    def _list(self) -> list[Entry]:
        try:
            paths = self._in_folder() if self.path.is_dir() else self._with_rotations()
        except (FileNotFoundError, OddflowError):  # It is empty, or is being rearranged.
            paths = []
        if not paths:
            return []
        entries = [
            entry
            for entry in _entries(paths)
            if entry.status.st_mtime >= self._since or entry.path == str(self.path)
        ]
        self._active = entries[-_MOST_ACTIVE:]
        stamps = {entry.stamp for entry in self._departed(entries) + entries}
        self._settled &= stamps
        self._unreadable &= stamps
        return entries

    def _in_folder(self) -> list[str]:
        return [
            str(path)
            for path in list_files(self.path)
            if not path.name.startswith("nfcapd.current")
        ]

    def _with_rotations(self) -> list[str]:
        """Name conn.log, and the likes of conn.log.1.gz and conn.2025-03-04-10-00-00.log."""
        name, stem, suffix = map(re.escape, (self.path.name, self.path.stem, self.path.suffix))
        rotated = re.compile(rf"{name}([._-].*)?|{stem}[._-]\d[\d._:T-]*{suffix}(\.\w+)?")
        return [str(path) for path in self.path.parent.iterdir() if rotated.fullmatch(path.name)]

    def _departed(self, listed: list[Entry]) -> list[Entry]:
        """Give the open logs that are no longer listed, and close those that are finished."""
        departed = []
        for inode in self._held.keys() - {entry.status.st_ino for entry in listed}:
            name, descriptor = self._held[inode]
            entry = Entry(name, f"/dev/fd/{descriptor}", os.fstat(descriptor))
            if entry.stamp in self._settled and time.time() - entry.status.st_ctime > _HELD_SECONDS:
                self._release(inode)
            else:
                departed.append(entry)
        return departed

    def _release(self, inode: int) -> None:
        os.close(self._held.pop(inode)[1])


def _entries(paths: list[str]) -> list[Entry]:
    entries = []
    for path in paths:
        with suppress(FileNotFoundError):
            status = Path(path).stat()
            # Alerts that are written into the watched folder must not come back as flows.
            if S_ISREG(status.st_mode) and not os.path.samestat(status, os.fstat(1)):
                entries.append(Entry(storable(path), path, status))
    return sorted(entries, key=lambda entry: (entry.status.st_mtime_ns, entry.name))
