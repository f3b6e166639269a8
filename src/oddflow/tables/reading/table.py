"""Read tables for training and prediction: CSV, TSV, Parquet and ARFF, plain or compressed.

Unlike a log, a table is never read in part: a row that cannot be read is an error.
"""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.errors import OddflowError
from oddflow.readers.text import parquet
from oddflow.readers.text.delimited import (
    describe_misfit,
    is_blank,
    read_cells,
    simplify,
    unwrap,
)
from oddflow.readers.text.lines import Lines
from oddflow.readers.text.numbers import to_numbers
from oddflow.readers.text.streams import STDIN, Stream, naming, open_stream
from oddflow.readers.text.syntax import Cells
from oddflow.tables.reading.column_types import Needed, holds_numbers, infer_types, with_types
from oddflow.tables.reading.header import TableHeader, distinct_names, find_header

Types: TypeAlias = Mapping[str, pl.DataType | type[pl.DataType]]

_GUESS_LINES = 200


def all_but(names: Collection[str]) -> Needed:
    """Say that every column is needed except these, however they were retyped."""
    spare = set(map(simplify, names))
    return lambda name: simplify(name) not in spare


_ALL = all_but(())


def read_table(
    path: str | os.PathLike[str], *, like: Types | None = None, needed: Needed = _ALL
) -> pl.DataFrame:
    """Read a whole table. Every column is Float64 or String, and a missing cell is null.

    Parameters
    ----------
    path : path
        A file, or ``"-"`` for standard input.
    like : mapping, optional
        The names and types of the training table's columns, in order. They name the columns of a
        file that has no header, and settle the spelling and type of any that both tables have.
    needed : callable, optional
        Tells by its name whether a column will be used. In any other, a bad cell is only null.
    """
    table = pl.concat(table_batches(path, like=like, needed=needed))
    # A column that was empty at first could only be read as text.
    late = (column for column in table if column.dtype == pl.String and column[0] is None)
    late = (column for column in late if column.name not in (like or ()))
    return table.with_columns(
        to_numbers(column) for column in late if holds_numbers(column, ".", 0)
    )


def table_batches(
    path: str | os.PathLike[str], *, like: Types | None = None, needed: Needed = _ALL
) -> Iterator[pl.DataFrame]:
    """Yield the rows of a table in order, in bounded batches that all have the same types."""
    path = os.fspath(path)
    types: dict[str, pl.DataType] = {
        name: pl.String() if kind == pl.String else pl.Float64()
        for name, kind in (like or {}).items()
    }
    with naming("standard input" if path == STDIN else path), open_stream(path) as stream:
        is_parquet = stream.head.startswith(parquet.MAGIC)
        batches = (
            _parquet_batches(stream, path, types, needed)
            if is_parquet
            else _text_batches(stream, types, needed)
        )
        rows = 0
        for batch in filter(len, batches):
            rows += len(batch)
            yield batch
        if stream.cut:
            raise OddflowError(
                f"the file is cut short or corrupt after {rows:,} rows. Copy it again"
            )
        if not rows:
            raise OddflowError("the table has no rows")


def _parquet_batches(
    stream: Stream, path: str, types: dict[str, pl.DataType], needed: Needed
) -> Iterator[pl.DataFrame]:
    known, rows = list(types), 0
    for batch in parquet.parquet_batches(stream, path):
        batch.columns = distinct_names(batch.columns, known)
        for name, dtype in batch.schema.items():
            if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
                if needed(name):
                    raise OddflowError(
                        f"column {name!r} holds {dtype}, expected numbers or text. "
                        "Convert it, or leave it out of training with --drop"
                    )
                batch = batch.with_columns(pl.lit(None).alias(name))
            is_number = dtype.is_numeric() or dtype == pl.Duration
            types.setdefault(name, pl.Float64() if is_number else pl.String())
        yield with_types(batch, types, ".", partial(_row_name, rows), needed)
        rows += len(batch)


def _row_name(rows_above: int, row: int) -> str:
    return f"row {rows_above + row} (counting from 0)"


