"""The watch: read what is new, save it, judge the window, report, and trim."""

import logging
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence

from oddflow.detection.results import Coverage, Incident, ScanResult, Story
from oddflow.readers.follow.source import Source
from oddflow.readers.records import FLOW, Records
from oddflow.store.archive import Archive, ArchiveFile
from oddflow.store.checkpoint import Checkpoint, WatchState
from oddflow.store.database import Database
from oddflow.store.findings import save_result
from oddflow.units import count_text
from oddflow.watch.alerts import Alerts
from oddflow.watch.archiving import write_since
from oddflow.watch.detector import ReloadingDetector
from oddflow.watch.notify import Notifier
from oddflow.watch.pacing import Pacing
from oddflow.watch.window import Window

logger = logging.getLogger("oddflow")

LONGEST_READ_SECONDS = 1.5  # Of live logs. A backlog is read until a batch is full.
POLL_SECONDS = 0.25
BATCHES_PER_WINDOW = 4
GLANCE_RECORDS = 4_000  # The earlier arrivals that are scanned with the newest ones, at a glance.

_FEWEST_FOR_NOTES = 1_000  # Conversations. With fewer, a window is bound to look unusual.
_FULL = (
    "The window is full, so the older flows of busy hosts and one-off contacts now leave it early. "
    "To keep more, raise --max-flows."
)

Report = Callable[[Sequence[Incident | Story]], None]


