"""Lets one process at a time read, change and rewrite a file."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from oddflow.storage.atomic import StrPath, check_writable

logger = logging.getLogger("oddflow")


@contextmanager
def locked(path: StrPath) -> Iterator[None]:
    """Hold the lock on `path`, waiting for it if another writer has it.

    Readers need no lock, as writes are atomic. The lock is an empty hidden file beside `path`,
    and the operating system releases it when its holder dies.
    """
    check_writable(path)
    target = Path(path).resolve()
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    try:
        lock.acquire(timeout=1)
    except Timeout:
        logger.info("Waiting for another process to finish with %s.", path)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
