"""Measures of a detector, each with a 95% interval. An attack is the positive class."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Z = 1.959963984540054  # 95% of a normal distribution lies within this many deviations.


@dataclass(frozen=True)
class Estimate:
    """A measured value and its 95% interval."""

    value: float
    low: float
    high: float


def proportion(hits: float, total: float) -> Estimate | None:
    """Give `hits` out of `total` with Wilson's interval, or None if there is nothing to count.

    >>> share = proportion(0, 20)
    >>> share.value, share.low, round(share.high, 3)
    (0.0, 0.0, 0.161)
    """
    return _wilson(float(hits / total), float(total)) if total else None


def _wilson(share: float, total: float) -> Estimate:
    centre = (share * total + _Z**2 / 2) / (total + _Z**2)
    reach = _Z * math.sqrt(share * (1 - share) * total + _Z**2 / 4) / (total + _Z**2)
    return Estimate(
        share,
        centre - reach if share > 0 else 0.0,
        centre + reach if share < 1 else 1.0,
    )


@dataclass(frozen=True)
class Confusion:
    """The four outcomes of flagging rows.

    Examples
    --------
    >>> confusion = Confusion.of(is_attack=[1, 1, 0, 0], flagged=[1, 0, 0, 0])
    >>> confusion.rates()["recall"].value
    0.5
    """

    true_positives: int
    false_negatives: int
    false_positives: int
    true_negatives: int

    @classmethod
    def of(cls, is_attack: ArrayLike, flagged: ArrayLike) -> Self:
        """Count the outcomes of two Boolean arrays."""
        outcomes = 2 * np.asarray(is_attack, dtype=bool) + np.asarray(flagged, dtype=bool)
        return cls(*np.bincount(outcomes, minlength=4)[::-1].tolist())

    def rates(self) -> dict[str, Estimate | None]:
        """Give every rate by name. One with nothing to count, such as 0 of 0, is None."""
        caught, missed = self.true_positives, self.false_negatives
        alarms, passed = self.false_positives, self.true_negatives
        return {
            "accuracy": proportion(caught + passed, caught + missed + alarms + passed),
            "precision": proportion(caught, caught + alarms),
            "recall": proportion(caught, caught + missed),
            "f1": _f1(proportion(caught, caught + missed + alarms)),
            "false_alarm_rate": proportion(alarms, alarms + passed),
            "miss_rate": proportion(missed, caught + missed),
            "true_negative_rate": proportion(passed, alarms + passed),
        }


def _f1(jaccard: Estimate | None) -> Estimate | None:
    """F1 is not a proportion, but it rises with one, and so takes over its interval."""
    if jaccard is None:
        return None
    return Estimate(*(2 * end / (1 + end) for end in (jaccard.value, jaccard.low, jaccard.high)))


@dataclass(frozen=True, eq=False)
class Ranking:
    """The number of attacks and of normal rows at each distinct score, highest score first.

    Examples
    --------
    >>> Ranking.of(is_attack=[0, 0, 1, 1], scores=[0.1, 0.4, 0.4, 0.8]).roc_area().value
    0.875
    """

    attacks: NDArray[np.int64]
    normals: NDArray[np.int64]

    @classmethod
    def of(cls, is_attack: ArrayLike, scores: ArrayLike) -> Self:
        """Rank rows by `scores`, where higher is more like an attack."""
        is_attack = np.asarray(is_attack, dtype=bool)
        levels, level = np.unique(-np.asarray(scores, dtype=float), return_inverse=True)
        return cls(
            np.bincount(level[is_attack], minlength=len(levels)),
            np.bincount(level[~is_attack], minlength=len(levels)),
        )

    @property
    def has_both_classes(self) -> bool:
        """Whether curves and areas exist."""
        return bool(self.attacks.any() and self.normals.any())

    def roc_curve(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Give the false-alarm rate and the recall at each threshold, starting from (0, 0)."""
        alarms, caught = np.r_[0, self.normals.cumsum()], np.r_[0, self.attacks.cumsum()]
        return alarms / alarms[-1], caught / caught[-1]

    def pr_curve(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Give the recall and the precision at each threshold."""
        caught = self.attacks.cumsum()
        return caught / caught[-1], caught / (caught + self.normals.cumsum())

    def roc_area(self) -> Estimate | None:
        """Give the chance that an attack outscores a normal row, a tie counting as half."""
        if not self.has_both_classes:
            return None
        attacks, normals = self.attacks.sum(), self.normals.sum()
        normals_below = (normals - self.normals.cumsum() + self.normals / 2) / normals
        attacks_above = (self.attacks.cumsum() - self.attacks / 2) / attacks
        area = (self.attacks * normals_below).sum() / attacks
        return self._area(area, (normals_below - area) / attacks, (attacks_above - area) / normals)

    def pr_area(self) -> Estimate | None:
        """Give the average precision."""
        if not self.has_both_classes:
            return None
        attacks, (_, precision) = self.attacks.sum(), self.pr_curve()
        area = (self.attacks * precision).sum() / attacks
        # A row also moves the precision at every threshold below its own.
        pull = self.attacks / attacks / (self.attacks + self.normals).cumsum()
        lift, drop = (np.cumsum((pull * share)[::-1])[::-1] for share in (1 - precision, precision))
        return self._area(area, (precision - area) / attacks + lift, -drop)

    def _area(
        self, area: float, per_attack: NDArray[np.float64], per_normal: NDArray[np.float64]
    ) -> Estimate:
        """Add an interval, from how far one more row at each score would move the area.

        For the ROC area this is DeLong's variance. The interval is that of a proportion with the
        same variance, which keeps it between 0 and 1.
        """
        variance = (self.attacks * per_attack**2 + self.normals * per_normal**2).sum()
        rarer_class = min(self.attacks.sum(), self.normals.sum())
        rows = area * (1 - area) / variance if variance > 1e-24 else rarer_class
        return _wilson(float(area), float(rows))
