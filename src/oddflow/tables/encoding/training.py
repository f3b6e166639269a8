"""A user's table and labels, made ready to learn from."""

import logging
from typing import Any

import numpy as np
import polars as pl

from oddflow.errors import OddflowError
from oddflow.readers.text.delimited import simplify
from oddflow.readers.text.frames import as_frame, as_series, as_text
from oddflow.tables.encoding.encoder import holds_numbers
from oddflow.tables.encoding.labels import LABEL_NAMES
from oddflow.tables.encoding.numbers import as_numbers

logger = logging.getLogger("oddflow")


def training_table(table: Any, labels: Any = None) -> pl.DataFrame:
    """Give the columns to learn from, each as Float64, with NaN for a gap, or as String.

    Timestamps are left out: every new row is later than training was, so all would look odd. So
    is the column that `labels` was taken from.
    """
    frame = as_frame(table)
    reasons = {cells.name: _why_left_out(cells, labels) for cells in frame}
    kept = {cells.name: _plain(cells) for cells in frame if not reasons[cells.name]}
    if not kept:
        raise OddflowError("the table has no columns of numbers or text to learn from.")
    if left_out := [f"{name} ({why})" for name, why in reasons.items() if why]:
        logger.info("Left out: %s.", ", ".join(left_out))
    return pl.DataFrame(kept)


def _why_left_out(cells: pl.Series, labels: Any) -> str | None:
    if cells.dtype in (pl.Datetime, pl.Date, pl.Time):
        return "timestamp"
    is_namesake = hasattr(labels, "name") and str(labels.name) == cells.name
    may_be_label = is_namesake or simplify(cells.name) in LABEL_NAMES  # An array has no name.
    if may_be_label and np.shape(labels) == cells.shape:
        return "the label" if as_text(cells).equals(as_text(as_series(labels))) else None
    return None


def _plain(cells: pl.Series) -> pl.Series:
    if not holds_numbers(cells):
        return cells.cast(pl.String)
    is_plain = cells.dtype == pl.Float64 and not cells.has_nulls()
    numbers = cells if is_plain else pl.Series(as_numbers(cells))
    # The type of an empty column is unknown. As text, it accepts any later value.
    return numbers.fill_nan(None).cast(pl.String) if numbers.is_nan().all() else numbers
