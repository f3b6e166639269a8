"""Keeps what is written from being more readable than what it was made from."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

StrPath = str | os.PathLike[str]

PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700


def widest_mode(sources: Iterable[StrPath], target: Path, group: int) -> int:
    """Give the permissions that a file of `group` may have, if it is made from `sources`.

    A source is a file, a folder of files, or ``-``. It is as private as any folder on the way to
    it, apart from those that hide the target too.
    """
    mode, checked = 0o777, set(target.parents)
    for source in _files(sources):
        with suppress(OSError):  # It has been rotated away since it was read.
            if str(source) == "-":
                mode &= _mode_for(os.fstat(0), group, stat.S_IROTH)
                continue
            mode &= _mode_for(source.stat(), group, stat.S_IROTH)
            for folder in set(source.resolve().parents) - checked:
                mode &= _mode_for(folder.stat(), group, stat.S_IXOTH)
                checked.add(folder)
        if mode == stat.S_IRWXU:
            break
    return mode


def _mode_for(status: os.stat_result, group: int, others_bit: int) -> int:
    """Say which classes of the target's users have a right, given as its bit for others."""
    members_may, others_may = status.st_mode & others_bit << 3, status.st_mode & others_bit
    if members_may and others_may:
        return 0o777
    return 0o770 if members_may and status.st_gid == group else 0o700


def _files(sources: Iterable[StrPath]) -> Iterator[Path]:
    """List what a reader of these would read: through links, but not hidden names."""
    waiting, seen = list(map(Path, sources)), set[Path]()
    while waiting:
        if str(path := waiting.pop()) == "-" or not path.is_dir():
            yield path
        elif (folder := path.resolve()) not in seen:
            seen.add(folder)
            with suppress(OSError):
                waiting += [each for each in folder.iterdir() if not each.name.startswith(".")]
