"""The default detector for labelled tables."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import column_or_1d, validate_data

from oddflow.errors import OddflowError
from oddflow.kernels.arrays import Array, Floats
from oddflow.tables.encoding.labels import NORMAL, UNKNOWN
from oddflow.tables.estimators.hybrid.core import Hybrid

_LEAST_SHARE = 1e-3  # Added to each attack's share of the vote, so that its logarithm is finite.


def _is_classifier(detector: Hybrid) -> bool:
    """It is one unless it was fitted without labels."""
    return hasattr(detector, "classes_") or not hasattr(detector, "scorer_")


class IntrusionDetector(Hybrid, ClassifierMixin, BaseEstimator):
    """Names the attacks that it has seen, and notices those that it has not.

    A row's score adds two kinds of evidence: its distance from its five nearest normal rows, and a
    vote between its five nearest normal rows and its five nearest attacks. One threshold, set on
    normal rows that are each judged as if new, covers both.

    Given labels it is a scikit-learn classifier, and `predict` answers with those labels.
    `verdicts` and `explain` can also say "unknown attack", as `predict` does without labels.

    It takes a Polars or pandas frame as it comes, with text, heavy tails, missing cells and
    infinities. Columns are matched by name. Timestamps are left out, as is the column that the
    labels were taken from.

    Parameters
    ----------
    false_alarm_rate : float, default=0.01
        The share of normal rows, like those in training, that may be flagged. Changing it takes
        effect at once, with no need to fit again.
    normal_label : optional
        The label of normal rows. By default 0, False, "normal" or "benign", in any case; failing
        those the commonest class, with a warning.
    random_state : int, RandomState or None, default=0
        Picks the samples that weigh the columns and set the threshold.
    n_jobs : int, optional
        Threads; all cores by default. Results do not depend on it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    normal_label_
        The class that is taken as normal.
    threshold_ : float
        The `anomaly_score` above which a row is an attack.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns in use.

    Examples
    --------
    >>> import polars as pl
    >>> normal = pl.DataFrame({"bytes": range(400, 600), "failed_logins": 0, "label": "normal"})
    >>> floods = pl.DataFrame({"bytes": range(20), "failed_logins": 0, "label": "flood"})
    >>> table = pl.concat([normal, floods])
    >>> detector = IntrusionDetector().fit(table.drop("label"), table["label"])
    >>> new = pl.DataFrame({"bytes": [450, 3, 500], "failed_logins": [0, 0, 5]})
    >>> detector.verdicts(new).tolist()
    ['normal', 'flood', 'unknown attack']
    >>> detector.predict(new).tolist()
    ['normal', 'flood', 'flood']
    >>> detector.explain(new)["columns"].to_list()[2]
    ['failed_logins']
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from a frame and its labels. Without labels, every row is taken as normal."""
        if len(getattr(y, "shape", ())) == 2 and y.shape[1] == 1:
            y = column_or_1d(y, warn=True)
        if isinstance(X, np.ndarray) and X.ndim == 2 and not X.size:
            validate_data(self, X)  # scikit-learn's callers expect its words for this.
        return super().fit(X, y)

    def predict(self, X: Any) -> Array:
        """Give the normal label, or above the threshold the label of the nearest attacks."""
        if not hasattr(self, "classes_"):
            return self.verdicts(X)
        return np.asarray(self.classes_[self._log_odds(X).argmax(axis=1)])

    def decision_function(self, X: Any) -> Floats:
        """Give the margin over the threshold: in favour of `classes_[1]`, or a column a class.

        Without labels it is negative for attacks, as an outlier detector's is.
        """
        if not hasattr(self, "classes_"):
            return self.threshold_ - self.anomaly_score(X)
        log_odds = self._log_odds(X)
        return log_odds[:, 1] - log_odds[:, 0] if len(self.classes_) == 2 else log_odds

    @available_if(_is_classifier)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """Give odds that are even at the threshold, and tenfold for each point of score above it.

        They follow `false_alarm_rate`. For true frequencies, use `CalibratedClassifierCV`.
        """
        return np.asarray(softmax(self._log_odds(X) * np.log(10), axis=1))

    def _log_odds(self, X: Any) -> Floats:
        """Give each class's log10 odds against normal. The leading attack's is the margin."""
        scorer = self._scorer()
        parts = [scorer.scores_and_shares(batch) for batch in self._batches(X)]
        scores, shares = map(np.concatenate, zip(*parts, strict=True))
        margins = scores - self.threshold_
        margins[margins == 0] = -1e-9  # A row at the threshold is normal.
        by_class = np.full((len(scores), len(self.classes_)), _LEAST_SHARE)
        names = scorer.vote.names if scorer.vote else [UNKNOWN]
        by_class[:, [self.class_places_[name] for name in names]] += shares
        log_odds: Floats = margins[:, None] + np.log10(by_class / by_class.max(axis=1)[:, None])
        log_odds[:, self.class_places_[NORMAL]] = 0
        return log_odds

    def _batches(self, X: Any, first_row: int = 0) -> Iterable[pl.DataFrame]:
        self._scorer()
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] != self.n_features_in_:
            raise OddflowError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return super()._batches(X, first_row)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.categorical = True
        tags.target_tags.required = False
        # Where classes overlap it keeps its false-alarm rate, at the cost of accuracy.
        tags.classifier_tags.poor_score = True
        if not _is_classifier(self):
            tags.estimator_type = tags.classifier_tags = None
        return tags
