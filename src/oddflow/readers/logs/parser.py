"""The parser of text logs: fed whole lines, it gives records."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddflow.errors import OddflowError
from oddflow.readers.formats.firewalls import filterlog
from oddflow.readers.logs.headers import ANY_ROW, MAX_HEADERS, Header, Headers
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.logs.report import FileReport
from oddflow.readers.logs.sections import Section, fitted
from oddflow.readers.records import Records
from oddflow.readers.text import syslog
from oddflow.readers.text.errors import UnknownContentError
from oddflow.readers.text.header import unwrapped
from oddflow.readers.text.lines import Lines
from oddflow.readers.text.resaved import with_plain_letters
from oddflow.readers.text.times import TimeParser

MAX_TITLE_LINES = 100
MAX_HEADER_LINES = 80_000  # In a chunk: those of 10,000 of Zeek's logs.

_ROW_LIKE = re.compile(r'":|(\b\d{1,3}(\.\d{1,3}){3}\b.*?){2}')
_UNKNOWN = (
    "this is not a flow log that oddflow knows (Zeek, Suricata, NetFlow, a cloud's or a "
    "firewall's log, a capture, or a table with times and addresses)"
)


class LogParser:
    """Reads one text log chunk by chunk, finding its format from its content.

    Parameters
    ----------
    name : str
        The log's name, for its `report`.
    options : ReadOptions, optional
    state : dict, optional
        What `state` returned, to carry on from there.

    Examples
    --------
    >>> from oddflow.readers.records import FLOW
    >>> parser = LogParser("example")
    >>> len(parser.feed(b"start,src_ip,dst_ip\\n"))
    0
    >>> resumed = LogParser("example", state=parser.state())
    >>> resumed.feed(b"1700000000,10.0.0.1,10.0.0.2\\n")[FLOW]["dst_ip"].to_list()
    ['10.0.0.2']
    """

    def __init__(
        self, name: str, options: ReadOptions | None = None, state: dict[str, Any] | None = None
    ) -> None:
        self.options = options or ReadOptions()
        self.report = FileReport(name)
        self._mapped = tuple(self.options.columns.items())
        self.headers = Headers(self._mapped)
        self._clock = TimeParser(self.options.time_zone, self.options.day_first, self.options.year)
        self._title_lines = self._header_lines = 0
        self._distinct_headers: set[str] = set()
        if state:
            self.headers = Headers.restored(state["headers"], self._mapped)
            self.report.lines, self._clock.day_first = state["lines"], state["day_first"]

    def feed(self, chunk: bytes) -> Records:
        """Give the records in some whole lines. Bad rows are counted in `report`."""
        return self.read_found(*self.find_rows(chunk))

    def read_found(self, lines: Lines, first: int) -> Records:
        """Finish feeding a chunk, given what `find_rows` made of it."""
        section = self._section(lines.between(first), self.headers.header)
        if len(section.opens):
            sections = self._by_header(lines, [first, *(section.opens + first).tolist()])
        else:
            sections = iter([(section, np.arange(first, len(lines)))])
        records = Records.concat(each.accept(self.report, numbers) for each, numbers in sections)
        self.report.lines += len(lines)
        self.report.refuse_filler()
        return records

    def find_rows(self, chunk: bytes) -> tuple[Lines, int]:
        """Take in any header at the top of some lines. Give them, and where the rows begin."""
        self._header_lines, self._distinct_headers = 0, set()
        lines = self._as_written(self._index(chunk))
        first = self._read_header(lines, 0)
        if self.headers.header and first < len(lines):
            self.headers.header = fitted(self.headers.header, lines, first)
        return lines, first

    def state(self) -> dict[str, Any]:
        """Give all that is needed to carry on, in values that JSON can hold."""
        return {
            "lines": self.report.lines,
            "day_first": self._clock.day_first,
            "headers": self.headers.state(),
        }

    @property
    def is_sensors_other_log(self) -> bool:
        """Whether all so far was sound, and from logs of a known sensor that are of no use."""
        return not self.report.format and bool(self.headers.other_log or self.headers.header)

    def why_no_format(self) -> str:
        """Say why no format has been found so far."""
        if self.headers.header:
            return "this is one of Zeek's other logs. Flows are in its conn log"
        if self.headers.other_log:
            return self.headers.describe_other_log()
        return self.headers.why_not_flows or (
            _UNKNOWN if self._title_lines else "the file is empty"
        )

    def _index(self, chunk: bytes) -> Lines:
        try:
            return Lines.of(chunk, lines_before=self.report.lines)
        except OddflowError:
            # What kind of log this is decides whether its damage stops the reading of others.
            if not self.report.format:
                probe = LogParser("", self.options, self.state())
                probe.feed(chunk[: chunk.rfind(b"\n", 0, 1 << 14) + 1])
                self.report.format = probe.report.format
                self.report.has_flows = probe.report.has_flows
            raise

    def _as_written(self, lines: Lines) -> Lines:
        """Undo what a spreadsheet and syslog did to the lines."""
        lines = with_plain_letters(lines)
        if is_top := not self.headers.header and not self.headers.other_log:
            self.headers.look_for_resaving(lines.between(0, MAX_TITLE_LINES))
        if self.headers.resaving:
            lines = self.headers.resaving.undo(lines)
        if is_top:
            self.headers.look_for_prefix(lines.between(0, MAX_TITLE_LINES))
        if not self.headers.has_syslog_prefix:
            return lines
        return syslog.without_prefixes(lines, undated=f"^{filterlog.UNDATED_ROW}")

    def _read_header(self, lines: Lines, number: int) -> int:
        """Take in the titles and headers from this line on, and give the line of the first row."""
        start = number
        while number < len(lines):
            if not (line := lines.text(number)).strip():
                number = lines.next_filled(number)
            elif span := self._read_wrapped_header(lines, number):
                number += span
            elif self.headers.read(line):
                number += 1
                self._count_header(line)
            elif self._starts_rows(lines, number):
                break
            elif self.headers.has_syslog_prefix and self._title_lines >= MAX_TITLE_LINES // 2:
                number = self._pass_other_programs(lines, number + 1)
            else:
                number += 1
                self._pass_title(line, number)
        self.report.add_filler(number - start, int(lines.offsets[number] - lines.offsets[start]))
        if (header := self.headers.header) and not (number > start and self.report.format):
            self.report.add_header(header.names, header.layouts(self._mapped), self._mapped)
        return number

    def _read_wrapped_header(self, lines: Lines, number: int) -> int:
        """Take in a first header that has line breaks in its names, and count its lines."""
        if self.headers.header or lines.text(number).count('"') % 2 == 0:
            return 0
        top = unwrapped(lines.between(number, number + MAX_TITLE_LINES))
        return top.next_filled(0) if self.headers.read(top.text(0)) else 0

    def _count_header(self, line: str) -> None:
        self._header_lines += 1
        if not line.startswith(("#open", "#close")):
            self._distinct_headers.add(line)
        if self._header_lines > MAX_HEADER_LINES or len(self._distinct_headers) > 2 * MAX_HEADERS:
            raise (OddflowError if self.report.records else UnknownContentError)(
                f"the header changes too often: past the limit of {MAX_HEADER_LINES:,} header "
                f"lines, or {2 * MAX_HEADERS:,} different ones, close together. Give the logs as "
                "separate files"
            )

    def _starts_rows(self, lines: Lines, number: int) -> bool:
        if not self.headers.header and not self.headers.other_log:
            # Only the first tries look further ahead, which keeps a foreign file cheap.
            rest = lines.between(number, None if self._title_lines < 2 else number + 1)
            self.headers.header = self.headers.implied_by(rest)
        return bool(self.headers.header or self.headers.other_log)

    def _pass_title(self, line: str, number: int) -> None:
        self._title_lines += 1
        if self._title_lines > MAX_TITLE_LINES:
            raise UnknownContentError(self.why_no_format())
        if _ROW_LIKE.search(line[:1000]) and not self.headers.has_syslog_prefix:
            self.report.add_bad_rows([number], 1, "a row with no header above it")

    def _pass_other_programs(self, lines: Lines, number: int) -> int:
        """Go on to the next of syslog's messages that may be a row."""
        found = lines.between(number).texts().str.contains(ANY_ROW).arg_true()
        if len(found):
            self._pass_title("", number)
        return number + int(found[0]) if len(found) else len(lines)

    def _by_header(
        self, lines: Lines, starts: list[int]
    ) -> Iterator[tuple[Section, NDArray[np.int64]]]:
        """Read joined logs, taking together all the rows that have the same header."""
        runs: dict[Header | None, list[NDArray[np.int64]]] = {}
        reached = 0
        for start, stop in pairwise([*starts, len(lines)]):
            if stop > reached:
                reached = self._read_header(lines, max(start, reached))
                runs.setdefault(self.headers.header, []).append(np.arange(reached, stop))
        for header, parts in runs.items():
            numbers = np.concatenate(parts)
            yield self._section(lines.take(numbers), header), numbers

    def _section(self, lines: Lines, header: Header | None) -> Section:
        section = Section(lines, replace(self.headers, header=header), self._clock)
        if header == self.headers.header:  # Its rows may have shown the decimal mark.
            self.headers.header = section.header
        return section


def why_of_no_use(top: bytes, options: ReadOptions) -> str | None:
    """Say which of Zeek's logs these first bytes are from, if it is one that gives no records."""
    headers = Headers(tuple(options.columns.items()))
    *whole_lines, _ = top.decode(errors="replace").split("\n")
    for line in takewhile(lambda line: line.startswith("#"), whole_lines):
        headers.read(line.rstrip("\r"))
    return headers.describe_other_log() if headers.other_log else None
