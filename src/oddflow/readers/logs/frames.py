"""Records that already have columns: Parquet files, and Polars or pandas frames."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from oddflow.errors import OddflowError
from oddflow.readers.formats.base import Tallies
from oddflow.readers.logs.layout import find_layouts, why_not_flows
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.logs.report import LINES_SHOWN, FileReport
from oddflow.readers.logs.rows import convert_all
from oddflow.readers.logs.unread_columns import SAMPLE_ROWS, refuse_unread_sizes
from oddflow.readers.records import FLOW, Records
from oddflow.readers.text.errors import UnknownContentError
from oddflow.readers.text.frames import as_frame
from oddflow.readers.text.times import TimeParser


def to_polars(frame: Any) -> pl.DataFrame:
    """Take a Polars or pandas frame. A named pandas index, such as zat's time, is a column."""
    if not hasattr(frame, "iloc"):
        return as_frame(frame)
    frame = frame.reset_index(drop=set(frame.index.names) <= {None, *frame.columns})
    types = {str(name): getattr(kind, "pyarrow_dtype", kind) for name, kind in frame.dtypes.items()}
    zoned = [name for name, dtype in types.items() if getattr(dtype, "tz", None)]
    return as_frame(frame).with_columns(pl.selectors.by_name(zoned).dt.replace_time_zone("UTC"))


def read_frames(
    frames: Iterable[pl.DataFrame], options: ReadOptions, report: FileReport
) -> Iterator[Records]:
    """Yield the records in the batches of one table. Rows stand in for lines in the account."""
    clock = TimeParser(options.time_zone, options.day_first, options.year)
    mapped, tallies = tuple(options.columns.items()), Tallies()
    for frame in map(_flat, frames):
        if not (layouts := find_layouts(tuple(frame.columns), mapped)):
            cause = why_not_flows(tuple(frame.columns), mapped)
            raise UnknownContentError(cause or "no columns give a start time and two addresses")
        refuse_unread_sizes(layouts[0], frame.columns, mapped, frame.head(SAMPLE_ROWS).__getitem__)
        report.add_header(frame.columns, layouts, mapped)
        used = {name for layout in layouts for name in layout.used}
        table = pl.DataFrame({name: _plain(frame.get_column(name)) for name in used})
        for each in convert_all(table, layouts, clock, "."):
            if len(bad := each.bad_rows):
                report.add_bad_rows((bad[:LINES_SHOWN] + 1).tolist(), len(bad), each.describe(0))
                report.bad_side_rows += len(bad) * (each.layout.format.record_type is not FLOW)
            report.add_records(each.layout.format, len(each.records))
            records = each.layout.format.settle(each.records, tallies)
            yield Records({each.layout.format.record_type: records})
        report.lines += len(frame)


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """Give nested fields columns of their own, named as in JSON lines."""
    while nested := [name for name, dtype in frame.schema.items() if dtype == pl.Struct]:
        frame = frame.unnest(nested, separator="/")
    return frame


def _plain(column: pl.Series) -> pl.Series:
    if column.dtype == pl.List(pl.String):
        return column.list.join(",")
    if column.dtype == pl.List(pl.Null):
        return column.list.first().cast(pl.String)
    if column.dtype == pl.List(pl.Struct):
        return "[" + column.list.eval(pl.element().struct.json_encode()).list.join(",") + "]"
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        raise OddflowError(f"column {column.name!r} holds {column.dtype}, expected text or numbers")
    is_text = column.dtype in (pl.Categorical, pl.Enum, pl.Null, pl.Time)
    return column.cast(pl.String) if is_text else column
