"""The parser of text logs: fed whole lines, it gives records."""

import re
from dataclasses import asdict, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddflow.readers.logs.headers import Headers
from oddflow.readers.logs.layout import Layout
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.logs.report import LINES_SHOWN, FileReport
from oddflow.readers.logs.rows import Rows, read_rows
from oddflow.readers.records import FLOW, Records
from oddflow.readers.schema import RECORD_SCHEMA
from oddflow.readers.text.delimited import Dialect, guess_dialect, unwrap
from oddflow.readers.text.errors import UnknownContentError
from oddflow.readers.text.lines import Lines
from oddflow.readers.text.times import TimeParser

MAX_TITLE_LINES = 100

_ROW_LIKE = re.compile(r'":|(\b\d{1,3}(\.\d{1,3}){3}\b.*?){2}')
_UNKNOWN = (
    "this is not a flow log that oddflow knows (Zeek, Suricata, nfdump, Argus, AWS VPC, "
    "CICFlowMeter, a capture, or a table with times and addresses)"
)


class LogParser:
    """Reads one text log split by split, finding its format from its content.

    Parameters
    ----------
    name : str
        The log's name, for its account in `report`.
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
        self.headers = Headers()
        self._clock = TimeParser(self.options.time_zone, self.options.day_first, self.options.year)
        self._title_lines = 0
        if state:
            self._restore(state)

    def feed(self, chunk: bytes) -> Records:
        """Give the records in some whole lines. Bad rows are counted in `report`."""
        lines = self._read_header(Lines.of(chunk, lines_before=self.report.lines))
        rows, starts, bad = self._parse(lines)
        if not starts:
            return self._accept(lines, rows, bad)
        parts = []
        for start, stop in pairwise([0, *starts, len(lines)]):
            section = self._read_header(lines.between(start, stop))
            rows, _, bad = self._parse(section)
            parts.append(self._accept(section, rows, bad))
        return Records.concat(parts)

    def state(self) -> dict[str, Any]:
        """Give all that is needed to carry on, in values that JSON can hold."""
        return {
            "lines": self.report.lines,
            "day_first": self._clock.day_first,
            "headers": asdict(self.headers),
        }

    def why_no_format(self) -> str:
        """Say why no flow format has been found so far."""
        if self.headers.other_log and not self.headers.why_not_flows:
            return f"this is Zeek's {self.headers.other_log} log. Flows are in its conn log"
        return self.headers.why_not_flows or (
            _UNKNOWN if self._title_lines else "the file is empty"
        )

    def _restore(self, state: dict[str, Any]) -> None:
        def dialect(saved: dict[str, Any] | None) -> Any:
            return saved and replace(Dialect(**saved), missing=tuple(saved["missing"]))

        saved = dict(state["headers"])
        saved.pop("lack", None)
        layout = saved["layout"]
        layout = layout and Layout(**layout | {"dialect": dialect(layout["dialect"])})
        self.headers = Headers(**saved | {"layout": layout, "zeek": dialect(saved["zeek"])})
        self.report.lines, self._clock.day_first = state["lines"], state["day_first"]

    def _read_header(self, lines: Lines) -> Lines:
        """Take in the titles and headers that lines start with, and give the rest."""
        number = 0
        while number < len(lines):
            if not (line := lines.text(number)).strip():
                number = lines.next_filled(number)
            elif span := self._read_wrapped_header(lines, number):
                number += span
            elif self.headers.read(line, self.options.columns):
                number += 1
            elif self._starts_rows(lines, number):
                break
            else:
                number += 1
                self._pass_title(line, number)
        self.report.lines += number
        if layout := self.headers.layout:
            self.report.format = self.report.format or layout.format_name
            self.report.unmatched = layout.unmatched(self.options.columns)
            self.report.overlooked = layout.overlooked()
        return lines.between(number)

    def _read_wrapped_header(self, lines: Lines, number: int) -> int:
        """Take in a first header that has line breaks in its names, and count its lines."""
        if self.headers.layout or lines.text(number).count('"') % 2 == 0:
            return 0
        top = lines.between(number, number + MAX_TITLE_LINES)
        top = unwrap(top, guess_dialect(top.data.decode()))
        return top.next_filled(0) if self.headers.read(top.text(0), self.options.columns) else 0

    def _starts_rows(self, lines: Lines, number: int) -> bool:
        layout, is_json = self.headers.layout, lines.text(number).lstrip().startswith("{")
        if not layout and not self.headers.other_log:
            rest = lines.between(number, None if is_json and self._title_lines < 2 else number + 1)
            return self.headers.read_rows(rest, self.options.columns)
        if is_json and (not layout or layout.dialect):
            self.headers.read_rows(lines.between(number, number + 1), self.options.columns)
        return True

    def _pass_title(self, line: str, number: int) -> None:
        self._title_lines += 1
        if self._title_lines == 1 and re.match(r"\s*\[\s*(\{|$)", line):
            self.headers.why_not_flows = (
                "this is a JSON array. Write one object on each line: jq -c '.[]'"
            )
        if self._title_lines > MAX_TITLE_LINES:
            raise UnknownContentError(self.why_no_format())
        if _ROW_LIKE.search(line[:1000]):
            self.report.add_bad_rows([number], 1, "a row with no header above it")

    def _parse(self, lines: Lines) -> tuple[Rows | None, list[int], NDArray[np.int64]]:
        """Give the rows, the lines at which another log starts, and the bad lines."""
        rows, leftovers, layout = None, np.arange(len(lines)), self.headers.layout
        if layout and len(lines):
            if layout.dialect and not layout.dialect.decimal_mark:
                layout = replace(layout, dialect=layout.dialect.fitted_to(lines.data))
                self.headers.layout = layout
            if layout.dialect:
                lines = unwrap(lines, layout.dialect, len(layout.names))
            rows = read_rows(lines, layout, self._clock)
            leftovers = rows.leftovers
        if not len(leftovers):
            return rows, [], leftovers
        # A header never reads as a row, so clean text pays nothing for this search.
        opens, harmless = self.headers.classify_lines(
            lines.take(leftovers).texts(), self.options.columns
        )
        return rows, leftovers[opens.to_numpy()].tolist(), leftovers[~harmless.to_numpy()]

    def _accept(self, lines: Lines, rows: Rows | None, bad: NDArray[np.int64]) -> Records:
        if rows and len(bad):
            shown = (bad[:LINES_SHOWN] + 1).tolist()
            self.report.add_bad_rows(shown, len(bad), rows.describe(bad[0]))
        records = rows.converted.records if rows else RECORD_SCHEMA.to_frame()
        self.report.lines += len(lines)
        self.report.records += len(records)
        return Records({FLOW: records})
