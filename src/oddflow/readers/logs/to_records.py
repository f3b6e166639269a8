"""Turn the cells of any format into records, and pick out the rows that cannot be."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.readers.formats import texts
from oddflow.readers.formats.base import TIMES, Format, elapsed
from oddflow.readers.logs.layout import Layout
from oddflow.readers.records import FLOW, RecordType
from oddflow.readers.schema import TIME
from oddflow.readers.text.numbers import extremes, unreadable
from oddflow.readers.text.times import TimeParser, refuse_day_numbers
from oddflow.units import DAY_US

_A_TIME = "a time such as 2024-01-15T10:00:00+01:00"
_YEAR_1973_US = 10**14
_ZERO_TIME = r"^(1970-01-01|0000-00-00|0$|0\.0)"


@dataclass(frozen=True)
class Converted:
    """The records made from some rows, and the rows that were bad."""

    layout: Layout
    records: pl.DataFrame
    rows: NDArray[np.int64]  # Those that the records were made from.
    bad_rows: NDArray[np.int64]
    # The field and the cell at fault in each of those, or what is wrong with them all.
    reasons: pl.DataFrame | str

    def describe(self, index: int) -> str:
        """Say what is wrong with one of the bad rows."""
        if isinstance(self.reasons, str):
            return self.reasons
        field, cell = self.reasons.row(index)
        expected = _A_TIME if field in TIMES else self.layout.format.value_type(field).expected
        found = "missing" if cell is None else repr(cell[:40])
        column = self.layout.columns.get(field, (field,))[0].replace("/", ".")
        return f"{column} is {found}, expected {expected or 'a value'}"


def convert(
    table: pl.DataFrame,
    layout: Layout,
    clock: TimeParser,
    decimal_mark: str | None = ".",
    *,
    shared: bool = False,
) -> Converted:
    """Make records from a table that has the layout's columns.

    With `shared`, the table has the rows of other formats too.
    """
    format_ = layout.format
    cells = pl.DataFrame(
        {field: _first_filled(table, names) for field, names in layout.columns.items()}
    )
    cells, rows = _own_rows(format_.prepare(cells), layout, shared=shared)
    required = format_.record_type.required
    if cells.is_empty():
        return Converted(layout, format_.record_type.empty(), rows, rows, "")
    cells = pl.DataFrame([c for c in cells if c.name in required or c.null_count() < len(c)])
    read = partial(_read, format_=format_, clock=clock, decimal_mark=decimal_mark)
    received = [cells.drop_in_place("received")] if "received" in cells else []
    fields = pl.DataFrame({column.name: read(column) for column in cells})
    start = fields["start"].to_physical()
    if not format_.counts_from_zero and (start.has_nulls() or extremes(start)[0] <= 0):
        times = fields.with_columns(read(column).alias("received") for column in received)
        fields = _with_dates(times, cells["start"]).select(fields.columns)
    faults = _find_faults(cells, fields, format_)
    if faults.is_empty() or not (bad := faults["field"].is_not_null()).any():
        return Converted(layout, _finish(fields, format_), rows, rows[:0], faults)
    records = _finish(fields.filter(~bad), format_)
    is_bad = bad.to_numpy()
    return Converted(layout, records, rows[~is_bad], rows[is_bad], faults.filter(bad))


def _first_filled(table: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    columns = [table.get_column(name) for name in names]
    columns = [each for each in columns if each.null_count() < len(each)] or columns[:1]
    if len(columns) == 1:
        return columns[0]
    dtypes = {each.dtype for each in columns}
    if len(dtypes) > 1 or pl.String() in dtypes:
        columns = [texts.without_missing(texts.as_text(each)) for each in columns]
    return pl.select(pl.coalesce(columns)).to_series()


def _own_rows(
    cells: pl.DataFrame, layout: Layout, *, shared: bool
) -> tuple[pl.DataFrame, NDArray[np.int64]]:
    """Leave out the rows that are sound but are not records of this format."""
    rules = [] if layout.format.other_rows is None else [layout.format.other_rows]
    if shared and layout.format.line_pattern and (signature := layout.signature_fields):
        rules.append(pl.all_horizontal(pl.col(signature).is_null()))
    rows = np.arange(len(cells))
    if not rules or not len(cells):
        return cells, rows
    is_other = pl.any_horizontal(rules).fill_null(False)
    others = _complete(cells, layout.format).with_columns(other=is_other).select("other")
    if (skipped := others.collect().to_series()).any():
        return cells.filter(~skipped), rows[~skipped.to_numpy()]
    return cells, rows


def _read(
    cells: pl.Series, format_: Format, clock: TimeParser, decimal_mark: str | None
) -> pl.Series:
    if cells.name not in TIMES:
        return format_.value_type(cells.name).read(cells, decimal_mark)
    times = clock.read(cells, decimal_mark, usual_order=format_.usual_date_order)
    if not format_.counts_from_zero:
        refuse_day_numbers(times)
    return times


def _with_dates(fields: pl.DataFrame, written: pl.Series) -> pl.DataFrame:
    """Where a start is missing, or is zero among real dates, work it out from a later time."""
    names = [name for name in TIMES if name in fields]
    if any(extremes(fields[name].to_physical())[1] > _YEAR_1973_US for name in names):
        # Zero may have been read as a local time.
        is_date = {name: pl.col(name).to_physical().abs() > DAY_US for name in names}
        fields = fields.with_columns(pl.when(is_date[name]).then(name) for name in names)
    later = [pl.col(n) - elapsed() if "duration" in fields else pl.col(n) for n in names[1:]]
    text = texts.without_missing(texts.as_text(written))
    is_unknown = text.str.contains(_ZERO_TIME).fill_null(True)
    return fields.with_columns(
        pl.when(is_unknown).then(pl.coalesce("start", *later)).otherwise("start").alias("start")
    )


def _find_faults(cells: pl.DataFrame, fields: pl.DataFrame, format_: Format) -> pl.DataFrame:
    """Give each row's first faulty field and its cell, or no rows if nothing can be at fault."""
    faults = []
    for written, read in zip(cells, fields, strict=True):
        required = read.name in format_.record_type.required
        if not (required or read.name in TIMES or format_.value_type(read.name).expected):
            continue
        if read.null_count() > (0 if required else written.null_count()):
            faulty = read.is_null() if required else unreadable(written, read)
            cell = pl.col(read.name).cast(pl.String)
            if read.name in TIMES and not required:
                faulty &= ~written.cast(pl.String).str.contains(_ZERO_TIME)
            faults.append(pl.when(faulty).then(pl.struct(field=pl.lit(read.name), cell=cell)))
    return cells.select(pl.coalesce(faults).struct.unnest()) if faults else pl.DataFrame()


