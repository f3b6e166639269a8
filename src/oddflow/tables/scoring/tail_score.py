"""Turns a distance into -log10 of the share of normal rows that are at least as far."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oddflow.kernels.arrays import Floats


@dataclass(frozen=True)
class TailScore:
    """Maps positive evidence to s, where one normal row in 10**s has at least as much.

    Past the most that any normal row had, ten times the evidence adds 1.

    >>> TailScore.fit(np.arange(1.0, 101))(np.array([1.0, 91, 100, 1000])).round(3).tolist()
    [0.0, 1.0, 2.0, 3.0]
    """

    levels: Floats  # The distinct log10 evidence of normal rows, rising.
    scores: Floats

    @classmethod
    def fit(cls, normal_evidence: Floats) -> Self:
        levels, n_below = np.unique(np.log10(np.sort(normal_evidence)), return_index=True)
        return cls(levels, np.log10(len(normal_evidence) / (len(normal_evidence) - n_below)))

    def __call__(self, evidence: Floats) -> Floats:
        levels = np.log10(evidence)
        beyond = np.maximum(levels - self.levels[-1], 0)
        return np.asarray(np.interp(levels, self.levels, self.scores) + beyond)
