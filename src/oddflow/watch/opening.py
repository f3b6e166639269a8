"""Starting a watch, or resuming it: its source, its lock and its state."""

import hashlib
import logging
import os
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from oddflow.errors import OddflowError
from oddflow.readers.follow.cursors import Position
from oddflow.readers.follow.files import Files
from oddflow.readers.follow.interface import Interface
from oddflow.readers.follow.pipe import Pipe
from oddflow.readers.follow.source import Source
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.text.streams import STDIN
from oddflow.storage.atomic import StrPath, is_stream
from oddflow.storage.locking import locked
from oddflow.store.checkpoint import Checkpoint
from oddflow.store.database import DamagedStateError, Database
from oddflow.store.locations import DATABASE, make_private_folder, state_folder
from oddflow.store.version_1 import remove_watch
from oddflow.watch.detector import ReloadingDetector
from oddflow.watch.loop import Watch
from oddflow.watch.notify import Notifier
from oddflow.watch.window import Window

logger = logging.getLogger("oddflow")


@contextmanager
def open_watch(
    path: str,
    detector: ReloadingDetector,
    window: Window,
    *,
    options: ReadOptions | None = None,
    state: Path | None = None,
    fresh: bool = False,
    skip_old: bool = False,
    once: bool = False,
    notify: Sequence[str] = (),
) -> Iterator[Watch]:
    """Start watching a path, or resume where the last watch of it stopped."""
    is_file = source_type(path) is Files
    path = str(Path(path).absolute()) if is_file else path
    name = f"watch-{hashlib.blake2b(os.fsencode(path), digest_size=6).hexdigest()}"
    folder = state or state_folder(detector.model_path)
    if is_file and not (folder / name).exists():
        Path(path).stat()  # Only a watch that resumes may find its log in mid-rotation.
    try:
        if not state:
            make_private_folder(folder)
        make_private_folder(folder / name)
    except OSError as error:
        raise OddflowError(
            f"cannot keep the watch's state in {folder}: {error.strerror}. "
            "Give --state a folder that you may write to."
        ) from None
    with ExitStack() as stack:
        stack.enter_context(locked(folder / name / "watch"))
        database = stack.enter_context(closing(_open_database(folder, fresh=fresh)))
        findings = state and _database_beside(detector.model_path)
        findings = stack.enter_context(closing(findings or database))
        checkpoint = Checkpoint(database, name)
        if fresh:
            remove_watch(folder / name)
            checkpoint.clear()
        checkpoint.import_version_1(folder / name, path)
        saved = checkpoint.load()
        since = time.time() - window.length.total_seconds() if skip_old else 0
        position = saved.position if saved else None
        source = open_source([path], options, position, since=since, once=once)
        stack.enter_context(closing(source))
        notifier = stack.enter_context(Notifier(notify, database, name)) if notify else None
        watch = Watch(source, detector, window, checkpoint, findings, notifier=notifier)
        if saved:
            watch.resume(saved)
        yield watch
    source.warn_of_bad_rows(now=True)


def open_source(
    paths: Sequence[str],
    options: ReadOptions | None,
    position: Position | None,
    **file_options: float,
) -> Source:
    """Follow files and folders, or else one pipe or interface."""
    options, position = options or ReadOptions(), position or Position()
    types = {source_type(path) for path in paths} - {Files}
    if not types:
        absolute = [Path(path).absolute() for path in paths]
        return Files(absolute, options, position, **file_options)  # type: ignore[arg-type]
    if len(paths) > 1:
        raise OddflowError("a pipe or an interface cannot be followed together with other logs.")
    return (Interface if Interface in types else Pipe)(paths[0], options, position)


def source_type(path: str) -> type[Source]:
    if not path:  # As an unset shell variable gives. It would mean the current folder.
        raise OddflowError("the path is empty. Give a file, a folder, an interface or -.")
    if path == STDIN or is_stream(Path(path)):
        return Pipe
    is_interface = not Path(path).exists() and path in {name for _, name in socket.if_nameindex()}
    return Interface if is_interface else Files


def _open_database(folder: Path, *, fresh: bool) -> Database:
    try:
        database = Database(folder)
        if fresh:
            database.check()
        return database
    except DamagedStateError:
        if not fresh:
            raise
    for path in folder.glob(f"{DATABASE}*"):
        path.replace(path.with_name(f"damaged-{path.name}"))
    logger.warning("Moved the damaged database to %s.", folder / f"damaged-{DATABASE}")
    return Database(folder)


def _database_beside(model: StrPath) -> Database | None:
    """Open the database in which `mark` looks for ids, if the model's folder may be written to."""
    try:
        return Database(make_private_folder(state_folder(model)))
    except (OSError, OddflowError) as error:
        logger.info("To mark incidents, use their JSON lines and not their ids: %s", error)
        return None
