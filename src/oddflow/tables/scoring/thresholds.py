"""Ways to set NNDV's threshold from the scores of labelled rows. A higher score is flagged."""

import numpy as np

from oddflow.kernels.arrays import Floats

RULES = ("all_rows", "normal_rows", "auto")


def choose_threshold(rule: str | float, normal: Floats, attacks: Floats) -> float:
    """Apply one of `RULES` to the scores of normal rows and of attacks; a number stands as it is.

    >>> normal, attacks = np.array([0.0, 1.0, 2.0]), np.array([6.0])
    >>> [choose_threshold(rule, normal, attacks) for rule in RULES]
    [3.0, 1.5, 4.0]
    """
    if not isinstance(rule, str):
        return float(rule)
    if rule == "auto":
        return _fewest_errors(normal, attacks)
    scores = np.concatenate([normal, attacks])
    quantile = float(
        np.quantile(scores if rule == "all_rows" else normal, len(normal) / len(scores))
    )
    # On a tie, such as many scores of 0, a row a hair away should be judged as the tie is.
    return halfway_up(quantile, scores) if np.sum(scores == quantile) > 1 else quantile


def count_errors(threshold: float, normal: Floats, attacks: Floats) -> int:
    """Count the false alarms and the misses."""
    return int(np.count_nonzero(normal > threshold) + np.count_nonzero(attacks <= threshold))


def _fewest_errors(normal: Floats, attacks: Floats) -> float:
    """The best threshold passes some normal row and flags all above it; the lowest wins a tie."""
    normal, attacks = np.sort(normal), np.sort(attacks)
    misses = np.searchsorted(attacks, normal, side="right")
    passed = normal[(misses - np.arange(len(normal))).argmin()]
    return halfway_up(float(passed), np.concatenate([normal, attacks]))


def halfway_up(score: float, scores: Floats) -> float:
    """Give the middle of the gap between `score` and the next higher one, if there is one."""
    higher = scores[scores > score]
    return float((score + higher.min()) / 2) if len(higher) else score
