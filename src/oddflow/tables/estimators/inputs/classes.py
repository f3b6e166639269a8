"""The labels of a classifier: reading them, and telling which of them is normal traffic."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

from oddflow.errors import OddflowError
from oddflow.kernels.arrays import Array, Floats, Ints
from oddflow.tables.encoding.labels import normal_classes


def target_of(y: Any, n_rows: int) -> Array:
    """Give `y` as an array with one value for each row."""
    if y is None:
        raise OddflowError("This estimator requires y to be passed, but the target y is None.")
    values: Array = column_or_1d(y, warn=True)
    if len(values) != n_rows:
        raise OddflowError(f"X has {n_rows} rows, but y has {len(values)}. Give one for each row.")
    return values


def number_classes(y: Any, n_rows: int) -> tuple[Array, Ints]:
    """Give the sorted classes, and each row's place among them."""
    labels = target_of(y, n_rows)
    if not n_rows:
        raise OddflowError("The table has no rows. Give some to learn from.")
    if labels.dtype.kind in "OU":
        names, codes = _number_names(labels.tolist())
        return np.array(names, labels.dtype), codes
    if labels.dtype.kind == "f" and (odd := np.isinf(labels) | (labels != labels.round())).any():
        raise OddflowError(
            f"Unknown label type: y is {labels[odd][0]} in row {odd.argmax()}. Use names or whole "
            "numbers, not NaN, infinity or continuous values."
        )
    return np.unique(labels, return_inverse=True)


def check_several_classes(estimator: object, classes: Array) -> None:
    if len(classes) < 2:
        raise OddflowError(
            f"{type(estimator).__name__} needs rows of two or more classes, but y has one class, "
            f"{str(classes[0])!r}. With normal rows only, use NNDV or IntrusionDetector."
        )


def normal_mask(classes: Array, normal_label: object) -> NDArray[np.bool_]:
    """Mark the classes that mean normal traffic."""
    if not (places := normal_classes(classes, normal_label)):
        listed = ", ".join(repr(str(label)) for label in classes[:8])
        raise OddflowError(f"None of the classes {listed} is plainly normal. Set normal_label.")
    return np.isin(np.arange(len(classes)), places)


class NormalLabelMixin:
    """Shows which class a classifier takes as normal."""

    classes_: Array
    normal_label: object

    @property
    def normal_label_(self) -> Any:
        """The class that is taken as normal, or None if none is plainly so."""
        places = normal_classes(self.classes_, self.normal_label)
        return self.classes_[places[0]] if places else None


def attack_share(probabilities: Floats, classes: Array, normal_label: object) -> Floats:
    """Add up the probabilities of all the classes that are not normal."""
    shares: Floats = probabilities[:, ~normal_mask(classes, normal_label)].sum(axis=1)
    return shares


def _number_names(labels: list[Any]) -> tuple[list[str], Ints]:
    """Hash the labels, which is many times faster than sorting them."""
    distinct = set(labels)
    if not all(isinstance(label, str) for label in distinct):
        row, label = next(
            (r, label) for r, label in enumerate(labels) if not isinstance(label, str)
        )
        raise OddflowError(
            f"Unknown label type: y is {label!r} in row {row}. Give every row a label, all as text "
            "or all in an array of whole numbers."
        )
    places = {label: place for place, label in enumerate(sorted(distinct))}
    codes = np.fromiter(map(places.__getitem__, labels), np.int64, len(labels))
    return list(places), codes
