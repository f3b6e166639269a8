"""From a budget of false alarms to the score that an incident must exceed."""

import math

import numpy as np

from oddflow.detection import tuning
from oddflow.detection.results import SEVERITIES, Severity
from oddflow.kernels.arrays import Array


def threshold_for(scores: Array, budget: int) -> float:
    """Choose a threshold, given the score of each activity.

    On a network that is noisier than those of the calibration, the threshold rises to keep within
    the budget, but only so far. So the budget is no cap: clear attacks are all shown, however
    many there are, and a log with nothing odd in it gives none.

    Examples
    --------
    >>> [threshold_for(np.full(50, score), budget=10) for score in (0.3, 2.4, 7.0)]
    [2.3, 2.4, 3.0]
    """
    least = max(
        tuning.USUAL_THRESHOLD_SCORE
        + tuning.TAIL_SCORE * math.log(tuning.BUDGET_INCIDENTS / budget),
        tuning.MIN_THRESHOLD_SCORE,
    )
    most = least + tuning.MAX_THRESHOLD_RISE_SCORE
    first_beyond = float(np.sort(scores)[-budget - 1]) if len(scores) > budget else 0.0
    return round(min(max(first_beyond, least), most), 2)


def severity_of(score: float, threshold: float) -> Severity:
    if score <= threshold:
        return "info"
    worse = (name for name in SEVERITIES[:1:-1] if score >= tuning.SEVERITY_SCORES[name])
    return next(worse, "low")
