"""The account of what was read and what was skipped."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from oddflow.errors import OddflowError
from oddflow.readers.formats.suricata import SURICATA
from oddflow.readers.logs.external_tools import CAPTURE
from oddflow.readers.text.errors import NoFlowsError
from oddflow.units import count_text

logger = logging.getLogger("oddflow")

LINES_SHOWN = 5
_FILES_SHOWN = 10
_IF_NO_FLOWS = {
    SURICATA.name: ". Add flow to the types of eve-log in suricata.yaml",
    CAPTURE: ". Its link type may be unknown: with 'tcpdump -i any', add '-y LINUX_SLL'",
}


@dataclass
class FileReport:
    """What came of one file, or of one range of its bytes."""

    name: str
    format: str | None = None
    records: int = 0
    bad_rows: int = 0
    bad_lines: list[int] = field(default_factory=list)  # The first few.
    problem: str | None = None  # What is wrong with the first bad row.
    cut: bool = False  # A compressed stream or a capture broke off.
    passed_over: str | None = None  # Why the file was not used.
    unmatched: list[str] = field(default_factory=list)  # Columns that were mapped in vain.
    overlooked: dict[str, str] = field(default_factory=dict)  # Columns that may be worth mapping.
    lines: int = 0
    continues: bool = False  # This range follows another of the same file.

    def add_bad_rows(self, lines: Iterable[int], count: int, problem: str | None) -> None:
        """Count bad rows, given the numbers of the first ones after the lines read so far."""
        self.bad_rows += count
        self.bad_lines = [*self.bad_lines, *(self.lines + line for line in lines)][:LINES_SHOWN]
        self.problem = self.problem or problem

    def extend(self, later: "FileReport") -> None:
        """Add the account of the lines that come next in the file."""
        self.format, self.cut = self.format or later.format, later.cut
        self.add_bad_rows(later.bad_lines, later.bad_rows, later.problem)
        self.records += later.records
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
    def bad_rows(self) -> int:
        return sum(file.bad_rows for file in self.files)

    @property
    def complete(self) -> bool:
        """Whether no row was bad and no file broke off."""
        return not self.bad_rows and not any(file.cut for file in self.files)


def summarize(parts: Iterable[FileReport], duplicates: int = 0) -> ReadReport:
    """Join the accounts of all splits, in plan order. Refuse unusable logs, and warn of damage."""
    files: list[FileReport] = []
    for part in parts:
        if part.continues:
            files[-1].extend(part)
        else:
            files.append(replace(part))
    report = ReadReport(tuple(files), duplicates)
    _refuse_unusable(report)
    _warn(report)
    return report


def _refuse_unusable(report: ReadReport) -> None:
    for file in report.read:
        # One bad row proves nothing: the newest file of a folder may be half a line long.
        if file.bad_rows > max(file.records, 1 if report.records else 0):
            raise OddflowError(
                f"{file.name}: {file.bad_rows:,} of {file.bad_rows + file.records:,} rows cannot "
                f"be read as {file.format} ({file.describe_bad_rows()}). Repair the file or leave "
                "it out."
            )
    if report.records:
        first, *others = report.read
        for name in first.unmatched:
            if all(name in file.unmatched for file in others):
                raise OddflowError(f"{first.name}: there is no column {name!r}. Check --column.")
        return
    if not report.files:
        raise NoFlowsError("no logs were given.")
    first, *others = report.read or report.files
    cause = first.passed_over or f"read as {first.format}, the file holds no flows"
    cause += _IF_NO_FLOWS.get(first.format or "", "")
    if first.cut:
        cause = "the file is cut short or corrupt before its first flow"
    rest = f" No flows in the other {len(report.files) - 1:,} either." if others else ""
    raise (NoFlowsError if report.complete else OddflowError)(f"{first.name}: {cause}.{rest}")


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
            logger.warning("%s: incomplete: cut short or corrupt after %s", file.name, kept)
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
    """Give a line for each cause, so that a log that needs help is not lost among Zeek's others."""
    by_cause: dict[str, list[FileReport]] = {}
    for file in report.passed_over:
        cause = re.sub(r".*Flows are in its conn log|\(found .*", "", str(file.passed_over))
        by_cause.setdefault(cause, []).append(file)
    for files in list(by_cause.values())[:_FILES_SHOWN]:
        count, first = count_text(len(files), "file"), files[0]
        logger.info("passed over %s (%s: %s)", count, first.name, first.passed_over)
