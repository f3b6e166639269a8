"""Lets one process at a time read, change and rewrite a file."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from oddflow.errors import OddflowError
from oddflow.storage.atomic import StrPath, check_writable
from oddflow.storage.permissions import PRIVATE_FILE

logger = logging.getLogger("oddflow")


class BusyError(OddflowError):
    """Another process has the lock."""


@contextmanager
def locked(path: StrPath, *, wait: bool = True) -> Iterator[None]:
    """Hold the lock on `path`, waiting for it if another writer has it.

    Readers need no lock, as writes are atomic. The lock is an empty hidden file beside `path`,
    and the operating system releases it when its holder dies.
    """
    check_writable(path)
    target = Path(path).resolve()
    mode = target.stat().st_mode & 0o666 if target.exists() else PRIVATE_FILE
    lock = FileLock(target.with_name(f".{target.name}.lock"), mode=mode, thread_local=False)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        if not wait:
            raise BusyError(f"another process is using {path}.") from None
        logger.info("Waiting for another process to finish with %s.", path)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
