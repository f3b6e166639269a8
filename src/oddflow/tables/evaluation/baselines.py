"""The usual detectors to compare with, each at its library's default settings."""

from importlib.util import find_spec
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest, RandomForestClassifier

from oddflow.errors import OddflowError
from oddflow.tables.encoding.encoder import Encoder
from oddflow.tables.encoding.labels import NORMAL
from oddflow.tables.scoring.calibration import conformal_threshold

BASELINES = ("always-normal", "random-forest", "gradient-boosting", "lightgbm", "isolation-forest")
SUPERVISED_BASELINES = ("random-forest", "gradient-boosting", "lightgbm")


class Baseline:
    """Flags the rows that score above `threshold`. As it stands, that is none of them."""

    threshold = 0.5

    def fit(self, features: pl.DataFrame, labels: pl.Series) -> Self:
        """Learn from a raw frame, whose normal rows are labelled "normal"."""
        return self

    def anomaly_score(self, features: pl.DataFrame) -> NDArray[np.float64]:
        """Score rows; higher is worse."""
        return np.zeros(features.height)

    def is_attack(self, features: pl.DataFrame) -> NDArray[np.bool_]:
        """Flag rows."""
        return self.anomaly_score(features) > self.threshold


class _Classifier(Baseline):
    """Learns attack against normal."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def fit(self, features: pl.DataFrame, labels: pl.Series) -> Self:
        self._encoder = Encoder.fit(features)
        self._model.fit(self._encoder.transform(features), (labels != NORMAL).to_numpy())
        return self

    def anomaly_score(self, features: pl.DataFrame) -> NDArray[np.float64]:
        return np.asarray(self._model.predict_proba(self._encoder.transform(features))[:, 1])


class _Isolation(Baseline):
    """Learns from normal rows, and sets its threshold on a held-out quarter of them."""

    def __init__(self, false_alarm_rate: float, random_state: int) -> None:
        self._false_alarm_rate = false_alarm_rate
        self._forest = IsolationForest(random_state=random_state, n_jobs=-1)

    def fit(self, features: pl.DataFrame, labels: pl.Series) -> Self:
        normal = features.filter(labels == NORMAL)
        normal = normal.sample(fraction=1, shuffle=True, seed=self._forest.random_state)
        n_held_out = normal.height // 4
        if not n_held_out:
            raise OddflowError(f"it needs 4 normal rows, but has {normal.height}. Give more rows.")
        self._encoder = Encoder.fit(normal[n_held_out:])
        self._forest.fit(self._encoder.transform(normal[n_held_out:]))
        held_out = self.anomaly_score(normal[:n_held_out])
        self.threshold = conformal_threshold(held_out, self._false_alarm_rate)
        return self

    def anomaly_score(self, features: pl.DataFrame) -> NDArray[np.float64]:
        return -np.asarray(self._forest.score_samples(self._encoder.transform(features)))


def installed_baselines() -> tuple[str, ...]:
    """Give the names of the baselines that can run here."""
    return tuple(name for name in BASELINES if name != "lightgbm" or find_spec(name))


def make_baseline(name: str, *, false_alarm_rate: float, random_state: int) -> Baseline:
    """Give the named baseline, not yet fitted."""
    if name not in BASELINES:
        raise OddflowError(f"there is no baseline {name!r}. Choose from {', '.join(BASELINES)}.")
    if name not in installed_baselines():
        raise OddflowError(f"the baseline {name!r} needs its library: pip install {name}")
    match name:
        case "random-forest":
            return _Classifier(RandomForestClassifier(random_state=random_state, n_jobs=-1))
        case "gradient-boosting":
            return _Classifier(HistGradientBoostingClassifier(random_state=random_state))
        case "lightgbm":
            from lightgbm import LGBMClassifier

            return _Classifier(LGBMClassifier(random_state=random_state, verbose=-1))
        case "isolation-forest":
            return _Isolation(false_alarm_rate, random_state)
    return Baseline()
