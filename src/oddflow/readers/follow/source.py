"""What every source of live records offers."""

import logging
import time
from abc import ABC, abstractmethod

from oddflow.readers.follow.cursors import Position
from oddflow.readers.logs.parser import LogParser
from oddflow.readers.logs.report import FileReport
from oddflow.readers.records import Records
from oddflow.units import count_text

logger = logging.getLogger("oddflow")

_WARNING_SECONDS = 60
_MOST_TOLD = 10


class Source(ABC):
    """Gives records as they come, and can say where it has got to."""

    ended = False
    passes = 0  # How often it has got to the end of what was waiting.
    listed_bytes = unread_bytes = 0  # Of the files in its present pass.

    def __init__(self) -> None:
        self.bad_rows = 0
        self._untold, self._first_untold, self._next_warning = 0, "", 0.0
        self.passed_over: dict[str, str] = {}  # Why, for the first few files.

    @abstractmethod
    def read(self, wait: float) -> Records | None:
        """Give some records, perhaps none, or None if nothing came in about `wait` seconds."""

    @abstractmethod
    def position(self) -> Position:
        """Give what is needed to carry on after the last record that was read."""

    @abstractmethod
    def close(self) -> None: ...

    def warn_of_bad_rows(self, *, now: bool = False) -> None:
        """Say what has been skipped, at most once a minute."""
        if self._untold and (now or time.monotonic() >= self._next_warning):
            logger.warning(
                "Skipped %s (%s)", count_text(self._untold, "bad row"), self._first_untold
            )
            self._untold, self._next_warning = 0, time.monotonic() + _WARNING_SECONDS

    def _parse(self, parser: LogParser, lines: bytes) -> Records:
        records, report = parser.feed(lines), parser.report
        if report.bad_rows and not report.format and parser.headers.why_not_flows:
            self._mention(report.name, f"{report.name}: {parser.headers.why_not_flows}.")
            parser.report = FileReport(report.name, lines=report.lines)
        elif report.bad_rows:
            self._skip(report.bad_rows, f"{report.name} {report.describe_bad_rows()}")
            parser.report = FileReport(report.name, report.format, lines=report.lines)
        return records

    def _mention(self, name: str, cause: object) -> None:
        """Say why a file is not read, once, and only for the first few."""
        if len(self.passed_over) < _MOST_TOLD and name not in self.passed_over:
            self.passed_over[name] = f"Passing over {cause}"
            logger.info("Passing over %s", cause)

    def _skip(self, count: int, description: str) -> None:
        self._first_untold = self._first_untold if self._untold else description
        self._untold += count
        self.bad_rows += count
