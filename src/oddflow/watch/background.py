"""A watch in a thread, which fills a workspace with incidents, stories and records."""

import logging
import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Self

from oddflow.detection.results import Coverage
from oddflow.errors import OddflowError
from oddflow.readers.follow.files import Files
from oddflow.readers.logs.options import ReadOptions
from oddflow.storage.locking import BusyError, locked
from oddflow.store.checkpoint import Checkpoint
from oddflow.store.workspace import Workspace
from oddflow.watch.detector import ReloadingDetector
from oddflow.watch.loop import Watch
from oddflow.watch.opening import open_source, source_type
from oddflow.watch.window import Window

logger = logging.getLogger("oddflow")

RETRY_SECONDS = 5.0
MOST_WARNINGS = 10

# One state for any paths, so that a log is not stored again when it is named in another way.
_NAME = "serve"


@dataclass(frozen=True)
class Progress:
    """How far a background watch has got, since it was started."""

    records: int = 0
    bytes_read: int = 0
    bytes_total: int = 0  # Of the files that were new or changed when they were last listed.
    caught_up: bool = False  # Any backlog is judged and stored. The latest traffic may still wait.
    bad_rows: int = 0
    error: str | None = None  # Why it has stopped. It tries again every few seconds.
    notes: tuple[str, ...] = ()  # The latest warnings, and the files that are not read.
    coverage: Coverage | None = None  # Of the window when it was last judged.


class _Warnings(logging.Handler):
    """Keeps the latest that one thread logs, for those who do not see the terminal."""

    def __init__(self, thread: threading.Thread) -> None:
        super().__init__(logging.WARNING)
        self.addFilter(lambda record: record.thread == thread.ident)
        self.latest: tuple[str, ...] = ()

    def emit(self, record: logging.LogRecord) -> None:
        # An error is shown for as long as it lasts, and compiling is soon over.
        if record.levelno == logging.WARNING and record.module != "jit":
            self.latest = tuple(dict.fromkeys((record.getMessage(), *self.latest)))[:MOST_WARNINGS]


class BackgroundWatch:
    """Follows `paths` inside a ``with`` block, beginning with all that they already hold."""

    def __init__(
        self,
        paths: Sequence[str | Path],
        workspace: Workspace,
        detector: ReloadingDetector,
        *,
        options: ReadOptions | None = None,
        hours: float = 24,
        most_flows: int = 1_000_000,
    ) -> None:
        self._paths, self._workspace, self._detector = list(map(str, paths)), workspace, detector
        self._options, self._limits = options, (timedelta(hours=hours), most_flows)
        self._watch: Watch | None = None
        self._idle = Progress()
        self._stop, self._lock = threading.Event(), ExitStack()
        self._thread = threading.Thread(target=self._run, name="oddflow watch", daemon=True)
        self._warnings = _Warnings(self._thread)

    def __enter__(self) -> Self:
        for path in self._paths:
            if source_type(path) is Files:
                Path(path).stat()
        try:
            self._lock.enter_context(locked(self._workspace.folder / _NAME, wait=False))
        except BusyError:
            if self._paths:
                raise OddflowError(
                    f"another `oddflow serve` is using {self._workspace.model}. Stop it, give "
                    "another --model, or give no LOG to look at what it stores."
                ) from None
            self._idle = Progress(caught_up=True)
            return self
        logger.addHandler(self._warnings)
        self._lock.callback(logger.removeHandler, self._warnings)
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        """Finish the round in hand."""
        self._stop.set()
        with self._lock:
            if self._thread.is_alive():
                self._thread.join()

    @property
    def progress(self) -> Progress:
        if not (watch := self._watch):
            return self._idle
        source = watch.source
        return Progress(
            records=watch.record_count,
            bytes_read=source.listed_bytes - source.unread_bytes,
            bytes_total=source.listed_bytes,
            caught_up=watch.is_caught_up,
            bad_rows=source.bad_rows,
            notes=(*self._warnings.latest, *source.passed_over.copy().values()),
            coverage=watch.coverage,
        )

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                self._follow()
                return
            except Exception as error:  # The app stays up, and says what is wrong.
                if str(error) != self._idle.error:
                    is_expected = isinstance(error, OSError | OddflowError)
                    logger.error("Cannot go on reading: %s", error, exc_info=not is_expected)
                self._idle, self._watch = replace(self.progress, error=str(error)), None
            self._stop.wait(RETRY_SECONDS)

    def _follow(self) -> None:
        database, archive = self._workspace.database, self._workspace.archive
        checkpoint = Checkpoint(database, _NAME)
        archive.reconcile()
        saved = checkpoint.load()
        position = saved.position if saved else None
        with closing(open_source(self._paths, self._options, position, captures=True)) as source:
            window = Window(*self._limits)
            watch = Watch(source, self._detector, window, checkpoint, database, archive=archive)
            if saved:
                watch.resume(saved)
            self._watch = watch
            watch.run(lambda news: None, self._stop.is_set)
            while not self._stop.wait(1):  # A pipe has ended, but marks and rules still change.
                watch.step(lambda news: None)