class Watch:
    """A running watch. Wherever it is killed, the checkpoint holds a state to resume from.

    `findings` is the database for incidents, which under ``--state`` is not the checkpoint's.
    """

    def __init__(
        self,
        source: Source,
        detector: ReloadingDetector,
        window: Window,
        checkpoint: Checkpoint,
        findings: Database,
        *,
        archive: Archive | None = None,
        notifier: Notifier | None = None,
    ) -> None:
        self.source, self.detector, self.window = source, detector, window
        self.checkpoint, self.alerts = checkpoint, Alerts(window.span)
        self._findings, self._archive, self._notifier = findings, archive, notifier
        self.flow_count = self.record_count = self.alert_count = 0
        self.hidden: Mapping[str, int] = {}
        self.coverage: Coverage | None = None  # Of the last judging.
        self._warned_of = set[str]()
        self.is_caught_up = False  # No backlog waits to be read or judged.
        self._is_behind = False  # It is reading a backlog.
        self._batch_size = window.most_flows / BATCHES_PER_WINDOW
        self._judged = 0  # The serial number of the first record that has not been judged.
        self._is_new = True
        self._is_stale = True  # The whole window has yet to be judged by the present rules.
        self._pacing = Pacing()
        self._glimpsed = deque[str](maxlen=1_000)  # So that a harmless habit hurries nothing twice.

    def resume(self, saved: WatchState) -> None:
        """Put back the window: what had been judged is trimmed again, and the rest is not."""
        window, self._judged = self.window, saved.judged
        window.records, window.arrived, saved.records = saved.records, saved.arrived, Records()
        window.records, waiting = window.before(saved.judged), window.since(saved.judged)
        window.trim()
        window.records = Records.concat([window.records, waiting])
        self.alerts = Alerts(window.span, saved.alerts)
        logger.info(
            "Resuming with %s in the window and %s already reported%s.",
            count_text(len(window.records[FLOW]), "flow"),
            count_text(len(self.alerts), "incident"),
            "" if self._archive else " (--fresh starts over)",
        )

    def run(self, report: Report, should_stop: Callable[[], bool]) -> None:
        """Report incidents until the source ends or `should_stop` says so."""
        while not self.source.ended:
            is_last = should_stop()
            self.step(report, hurry=is_last)
            if is_last:
                break
        self._save()

    def step(self, report: Report, *, hurry: bool = False) -> None:
        """Take in one batch, and judge the window if that is due."""
        first, batch = self.window.arrived, self._gather(hurry)
        was_behind, self._is_behind = self._is_behind, len(batch) >= self._batch_size
        with self._pacing.round(has_records=bool(len(batch))):
            if len(batch):
                self.is_caught_up &= not self._is_behind
                self.flow_count += len(batch[FLOW])
                self.record_count += len(batch)
                if self._judged == first:  # Not before, so that a folder at rest is judged whole.
                    self.window.expire()
                self.window.add(batch)
                del batch
                self._save()
            self.source.warn_of_bad_rows()
            has_new_rules = self.detector.refresh()
            if self._is_new and not len(self.window.records) and not (hurry or self.source.ended):
                self.detector.warm_up()
            self._is_stale |= has_new_rules
            is_waiting = self._is_stale or self._judged < self.window.arrived
            if is_waiting and (hurry or self._is_due(first, was_behind)):
                self._judge(0 if self._is_stale else self._judged, report)
            elif first == self.window.arrived and self._archive and self._pacing.is_time_to_tidy():
                self._archive.tidy()
        self._is_new = False
        self.is_caught_up |= self._judged == self.window.arrived and not self.source.unread_bytes

    def _gather(self, hurry: bool) -> Records:
        batches, size = list[Records](), 0
        began, passes = time.monotonic(), self.source.passes
        earliest = 0 if hurry else self._pacing.next_round
        while not self.source.ended and size < self._batch_size:
            now = time.monotonic()
            records = self.source.read(max(earliest - now, 0) if size else POLL_SECONDS)
            if records is not None:
                batches.append(records)
                size += len(records)
            is_live = hurry or self.source.passes > passes
            is_late = is_live and now > max(began + LONGEST_READ_SECONDS, earliest)
            if is_late or (records is None and (now >= earliest or not size)):
                break
        return Records.concat(batches)

    def _is_due(self, first: int, was_behind: bool) -> bool:
        """Tell whether to judge the window now, given the first serial of the latest batch.

        A backlog is judged whole if it fits, as a scan would judge it. Judging a large window is
        costly, so live traffic waits its turn unless a glance shows something.
        """
        window = self.window
        if self._is_behind and not self.source.ended:
            return window.is_overfull()
        is_piling_up = was_behind or window.arrived - self._judged >= self._batch_size
        if self._is_stale or is_piling_up or self.source.ended or self._pacing.is_rested():
            return True
        if first == window.arrived:
            return False
        latest = window.since(first - GLANCE_RECORDS)
        if BATCHES_PER_WINDOW * len(latest) > len(window.records):
            return True
        # An attack that is over looks new as it slides out of the glance.
        tables = (table for _, table in window.since(first).items() if "src_ip" in table)
        active = {None, *(source for table in tables for source in table["src_ip"].unique())}
        glimpsed = {
            f"{each.id} {each.severity}"
            for each in self.detector(latest) or ()
            if each.severity != "low" and each.src_ip in active and not self.alerts.covers(each)
        }.difference(self._glimpsed)
        self._glimpsed += glimpsed
        return bool(glimpsed)

    def _judge(self, first: int, report: Report) -> None:
        """Judge the records from serial `first` on. An alert is saved after it is reported."""
        news, logs = list[Incident | Story](), Coverage()
        with self._pacing.judging():
            if (result := self.detector(self.window.around(first))) is not None:
                if news := self._news_in(result):
                    report(news)
                    self.alert_count += len(news)
                self._remark_on(result)
                logs = result.logs
            files = write_since(self._judged, self.window, self._archive) if self._archive else []
            self._judged, self._is_stale = self.window.arrived, False
            self._save(news, files)
            self.window.trim(conversations=logs.conversation_count, repeats=logs.repeated_flows)
        if self.window.shed:
            self._warn(_FULL)
        if self._archive:
            self._archive.tidy()

    def _news_in(self, result: ScanResult) -> list[Incident | Story]:
        """Store a result under the ids that were first reported, and give what is new or worse."""
        result, news = self.alerts.take_in(result)
        with self._findings.transaction() as connection:
            result = save_result(connection, result, self.detector.marks, self.window.span)
        stories = [story for story in result.stories if story.host in news]
        return [*(each for each in result if each.id in news), *stories]

    def _save(
        self, news: Sequence[Incident | Story] = (), files: Sequence[ArchiveFile] = ()
    ) -> None:
        window, archive = self.window, self._archive
        position, alerts = self.source.position(), list(self.alerts)
        state = WatchState(window.records, window.arrived, self._judged, position, alerts)
        with self.checkpoint.saving(state) as connection:
            if archive:
                archive.add(connection, files)
            if self._notifier:
                self._notifier.queue(connection, news)

    def _remark_on(self, result: ScanResult) -> None:
        if result.hidden != self.hidden:
            counts = [f"{count:,} by {cause}" for cause, count in result.hidden.items()]
            logger.info("Incidents hidden in the window: %s.", ", ".join(counts) or "none")
        self.hidden, self.coverage = result.hidden, result.logs
        for note in result.notes if result.logs.conversation_count >= _FEWEST_FOR_NOTES else ():
            self._warn(note)

    def _warn(self, note: str) -> None:
        if note not in self._warned_of:
            self._warned_of.add(note)
            logger.warning(note)
