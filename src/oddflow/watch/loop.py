"""The watch: read what is new, save it, judge the window, report, and trim."""

import hashlib
import logging
import os
import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from oddflow.detection.results import Incident, ScanResult
from oddflow.errors import OddflowError
from oddflow.readers.follow.files import Files
from oddflow.readers.follow.pipe import Interface, Pipe
from oddflow.readers.follow.source import Source
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.records import FLOW
from oddflow.readers.text.streams import STDIN
from oddflow.storage.atomic import is_stream
from oddflow.storage.locking import locked
from oddflow.store.model import make_state_folder, state_folder
from oddflow.store.recent import keep_recent
from oddflow.units import count_text
from oddflow.watch.alerts import Alerts
from oddflow.watch.detector import ReloadingDetector
from oddflow.watch.journal import Journal
from oddflow.watch.window import Window, clock_of

logger = logging.getLogger("oddflow")

PACE = 1.0  # Seconds from one judging to the next, at least, unless records are piling up.
LONGEST_READ = 1.5
BATCH_SHARE = 4  # A batch is at most about a quarter of the window, in flows and in time.

_WORTH_A_NOTE = 1_000  # Conversations. Before that, a window is bound to look unlike the baseline.
_FULL = (
    "The window is full, so the older flows of busy hosts and one-off contacts now leave it early. "
    "To keep more, raise --max-flows."
)

Report = Callable[[Sequence[Incident]], None]


class Watch:
    """A running watch. Wherever it is killed, the journal holds a state to resume from."""

    def __init__(
        self,
        source: Source,
        judge: ReloadingDetector,
        window: Window,
        alerts: Alerts,
        journal: Journal,
    ) -> None:
        self.source, self.judge, self.window = source, judge, window
        self.alerts, self.journal = alerts, journal
        self.flow_count = self.alert_count = 0
        self.hidden: Mapping[str, int] = {}
        self._judged = 0  # The serial number of the first record that has not been judged.
        self._is_due = True
        self._next_round = 0.0
        self._told: set[str] = set()

    def run(self, report: Report, should_stop: Callable[[], bool]) -> None:
        """Report incidents until the source ends or `should_stop` says so."""
        while not self.source.ended:
            is_last = should_stop()
            self.step(report, hurry=is_last)
            if is_last:
                break
        self.save()

    def step(self, report: Report, *, hurry: bool = False) -> None:
        """Take in one batch. An alert is saved after it is reported, so it cannot be lost."""
        if batches := self._gather(0 if hurry else self._next_round):
            self.window.add(pl.concat(batches))
            self.flow_count += sum(map(len, batches))
            self.save()
        self._next_round = time.monotonic() + PACE * bool(batches)
        self.source.warn_of_bad_rows()
        self._is_due |= self.judge.refresh() or bool(batches)
        if self._is_due and len(self.window.records):
            self._judge(report)
        elif self._is_due and not (hurry or self.source.ended):
            self.judge.warm_up()
        self._is_due = False

    def save(self) -> None:
        notes = {
            "arrived": self.window.arrived,
            "judged": self._judged,
            "position": self.source.position(),
            "alerts": self.alerts.table(),
        }
        self.journal.save(self.window, notes)

    def resume(self, records: pl.DataFrame, notes: dict[str, Any]) -> None:
        """Put back the window: what had been judged is trimmed again, and the rest is not."""
        self._judged = notes["judged"]
        boundary = records["serial"].search_sorted(self._judged)
        self.window.records, self.window.arrived = records[:boundary], notes["arrived"]
        self.window.trim()
        self.window.records = pl.concat([self.window.records, records[boundary:]])
        logger.info(
            "Resuming with %s in the window and %s already reported (--fresh starts over).",
            count_text(len(self.window.records), "flow"),
            count_text(len(self.alerts), "incident"),
        )

    def _gather(self, earliest: float) -> list[pl.DataFrame]:
        batches, size = list[pl.DataFrame](), 0
        began, clock = time.monotonic(), self.window.clock()
        while not self.source.ended:
            now = time.monotonic()
            batch = self.source.read(max(earliest - now, 0) if batches else PACE / 4)
            records = None if batch is None else batch[FLOW]
            if records is not None and len(records):
                batches.append(records)
                size, clock = size + len(records), clock or clock_of(records)
                if clock_of(records) - clock > self.window.span / BATCH_SHARE:
                    break
            is_caught_up = records is None and (now >= earliest or not batches)
            is_full = size >= self.window.most_flows / BATCH_SHARE
            if is_caught_up or is_full or now - began > LONGEST_READ:
                break
        return batches

    def _judge(self, report: Report) -> None:
        result, clock = self.judge(self.window.records.drop("serial")), self.window.clock()
        news, grown = self.alerts.take_in(result, clock)
        keep_recent(grown, self.judge.model_path)  # A mark should be about all that has happened.
        if news:
            report(news)
            self.alert_count += len(news)
        self._judged = self.window.arrived
        self.alerts.forget(clock - self.window.span)
        if news:
            self.save()
        logs = result.logs
        self.window.trim(conversations=logs.conversation_count, repeats=logs.repeated_flows)
        self._remark_on(result)

    def _remark_on(self, result: ScanResult) -> None:
        if result.hidden != self.hidden:
            counts = [f"{count:,} by {cause}" for cause, count in result.hidden.items()]
            logger.info("Incidents hidden in the window: %s.", ", ".join(counts) or "none")
        self.hidden = result.hidden
        notes = {_FULL} if self.window.shed else set()
        notes.update(result.notes if result.logs.conversation_count >= _WORTH_A_NOTE else ())
        for note in notes - self._told:
            logger.warning(note)
        self._told |= notes


