"""From a budget of false alarms to the score that an incident must exceed."""

import math

import numpy as np

from oddflow.kernels.groups import Array

BUDGET = 10

# On quiet networks, fewer than BUDGET incidents score above CALIBRATED, and their number falls by a
# factor of e for each TAIL of score beyond that.
CALIBRATED, TAIL = 2.0, 0.8
NOVELTY = 0.35  # A trusted baseline adds an axis, on which ordinary traffic also strays.
LOWEST = 0.5
LEEWAY = 1.0


def threshold_for(scores: Array, budget: int, trust: float = 0.0) -> float:
    """Choose a threshold, given the score of each activity.

    On a network that is noisier than those of the calibration, the threshold rises to keep within
    the budget, but never by more than LEEWAY. So the budget is no cap: clear attacks are all shown,
    however many there are, and a log with nothing odd in it gives none.

    Examples
    --------
    >>> [threshold_for(np.full(50, score), budget=10) for score in (0.3, 2.4, 7.0)]
    [2.0, 2.4, 3.0]
    """
    least = max(CALIBRATED + TAIL * math.log(BUDGET / budget), LOWEST)
    most = least + LEEWAY
    least += NOVELTY * trust
    first_beyond = float(np.sort(scores)[-budget - 1]) if len(scores) > budget else 0.0
    return round(min(max(first_beyond, least), most), 2)
