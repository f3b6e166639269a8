"""The account of what was read and what was skipped."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from oddflow.errors import OddflowError
from oddflow.readers.formats.base import Format
from oddflow.readers.formats.sensors.suricata import SURICATA
from oddflow.readers.logs.external_tools import CAPTURE
from oddflow.readers.logs.layout import Layout, Mapped, unmatched
from oddflow.readers.logs.unread_columns import overlooked
from oddflow.readers.records import FLOW
from oddflow.readers.text.errors import NoFlowsError, UnknownContentError
from oddflow.units import count_text

logger = logging.getLogger("oddflow")

LINES_SHOWN = 5
# A spreadsheet may save a million empty rows.
MAX_FILLER_LINES = 3_000_000
_FILLER_LINE_BYTES = 64
_FILES_SHOWN = 10
_IF_NO_FLOWS = {
    SURICATA.name: ". Add flow to the types of eve-log in suricata.yaml",
    CAPTURE: ". It has no IP packets",
}


@dataclass
class FileReport:
    """What came of one file, or of one range of its bytes."""

    name: str
    format: str | None = None
    has_flows: bool = False  # It is a log of flows, even if it gave none.
    counts: Counter[str] = field(default_factory=Counter)  # Of records, by the name of their type.
    bad_rows: int = 0
    bad_side_rows: int = 0  # Those that are known not to be flows.
    bad_lines: list[int] = field(default_factory=list)  # The first few.
    problem: str | None = None  # What is wrong with the first bad row.
    cut: bool = False  # A compressed stream or a capture broke off.
    stopped_by: str | None = None  # The error that ended the reading of a log with no flows.
    passed_over: str | None = None  # Why the file was not used.
    unmatched: list[str] = field(default_factory=list)  # Columns that were mapped in vain.
    overlooked: dict[str, str] = field(default_factory=dict)  # Columns that may be worth mapping.
    lines: int = 0
    filler: int = 0  # Lines that are blank, bad or headers. A long one counts as several.
    continues: bool = False  # This range follows another of the same file.

    @property
    def records(self) -> int:
        return self.counts.total()

    def add_header(self, names: Sequence[str], layouts: Sequence[Layout], mapped: Mapped) -> None:
        for layout in layouts:
            self.add_records(layout.format, 0)
            if layout.format.record_type is FLOW:
                self.unmatched, self.overlooked = (
                    unmatched(names, mapped),
                    overlooked(layout, names, mapped),
                )

    def add_records(self, format_: Format, count: int) -> None:
        is_flow = format_.record_type is FLOW
        if not self.format or (is_flow and not self.has_flows):
            self.format = format_.name
        self.has_flows |= is_flow
        self.counts += {format_.record_type.name: count}

    def add_filler(self, lines: int, size: int) -> None:
        self.filler += lines + size // _FILLER_LINE_BYTES

    def refuse_filler(self) -> None:
        """Stop reading a file that goes on and on with next to nothing in it."""
        if self.filler > MAX_FILLER_LINES + 10 * self.records:
            first = f" ({self.describe_bad_rows()})" if self.bad_rows else ""
            raise (OddflowError if self.format else UnknownContentError)(
                f"nearly all of the first {self.lines:,} lines are blank or are not rows"
                f"{first}. Repair the file or leave it out"
            )

    def add_bad_rows(self, lines: Iterable[int], count: int, problem: str | None) -> None:
        """Count bad rows, given the numbers of the first ones after the lines read so far."""
        self.bad_rows += count
        self.bad_lines = [*self.bad_lines, *(self.lines + line for line in lines)][:LINES_SHOWN]
        self.problem = self.problem or problem

    def extend(self, later: "FileReport") -> None:
        """Add the account of the lines that come next in the file."""
        if not self.format or (later.has_flows and not self.has_flows):
            self.format = later.format
        self.has_flows |= later.has_flows
        self.cut |= later.cut
        self.add_bad_rows(later.bad_lines, later.bad_rows, later.problem)
        self.counts = self.counts + later.counts
        self.bad_side_rows += later.bad_side_rows
        self.filler += later.filler
        self.lines += later.lines

    def describe_bad_rows(self) -> str:
        """Say where the bad rows are and what is wrong with the first."""
        first, *others = self.bad_lines
        more = ", ..." if self.bad_rows > len(self.bad_lines) else ""
        also = f"; also {', '.join(map(str, others))}{more}" if others else ""
        return f"line {first}: {self.problem}{also}"


@dataclass(frozen=True)
class ReadReport:
    """What came of all the logs of one call."""

    files: tuple[FileReport, ...]
    duplicates: int = 0

    @property
    def read(self) -> tuple[FileReport, ...]:
        return tuple(file for file in self.files if not file.passed_over)

    @property
    def passed_over(self) -> tuple[FileReport, ...]:
        return tuple(file for file in self.files if file.passed_over)

    @property
    def records(self) -> int:
        return sum(file.records for file in self.files)

    @property
    def counts(self) -> Counter[str]:
        """How many records of each type were read, by the type's name."""
        return sum((file.counts for file in self.files), Counter())

    @property
    def bad_rows(self) -> int:
        return sum(file.bad_rows for file in self.files)

    @property
    def complete(self) -> bool:
        """Whether no row was bad and no file broke off."""
        return not self.bad_rows and not any(file.cut for file in self.files)


