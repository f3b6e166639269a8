"""Follow the headers of a text log, each of which governs the rows below it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from oddflow.readers.logs.layout import (
    FORMATS,
    Layout,
    describe_lack,
    find_json_layout,
    find_layout,
)
from oddflow.readers.text.delimited import Dialect, guess_dialect, is_blank
from oddflow.readers.text.json_lines import sample_values
from oddflow.readers.text.lines import Lines

# Lines that could open a new log: Zeek's directives, and names with no address or time among them.
_HEADER_LIKE = r"^\s*#|^([^0-9]|[A-Za-z_ ][0-9]+|\.[0-9]\b)+$"
_MAX_HEADERS_TRIED = 500
# Here nfdump and ra join ports to addresses, and leave cells blank.
_FOR_THE_SCREEN = r"Src IP Addr:Port|StartTime .* Flgs "
_DIRECTIVE = r'\s*"?#(separator|\w+_field|path|fields|types|open|close)'

_ZEEK = Dialect("\t", quote=None, decimal_mark=".", missing=("-", "(empty)"))
_MISSING = ("-",)
_SAMPLE_LINES = 200
_MAX_HEADER_CHARACTERS = 1 << 18


@dataclass
class Headers:
    """What the header lines so far have said."""

    layout: Layout | None = None
    zeek: Dialect = _ZEEK
    zeek_path: str = "conn"
    other_log: str | None = None  # The name of the Zeek log being passed over.
    why_not_flows: str | None = field(default=None, compare=False)  # Why a near miss was not flows.

    def read(self, line: str, mapping: Mapping[str, str]) -> bool:
        """Take in a line if it is part of a header, and say whether it was."""
        if directive := re.match(_DIRECTIVE, line):
            self._read_directive(directive[1], line[directive.end() :].lstrip('"'), mapping)
            return True
        if line.lstrip().startswith("{"):
            return False
        dialect = replace(guess_dialect(line), missing=_MISSING)
        if dialect.separator == " " and re.search(_FOR_THE_SCREEN, line[:1000]):
            self.why_not_flows = (
                "the columns are lined up for the screen. Use 'nfdump -o csv' or 'ra -c ,'"
            )
            return False
        names = dialect.split(line[:_MAX_HEADER_CHARACTERS])
        if layout := find_layout(names, mapping, dialect):
            self.layout, self.other_log = layout, None
        elif not self.layout and dialect.separator != " ":
            self.why_not_flows = self.why_not_flows or describe_lack(names, mapping)
        return layout is not None

    def read_rows(self, lines: Lines, mapping: Mapping[str, str]) -> bool:
        """Try to tell the layout from rows that have no header, and say whether that worked."""
        line = lines.text(0)
        layout = self._json_layout(lines, mapping) if line.lstrip()[:1] == "{" else _headless(line)
        if layout:
            self.layout, self.other_log = layout, None
        return layout is not None

    def classify_lines(
        self, texts: pl.Series, mapping: Mapping[str, str]
    ) -> tuple[pl.Series, pl.Series]:
        """Among lines that are not rows, tell which open another log and which are no fault."""
        dated = texts.str.contains("^#(open|close)")
        if dated.all():
            return ~dated, dated
        headers, changes = [], []
        candidates = texts.filter(texts.str.contains(_HEADER_LIKE) & ~dated)
        distinct = candidates.unique(maintain_order=True)
        for text in distinct.head(_MAX_HEADERS_TRIED):
            if (trial := replace(self)).read(text, mapping):
                headers.append(text)
                changes += [text] * (trial != self)
        is_header = texts.is_in(headers) | texts.str.contains("^#(separator|path|fields)")
        # Joined logs that all have the same header can be read as one.
        opens = is_header if changes or len(distinct) > _MAX_HEADERS_TRIED else texts.is_null()
        if not self.layout or self.layout.dialect or changes:
            is_json = texts.str.starts_with('{"')
            opens |= is_json & ~is_json.shift(fill_value=False)
        harmless = is_header | is_blank(texts) | texts.str.starts_with("#")
        if self.layout and self.layout.format.other_lines:
            harmless |= texts.str.contains(self.layout.format.other_lines)
        return opens, harmless

    def _json_layout(self, lines: Lines, mapping: Mapping[str, str]) -> Layout | None:
        layout = find_json_layout(list(sample_values(lines, 1)), mapping)
        if layout and layout.format.signature_columns:
            return layout
        # Zeek's other logs may come first, and say nothing of the conn lines to follow.
        if (found := lines.data.find(b'"conn_state"')) >= 0:
            lines = lines.between(lines.number_at(found))
        keys = list(sample_values(lines, _SAMPLE_LINES))
        if layout := find_json_layout(keys, mapping):
            return layout
        self.why_not_flows = self.why_not_flows or describe_lack(keys, mapping)
        return None

    def _read_directive(self, name: str, rest: str, mapping: Mapping[str, str]) -> None:
        value = rest[1:].strip('\t,;" ')
        if name == "separator":
            self.zeek, self.zeek_path = _ZEEK, "conn"
        elif name == "unset_field":
            self.zeek = replace(self.zeek, missing=(value, self.zeek.missing[1]))
        elif name == "empty_field":
            self.zeek = replace(self.zeek, missing=(self.zeek.missing[0], value))
        elif name == "path":
            self.zeek_path = value[:40]
        elif name == "fields" and rest[:1].isascii() and rest[:1] not in '\r\0"':
            self._read_fields(rest[0], rest[1:], mapping)

    def _read_fields(self, separator: str, line: str, mapping: Mapping[str, str]) -> None:
        # Whatever #separator said, the one that follows "#fields" is the one in use.
        dialect = self.zeek
        if separator != "\t":
            dialect = replace(dialect, separator=separator, quote='"', decimal_mark=None)
        names = [name.strip('"') for name in dialect.split(line)]
        is_conn = not re.match("open_|conn.long|conn.summary", self.zeek_path)
        layout = find_layout(names, mapping, dialect) if is_conn else None
        # Some of Zeek's other logs would pass for a table with times and addresses.
        is_flows = layout and (layout.is_zeek or self.zeek_path == "conn" or "src_ip" in mapping)
        self.layout = layout if is_flows else None
        self.other_log = None if self.layout else self.zeek_path
        if self.other_log == "conn":
            self.why_not_flows, self.other_log = describe_lack(names, mapping), "unnamed"


def _headless(line: str) -> Layout | None:
    for candidate in FORMATS.values():
        for pattern, header in candidate.headless:
            if re.match(pattern, line[:2000]):
                dialect = (
                    _ZEEK if "uid" in header else replace(guess_dialect(line), missing=_MISSING)
                )
                names = header.split()
                names += [""] * (len(dialect.split(line)) - len(names))
                return find_layout(names, {}, dialect)
    return None
