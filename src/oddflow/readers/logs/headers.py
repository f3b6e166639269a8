"""Follow the headers of a text log, each of which governs the rows below it."""

import re
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from typing import Any

import polars as pl

from oddflow.errors import OddflowError
from oddflow.readers.formats.base import Tallies
from oddflow.readers.formats.catalog import FAMILIES, FORMATS
from oddflow.readers.formats.clouds import aws
from oddflow.readers.formats.firewalls import filterlog
from oddflow.readers.formats.schemas.generic import GENERIC
from oddflow.readers.formats.sensors import suricata, zeek
from oddflow.readers.logs.layout import Layout, Mapped, find_layouts, why_not_flows
from oddflow.readers.text import syslog
from oddflow.readers.text.delimited import Dialect, guess_dialect, is_blank
from oddflow.readers.text.header import ZEEK_DIALECT, zeek_fields
from oddflow.readers.text.json_lines import JSON_LINES
from oddflow.readers.text.key_value import CEF, KEY_VALUE
from oddflow.readers.text.lines import Lines
from oddflow.readers.text.resaved import Resaving
from oddflow.readers.text.syntax import KeyedSyntax, Syntax

KEYED_SYNTAXES: dict[str, KeyedSyntax] = {each.name: each for each in (JSON_LINES, KEY_VALUE, CEF)}
# How the rows begin that tell their own format, with no header above them.
ROW_PATTERNS = (
    *(each.row_pattern for each in KEYED_SYNTAXES.values()),
    *(pattern for each in FORMATS for pattern, _ in each.headless),
)
ANY_ROW = f"^(?:{'|'.join(ROW_PATTERNS)})"
FEW_LINES = 8
MAX_HEADERS = 500  # Different ones, in a chunk.

# Lines that could open a new log: Zeek's directives, and names with no address or time among them.
_HEADER_LIKE = r"^\s*#|^([^0-9]|[A-Za-z_ ][0-9]+|\.[0-9]\b)+$"
# Here nfdump and ra join ports to addresses, and leave cells blank.
_FOR_THE_SCREEN = r"Src IP Addr:Port|StartTime .* Flgs "
_EXPORT_IT = "the columns are lined up for the screen. Use 'nfdump -o csv' or 'ra -c ,'"
_DIRECTIVE = re.compile(r'\s*"?#(separator|set_separator|\w+_field|path|fields|types|open|close)')
# A quoted first cell, a quote within a cell, or one cell and then empty ones.
_AS_CELLS = r'^"|(?<!\\)""\w|^[^,;]+[,;]+$'
_ADDRESS = re.compile(r"[0-9](?:\.[0-9]{1,3}){3}")  # A row has one, and a header none.
_TRACEROUTE = ("ts", "src", "dst", "proto")  # The keys of this one of Zeek's logs.

_NAME_THE_FIELDS = "Add a first line that names them, such as 'start end srcaddr dstaddr ...'"
# Rows that cannot be read as they are.
_NEAR_MISSES = {
    aws.ANY_ROW: f"this is an AWS flow log with fields of its own choice. {_NAME_THE_FIELDS}",
    f"^,?{filterlog.UNDATED_ROW}": "this filterlog has no times. Keep syslog's prefix on each line",
}

_MISSING = ("-",)
_SAMPLE_LINES, _SAMPLE_BYTES = 200, 1 << 20
_MAX_HEADER_CHARACTERS = 1 << 18


@dataclass(frozen=True)
class Header:
    """How some rows are written. For keyed rows, `names` are the keys of a sample."""

    syntax: Syntax
    names: tuple[str, ...]
    log_name: str | None = None  # What a Zeek log calls itself.
    family: str | None = None  # Each line may be of any format of this family.

    def layouts(self, mapped: Mapped) -> tuple[Layout, ...]:
        keyed = self.syntax.name in KEYED_SYNTAXES and not self.family
        layouts = find_layouts(
            self.names, mapped, syntax=self.syntax.name, log_name=self.log_name, keyed=keyed
        )
        return tuple(each for each in layouts if each.format.line_pattern or not self.family)


