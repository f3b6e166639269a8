"""Lists with a header: Zeek's intel format, abuse.ch's CSVs, and a user's own spreadsheet."""

import re
from dataclasses import dataclass

import polars as pl

from oddflow.errors import OddflowError
from oddflow.readers.text.delimited import (
    Dialect,
    describe_misfit,
    guess_dialect,
    read_cells,
    simplify,
    unwrap,
)
from oddflow.readers.text.lines import Lines
from oddflow.triage.indicators.entries import NOT_IN_LOGS, WITHDRAWN, Entries
from oddflow.triage.indicators.values import classify

# A column of the first sort holds every indicator. Without one, all of the second sort are read.
_MIXED = ("indicator", "iocvalue", "ioc", "indicatorvalue", "value", "observable")
_TYPED = (
    "dstip", "ip", "ipaddress", "address", "cidr", "network", "subnet", "domain", "domainname",
    "hostname", "host", "fqdn", "url", "ja3", "ja3md5", "ja4", "sha1", "fingerprint",
)  # fmt: skip
VALUE_COLUMNS = _MIXED + _TYPED
_OTHER_COLUMNS = {
    "kind": ("indicatortype", "ioctype", "type"),
    "listed_port": ("dstport", "port"),
    "to_ids": ("toids",),
    "label": (
        "malwareprintable", "malware", "listingreason", "metadesc", "description", "threat",
        "comment", "note", "notes", "tags", "metasource", "source",
    ),
}  # fmt: skip
COLUMNS = (*VALUE_COLUMNS, *(name for names in _OTHER_COLUMNS.values() for name in names))
_UNSEEN_TYPE = r"(?i)file|mail|user|software|pubkey|mutex|regkey|^link|^(?:md5|sha|imphash|ssdeep)"
_BANNER_LINES = 100
_ZEEK_ROW = re.compile(r"[^#\t]+\tIntel::[A-Z]")

_TEXT, _KIND = pl.col("text"), pl.col("kind")


@dataclass(frozen=True)
class Header:
    line: int  # -1 if the rows tell their columns, and no line names them.
    dialect: Dialect
    names: list[str]


def find_header(lines: Lines) -> Header | None:
    """Find the line that names the columns. It may be inside a comment, below a banner."""
    texts = lines.between(0, min(len(lines), _BANNER_LINES)).texts().to_list()
    for number, text in enumerate(texts):
        if text.startswith("#fields\tts\t"):
            raise OddflowError("this is a Zeek log, and not a list of indicators")
        if _ZEEK_ROW.match(text):
            return Header(-1, Dialect("\t"), ["indicator", "indicatortype", "metasource"])
        line = re.sub(r'^"?#fields"?[\t,; ]|^[# ]+', "", text)
        dialect = guess_dialect(line)
        if dialect.separator == " ":
            continue
        cells = dialect.split(line)
        names = [simplify(cell) for cell in cells]
        if set(names) & set(VALUE_COLUMNS) and not any(map(_is_a_value, cells)):
            rows = [row for row in texts[number + 1 :] if row.strip() and not row.startswith("#")]
            # A comment may keep its separator where the rows were saved with another.
            if text.startswith("#fields") and rows:
                own = guess_dialect(rows[0])
                dialect = own if len(own.split(rows[0])) == len(names) else dialect
            fitting = sum(len(dialect.split(row)) == len(names) for row in rows)
            # A comment such as "# IP, domain and URL list" has few rows of its own shape.
            if 2 * fitting >= len(rows) or text.startswith("#fields"):
                return Header(number, dialect, names)
    return None


def _is_a_value(cell: str) -> bool:
    return "." in cell and cell.rpartition(".")[0].lower() != "meta"


def read_table(lines: Lines, header: Header) -> Entries:
    """Take the indicators from the rows below a header."""
    rows, misfits = _rows(lines, header)
    found = read_rows(rows)
    return Entries(pl.concat([found.table, misfits], how="diagonal"), found.left_out)


