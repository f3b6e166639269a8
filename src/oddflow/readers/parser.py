"""The parser of text logs: fed whole lines, it gives records."""

import re
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.readers.conversion import convert
from oddflow.readers.delimited import Cells, Dialect, describe_misfit, is_blank, read_cells
from oddflow.readers.formats.base import TIMES
from oddflow.readers.formats.zeek import OTHER_LOGS, ZEEK
from oddflow.readers.headers import HEADER_LIKE, Headers
from oddflow.readers.json_lines import read_objects, sample_values
from oddflow.readers.layout import Layout
from oddflow.readers.lines import Lines
from oddflow.readers.options import ReadOptions
from oddflow.readers.reading import LINES_SHOWN, FileReading
from oddflow.readers.schema import RECORD_SCHEMA
from oddflow.readers.streams import UnknownContentError
from oddflow.readers.times import Clock

MAX_TITLE_LINES = 100

_MAX_HEADERS_TRIED = 500
_ROW_LIKE = re.compile(r'":|(\b\d{1,3}(\.\d{1,3}){3}\b.*?){2}')
_UNKNOWN = (
    "this is not a flow log that oddflow knows (Zeek, Suricata, nfdump, Argus, AWS VPC, "
    "CICFlowMeter, a capture, or a table with times and addresses)"
)


@dataclass(frozen=True)
class _Parsed:
    records: pl.DataFrame
    bad_lines: NDArray[np.int64]
    problem: str | None = None


class LogParser:
    """Reads one text log piece by piece, finding its format from its content.

    Parameters
    ----------
    name : str
        The log's name, for its account in `reading`.
    options : ReadOptions, optional
    state : dict, optional
        What `state` returned, to carry on from there.

    Examples
    --------
    >>> parser = LogParser("example")
    >>> len(parser.feed(b"start,src_ip,dst_ip\\n"))
    0
    >>> resumed = LogParser("example", state=parser.state())
    >>> resumed.feed(b"1700000000,10.0.0.1,10.0.0.2\\n")["dst_ip"].to_list()
    ['10.0.0.2']
    """

    def __init__(
        self, name: str, options: ReadOptions | None = None, state: dict[str, Any] | None = None
    ) -> None:
        self.options = options or ReadOptions()
        self.reading = FileReading(name)
        self.headers = Headers()
        self._clock = Clock(self.options.time_zone, self.options.day_first, self.options.year)
        self._title_lines = 0
        if state:
            self._restore(state)

    def feed(self, chunk: bytes) -> pl.DataFrame:
        """Give the records in some whole lines. Bad rows are counted in `reading`."""
        lines = self._read_header(Lines.of(chunk, lines_before=self.reading.lines))
        parsed = self._parse(lines)
        # A header never reads as a row, so clean text pays nothing for the search.
        starts = self._find_headers(lines, parsed.bad_lines)
        if not starts:
            return self._accept(lines, parsed)
        parts = []
        for start, stop in pairwise([0, *starts, len(lines)]):
            section = self._read_header(lines.between(start, stop))
            parts.append(self._accept(section, self._parse(section)))
        return pl.concat(parts)

    def state(self) -> dict[str, Any]:
        """Give all that is needed to carry on, in values that JSON can hold."""
        return {
            "lines": self.reading.lines,
            "day_first": self._clock.day_first,
            "headers": asdict(self.headers),
        }

    def why_no_format(self) -> str:
        """Say why no flow format has been found so far."""
        if self.headers.other_log and not self.headers.lack:
            return f"this is Zeek's {self.headers.other_log} log. Flows are in its conn log"
        return self.headers.lack or (_UNKNOWN if self._title_lines else "the file is empty")

    def _restore(self, state: dict[str, Any]) -> None:
        def dialect(saved: dict[str, Any] | None) -> Any:
            return saved and replace(Dialect(**saved), missing=tuple(saved["missing"]))

        saved = state["headers"]
        layout = saved["layout"]
        layout = layout and Layout(**layout | {"dialect": dialect(layout["dialect"])})
        self.headers = Headers(**saved | {"layout": layout, "zeek": dialect(saved["zeek"])})
        self.reading.lines, self._clock.day_first = state["lines"], state["day_first"]

    def _read_header(self, lines: Lines) -> Lines:
        """Take in the titles and headers that lines start with, and give the rest."""
        number = 0
        while number < len(lines):
            if not (line := lines.text(number)).strip():
                number = lines.next_filled(number)
            elif self.headers.read(line, self.options.columns):
                number += 1
            elif self._starts_rows(lines, number):
                break
            else:
                number += 1
                self._pass_title(line, number)
        self.reading.lines += number
        if self.headers.layout:
            self.reading.format = self.reading.format or self.headers.layout.format_name
        return lines.between(number)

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
        if self._title_lines > MAX_TITLE_LINES:
            raise UnknownContentError(self.why_no_format())
        if _ROW_LIKE.search(line[:1000]):
            self.reading.add_bad_rows([number], 1, "a row with no header above it")

    def _find_headers(self, lines: Lines, suspects: NDArray[np.int64]) -> list[int]:
        """Find the lines that start another log, among those that were not rows."""
        if not len(suspects):
            return []
        texts = lines.take(suspects).texts()
        candidates = texts.filter(texts.str.contains(HEADER_LIKE)).unique(maintain_order=True)
        trial = (text for text in candidates.head(_MAX_HEADERS_TRIED))
        headers = [text for text in trial if Headers().read(text, self.options.columns)]
        opens = texts.is_in(headers) | texts.str.contains(r"^\s*#(separator|fields|path)")
        if not self.headers.layout or self.headers.layout.dialect or headers:
            is_json = texts.str.starts_with('{"')
            opens |= is_json & ~is_json.shift(fill_value=False)
        return list(suspects[opens.to_numpy()].tolist())

    def _parse(self, lines: Lines) -> _Parsed:
        layout = self.headers.layout
        if not layout or not len(lines):
            return _Parsed(RECORD_SCHEMA.to_frame(), np.arange(len(lines)))
        if layout.dialect and not layout.dialect.decimal_mark:
            layout = replace(layout, dialect=layout.dialect.fitted_to(lines.data))
            self.headers.layout = layout
        self._clock.usually_day_first = layout.format.usually_day_first
        cells = _read_fields(lines, layout)
        mixed = layout.format is ZEEK and (not layout.dialect or "path" in layout.positions)
        other_rows = OTHER_LOGS if mixed else layout.format.other_rows
        converted = convert(cells.frame, layout, self._clock, other_rows)
        faulty = cells.numbers[converted.bad_rows]
        bad = _without_asides(lines, np.union1d(faulty, cells.misfits), layout)
        if not len(bad):
            return _Parsed(converted.records, bad)
        if bad[0] in faulty:
            problem = converted.describe(layout, int(faulty.searchsorted(bad[0])))
        elif layout.dialect:
            problem = describe_misfit(lines.text(bad[0]), layout.dialect, len(layout.names))
        else:
            problem = "not a whole JSON object"
        return _Parsed(converted.records, bad, problem)

    def _accept(self, lines: Lines, parsed: _Parsed) -> pl.DataFrame:
        if parsed.problem:
            shown = (parsed.bad_lines[:LINES_SHOWN] + 1).tolist()
            self.reading.add_bad_rows(shown, len(parsed.bad_lines), parsed.problem)
        self.reading.lines += len(lines)
        self.reading.records += len(parsed.records)
        return parsed.records


