"""Writes a file so that a reader, or the morning after a crash, finds it whole: old or new."""

import errno
import glob
import os
import secrets
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from oddflow.storage.permissions import PRIVATE_FILE, widest_mode
from oddflow.storage.permissions import StrPath as StrPath

if sys.platform != "win32":
    import fcntl


@contextmanager
def atomic_write(
    path: StrPath, made_from: Iterable[StrPath] = (), mode: int | None = None
) -> Iterator[BinaryIO]:
    """Give a binary stream whose content replaces `path` once the block ends without an error.

    A symbolic link is followed, and an existing file keeps its permissions, less any that would
    make it more readable than the files that it is `made_from`. A device, a pipe or an open
    descriptor such as ``/dev/stdout`` cannot be replaced, and is written to directly.
    """
    path = Path(path)
    if is_stream(path):
        with path.open("ab") as stream:
            yield stream
        return
    check_writable(path)
    target = path.resolve()
    _sweep_abandoned(target)
    partial = target.with_name(f"{_partial_prefix(target)}{secrets.token_hex(4)}.partial")
    try:
        with _replacing(target, partial, list(made_from), mode) as stream:
            yield stream
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: StrPath, text: str, made_from: Iterable[StrPath] = ()) -> None:
    """Write `text` atomically, as UTF-8."""
    with atomic_write(path, made_from) as stream:
        stream.write(text.encode(errors="backslashreplace"))


def check_writable(path: StrPath) -> None:
    """Raise the error that writing `path` would, so that long work can fail before it starts."""
    path = Path(path)
    if is_stream(path):
        return
    target = path.resolve()
    if target.is_dir():
        problem = errno.EISDIR
    elif not target.parent.is_dir():
        problem = errno.ENOENT
    elif not all(os.access(each, os.W_OK) for each in (target, target.parent) if each.exists()):
        problem = errno.EACCES
    else:
        return
    raise OSError(problem, os.strerror(problem), str(path))


def is_stream(path: Path) -> bool:
    """Tell whether `path` is a device, a pipe or a name for an open descriptor."""
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return False
    if not stat.S_ISREG(mode):
        return not stat.S_ISDIR(mode)
    # Under `> file`, /dev/stdout leads to an ordinary file that the shell still holds open.
    while path.parent.resolve() != Path("/dev/fd").resolve():
        if not path.is_symlink():
            return False
        path = path.parent / path.readlink()
    return True


@contextmanager
def _replacing(
    target: Path, partial: Path, sources: list[StrPath], mode: int | None
) -> Iterator[BinaryIO]:
    if mode is None and (sources or target.exists()):
        mode = _usual_mode(target, partial)
    first = 0o666 if mode is None else PRIVATE_FILE
    with open(partial, "xb", 0, opener=lambda name, flags: os.open(name, flags, first)) as file:
        _claim(file.fileno())
        if mode is not None:
            _copy_owner(target, partial)
            with suppress(PermissionError):  # Some file systems have no modes.
                partial.chmod(mode & widest_mode(sources, target, partial.stat().st_gid))
        # A second handle, so that the caller may close it, as a text wrapper does.
        with open(file.fileno(), "wb", closefd=False) as stream:
            yield stream
        os.fsync(file.fileno())
        if sys.platform == "win32":  # It cannot rename an open file.
            file.close()
        partial.replace(target)
    _sync_folder(target.parent)


def _usual_mode(target: Path, probe: Path) -> int:
    """Give the target's mode, or else that of a new file. Asking for the umask would change it."""
    if target.exists():
        return stat.S_IMODE(target.stat().st_mode)
    probe.touch(exist_ok=False)
    mode = stat.S_IMODE(probe.stat().st_mode)
    probe.unlink()
    return mode


def _copy_owner(target: Path, partial: Path) -> None:
    if sys.platform != "win32" and target.exists():
        old = target.stat()
        with suppress(OSError):  # Only root may give a file away; a member may set its group.
            os.chown(partial, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)


def _sync_folder(folder: Path) -> None:
    """Make the rename survive a power cut, where the file system allows it."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _partial_prefix(target: Path) -> str:
    return f".{target.name[:50]}.oddflow-"


def _claim(descriptor: int) -> bool:
    """Try to lock a partial file. The lock ends with its process, however that ends."""
    if sys.platform != "win32":  # There, an open file cannot be deleted in any case.
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


def _sweep_abandoned(target: Path) -> None:
    """Delete what killed writers left beside `target`."""
    for partial in target.parent.glob(f"{glob.escape(_partial_prefix(target))}*.partial"):
        with suppress(OSError):
            status = partial.stat()
            if not status.st_size and time.time() - status.st_mtime < 60:
                continue  # Its writer may be just about to claim it.
            with partial.open("r+b") as file:
                abandoned = _claim(file.fileno())
            if abandoned:
                partial.unlink()
