"""What label columns are called, and which label means normal traffic."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.errors import OddflowError
from oddflow.readers.text.frames import as_series, as_text

NORMAL = "normal"
# Both lists are of simplified names. Of several label columns, the earliest here is taken.
LABEL_NAMES = (
    "label", "labels", "class", "target", "isattack", "attack", "ismalicious", "malicious",
    "isanomaly", "anomaly", "binarylabel", "attacklabel", "attackcat", "attackcategory",
    "attacktype", "attackname", "attackclass", "attackfamily", "detailedlabel", "sublabel",
    "outcome", "xattack", "isintrusion", "intrusion", "isanomalous", "anomalous", "groundtruth",
    "classlabel", "y",
)  # fmt: skip
NORMAL_WORDS = (NORMAL, "benign", "legitimate", "legit", "benigntraffic", "normaltraffic")
_NORMAL_LABELS = frozenset({"0", "false", *NORMAL_WORDS})


def spelling(label: object) -> str:
    """Write a label so that `"Normal."` equals `"normal"`, and `0.0` equals `0` and `"0"`."""
    return str(label).strip().lower().removesuffix(".0").removesuffix(".")


def normal_classes(classes: Sequence[Any] | NDArray[Any], normal_label: object = None) -> list[int]:
    """Give the places in `classes` of those that mean normal: none, if no name says so.

    There are several when one label is spelt in several ways.

    >>> normal_classes(["smurf.", "normal."]), normal_classes([0, 1]), normal_classes(["a", "b"])
    ([1], [0], [])
    """
    words = _NORMAL_LABELS if normal_label is None else {spelling(normal_label)}
    places = [place for place, label in enumerate(classes) if spelling(label) in words]
    if not places and normal_label is not None:
        listed = ", ".join(repr(str(label)) for label in classes[:8])
        raise OddflowError(
            f"no row has the normal label {normal_label!r}. Labels include {listed}."
        )
    return places


def attack_names(labels: Any, n_rows: int, normal_label: object = None) -> pl.Series:
    """Give each row's attack as text, or null if it is normal, as all are when there are no labels.

    >>> attack_names([0, 1, 0], 3).to_list(), attack_names(["BENIGN", "DDoS"], 2).to_list()
    ([None, 'attack', None], [None, 'DDoS'])
    """
    if labels is None:
        return pl.repeat(None, n_rows, dtype=pl.String, eager=True)
    text = _label_text(labels, n_rows)
    classes = text.unique().sort().to_list()
    normal = [classes[place] for place in normal_classes(classes, normal_label)]
    if classes and not normal:
        listed = ", ".join(map(repr, classes[:8]))
        raise OddflowError(f"none of the labels {listed} is plainly normal. Set normal_label.")
    attacks = [label for label in classes if label not in normal]
    # An attack's name must say something, and must not read as the verdict "normal".
    vague = _NORMAL_LABELS | {"1", "-1", "true"} if len(attacks) == 1 else {NORMAL}
    renamed = {label: "attack" for label in attacks if spelling(label) in vague}
    return in_one_spelling(text.replace(dict.fromkeys(normal) | renamed))


def in_one_spelling(names: pl.Series) -> pl.Series:
    """Spell each name as it is first spelt, so that "DoS" and "DOS" are one kind of attack."""
    distinct = names.filter(names != NORMAL).unique(maintain_order=True)
    first = {name.casefold(): name for name in distinct.reverse()}
    return names.replace({name: first[name.casefold()] for name in distinct})


def _label_text(labels: Any, n_rows: int) -> pl.Series:
    shape = np.shape(labels)
    if not shape or shape[1:] not in ((), (1,)):
        raise OddflowError(f"y has shape {shape}. Give one label for each row.")
    cells = as_series(np.ravel(labels) if shape[1:] else labels)
    if len(cells) != n_rows:
        raise OddflowError(f"X has {n_rows} rows, but y has {len(cells)}. Give one for each row.")
    cells = as_text(cells)
    if cells.has_nulls():
        row = cells.is_null().arg_true()[0]
        raise OddflowError(f"row {row} has no label. Fill it in or remove the row.")
    return cells
