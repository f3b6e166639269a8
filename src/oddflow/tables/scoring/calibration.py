"""From the scores of normal rows to a threshold that keeps a false-alarm budget."""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from oddflow.errors import OddflowError
from oddflow.tables.scoring.thresholds import halfway_up


def check_rate(false_alarm_rate: object) -> None:
    if not isinstance(false_alarm_rate, Real) or not 0 < float(false_alarm_rate) < 1:
        raise OddflowError(
            f"false_alarm_rate is {false_alarm_rate!r}; use a share between 0 and 1, such as 0.01."
        )


def conformal_threshold(normal_scores: ArrayLike, false_alarm_rate: float) -> float:
    """Give the score that at most this share of new normal rows is expected to exceed.

    The scores must come from rows that were held out or left out. The rank is the conformal one;
    with too few rows for the rate, it is the highest. The threshold lies halfway up to the next
    score, so that a row a hair away from a large tie is judged as the tie is.

    >>> conformal_threshold([0] * 95 + [1, 2, 3, 4, 5], 0.1)
    0.5
    """
    check_rate(false_alarm_rate)
    scores = np.asarray(normal_scores, np.float64)
    rank = min(math.ceil((len(scores) + 1) * (1 - false_alarm_rate)), len(scores))
    passed = float(np.partition(scores, rank - 1)[rank - 1])
    return halfway_up(passed, scores[np.isfinite(scores)])
