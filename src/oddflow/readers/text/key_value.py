"""Lines of key=value pairs as cells, alone or as the extension of a CEF event."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from oddflow.readers.text.delimited import Dialect
from oddflow.readers.text.lines import Lines
from oddflow.readers.text.syntax import MAX_COLUMNS, Cells

_KEY = r"[A-Za-z0-9_.@-]+"
_PAIR = re.compile(rf'(?:^|[ ,|])({_KEY})=(?:"((?:[^"\\]|\\.)*+)"|(.*?)(?=[ ,]{_KEY}=|$))')
_LONGEST_SAMPLE = 20_000
_CELLS = Dialect("\x1f", quote=None, decimal_mark=".", missing=("-",))


@dataclass(frozen=True)
class KeyValue:
    """Pairs separated by spaces or commas. A value without quotes runs up to the next key."""

    name: str
    row_pattern: str
    header_fields: int = 0  # How many come before the pairs, each ended by a bar.
    has_quotes: bool = True
    decimal_mark: str = "."

    def sample(self, lines: Lines, count: int) -> dict[str, object]:
        values: dict[str, object] = {}
        for text in lines.spread(count):
            if re.match(self.row_pattern, text):
                for key, quoted, bare in _PAIR.findall(text[:_LONGEST_SAMPLE]):
                    if not values.get(key) and len(values) < MAX_COLUMNS:
                        values[key] = quoted or bare
        return values

    def first_row(self, lines: Lines, names: Sequence[str]) -> Mapping[str, object]:
        return self.sample(lines, 1)

    def read(self, lines: Lines, names: Sequence[str], wanted: Mapping[str, pl.DataType]) -> Cells:
        from oddflow.readers.text.pairs import tabulate  # Spares other logs numba's import.

        numbers = lines.matching(f"^(?:{self.row_pattern})")
        keys = list(wanted)
        table = tabulate(lines.take(numbers), keys, self.header_fields, self.has_quotes)
        cells = _CELLS.read(table, keys, wanted)
        numbers = numbers[cells.numbers]
        return replace(cells, numbers=numbers, misfits=lines.others(numbers))

    def describe_misfit(self, line: str, names: Sequence[str]) -> str:
        return f"not a whole line of {self.name}"


# Some consoles number the lines that they print.
KEY_VALUE = KeyValue("key=value", rf'(?:[0-9]+: )? *{_KEY}=(?:"[^"]*"|[^ ,"]*)[ ,]+{_KEY}=')
CEF = KeyValue("CEF", r" *CEF: ?[0-9]\|", header_fields=7, has_quotes=False)
