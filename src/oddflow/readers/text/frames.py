"""Whatever table a user holds, as a Polars frame."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from oddflow.errors import OddflowError


def as_frame(table: Any) -> pl.DataFrame:
    """Convert a Polars or pandas frame, or a 2-D array, whose columns become x0, x1, ...

    Frames may hold missing and infinite cells. An array of numbers may not.
    """
    if isinstance(table, pl.DataFrame):
        return table.clone()
    if isinstance(table, pl.LazyFrame):
        return table.collect()
    if not hasattr(table, "iloc") or table.ndim != 2:
        return _from_array(table)
    names = [str(name) for name in table.columns]
    for name, count in Counter(names).items():
        if count > 1:
            raise OddflowError(f"{count} columns are called {name!r}. Give each its own name.")
    return pl.DataFrame({name: as_series(table.iloc[:, place]) for place, name in enumerate(names)})


def as_series(values: Any) -> pl.Series:
    """Convert one column: a Polars or pandas series, an array or a list."""
    if isinstance(values, pl.Series):
        return values
    if hasattr(values, "iloc"):
        return _from_pandas(values)
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    return _from_objects(array.tolist()) if array.dtype == object else pl.Series(array)


def as_text(cells: pl.Series) -> pl.Series:
    """Write 80.0 as "80", since a column of codes is read as floats once it has a gap."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.String)


def select_columns(table: Any, names: Sequence[str]) -> pl.DataFrame:
    """Take the named columns, in that order. An array's columns are taken by position.

    Letter case and padding in a name matter only when they tell two columns apart.
    """
    frame = as_frame(table)
    if frame.columns == list(names):
        return frame
    if not isinstance(table, pl.DataFrame | pl.LazyFrame) and not hasattr(table, "iloc"):
        if frame.width != len(names):
            raise OddflowError(f"X has {frame.width} features, but training had {len(names)}.")
        return frame.rename(dict(zip(frame.columns, names, strict=True)))
    loose = {name.strip().lower(): name for name in frame.columns if name not in names}
    found = {name: name if name in frame else loose.get(name.strip().lower()) for name in names}
    if absent := [repr(name) for name, match in found.items() if match is None]:
        listed = ", ".join(absent[:5]) + (f" and {len(absent) - 5} more" if absent[5:] else "")
        raise OddflowError(f"the table lacks {listed}. It needs every column used in training.")
    return pl.DataFrame({name: frame[match] for name, match in found.items() if match is not None})


def _from_array(table: Any) -> pl.DataFrame:
    if hasattr(table, "tocsr"):
        raise OddflowError("sparse input is not supported. Convert it with toarray().")
    array = np.asarray(table, dtype=object if isinstance(table, list | tuple) else None)
    if array.ndim != 2:
        raise OddflowError(
            f"expected rows and columns, got shape {array.shape}. Reshape your data to 2-D."
        )
    if array.dtype.kind == "c":
        raise OddflowError("Complex data not supported. Use real numbers.")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        row, column = np.argwhere(~np.isfinite(array))[0]
        raise OddflowError(
            f"row {row}, column {column} is {array[row, column]}. An array cannot hold NaN or "
            "inf: pass a frame, where a missing cell is a state of its own."
        )
    return pl.DataFrame({f"x{place}": as_series(column) for place, column in enumerate(array.T)})


def _from_pandas(column: Any) -> pl.Series:
    """Go through NumPy, since Polars' own conversion needs pyarrow for text."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy())
    if column.dtype.kind in "mM":
        return pl.Series(column.to_numpy(dtype=f"{column.dtype.kind}8[us]"))
    try:
        codes, distinct = column.factorize()
    except TypeError as error:
        raise OddflowError(
            f"column {column.name!r} holds neither numbers nor text ({error}). Drop or convert it."
        ) from None
    values = _from_objects([*distinct.tolist(), None])
    if column.dtype.name == "category":
        values = as_text(values).cast(pl.Categorical)
    return values.gather(codes)  # A missing cell has code -1, which picks the None.


def _from_objects(values: list[Any]) -> pl.Series:
    # NaN marks a gap in text too. pandas' own mark refuses to be compared.
    cells = [None if type(cell).__name__ == "NAType" or cell != cell else cell for cell in values]
    cells = [float(cell) if isinstance(cell, Decimal) else cell for cell in cells]
    if any(all(isinstance(cell, kind | None) for cell in cells) for kind in (Real, date)):
        return pl.Series(cells, strict=False)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