def read_rows(rows: pl.DataFrame) -> Entries:
    """Take the indicators from rows that have a `place` and some of COLUMNS."""

    def present(names: tuple[str, ...]) -> list[str]:
        return [name for name in names if name in rows]

    cell = pl.exclude("place").str.strip_chars()
    rows = rows.with_columns(pl.when(~cell.is_in(["", "-", "None"])).then(cell))
    values = present(_MIXED)[:1] or present(_TYPED)
    roles = {
        role: pl.coalesce(*present(names), pl.lit(None, pl.String))
        for role, names in _OTHER_COLUMNS.items()
    }
    rows = rows.with_columns(**roles)
    is_unseen = rows["kind"].str.contains(_UNSEEN_TYPE).fill_null(False)
    is_withdrawn = rows["to_ids"].str.contains("(?i)^(?:0|false)$").fill_null(False) & ~is_unseen
    rows = rows.filter(~is_unseen & ~is_withdrawn)

    # Zeek's URLs have no scheme, and without one a bare host would be taken for a domain.
    is_bare = _KIND.str.contains("(?i)url$") & ~_TEXT.str.contains("/", literal=True)
    cells = pl.concat(rows.select("place", *roles, text=name) for name in values)
    cells = cells.drop_nulls("text").with_columns(
        text=pl.when(is_bare).then(_TEXT + "/").otherwise(_TEXT)
    )
    found = classify(cells)
    if len(values) > 1:  # A URL's host, in a column beside it, is not listed in its own right.
        urls = found.filter(type="url").select("place", "value", is_host=True)
        found = found.join(urls, ["place", "value"], "left")
        found = found.filter((pl.col("type") == "url") | pl.col("is_host").is_null())
    listed_port = pl.col("listed_port").cast(pl.Float64, strict=False).cast(pl.Int32, strict=False)
    has_port = listed_port.is_between(1, 65_535) & pl.col("type").is_in(["address", "domain"])
    found = found.with_columns(port=pl.coalesce("port", pl.when(has_port).then(listed_port)))
    left_out = {NOT_IN_LOGS: int(is_unseen.sum()), WITHDRAWN: int(is_withdrawn.sum())}
    return Entries(found, left_out)


def _rows(lines: Lines, header: Header) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give the known columns of the rows, and the lines that are not rows."""
    first, width, dialect = header.line + 1, len(header.names), header.dialect
    wanted = {header.names.index(name): name for name in COLUMNS if name in header.names}
    is_zeeks = header.names[:2] == ["indicator", "indicatortype"] and dialect.separator == "\t"
    body = lines.between(first) if is_zeeks else unwrap(lines.between(first), dialect, width)
    if b'", "' in body.data[:10_000]:  # As in ThreatFox. Without the spaces it is plain CSV.
        body = Lines.of(body.data.replace(b'", "', b'","'))
    texts = body.texts().to_frame("text").with_row_index("place", first)
    is_row = ~texts["text"].str.contains(r'^[\s,;|"]*(?:#|$)')
    if first:
        is_row &= texts["text"] != lines.text(header.line)
    texts = texts.filter(is_row)
    if is_zeeks:  # It quotes nothing, and feeds that are joined differ in their later columns.
        fields = texts["text"].str.split_exact("\t", max(wanted)).struct.unnest()
        named = {name: fields[:, place] for place, name in wanted.items()}
        return texts.select("place", **named), texts.clear()
    body = body.take(is_row.arg_true().cast(pl.Int64).to_numpy())
    cells = read_cells(body, dialect, width, dict.fromkeys(wanted, pl.String()))
    if len(texts) and not len(cells.numbers):
        problem = describe_misfit(texts["text"][0], dialect, width)
        raise OddflowError(
            f"no row fits the header on line {first}: line {texts['place'][0] + 1} has {problem}. "
            "Give the header and the rows the same columns and separator"
        )
    rows = cells.frame.rename({str(place): name for place, name in wanted.items()})
    return rows.with_columns(texts["place"].gather(cells.numbers)), texts[cells.misfits]
