"""The lines of a chunk that are under one header: their records, and a verdict on the rest."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from oddflow.readers.logs.headers import ANY_ROW, ROW_PATTERNS, Header, Headers
from oddflow.readers.logs.report import LINES_SHOWN, FileReport
from oddflow.readers.logs.rows import Rows, read_rows
from oddflow.readers.records import FLOW, Records
from oddflow.readers.text.delimited import Dialect, unwrap
from oddflow.readers.text.lines import Lines
from oddflow.readers.text.syntax import KeyedSyntax
from oddflow.readers.text.times import TimeParser

_SHORTEST_ROW = 20  # Bytes.
_BAD_ROW_WEIGHT = 5  # A bad row takes about as long as this many more blank lines.


def fitted(header: Header, lines: Lines, first: int = 0) -> Header:
    """Learn the decimal mark, if it is not known, from the rows that start at line `first`."""
    if isinstance(dialect := header.syntax, Dialect) and not dialect.decimal_mark:
        return replace(header, syntax=dialect.fitted_to(lines.data, lines.offsets[first]))
    return header


class Section:
    """Reads some lines under the current header of `headers`, or under none."""

    def __init__(self, lines: Lines, headers: Headers, clock: TimeParser) -> None:
        self.header, self._headers, self._clock = headers.header, headers, clock
        self._lines, self._rows = lines, Rows(misfits=np.arange(len(lines)))
        if self.header and len(lines):
            self.header = fitted(self.header, lines)
            if isinstance(dialect := self.header.syntax, Dialect):
                self._lines = unwrap(lines, dialect, len(self.header.names))
            self._rows = read_rows(self._lines, self.header, headers.mapped, clock)
        # `opens` are the lines at which another log starts.
        self.opens = self._bad = self._leftovers = leftovers = self._rows.leftovers
        # A header never reads as a row, so clean text pays nothing for this search.
        if len(leftovers):
            opens, harmless = headers.classify_lines(self._lines.take(leftovers).texts())
            self.opens, self._bad = leftovers[opens.to_numpy()], leftovers[~harmless.to_numpy()]

    def accept(self, report: FileReport, numbers: NDArray[np.int64]) -> Records:
        """Give the records, and add to the report. `numbers` are the lines' places in the chunk."""
        self._read_strays()
        bad, sizes = self._bad, np.diff(self._lines.offsets)[self._leftovers]
        if not self.header or self._headers.has_syslog_prefix:
            # Most of these are the rows of a log that is passed over, or other programs' messages.
            bad, sizes = self._meant_as_rows(), sizes[sizes < _SHORTEST_ROW]
        report.add_filler(len(sizes) + _BAD_ROW_WEIGHT * len(bad), int(sizes.sum()))
        if len(bad):
            shown = (numbers[bad[:LINES_SHOWN]] + 1).tolist()
            report.add_bad_rows(shown, len(bad), self._describe(bad[0]))
        batches = []
        for each in self._rows.converted:
            record_type = each.layout.format.record_type
            report.add_records(each.layout.format, len(each.records))
            if record_type is not FLOW and len(each.bad_rows):
                report.bad_side_rows += int(np.isin(each.bad_rows, bad).sum())
            records = each.layout.format.settle(each.records, self._headers.tallies)
            batches.append(Records({record_type: records}))
        return Records.concat(batches)

    def _read_strays(self) -> None:
        """Read the lines that do not fit the header, but are rows that tell their own format."""
        strays = self._bad
        if len(strays) and self.header and isinstance(self.header.syntax, KeyedSyntax):
            strays = strays[np.isin(strays, self._rows.misfits)]
        if not len(strays := self._matching(strays, ANY_ROW)):
            return
        for pattern in ROW_PATTERNS:
            alike = self._lines.take(numbers := self._matching(strays, f"^(?:{pattern})"))
            header = replace(self._headers).implied_by(alike) if len(numbers) else None
            if header and not self._has_same_format(header):
                rows = read_rows(alike, header, self._headers.mapped, self._clock)
                self._rows.add(rows, numbers)
                read = np.delete(numbers, rows.leftovers)
                strays, self._bad, self._leftovers = (
                    each[~np.isin(each, read)] for each in (strays, self._bad, self._leftovers)
                )

    def _matching(self, numbers: NDArray[np.int64], pattern: str) -> NDArray[np.int64]:
        return numbers[self._lines.take(numbers).matching(pattern)] if len(numbers) else numbers

    def _has_same_format(self, other: Header) -> bool:
        """Tell whether strays are only damaged rows of this log."""
        own, mapped = self.header, self._headers.mapped
        if not own or own.syntax.name != other.syntax.name:
            return False
        if own.family or other.family:
            return own.family == other.family
        names = {layout.format.name for layout in own.layouts(mapped)}
        return any(layout.format.name in names for layout in other.layouts(mapped))

    def _meant_as_rows(self) -> NDArray[np.int64]:
        """Among syslog's messages that gave no record, find the damaged rows."""
        if not self.header:
            return self._bad[:0]
        if isinstance(syntax := self.header.syntax, KeyedSyntax):
            return self._matching(self._bad, f"^(?:{syntax.row_pattern})")
        if isinstance(syntax, Dialect) and syntax.fewest_cells:
            return self._matching(self._bad, ANY_ROW)
        right_width = self._bad[~np.isin(self._bad, self._rows.misfits)]
        return np.union1d(right_width, self._matching(self._bad, ANY_ROW))

    def _describe(self, number: int) -> str:
        for each in self._rows.converted:
            if number in each.bad_rows:
                return each.describe(int(each.bad_rows.searchsorted(number)))
        assert self.header
        return self.header.syntax.describe_misfit(self._lines.text(number), self.header.names)
