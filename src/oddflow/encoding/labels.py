"""Which label means normal traffic."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from oddflow.errors import OddflowError

NORMAL_WORDS = frozenset({"0", "false", "normal", "benign"})


def spelling(label: object) -> str:
    """Write a label so that `"Normal."` equals `"normal"`, and `0.0` equals `0` and `"0"`."""
    return str(label).strip().lower().removesuffix(".0").removesuffix(".")


def normal_classes(classes: Sequence[Any] | NDArray[Any], normal_label: object = None) -> list[int]:
    """Give the places in `classes` of those that mean normal: none, if no name says so.

    There are several when one label is spelt in several ways.

    >>> normal_classes(["smurf.", "normal."]), normal_classes([0, 1]), normal_classes(["a", "b"])
    ([1], [0], [])
    """
    words = NORMAL_WORDS if normal_label is None else {spelling(normal_label)}
    places = [place for place, label in enumerate(classes) if spelling(label) in words]
    if not places and normal_label is not None:
        listed = ", ".join(repr(str(label)) for label in classes[:8])
        raise OddflowError(
            f"no row has the normal label {normal_label!r}. Labels include {listed}."
        )
    return places
