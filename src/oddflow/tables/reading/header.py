"""Find where a table starts, how its cells are separated and what its columns are called."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from oddflow.errors import OddflowError
from oddflow.readers.text.delimited import (
    Dialect,
    guess_dialect,
    is_blank,
    simplify,
)
from oddflow.readers.text.header import ZEEK_DIALECT, unwrapped, zeek_fields
from oddflow.readers.text.lines import Lines
from oddflow.readers.text.syntax import MAX_COLUMNS
from oddflow.tables.encoding.labels import LABEL_NAMES
from oddflow.tables.reading.known_datasets import published_names

_SAMPLE_LINES = 200
_ZEEK = replace(ZEEK_DIALECT, missing=())  # In a table, "-" is a category like any other.
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_ATTRIBUTE = re.compile(
    r"""@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))\s*(\S*)""", re.IGNORECASE
)


@dataclass(frozen=True)
class TableHeader:
    """What stands above a table's rows."""

    first_row: int  # The number of lines that it takes.
    dialect: Dialect
    names: Sequence[str]  # As written; some may be empty or repeated.
    types: Mapping[str, pl.DataType] = field(default_factory=dict)  # Those that the file declares.
    comment: str = "#"


def find_header(lines: Lines, known: Sequence[str]) -> TableHeader:
    """Read the top of a file. `known` names the columns of a file that has no header."""
    if re.match(rb"(?i)(?:\s*+%.*+)*+\s*+@relation", lines.data):
        return _arff_header(lines)
    if re.match(rb'[\s\[]*\{\s*"', lines.data):
        raise OddflowError("this is JSON. Save the table as CSV, TSV, Parquet or ARFF")
    top = unwrapped(lines.between(0, _SAMPLE_LINES))
    texts = top.texts()
    sample = {number: texts[number] for number in (~is_blank(texts)).arg_true()}
    if not sample:
        raise OddflowError("the file is empty")
    for number, text in sample.items():
        if (fields := zeek_fields(text, _ZEEK)) and fields[0].separator in "\t,;":
            return TableHeader(number + 1, *fields)
    dialect, rows = _rows_of_usual_shape(sample)
    number, cells = _first_full_row(rows)
    if _is_header(cells, rows[max(rows)], known):
        return TableHeader(top.next_filled(number), dialect, [cells[0].lstrip("# "), *cells[1:]])
    return TableHeader(number, dialect, _names_for(cells, known))


def distinct_names(names: Sequence[str], known: Sequence[str]) -> list[str]:
    """Give every column a name of its own, spelled as in `known` where it is there."""
    spelled = {simplify(name): name for name in known} | {name: name for name in known}
    taken: dict[str, None] = {}
    copies: Counter[str] = Counter()
    for position, written in enumerate(names, start=1):
        # Polars would take a name such as * or ^a$ for a pattern.
        name = base = re.sub(r"^\*$|^\^+(?=.*\$$)", "", written.strip()) or f"column_{position}"
        while name in taken or (spelled.get(simplify(name)) in taken and name not in known):
            copies[base] += 1
            name = f"{base}.{copies[base]}"
        taken[spelled.get(name) or spelled.get(simplify(name), name)] = None
    return list(taken)


def _rows_of_usual_shape(sample: Mapping[int, str]) -> tuple[Dialect, dict[int, list[str]]]:
    """Find the separator that splits the most lines alike. Titles fall away."""
    # Decimal commas can outnumber the semicolons of a row, so every separator gets a trial.
    dialects = [*map(Dialect, "\t;|,"), guess_dialect(sample[max(sample)])]
    splits = {way: {n: way.split(text) for n, text in sample.items()} for way in dialects}

    def shape(dialect: Dialect) -> tuple[bool, int, bool, int]:
        widths = Counter(map(len, splits[dialect].values()))
        count, width = max((count, width) for width, count in widths.items())
        return width > 1, count, dialect.separator != ",", width

    dialect = max(splits, key=lambda way: shape(way)[:3])
    rows, width = splits[dialect], shape(dialect)[3]
    # A header or first row that is off by a cell or two is a fault to report, and not a title.
    return dialect, {n: cells for n, cells in rows.items() if len(cells) * 3 > width * 2}


def _first_full_row(rows: Mapping[int, list[str]]) -> tuple[int, list[str]]:
    """Pass over titles that a spreadsheet has padded to the table's width."""
    filled = {number: sum(map(bool, cells)) for number, cells in rows.items()}
    if not (most := max(filled.values())):
        raise OddflowError("the file is empty")
    number = next(
        number
        for number, count in filled.items()
        if count * 2 > most or (count > 1 and _NUMBER.fullmatch(rows[number][0]))
    )
    return number, rows[number]


def _is_header(cells: Sequence[str], later_row: Sequence[str], known: Sequence[str]) -> bool:
    named = [cell for cell in cells if cell]
    if len(set(map(simplify, named)) & set(map(simplify, known))) * 2 > len(named):
        return True
    numbers = [cell for cell in named if _NUMBER.fullmatch(cell)]
    if len(numbers) * 2 < sum(bool(_NUMBER.fullmatch(cell)) for cell in later_row) - cells.count(
        ""
    ):
        return True
    # pandas numbers the columns of a frame that has no names.
    counted = [cell for cell in named if simplify(cell) not in LABEL_NAMES]
    return not numbers or (not known and counted == list(map(str, range(max(len(counted), 3)))))


def _names_for(row: Sequence[str], known: Sequence[str]) -> list[str]:
    if not row[-1] and row[-2:-1] != [""] and len(row) != len(known):
        # Each line ends with a separator.
        return [*_names_for(row[:-1], known), ""]
    published = published_names(row)
    if published and (not known or simplify(published[1]) in map(simplify, known)):
        return published
    if not known:
        return [f"column_{position}" for position in range(1, len(row) + 1)]
    # Labels come last in a headerless file, so only those may be left off.
    if not len(known) - 2 <= len(row) <= len(known):
        raise OddflowError(
            f"the file has no header and {len(row)} columns, where the training table had "
            f"{len(known)}. Add a line of column names"
        )
    return list(known[: len(row)])


def _arff_header(lines: Lines) -> TableHeader:
    data = re.search(rb"(?im)^[ \t]*@data\b", lines.data)
    if not data:
        raise OddflowError("this ARFF file has no @data line")
    first_row = lines.number_at(data.start()) + 1
    texts = lines.between(0, first_row).texts().str.strip_chars()
    declared = filter(None, map(_ATTRIBUTE.match, texts.filter(texts.str.starts_with("@"))))
    columns = [(found[1] or found[2] or found[3] or "", found[4].lower()) for found in declared]
    if not 0 < len(columns) <= MAX_COLUMNS:
        raise OddflowError(
            f"found {len(columns):,} @attribute lines, expected 1 to {MAX_COLUMNS:,}"
        )
    body = lines.data[data.end() : data.end() + (1 << 16)]
    if re.search(rb"(?m)^[ \t]*\{", body):
        raise OddflowError("sparse ARFF is not read. Save it as dense ARFF or as CSV")
    numeric = ("real", "numeric", "integer")
    types = {name: pl.Float64() if kind in numeric else pl.String() for name, kind in columns}
    dialect = Dialect(
        "\t" if b"\t" in body and b"," not in body else ",",
        quote='"' if b'"' in body and b"'" not in body else "'",
        decimal_mark=".",
    )
    return TableHeader(first_row, dialect, [name for name, _ in columns], types, comment="%")
