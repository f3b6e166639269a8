"""The checks that the estimators share."""

import logging
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from oddflow.errors import OddflowError
from oddflow.kernels.arrays import Floats

MAX_SPARSE_CELLS = 1 << 28


def check_whole(name: str, value: object, *, least: int = 1) -> None:
    """Refuse a parameter that is not a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise OddflowError(f"{name} is {value!r}; use a whole number of at least {least}.")


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise OddflowError(f"{name} is {value!r}; use True or False.")


def check_share(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise OddflowError(f"{name} is {value!r}; use a share above 0 and at most 1.")


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise OddflowError(f"{name} is {value!r}; choose from {', '.join(map(repr, choices))}.")


def check_enough_rows(n_rows: int, needed: int, setting: str, *, rows: str = "rows") -> None:
    """Refuse a reference that is too small for `setting`, such as "n_neighbors=17"."""
    if n_rows < needed:
        raise OddflowError(
            f"{setting} needs at least {needed} {rows}, but n_samples = {n_rows}. "
            "Lower it, or give more rows."
        )


def lowered_to_fit(name: str, value: int, n_rows: int, *, rows: str) -> int:
    """Give a number of neighbours that a small reference can supply, and warn if it is lower."""
    if n_rows < 2:
        raise OddflowError(f"NNDV needs at least 2 {rows}, but n_samples = {n_rows}. Give more.")
    if value >= n_rows:
        logging.getLogger("oddflow").warning(
            "%s is %d, but there are only %d %s. Using %d.", name, value, n_rows, rows, n_rows - 1
        )
    return min(value, n_rows - 1)


def _refuse_text(estimator: Any, X: Any) -> None:
    for name in getattr(X, "columns", ()):
        try:
            np.asarray(X[name], np.float64)
        except ValueError as error:
            raise OddflowError(
                f"Column {name!r} holds text ({error}), but {type(estimator).__name__} needs "
                "numbers. Encode or drop it, or use IntrusionDetector or EKMC."
            ) from None


def _dense(X: Any) -> Any:
    if X.shape[0] * X.shape[-1] > MAX_SPARSE_CELLS:
        raise OddflowError(
            f"The search works on dense rows, and a sparse matrix of shape {X.shape} would have "
            f"over {MAX_SPARSE_CELLS:,} cells. Reduce its columns first, as TruncatedSVD does."
        )
    return X.toarray()


def _is_ready(estimator: Any, X: Any, reset: bool) -> bool:
    """scikit-learn's own check takes longer than a small search."""
    if type(X) is not np.ndarray or X.ndim != 2 or hasattr(estimator, "feature_names_in_"):
        return False
    is_plain = X.dtype == np.float64 and X.flags.c_contiguous and X.size > 0
    return is_plain and (reset or X.shape[1] == estimator.n_features_in_)


def matrix_of(estimator: Any, X: Any, *, reset: bool = False, finite: bool = True) -> Floats:
    """Give `X` as finite float64. A frame's columns are matched to those of `fit` by name.

    `finite=False` is for a caller that checks the cells itself.
    """
    matrix: Floats = X
    if not _is_ready(estimator, X, reset):
        if issparse(X) and get_tags(estimator).input_tags.sparse:
            X = _dense(X)
        names = None if reset else getattr(estimator, "feature_names_in_", None)
        columns = list(getattr(X, "columns", ()))
        if names is not None and columns != list(names) and set(columns) == set(names):
            X = X[list(names)]
        try:
            matrix = validate_data(
                estimator, X, reset=reset, dtype=np.float64, order="C", ensure_all_finite=False
            )
        except ValueError:
            _refuse_text(estimator, X)
            raise
    elif reset:
        estimator.n_features_in_ = X.shape[1]
    if finite and not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        name = repr(list(X.columns)[column]) if hasattr(X, "columns") else column
        raise OddflowError(
            f"Row {row}, column {name} is {matrix[row, column]}, but {type(estimator).__name__} "
            "cannot use NaN or infinity. Fill or drop such cells, or use IntrusionDetector."
        )
    return matrix
