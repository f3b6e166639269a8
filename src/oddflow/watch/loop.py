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
        self.is_caught_up = False
        self._judged = 0  # The serial number of the first record that has not been judged.
        self._is_new = True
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
        with self._pacing.round(has_records=bool(len(batch))):
            if len(batch):
                self.is_caught_up = False
                self.flow_count += len(batch[FLOW])
                self.record_count += len(batch)
                self.window.add(batch)
                del batch
                self._save()
            self.source.warn_of_bad_rows()
            has_new_rules = self.detector.refresh()
            if self._is_new and not len(self.window.records) and not (hurry or self.source.ended):
                self.detector.warm_up()
            if has_new_rules or self._is_new:
                self._judge(0, report)
            elif self._judged < self.window.arrived and (hurry or self._is_due(first)):
                self._judge(self._judged, report)
            elif first == self.window.arrived and self._archive and self._pacing.is_time_to_tidy():
                self._archive.tidy()
        self._is_new = False
        self.is_caught_up |= self._judged == self.window.arrived and not self.source.unread_bytes

    def _gather(self, hurry: bool) -> Records:
        batches, size = list[Records](), 0
        began, passes = time.monotonic(), self.source.passes
        earliest = 0 if hurry else self._pacing.next_round
        while not self.source.ended and size < self.window.most_flows / BATCHES_PER_WINDOW:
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

    def _is_due(self, first: int) -> bool:
        """Tell whether to judge the window now, given the first serial of the latest batch.

        Judging a large window is costly, so it waits its turn unless a glance shows something.
        """
        window = self.window
        is_piling_up = window.arrived - self._judged >= window.most_flows / BATCHES_PER_WINDOW
        if is_piling_up or self.source.ended or self._pacing.is_rested():
            return True
        if first == window.arrived:
            return False
        latest = window.since(first - GLANCE_RECORDS)
        if BATCHES_PER_WINDOW * len(latest) > len(window.records):
            return True
        glimpsed = {
            f"{each.id} {each.severity}"
            for each in self.detector(latest, quick=True) or ()
            if each.severity != "low" and not self.alerts.covers(each)
        }.difference(self._glimpsed)
        self._glimpsed += glimpsed
        return bool(glimpsed)

    def _judge(self, first: int, report: Report) -> None:
        """Judge the records from serial `first` on. An alert is saved after it is reported."""
        news, conversations, repeats = list[Incident | Story](), 0, 0
        with self._pacing.judging():
            for view in self.window.views(first):
                if (result := self.detector(view)) is None:
                    continue
                if found := self._news_in(result):
                    report(found)
                    news += found
                    self.alert_count += len(found)
                conversations = max(conversations, result.logs.conversation_count)
                repeats += result.logs.repeated_flows
                self._remark_on(result)
                del view
            files = write_since(self._judged, self.window, self._archive) if self._archive else []
            self._judged = self.window.arrived
            self._save(news, files)
            self.window.trim(conversations=conversations, repeats=repeats)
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