def _text_batches(
    stream: Stream, types: dict[str, pl.DataType], needed: Needed
) -> Iterator[pl.DataFrame]:
    stream.require_text()
    chunks = stream.chunks()
    top = Lines.of(next(chunks, b""))
    if stream.cut and not len(top):
        return
    header = find_header(top, list(types))
    table = _TextTable(header, types, top.between(header.first_row), needed)
    rest = (Lines.of(chunk, lines_before=table.lines) for chunk in chunks)
    yield from map(table.read, chain([top.between(header.first_row)], rest))


class _TextTable:
    """Reads the rows under one header. The first chunk settles the types not yet known."""

    def __init__(
        self, header: TableHeader, known: dict[str, pl.DataType], rows: Lines, needed: Needed
    ) -> None:
        self.header = header
        self.needed = needed
        self.lines = header.first_row
        self.names = distinct_names(header.names, list(known))
        self.types = {**header.types, **known}
        self.dialect = (
            header.dialect if header.dialect.decimal_mark else header.dialect.fitted_to(rows.data)
        )
        self._settled = False
        self._void: list[str] = []

    def read(self, lines: Lines) -> pl.DataFrame:
        if self.header.comment == "%" and b"%" in lines.data:  # It may have the shape of a row.
            lines = Lines.of(re.sub(rb"(?m)^[ \t]*%.*", b"", lines.data))
        lines = unwrap(lines, self.dialect, len(self.names))
        mark = self.dialect.decimal_mark or ("." if self.dialect.separator == "," else None)
        cells = self._read_cells(lines, self.types if self._settled else self._guess(lines, mark))
        self._refuse_misfits(lines, cells.misfits)
        frame, numbers = self._without_asides(lines, cells)
        if not self._settled:
            self.types = infer_types(frame, mark) | self.types
            # A separator at the end of each line makes a column of nothing.
            self._void = [
                name
                for name, written in zip(self.names, self.header.names, strict=True)
                if not written and frame[name].null_count() == len(frame)
            ]
            self._settled = True
        above, self.lines = self.lines, self.lines + len(lines)
        typed = with_types(
            frame, self.types, mark, lambda row: f"line {above + numbers[row] + 1}", self.needed
        )
        return typed.drop(pl.selectors.by_name(self._void))

    def _guess(self, lines: Lines, mark: str | None) -> dict[str, pl.DataType]:
        """Guess from the first rows which columns the parser may read straight as numbers."""
        sample = self._read_cells(lines.between(0, _GUESS_LINES), {}).frame
        return infer_types(sample, mark) | self.types

    def _read_cells(self, lines: Lines, types: Mapping[str, pl.DataType]) -> Cells:
        wanted = {place: types.get(name, pl.String()) for place, name in enumerate(self.names)}
        cells = read_cells(lines, self.dialect, len(self.names), wanted)
        cells.frame.columns = self.names
        return cells

    def _refuse_misfits(self, lines: Lines, misfits: NDArray[np.int64]) -> None:
        texts = lines.take(misfits).texts()
        faulty = ~(is_blank(texts) | texts.str.starts_with(self.header.comment))
        if faulty.any():
            number = misfits[faulty.arg_true()[0]]
            found = describe_misfit(lines.text(number), self.dialect, len(self.names))
            raise OddflowError(
                f"line {self.lines + number + 1}: {found}. Repair or remove the line"
            )

    def _without_asides(self, lines: Lines, cells: Cells) -> tuple[pl.DataFrame, NDArray[np.int64]]:
        """Drop empty rows, and the header where joining files has repeated it."""
        frame, repeated = cells.frame, pl.lit(False)
        if all(dtype == pl.String for dtype in frame.dtypes):
            written = zip(frame, self.header.names, strict=True)
            repeated = pl.all_horizontal(
                pl.lit(column).str.strip_chars().fill_null("") == name for column, name in written
            )
        elif not all(column.has_nulls() for column in frame if column.dtype != pl.String):
            return frame, cells.numbers
        aside = pl.select(repeated | is_blank(lines.take(cells.numbers).texts())).to_series()
        return frame.filter(~aside), cells.numbers[~aside.to_numpy()]
