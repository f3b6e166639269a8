"""The parser of text logs: fed whole lines, it gives records."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddflow.errors import OddflowError
from oddflow.readers.formats import filterlog
from oddflow.readers.logs.headers import MAX_HEADERS, ROW_PATTERNS, Header, Headers
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.logs.report import LINES_SHOWN, FileReport
from oddflow.readers.logs.rows import Rows, read_rows
from oddflow.readers.records import FLOW, Records
from oddflow.readers.text import syslog
from oddflow.readers.text.delimited import Dialect, guess_dialect, unwrap
from oddflow.readers.text.errors import UnknownContentError
from oddflow.readers.text.lines import Lines
from oddflow.readers.text.syntax import KeyedSyntax
from oddflow.readers.text.times import TimeParser

MAX_TITLE_LINES = 100
MAX_HEADER_LINES = 80_000  # In a chunk: those of 10,000 of Zeek's logs.

_SHORTEST_ROW = 20
_ROW_LIKE = re.compile(r'":|(\b\d{1,3}(\.\d{1,3}){3}\b.*?){2}')
_ANY_ROW = f"^(?:{'|'.join(ROW_PATTERNS)})"
_UNKNOWN = (
    "this is not a flow log that oddflow knows (Zeek, Suricata, NetFlow, a cloud's or a "
    "firewall's log, a capture, or a table with times and addresses)"
)


@dataclass
class _Section:
    """The lines of a chunk that are under one header, and what they gave."""

    lines: Lines
    header: Header | None
    rows: Rows
    opens: NDArray[np.int64]  # The lines at which another log starts.
    leftovers: NDArray[np.int64]
    bad: NDArray[np.int64]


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
        self._header_lines, self._distinct_headers = 0, set()
        lines = self._without_prefixes(self._index(chunk))
        first = self._read_header(lines, 0, len(lines))
        section = self._parse(lines.between(first), self.headers)
        if len(section.opens):
            sections = self._by_header(lines, [first, *(section.opens + first).tolist()])
        else:
            sections = iter([(section, np.arange(first, len(lines)))])
        records = Records.concat([self._accept(*each) for each in sections])
        self.report.lines += len(lines)
        self.report.refuse_filler()
        return records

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
            if not self.report.lines and (whole := chunk.rfind(b"\n", 0, 1 << 14) + 1):
                (probe := LogParser("", self.options)).feed(chunk[:whole])
                self.report.format, self.report.has_flows = (
                    probe.report.format,
                    probe.report.has_flows,
                )
            raise

    def _without_prefixes(self, lines: Lines) -> Lines:
        headers = self.headers
        if not (headers.header or headers.other_log or headers.has_syslog_prefix):
            for line in filter(
                str.strip, lines.between(0, MAX_TITLE_LINES).spread(MAX_TITLE_LINES)
            ):
                headers.has_syslog_prefix = syslog.has_prefix(line)
                if (
                    headers.has_syslog_prefix
                    or replace(headers).read(line)
                    or re.match(_ANY_ROW, line)
                ):
                    break
        if not headers.has_syslog_prefix:
            return lines
        return syslog.without_prefixes(lines, undated=f"^{filterlog.UNDATED_ROW}")

    def _read_header(self, lines: Lines, number: int, stop: int) -> int:
        """Take in the titles and headers from this line on, and give the line of the first row."""
        start = number
        while number < stop:
            if not (line := lines.text(number)).strip():
                number = min(lines.next_filled(number), stop)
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
        top = lines.between(number, number + MAX_TITLE_LINES)
        top = unwrap(top, guess_dialect(top.data.decode()))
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
        found = lines.between(number).texts().str.contains(_ANY_ROW).arg_true()
        if len(found):
            self._pass_title("", number)
        return number + int(found[0]) if len(found) else len(lines)

    def _by_header(
        self, lines: Lines, starts: list[int]
    ) -> Iterator[tuple[_Section, NDArray[np.int64]]]:
        """Read joined logs, taking together all the rows that have the same header."""
        runs: dict[Header | None, list[range]] = {}
        reached = 0
        for start, stop in pairwise([*starts, len(lines)]):
            if stop > reached:
                reached = self._read_header(lines, max(start, reached), len(lines))
                runs.setdefault(self.headers.header, []).append(range(reached, stop))
        for header, ranges in runs.items():
            numbers = np.concatenate(
                [np.arange(run.start, run.stop) for run in ranges if run] or [np.arange(0)]
            )
            yield self._parse(lines.take(numbers), replace(self.headers, header=header)), numbers

    def _parse(self, lines: Lines, headers: Headers) -> _Section:
        header, rows = headers.header, Rows(misfits=np.arange(len(lines)))
        if header and len(lines):
            if isinstance(dialect := header.syntax, Dialect):
                if not dialect.decimal_mark:
                    header = replace(header, syntax=dialect.fitted_to(lines.data))
                    if header == self.headers.header:
                        self.headers.header = header
                lines = unwrap(lines, dialect, len(header.names))
            rows = read_rows(lines, header, self._mapped, self._clock)
        if not len(leftovers := rows.leftovers):
            return _Section(lines, header, rows, leftovers, leftovers, leftovers)
        # A header never reads as a row, so clean text pays nothing for this search.
        opens, harmless = (
            each.to_numpy() for each in headers.classify_lines(lines.take(leftovers).texts())
        )
        return _Section(lines, header, rows, leftovers[opens], leftovers, leftovers[~harmless])

    def _read_strays(self, section: _Section) -> None:
        """Read the lines that do not fit the header, but are rows that tell their own format."""
        strays = np.intersect1d(section.bad, section.rows.misfits)
        texts = section.lines.take(strays).texts()
        if not len(strays) or not (is_row := texts.str.contains(_ANY_ROW)).any():
            return
        strays, texts = strays[is_row.to_numpy()], texts.filter(is_row)
        for pattern in ROW_PATTERNS:
            numbers = strays[texts.str.contains(f"^(?:{pattern})").to_numpy()]
            alike = section.lines.take(numbers)
            header = replace(self.headers).implied_by(alike) if len(numbers) else None
            if header and not self._is_same_format(header, section.header):
                rows = read_rows(alike, header, self._mapped, self._clock)
                section.rows.add(rows, numbers)
                read = np.delete(numbers, rows.leftovers)
                section.bad = np.setdiff1d(section.bad, read)
                section.leftovers = np.setdiff1d(section.leftovers, read)

    def _is_same_format(self, one: Header, other: Header | None) -> bool:
        """Tell whether strays are only damaged rows of the log that they are in."""
        if not other or one.syntax.name != other.syntax.name:
            return False
        if one.family or other.family:
            return one.family == other.family
        names = [{each.format.name for each in h.layouts(self._mapped)} for h in (one, other)]
        return bool(names[0] & names[1])

    def _damaged_rows(self, section: _Section) -> NDArray[np.int64]:
        """Among syslog's messages that gave no record, find those that were meant as rows."""
        if not (header := section.header) or not len(bad := section.bad):
            return section.bad[:0]
        row = (
            f"^(?:{header.syntax.row_pattern})"
            if isinstance(header.syntax, KeyedSyntax)
            else _ANY_ROW
        )
        looks_like_row = section.lines.take(bad).texts().str.contains(row).to_numpy()
        return bad[looks_like_row | ~np.isin(bad, section.rows.misfits)]

    def _accept(self, section: _Section, numbers: NDArray[np.int64]) -> Records:
        self._read_strays(section)
        sizes = np.diff(section.lines.offsets)[section.leftovers]
        if not section.header or self.headers.has_syslog_prefix:
            # These are the rows of a log that is passed over, or other programs' messages.
            sizes, section.bad = sizes[sizes < _SHORTEST_ROW], self._damaged_rows(section)
        self.report.add_filler(len(sizes), int(sizes.sum()))
        for each in section.rows.converted:
            self.report.add_records(each.layout.format, len(each.records))
        if len(bad := section.bad):
            shown = (numbers[bad[:LINES_SHOWN]] + 1).tolist()
            self.report.add_bad_rows(shown, len(bad), _describe(section, bad[0]))
            beside = [c for c in section.rows.converted if c.layout.format.record_type is not FLOW]
            self.report.bad_side_rows += sum(int(np.isin(c.bad_rows, bad).sum()) for c in beside)
        return Records.concat(
            Records({each.layout.format.record_type: each.records})
            for each in section.rows.converted
        )


def why_of_no_use(top: bytes, options: ReadOptions) -> str | None:
    """Say which of Zeek's logs these first lines are from, if it is one that gives no records."""
    headers = Headers(tuple(options.columns.items()))
    for line in takewhile(
        lambda line: line[:1] == "#", top.decode(errors="replace").split("\n")[:-1]
    ):
        headers.read(line.rstrip("\r"))
    return headers.describe_other_log() if headers.other_log else None


def _describe(section: _Section, number: int) -> str:
    for each in section.rows.converted:
        if number in each.bad_rows:
            return each.describe(int(each.bad_rows.searchsorted(number)))
    assert section.header
    return section.header.syntax.describe_misfit(section.lines.text(number), section.header.names)