def summarize(
    parts: Iterable[FileReport], duplicates: int = 0, *, needs_flows: bool = False
) -> ReadReport:
    """Join the reports of all splits, in plan order. Refuse unusable logs, and warn of damage."""
    files: list[FileReport] = []
    for part in parts:
        if part.continues:
            files[-1].extend(part)
        else:
            files.append(replace(part))
    report = ReadReport(tuple(files), duplicates)
    _refuse_damaged(report)
    if not (report.counts[FLOW.name] if needs_flows else report.records):
        raise (NoFlowsError if report.complete else OddflowError)(_why_no_flows(report))
    _refuse_unmatched(report)
    _warn(report)
    return report


def _refuse_damaged(report: ReadReport) -> None:
    """Refuse a log of flows that is mostly bad. Other logs only cost their own records."""
    anything = bool(report.records)
    for file in report.read:
        bad_rows = file.bad_rows - file.bad_side_rows * anything
        # Allow one bad row: a folder's newest file may hold only half a line so far.
        if (file.has_flows or not anything) and bad_rows > max(file.records, anything):
            raise OddflowError(
                f"{file.name}: {file.bad_rows:,} of {file.bad_rows + file.records:,} rows cannot "
                f"be read as {file.format} ({file.describe_bad_rows()}). Repair the file or leave "
                "it out."
            )


def _refuse_unmatched(report: ReadReport) -> None:
    files = [file for file in report.read if file.has_flows]
    for name in files[0].unmatched if files else ():
        if all(name in file.unmatched for file in files):
            raise OddflowError(f"{files[0].name}: there is no column {name!r}. Check --column.")


def _why_no_flows(report: ReadReport) -> str:
    """Name the file that came nearest to giving flows, and what it lacks."""
    if not report.files:
        return "no logs were given."

    def nearness(file: FileReport) -> tuple[bool, ...]:
        cause = file.passed_over or ""
        is_foreign = bool(re.match("this is not|the file is empty", cause))
        return file.has_flows, file.cut, "--column" in cause, not cause, not is_foreign

    file = max(report.files, key=nearness)
    if file.cut and not file.records:
        cause = file.stopped_by or "the file is cut short or corrupt before its first flow"
    else:
        cause = file.passed_over or f"read as {file.format}, the file holds no flows"
        cause += _IF_NO_FLOWS.get(file.format or "", "")
        if not file.has_flows and (file.format or "").startswith("Zeek"):
            cause += ". Flows are in Zeek's conn log"
    others = len(report.files) - 1
    rest = f" No flows in the other {others:,} either." if others else ""
    return f"{file.name}: {cause}.{rest}"


def _warn(report: ReadReport) -> None:
    damaged = [file for file in report.files if file.bad_rows]
    for file in damaged[:_FILES_SHOWN]:
        skipped = count_text(file.bad_rows, "bad row")
        logger.warning("%s: skipped %s (%s)", file.name, skipped, file.describe_bad_rows())
    if rest := damaged[_FILES_SHOWN:]:
        skipped = count_text(sum(file.bad_rows for file in rest), "bad row")
        logger.warning("skipped %s in %s", skipped, count_text(len(rest), "more file"))
    for file in report.files:
        if file.cut:
            kept = count_text(file.records, "record")
            cause = f" ({file.stopped_by})" if file.stopped_by else ""
            logger.warning(
                "%s: incomplete: cut short or corrupt after %s%s", file.name, kept, cause
            )
    for file in [file for file in report.files if file.overlooked][:1]:
        for name, column in file.overlooked.items():
            logger.warning(
                "%s: no column is known to give %s. If %r or another does, name it with --column "
                "%s=NAME",
                file.name, name, column[:40], name,
            )  # fmt: skip
    _list_passed_over(report)
    if report.duplicates:
        logger.info("dropped %s", count_text(report.duplicates, "repeated record"))


def _list_passed_over(report: ReadReport) -> None:
    """Give a line for each cause, so that a log that needs help is not lost among the others."""
    by_cause: dict[str, list[FileReport]] = {}
    has_flows = any(file.has_flows for file in report.files)
    for file in report.passed_over:
        cause = re.sub(r".*Flows are in its conn log|\(found .*", "", str(file.passed_over))
        if cause or not has_flows:  # Zeek's other logs are to be expected beside its conn log.
            by_cause.setdefault(cause, []).append(file)
    for files in list(by_cause.values())[:_FILES_SHOWN]:
        count, first = count_text(len(files), "file"), files[0]
        logger.info("passed over %s (%s: %s)", count, first.name, first.passed_over)
