"""Input that may hold text, with scikit-learn's record of its columns."""

from typing import Any

import numpy as np
import polars as pl
from sklearn.utils.validation import validate_data

from oddflow.readers.text.frames import as_frame, select_columns
from oddflow.tables.estimators.inputs.validation import matrix_of


def frame_of(estimator: Any, X: Any, *, reset: bool) -> pl.DataFrame:
    """Give `X` as a frame whose columns have the names and order that they had in `fit`."""
    names = None if reset else getattr(estimator, "feature_names_in_", None)
    if isinstance(X, pl.LazyFrame):
        X = X.collect()
    if names is not None and hasattr(X, "columns"):
        return select_columns(X, list(names))
    if hasattr(X, "columns") or np.asarray(X).dtype.kind in "OU":
        frame = as_frame(X)
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    else:
        frame = as_frame(matrix_of(estimator, X, reset=reset))
    by_place = (f"x{place}" for place in range(frame.width))
    known = getattr(estimator, "feature_names_in_", by_place)
    return frame.rename(dict(zip(frame.columns, known, strict=True)))
