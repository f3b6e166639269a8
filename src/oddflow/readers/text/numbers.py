"""Text and numbers, from cells of any type."""

from typing import cast

import polars as pl

MISSING = ("", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none", "(empty)", "\\n", "<na>")

_GROUP_SPACES = "[ '\u2019\u00a0\u202f]"


def trim(cells: pl.Expr) -> pl.Expr:
    """Strip padding, and make the usual spellings of a missing value null."""
    text = cells.str.strip_chars()
    return pl.when(~text.str.to_lowercase().is_in(MISSING)).then(text)


def parse_number(text: pl.Expr, decimal_mark: str | None) -> pl.Expr:
    """Read numbers with either decimal mark and any grouping of thousands; the rest is null.

    `decimal_mark` settles the likes of 1,234. Without it they are null too.

    >>> cells = pl.Series(["1.5", "1,5", "1,234", "1 234,5", "1.234,5", "1,2,3"])
    >>> pl.select(parse_number(pl.lit(cells), ".")).to_series().to_list()
    [1.5, 1.5, 1234.0, 1234.5, 1234.5, None]
    """
    text = text.str.replace("\u2212", "-", literal=True).str.replace("\u221e", "inf", literal=True)
    spaced = text.str.contains(rf"^[-+]?\d{{1,3}}({_GROUP_SPACES}\d{{3}})+([.,]\d+)?$")
    either_way = text.str.contains(r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$")
    commas = text.str.contains(r"^[-+]?[1-9]\d{0,2}(,\d\d\d?)*,\d{3}(\.\d+)?$")
    points = text.str.contains(r"^[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?$")
    plain = (
        pl.when(spaced)
        .then(text.str.replace_all(_GROUP_SPACES, ""))
        .when(commas & either_way & (decimal_mark is None))
        .then(None)
        .when(commas & (~either_way | (decimal_mark == ".")))
        .then(text.str.replace_all(",", "", literal=True))
        .when(
            points
            & (text.str.contains(",") | (decimal_mark != "."))
            & (~either_way | (decimal_mark == ","))
        )
        .then(text.str.replace_all(".", "", literal=True))
        .otherwise(text)
    )
    hexadecimal = text.str.extract("^0[xX]([0-9a-fA-F]+)$").str.to_integer(base=16, strict=False)
    decimal = plain.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return pl.coalesce(decimal, hexadecimal)


def to_numbers(cells: pl.Series, decimal_mark: str | None = ".") -> pl.Series:
    """Give a column as floats, null wherever a cell is not a number."""
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds() / 1e6
    if cells.dtype != pl.String:
        return cells.cast(pl.Float64, strict=False).fill_nan(None)
    # Where the mark is a comma, a point may group thousands, and so must not pass a plain cast.
    plain = cells.str.replace_many([".", ","], ["?", "."]) if decimal_mark == "," else cells
    numbers = plain.cast(pl.Float64, strict=False)
    if numbers.null_count() == cells.null_count():
        return numbers.fill_nan(None)
    unusual = numbers.is_null().arg_true()
    reread = cells.gather(unusual).to_frame("cell")
    respelled = reread.select(parse_number(pl.col("cell").str.strip_chars(), decimal_mark))
    return numbers.scatter(unusual, respelled.to_series()).fill_nan(None)


def extremes(numbers: pl.Series) -> tuple[float, float]:
    """Give the least and the greatest number, or zeros if there is none."""
    return cast(float, numbers.min() or 0), cast(float, numbers.max() or 0)


def unreadable(cells: pl.Series, values: pl.Series) -> pl.Series:
    """Tell which cells held something, yet gave no value."""
    cell = pl.col("cell")
    present = trim(cell) if cells.dtype == pl.String else cell
    if cells.dtype.is_float():
        present = cell.fill_nan(None)
    suspects = values.is_null() & cells.is_not_null()
    held = cells.filter(suspects).to_frame("cell").select(present.is_not_null()).to_series()
    return suspects.scatter(suspects.arg_true(), held)
