"""Turn the cells of any format into records, and pick out the rows that cannot be."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.readers.formats.base import TIMES, VALUE_TYPES
from oddflow.readers.logs.layout import FORMATS, Layout
from oddflow.readers.schema import RECORD_SCHEMA, REQUIRED, TIME
from oddflow.readers.text.numbers import unreadable
from oddflow.readers.text.times import TimeParser, refuse_day_numbers

_A_TIME = "a time such as 2024-01-15T10:00:00+01:00"


@dataclass(frozen=True)
class Converted:
    """The records made from some rows, and the rows that were bad."""

    records: pl.DataFrame
    bad_rows: NDArray[np.int64]
    reasons: pl.DataFrame  # The field and the cell at fault in each bad row.

    def describe(self, layout: Layout, index: int) -> str:
        """Say what is wrong with one of the bad rows."""
        field, cell = self.reasons.row(index)
        expected = _A_TIME if field in TIMES else layout.format.value_type(field).expected
        found = "missing" if cell is None else repr(cell[:40])
        return f"{layout.column(field).replace('/', '.')} is {found}, expected {expected}"


def convert(cells: pl.DataFrame, layout: Layout, clock: TimeParser) -> Converted:
    """Make records from a frame that has a column of cells for each of the layout's fields."""
    rows = np.arange(len(cells))
    if (other_rows := layout.other_rows) is not None:
        others = _complete(cells.lazy(), layout).select(other_rows.fill_null(False)).collect()
        if (skipped := others.to_series()).any():
            cells, rows = cells.filter(~skipped), rows[~skipped.to_numpy()]
    cells = _with_date(cells) if "date" in cells else cells
    cells = _with_ipv6(cells) if "src_ipv6" in cells and "dst_ipv6" in cells else cells
    fields = pl.DataFrame({column.name: _read(column, layout, clock) for column in cells})
    reasons = _find_faults(cells, fields, layout)
    if not reasons.is_empty():
        bad = reasons["field"].is_not_null()
        fields, rows, reasons = fields.filter(~bad), rows[bad.to_numpy()], reasons.filter(bad)
    return Converted(_finish(fields, layout), rows[: len(reasons)], reasons)


def _with_date(cells: pl.DataFrame) -> pl.DataFrame:
    """Put the date in front of a time of day, where each has a column of its own."""
    date, time = (pl.col(name).cast(pl.String).str.strip_chars() for name in ("date", "start"))
    if not cells.select(time.str.contains(r"^\d\d?:\d\d").any()).item():
        return cells
    return cells.with_columns(start=date + " " + time)


def _with_ipv6(cells: pl.DataFrame) -> pl.DataFrame:
    """Take the IPv6 addresses of a table that has columns for each version, where it has any."""
    is_set = (
        pl.col("src_ipv6", "dst_ipv6").cast(pl.String).str.contains("[1-9A-Fa-f].*:|:.*[1-9A-Fa-f]")
    )
    return cells.with_columns(
        pl.when(pl.any_horizontal(is_set)).then(f"{name}v6").otherwise(name).alias(name)
        for name in ("src_ip", "dst_ip")
    )


def _read(cells: pl.Series, layout: Layout, clock: TimeParser) -> pl.Series:
    decimal_mark = layout.dialect.decimal_mark if layout.dialect else "."
    if cells.name in TIMES:
        times = clock.read(cells, decimal_mark, usual_order=layout.format.usual_date_order)
        if not layout.is_zeek:  # Whose sandbox logs do count their seconds from zero.
            refuse_day_numbers(times)
        return times
    return layout.format.value_type(cells.name).read(cells, decimal_mark)


def _find_faults(cells: pl.DataFrame, fields: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Give each row's first faulty field and its cell, or no rows if nothing can be at fault."""
    faults = []
    for written, read in zip(cells, fields, strict=True):
        required = read.name in REQUIRED
        if read.name not in TIMES and not layout.format.value_type(read.name).expected:
            continue
        if read.null_count() > (0 if required else written.null_count()):
            faulty = read.is_null() if required else unreadable(written, read)
            cell = pl.col(read.name).cast(pl.String)
            faults.append(pl.when(faulty).then(pl.struct(field=pl.lit(read.name), cell=cell)))
    return cells.select(pl.coalesce(faults).struct.unnest()) if faults else pl.DataFrame()


def _finish(fields: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    records = _complete(fields.lazy(), layout)
    if "end" in layout.positions:
        elapsed = (pl.col("end") - pl.col("start")).dt.total_microseconds().clip(0) / 1e6
        records = records.with_columns(duration=pl.coalesce("duration", elapsed))
    return layout.format.finish(records).select(_record_columns()).collect()


def _complete(fields: pl.LazyFrame, layout: Layout) -> pl.LazyFrame:
    """Add the fields that the file lacks, as nulls."""
    blanks = _blanks(layout.format_name)
    return fields.with_columns(blanks[name] for name in blanks if name not in layout.positions)


@cache
def _blanks(format_name: str) -> dict[str, pl.Expr]:
    kinds = VALUE_TYPES | dict(FORMATS[format_name].value_types)
    types = {**RECORD_SCHEMA, "end": TIME} | {name: kind.dtype for name, kind in kinds.items()}
    blanks = {name: pl.lit(None, dtype) for name, dtype in types.items()}
    return {
        name: blank.alias(name) for name, blank in (blanks | {"one_way": pl.lit(False)}).items()
    }


@cache
def _record_columns() -> list[pl.Expr]:
    # Zeek's JSON has more digits than its TSV, and the same flow should be equal in both.
    tidy = {"duration": pl.col("duration").round(6) + 0.0}
    return [tidy.get(name, pl.col(name)).cast(dtype) for name, dtype in RECORD_SCHEMA.items()]