@dataclass
class Headers:
    """What the header lines so far have said."""

    mapped: Mapped = ()
    header: Header | None = None
    has_syslog_prefix: bool = False
    zeek: Dialect = ZEEK_DIALECT
    zeek_path: str | None = None
    other_log: str | None = None  # The name of the Zeek log being passed over.
    resaving: Resaving | None = None
    tallies: Tallies = field(default_factory=dict, compare=False)
    why_not_flows: str | None = field(default=None, compare=False)  # Of a near miss.

    def read(self, line: str) -> bool:
        """Take in a line if it is part of a header, and say whether it was."""
        if directive := _DIRECTIVE.match(line):
            if fields := zeek_fields(line, self.zeek):
                dialect, names = fields  # Its rows will show whether they kept Zeek's point.
                self._read_fields(
                    Header(replace(dialect, decimal_mark=None), names, self.zeek_path)
                )
            else:
                self._read_directive(directive[1], line[directive.end() :].lstrip('"'))
            return True
        if _keyed_syntax(line) or (self.header and _ADDRESS.search(line[:1000])):
            return False
        dialect = replace(guess_dialect(line), missing=_MISSING)
        if dialect.separator == " " and re.search(_FOR_THE_SCREEN, line[:1000]):
            self.why_not_flows = _EXPORT_IT
            return False
        header = Header(dialect, tuple(dialect.split(line[:_MAX_HEADER_CHARACTERS])))
        if is_header := bool(header.layouts(self.mapped)):
            self.header, self.other_log = header, None
        elif not self.header and dialect.separator != " ":
            self.why_not_flows = self.why_not_flows or why_not_flows(header.names, self.mapped)
        return is_header

    def look_for_resaving(self, top: Lines) -> None:
        """Note whether the first row is one only when its cells are put together another way."""
        trial = replace(self)
        lines = (top.text(number)[:_MAX_HEADER_CHARACTERS] for number in range(len(top)))
        for line in islice(
            (one for one in lines if one.strip() and not trial.read(one)), FEW_LINES
        ):
            if trial._is_row(line):
                return
            if resaving := Resaving.of(line, trial._is_row):
                self.resaving = resaving
                return

    def _is_row(self, line: str) -> bool:
        """Tell whether a line needs no mending. Under a table's own header, none does."""
        dialect = self.header and self.header.syntax
        if isinstance(dialect, Dialect) and dialect.quote and dialect.separator != " ":
            return True
        if re.search(_AS_CELLS, line):
            return False
        if self.header and isinstance(dialect, Dialect):
            return len(dialect.split(line)) == len(self.header.names)
        row = f"{ANY_ROW}|{filterlog.UNDATED_ROW}"
        return bool(re.match(row, syslog.message_of(line)[:2000])) or replace(self).read(line)

    def look_for_prefix(self, top: Lines) -> None:
        """Note whether a line with syslog's prefix comes before any header or row without one."""
        for line in filter(str.strip, map(top.text, range(len(top)))):
            self.has_syslog_prefix = self.has_syslog_prefix or syslog.has_prefix(line)
            if self.has_syslog_prefix or replace(self).read(line) or re.match(ANY_ROW, line[:2000]):
                return

    def implied_by(self, lines: Lines) -> Header | None:
        """Give the header that the first of some lines implies, if it is a row that does."""
        line = lines.text(0)
        syntax = _keyed_syntax(line)
        if syntax:
            # The log's first events may be of other kinds, and far outnumber its connections.
            return self._keyed_header(lines, syntax) or self._keyed_header(
                _with_addresses(lines), syntax
            )
        if header := _usual_header(line):
            _refuse_misordered(header, lines.between(0, _SAMPLE_LINES))
        for pattern, cause in _NEAR_MISSES.items() if not header else ():
            if re.search(pattern, line[:2000]):
                self.why_not_flows = self.why_not_flows or cause
        return header

    def classify_lines(self, texts: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Among lines that are not rows, tell which open another log and which are no fault."""
        dated = texts.str.contains("^#(open|close)")
        if dated.all():
            return ~dated, dated
        harmless = is_blank(texts)
        candidates = texts.filter(~(dated | harmless))
        distinct = candidates.unique(maintain_order=True)
        distinct = distinct.filter(distinct.str.contains(_HEADER_LIKE))
        headers, changes = [], len(distinct) > MAX_HEADERS
        for text in distinct.head(MAX_HEADERS):
            if (trial := replace(self)).read(text):
                headers.append(text)
                changes |= trial != self
        is_header = texts.is_in(headers) | texts.str.contains("^#(separator|path|fields)")
        harmless |= is_header | texts.str.starts_with("#")
        for layout in self.header.layouts(self.mapped) if self.header else ():
            if layout.format.other_lines:
                harmless |= texts.str.contains(layout.format.other_lines)
        # Joined logs that all have the same header can be read as one.
        return is_header & changes, harmless

    def describe_other_log(self) -> str:
        usual = f"this is Zeek's {self.other_log} log. Flows are in its conn log"
        return self.why_not_flows or usual

    def state(self) -> dict[str, Any]:
        """Give what has been learnt, in values that JSON can hold."""
        state = asdict(self)
        del state["mapped"], state["why_not_flows"]
        return state

    def read_as(self, state: dict[str, Any]) -> bool:
        """Tell whether rows are read as under that state. A family's keys are only a sample."""
        other = Headers.restored(state, self.mapped)
        if self.header and other.header and other.header.family:
            other.header = replace(other.header, names=self.header.names)
        return self == other

    @classmethod
    def restored(cls, state: dict[str, Any], mapped: Mapped) -> "Headers":
        state = _from_version_1(state) if "layout" in state else state
        if header := state["header"]:
            plain = {"syntax": _syntax(header["syntax"]), "names": tuple(header["names"])}
            header = Header(**header | plain)
        return cls(
            mapped,
            header,
            state["has_syslog_prefix"],
            _syntax(state["zeek"]),
            state["zeek_path"],
            state["other_log"],
            Resaving(*saved) if (saved := state.get("resaving")) else None,
            dict(state.get("tallies", {})),
        )

    def _keyed_header(self, lines: Lines, syntax: KeyedSyntax) -> Header | None:
        # A family's lines are sampled again as they are read, so a few will do to tell it.
        header = Header(syntax, tuple(syntax.sample(lines, FEW_LINES)))
        if not self._is_named_format(header) and (family := _family(header, lines)):
            return replace(header, family=family)
        header = Header(syntax, tuple(syntax.sample(lines, _SAMPLE_LINES)))
        layouts = header.layouts(self.mapped)
        if header.names == _TRACEROUTE and syntax is JSON_LINES and not self.mapped:
            return replace(header, family=zeek.FAMILY.name)
        if not layouts:
            self.why_not_flows = self.why_not_flows or why_not_flows(header.names, self.mapped)
        return header if layouts else None

    def _is_named_format(self, header: Header) -> bool:
        return any(layout.format is not GENERIC for layout in header.layouts(self.mapped))

    def _read_directive(self, name: str, rest: str) -> None:
        value = rest[1:].strip('\t,;" ')
        if name == "separator":
            self.zeek, self.zeek_path = ZEEK_DIALECT, None
        elif name == "unset_field":
            self.zeek = replace(self.zeek, missing=(value, self.zeek.missing[1]))
        elif name == "empty_field":
            self.zeek = replace(self.zeek, missing=(self.zeek.missing[0], value))
        elif name == "path":
            self.zeek_path = value[:40]

    def _read_fields(self, header: Header) -> None:
        path = header.log_name
        layouts = header.layouts(self.mapped)
        may_be_conn = path in (None, "conn")
        # Some of Zeek's other logs would pass for a table with times and addresses.
        is_read = layouts and (
            layouts[0].format.family is zeek.FAMILY or may_be_conn or "src_ip" in dict(self.mapped)
        )
        self.header, self.other_log = (header, None) if is_read else (None, path or "unnamed")
        if not is_read and may_be_conn:
            self.why_not_flows = self.why_not_flows or why_not_flows(header.names, self.mapped)


def _keyed_syntax(line: str) -> KeyedSyntax | None:
    return next((s for s in KEYED_SYNTAXES.values() if re.match(s.row_pattern, line)), None)


def _family(header: Header, lines: Lines) -> str | None:
    """Name the sensor that wrote some keyed lines, if it is one that mixes its logs."""
    top = pl.Series([lines.data[:_SAMPLE_BYTES].decode(errors="ignore")])
    families = (each for each in FAMILIES.values() if each.opening and header.names)
    return next((each.name for each in families if top.str.contains(str(each.opening))[0]), None)


def _usual_header(line: str) -> Header | None:
    """Give the default header of the format whose rows look like this."""
    for candidate in FORMATS:
        for pattern, usual in candidate.headless:
            if re.match(pattern, line[:2000]):
                dialect, names = replace(guess_dialect(line), missing=_MISSING), usual.split()
                if candidate.family is zeek.FAMILY:
                    dialect = replace(ZEEK_DIALECT, decimal_mark=None)
                if candidate.fewest_cells:
                    dialect = replace(
                        dialect, decimal_mark=".", fewest_cells=candidate.fewest_cells
                    )
                else:
                    names += [""] * (len(dialect.split(line)) - len(names))
                return Header(dialect, tuple(names))
    return None


def _with_addresses(lines: Lines) -> Lines:
    found = lines.texts().str.contains(r'(?:[="][0-9]{1,3}(?:\.[0-9]{1,3}){3}.*){2}')
    return lines.take(found.arg_true().to_numpy())


def _refuse_misordered(header: Header, lines: Lines) -> None:
    """Refuse rows that have the shape of a default layout, but values that cannot be in it."""
    for layout in header.layouts(()):
        if layout.format.misordered is not None:
            cells = header.syntax.read(lines, header.names, dict.fromkeys(layout.used, pl.String()))
            numbers = cells.frame.select(
                pl.col(names[0]).cast(pl.Int64, strict=False).alias(field)
                for field, names in layout.columns.items()
            )
            if 5 * numbers.select(layout.format.misordered.sum()).item() > len(numbers):
                raise OddflowError(f"the fields are not in their default order. {_NAME_THE_FIELDS}")


def _syntax(saved: dict[str, Any]) -> Any:
    if "separator" in saved:
        return replace(Dialect(**saved), missing=tuple(saved["missing"]))
    return KEYED_SYNTAXES[saved["name"]]


def _from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    """Version 1 saved a format's name and the place of each field, which are now worked out."""
    header = None
    if layout := state["layout"]:
        header = {
            "syntax": layout["dialect"] or {"name": JSON_LINES.name},
            "names": layout["names"],
        }
        sensor = layout["format_name"].partition(" ")[0]
        if not layout["dialect"] and sensor in (zeek.FAMILY.name, suricata.FAMILY.name):
            header["family"] = sensor
    return {name: state[name] for name in ("zeek", "zeek_path", "other_log")} | {
        "header": header,
        "has_syslog_prefix": False,
    }
