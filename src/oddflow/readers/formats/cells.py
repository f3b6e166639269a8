"""Tests of a row's cells as they are written, for a format's `other_rows`."""

import polars as pl

from oddflow.readers.formats.texts import MISSING_TEXTS


def says(field: str, pattern: str) -> pl.Expr:
    """Tell whether a whole cell matches, in any letter case. Null where the cell is."""
    return pl.col(field).cast(pl.String).str.contains(rf"(?i)^\s*(?:{pattern})[.\s]*$")


def all_null(*fields: str) -> pl.Expr:
    return pl.all_horizontal(pl.col(*fields).is_null())


def is_empty(field: str) -> pl.Expr:
    """Tell whether a cell is null, an empty list, or a word for a missing value."""
    return pl.col(field).cast(pl.String).fill_null("").is_in([*MISSING_TEXTS, "[]"])