@contextmanager
def open_watch(
    path: str,
    judge: ReloadingDetector,
    window: Window,
    *,
    options: ReadOptions | None = None,
    state: Path | None = None,
    fresh: bool = False,
    skip_old: bool = False,
    once: bool = False,
) -> Iterator[Watch]:
    """Start watching a path, or resume where the last watch of it stopped."""
    kind, options = _kind_of(path), options or ReadOptions()
    name = str(Path(path).absolute()) if kind is Files else path
    journal = Journal(_folder_for(name, judge, state, must_exist=kind is Files))
    with locked(journal.folder / "watch"):
        if fresh:
            journal.clear()
        records, notes = journal.load() or (None, {})
        if kind is Files:
            since = time.time() - window.length.total_seconds() if skip_old else 0
            source: Source = Files(
                Path(name), options, notes.get("position"), since=since, once=once
            )
        else:
            source = (Interface if kind is Interface else Pipe)(
                path, options, notes.get("position")
            )
        with closing(source):
            watch = Watch(source, judge, window, Alerts(notes.get("alerts")), journal)
            if records is not None:
                watch.resume(records, notes)
            del records  # The window has them, and must be free to let them go.
            yield watch
        source.warn_of_bad_rows(now=True)


def _folder_for(
    name: str, judge: ReloadingDetector, state: Path | None, *, must_exist: bool
) -> Path:
    """Make the folder for the state of one source."""
    digest = hashlib.blake2b(os.fsencode(name), digest_size=6).hexdigest()
    folder = (state or state_folder(judge.model_path)) / f"watch-{digest}"
    if must_exist and not folder.exists():
        Path(name).stat()  # Only a watch that resumes may find its log in mid-rotation.
    try:
        if not state:
            make_state_folder(judge.model_path)
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OddflowError(
            f"cannot keep the watch's state in {folder.parent}: {error.strerror}. "
            "Give --state a folder that you may write to."
        ) from None
    return folder


def _kind_of(path: str) -> type[Source]:
    if not path:  # As an unset shell variable gives. It would mean the current folder.
        raise OddflowError("the path is empty. Give a file, a folder, an interface or -.")
    if path == STDIN or is_stream(Path(path)):
        return Pipe
    is_interface = not Path(path).exists() and path in {name for _, name in socket.if_nameindex()}
    return Interface if is_interface else Files