def _read_fields(lines: Lines, layout: Layout) -> Cells:
    """Read the columns that the layout uses, and name them by field."""
    types = {field: _written_type(lines, layout, field) for field in layout.positions}
    if layout.dialect:
        wanted = {layout.positions[field]: dtype for field, dtype in types.items()}
        cells = read_cells(lines, layout.dialect, len(layout.names), wanted)
        names = {field: str(position) for field, position in layout.positions.items()}
    else:
        names = {field: layout.column(field) for field in types}
        cells = read_objects(lines, {names[field]: dtype for field, dtype in types.items()})
    frame = pl.DataFrame({field: cells.frame.get_column(name) for field, name in names.items()})
    return replace(cells, frame=frame)


def _written_type(lines: Lines, layout: Layout, field: str) -> pl.DataType:
    """Give the type to ask the parser for."""
    if field not in TIMES:
        kind = layout.format.kind(field)
        return kind.written or kind.dtype
    # Times are numbers if the first is one, which saves making text of them all.
    if layout.dialect:
        row = lines.text(0).split(layout.dialect.separator, len(layout.names))
        first = dict(enumerate(row)).get(layout.positions[field])
    else:
        first = sample_values(lines, 1).get(layout.column(field))
    return pl.Float64() if re.fullmatch(r"[0-9]+(\.[0-9]*)?", str(first)) else pl.String()


def _without_asides(lines: Lines, numbers: NDArray[np.int64], layout: Layout) -> NDArray[np.int64]:
    """Leave out empty lines, comments and footers, which are not rows and so not bad rows."""
    if not len(numbers):
        return numbers
    texts = lines.take(numbers).texts()
    comment = texts.str.starts_with("#") & ~texts.str.contains("^#(separator|fields|path)")
    aside = is_blank(texts) | comment
    if layout.format.other_lines:
        aside |= texts.str.contains(layout.format.other_lines)
    return np.compress(~aside.to_numpy(), numbers)
