"""The methods that ``train`` and ``evaluate`` offer, by name."""

from typing import Any

from oddflow.errors import OddflowError
from oddflow.tables.encoding.labels import NORMAL
from oddflow.tables.scoring.calibration import check_rate

METHODS = ("hybrid", "nndv", "knn", "ekmc")
SUPERVISED_METHODS = ("knn", "ekmc")
"""These need attacks to learn from, and have no false-alarm budget."""


def make_detector(
    method: str,
    *,
    false_alarm_rate: float | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Any:
    """Give the named method, not yet fitted. It takes raw frames, as `IntrusionDetector` does.

    Each has `fit`, `predict`, `is_attack`, `anomaly_score` and `explain`, and can be saved.
    Normal rows are labelled "normal": any other label is an attack, even 0.
    """
    if method not in METHODS:
        raise OddflowError(f"there is no method {method!r}. Choose from {', '.join(METHODS)}.")
    if method in SUPERVISED_METHODS and false_alarm_rate is not None:
        raise OddflowError(
            f"{method} decides by a vote, so it has no false-alarm rate to set. "
            "Leave that out, or use hybrid or nndv."
        )
    budget = {}
    if false_alarm_rate is not None:
        check_rate(false_alarm_rate)
        budget["false_alarm_rate"] = false_alarm_rate
    if method == "hybrid":
        from oddflow.tables.estimators.hybrid.core import Hybrid

        return Hybrid(**budget, normal_label=NORMAL, random_state=random_state, n_jobs=n_jobs)
    # Only these need scikit-learn, which takes a second to import.
    from oddflow.tables.estimators.table_methods import EKMCMethod, KNNMethod, NNDVMethod

    if method == "nndv":
        return NNDVMethod(**budget, n_jobs=n_jobs)
    if method == "knn":
        return KNNMethod(n_jobs=n_jobs)
    return EKMCMethod(random_state=random_state, n_jobs=n_jobs)
