"""What label columns are called, and which label means normal traffic."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.errors import OddflowError
from oddflow.kernels.arrays import Array, Ints
from oddflow.readers.text.frames import as_series, as_text

logger = logging.getLogger("oddflow")

NORMAL, UNKNOWN = "normal", "unknown attack"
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
    places = [
        place
        for place, label in enumerate(classes)
        if spelling(label) in words or label == normal_label  # False equals 0.
    ]
    if not places and normal_label is not None:
        listed = ", ".join(repr(str(label)) for label in classes[:8])
        coded = spelling(classes[0]).isdigit() if len(classes) else False
        hint = " If scikit-learn has numbered them, give the normal one's number." * coded
        raise OddflowError(
            f"no row has the normal label {normal_label!r}. Labels include {listed}.{hint}"
        )
    return places


def choose_normal(classes: Array, sizes: Ints, normal_label: object) -> list[int]:
    """Give `normal_classes`, or failing those the commonest class. Warn where that is a guess."""
    places, commonest = normal_classes(classes, normal_label), int(sizes.argmax())
    if not places and len(classes) == 1:
        raise OddflowError(
            f"y has one class, {str(classes[0])!r}, which is not plainly normal. Set normal_label."
        )
    if not places:
        logger.warning(
            "Taking the commonest class, %r, as normal. Set normal_label to choose.",
            str(classes[commonest]),
        )
        return [commonest]
    if normal_label is None and classes.dtype.kind in "iuf" and sizes[places].max() < sizes.max():
        logger.warning(
            "Taking class 0 as normal, though %s is commoner. If 0 is an attack, as LabelEncoder "
            "often has it, set normal_label.",
            classes[commonest],
        )
    return places


@dataclass(frozen=True)
class Labels:
    """A detector's labels, both as they were given and as the names that its verdicts use.

    >>> labels = Labels.read(["BENIGN", "DDoS", "BENIGN"], 3)
    >>> labels.attack_names.to_list(), labels.places
    ([None, 'DDoS', None], {'DDoS': 1, 'normal': 0})
    >>> Labels.read([0, 1, 0], 3).attack_names.to_list()
    [None, 'attack', None]
    """

    attack_names: pl.Series  # Null for a normal row.
    classes: Array  # Sorted.
    places: dict[str, int]  # For "normal" and each attack's name, its commonest class.

    @classmethod
    def read(cls, labels: Any, n_rows: int, normal_label: object = None) -> Self:
        """Where every row is normal, add a class for the rows that will be flagged."""
        if not hasattr(labels, "shape") and not isinstance(labels, list | tuple):
            labels = np.asarray(labels)
        text = _label_text(labels, n_rows)
        first = text.arg_unique().to_numpy()
        classes, order = np.unique(_as_given(labels, first), return_index=True)
        first = first[order]
        spelt = text.gather(first)
        sizes = np.bincount(text.cast(pl.Enum(spelt)).to_physical().to_numpy())
        normal = spelt.gather(choose_normal(classes, sizes, normal_label)).to_list()
        names = _attack_names(text, spelt.to_list(), normal)
        label_of = {names[int(first[c])] or NORMAL: classes[c] for c in sizes.argsort(stable=True)}
        if len(label_of) == 1:
            label_of[UNKNOWN] = UNKNOWN if classes.dtype == object else label_of[NORMAL] == 0
            classes = np.unique(np.append(classes, np.array(label_of[UNKNOWN], classes.dtype)))
        places = {name: classes.tolist().index(label) for name, label in label_of.items()}
        return cls(names, classes, places)


def no_attacks(n_rows: int) -> pl.Series:
    """Give the attack names of rows that are all normal."""
    return pl.repeat(None, n_rows, dtype=pl.String, eager=True)


def _as_given(labels: Any, rows: Array) -> Array:
    """Pick some rows' labels: numbers and booleans in their own type, and the rest as text."""
    given = (
        np.ravel(labels.gather(rows)) if isinstance(labels, pl.Series) else np.ravel(labels)[rows]
    )
    given = np.array(given.tolist()) if given.dtype == object else given
    if given.dtype.kind == "f" and (odd := np.isinf(given) | (given != given.round())).any():
        raise OddflowError(
            f"Unknown label type: y is {given[odd][0]} in row {rows[odd][0]}. Use names or whole "
            "numbers, not infinity or continuous values."
        )
    return given if given.dtype.kind in "biuf" else given.astype(str).astype(object)


def _attack_names(text: pl.Series, classes: list[str], normal: list[str]) -> pl.Series:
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
