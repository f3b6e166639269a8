"""Read the lines under one header: records from the rows, and a verdict on every other line."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.readers.formats.base import TIMES
from oddflow.readers.logs.layout import Layout
from oddflow.readers.logs.to_records import Converted, convert
from oddflow.readers.text.delimited import Cells, describe_misfit, read_cells
from oddflow.readers.text.json_lines import read_objects, sample_values
from oddflow.readers.text.lines import Lines
from oddflow.readers.text.times import TimeParser


@dataclass(frozen=True)
class Rows:
    """What some lines gave."""

    lines: Lines
    layout: Layout
    cells: Cells
    converted: Converted

    @property
    def leftovers(self) -> NDArray[np.int64]:
        """The lines that gave no record and are not another kind of event."""
        faulty = self.cells.numbers[self.converted.bad_rows]
        return np.sort(np.concatenate((faulty, self.cells.misfits)))

    def describe(self, number: int) -> str:
        """Say what is wrong with one of the leftovers."""
        faulty = self.cells.numbers[self.converted.bad_rows]
        if number in faulty:
            return self.converted.describe(self.layout, int(faulty.searchsorted(number)))
        if dialect := self.layout.dialect:
            return describe_misfit(self.lines.text(number), dialect, len(self.layout.names))
        return "not a whole JSON object"


def read_rows(lines: Lines, layout: Layout, clock: TimeParser) -> Rows:
    """Read one or more lines."""
    types = {field: _written_type(lines, layout, field) for field in layout.positions}
    if layout.dialect:
        names = {field: str(position) for field, position in layout.positions.items()}
        wanted = {layout.positions[field]: dtype for field, dtype in types.items()}
        cells = read_cells(lines, layout.dialect, len(layout.names), wanted)
    else:
        names = {field: layout.column(field) for field in types}
        cells = read_objects(lines, {names[field]: dtype for field, dtype in types.items()})
    fields = pl.DataFrame({field: cells.frame.get_column(name) for field, name in names.items()})
    return Rows(lines, layout, replace(cells, frame=fields), convert(fields, layout, clock))


def _written_type(lines: Lines, layout: Layout, field: str) -> pl.DataType:
    """Give the type to ask the parser for."""
    if field not in TIMES:
        kind = layout.format.value_type(field)
        return kind.written or kind.dtype
    # Times are numbers if the first is one, which saves making text of them all.
    if layout.dialect:
        row = lines.text(0).split(layout.dialect.separator, len(layout.names))
        first = dict(enumerate(row)).get(layout.positions[field])
    else:
        first = sample_values(lines, 1).get(layout.column(field))
    return pl.Float64() if re.fullmatch(r"[0-9]+(\.[0-9]*)?", str(first)) else pl.String()
