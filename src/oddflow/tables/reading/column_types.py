"""Decide whether a table's column is numbers or text, and read it as that."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

import polars as pl

from oddflow.errors import OddflowError
from oddflow.readers.text.frames import as_text
from oddflow.readers.text.numbers import to_numbers, unreadable

Needed: TypeAlias = Callable[[str], bool]

# In a column of text, "-" and "none" are values like any other.
_MISSING_TEXT = ["", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
_TRUTH = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
_TRUTH_NUMBERS = {word: int(word.lower() == "true") for word in (*_TRUTH, "true", "false")}
_IPV4 = r"^\s*\d+(\.\d+){3}\s*$"
# Below this share of words, a column is numbers with mistakes in it.
_STRAY_SHARE = 0.05


def infer_types(frame: pl.DataFrame, mark: str | None) -> dict[str, pl.DataType]:
    """Give each column's type. `mark` is the decimal mark."""
    return {
        column.name: pl.Float64() if holds_numbers(column, mark) else pl.String()
        for column in frame
    }


def holds_numbers(cells: pl.Series, mark: str | None, strays: float = _STRAY_SHARE) -> bool:
    """Tell whether a column is numbers, allowing a share of mistakes, or one among a few."""
    if (
        cells.dtype != pl.String
        or 0 < cells.count() == cells.cast(pl.Float64, strict=False).count()
    ):
        return True
    distinct = cells.unique()
    # 192.168.100.103 could be a number with its thousands grouped, but never is.
    if not distinct.str.contains(r"^\s*[-+.]?[0-9]").any() or distinct.str.contains(_IPV4).all():
        return False
    numbers = to_numbers(cells, mark or ".")
    allowed = strays and max(strays * numbers.count(), numbers.count() > 2)
    return bool(numbers.count()) and unreadable(cells, numbers).sum() <= allowed


def with_types(
    frame: pl.DataFrame,
    types: Mapping[str, pl.DataType],
    mark: str | None,
    place: Callable[[int], str],
    needed: Needed,
) -> pl.DataFrame:
    """Give each column its type, or name the first needed cell that cannot have it."""
    ready = {column.name for column in frame if column.dtype == types[column.name] == pl.Float64}
    return frame.with_columns(
        pl.selectors.by_name(*ready).fill_nan(None),
        *(
            _as_text(column)
            if types[column.name] == pl.String
            else _as_numbers(column, mark, place, needed)
            for column in frame
            if column.name not in ready
        ),
    )


def _as_text(cells: pl.Series) -> pl.Series:
    text = as_text(cells).str.strip_chars()
    respelled = dict.fromkeys(_MISSING_TEXT) | _TRUTH
    return text.replace(respelled) if text.is_in(list(respelled)).any() else text


def _as_numbers(
    cells: pl.Series, mark: str | None, place: Callable[[int], str], needed: Needed
) -> pl.Series:
    cells = cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum) else cells
    numbers = to_numbers(cells, mark)
    if numbers.null_count() == cells.null_count() or not needed(cells.name):
        return numbers
    if cells.dtype == pl.String:  # Training may have had these as 1 and 0, or as Booleans.
        truths = cells.replace_strict(_TRUTH_NUMBERS, default=None, return_dtype=pl.Float64)
        numbers = numbers.fill_null(truths)
    if (bad := unreadable(cells, numbers)).any():
        row = bad.arg_true()[0]
        ambiguous = to_numbers(cells.slice(row, 1), ".")[0] is not None
        remedy = (
            "which could have a decimal comma or a thousands comma. Save numbers without grouping, "
            "with a decimal point"
            if ambiguous
            else "expected a number. Correct the cell, or empty it if the value is unknown"
        )
        raise OddflowError(f"{place(row)}: {cells.name} is {str(cells[row])[:40]!r}, {remedy}")
    return numbers