def _finish(fields: pl.DataFrame, format_: Format) -> pl.DataFrame:
    records = format_.finish(_with_duration(_complete(fields, format_), "end" in fields))
    return records.select(_record_columns(format_.record_type)).collect()


def _with_duration(records: pl.LazyFrame, has_end: bool) -> pl.LazyFrame:
    seconds = (pl.col("end") - pl.col("start")).dt.total_microseconds().clip(0) / 1e6
    return records.with_columns(duration=pl.coalesce("duration", seconds)) if has_end else records


def _complete(fields: pl.DataFrame, format_: Format) -> pl.LazyFrame:
    """Add the fields that the file lacks, as nulls."""
    blanks, present = _blanks(format_), set(fields.columns)
    return fields.lazy().with_columns(blanks[name] for name in blanks if name not in present)


@cache
def _blanks(format_: Format) -> dict[str, pl.Expr]:
    types: dict[str, pl.DataType] = dict(format_.record_type.schema)
    for name in (*format_.columns, *format_.value_types, "duration", "end"):
        types[name] = TIME if name in TIMES else format_.value_type(name).dtype
    blanks = {name: pl.lit(None, dtype) for name, dtype in types.items()}
    if format_.record_type is FLOW:
        blanks["one_way"] = pl.lit(False)
    return {name: blank.alias(name) for name, blank in blanks.items()}


@cache
def _record_columns(record_type: RecordType) -> list[pl.Expr]:
    # Zeek's JSON has more digits than its TSV, and the same flow should be equal in both.
    tidy = {"duration": pl.col("duration").round(6) + 0.0}
    return [tidy.get(name, pl.col(name)).cast(dtype) for name, dtype in record_type.schema.items()]
