"""The default detector for labelled tables."""

from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from oddflow.tables.estimators.hybrid.core import Hybrid


class IntrusionDetector(Hybrid, BaseEstimator):
    """Names the attacks that it has seen, and notices those that it has not.

    A row's score adds two kinds of evidence: its distance from its five nearest normal rows, and a
    vote between its five nearest normal rows and its five nearest attacks. One threshold, set on
    normal rows that are each judged as if new, covers both.

    It takes a Polars or pandas frame as it comes, with text, heavy tails, missing cells and
    infinities. Columns are matched by name. Timestamps are left out, as is the column that the
    labels were taken from.

    Parameters
    ----------
    false_alarm_rate : float, default=0.01
        The share of normal rows, like those in training, that may be flagged. Changing it takes
        effect at once, with no need to fit again.
    normal_label : optional
        The label of normal rows. By default 0, False, "normal" or "benign", in any case.
    random_state : int, RandomState or None, default=0
        Picks the samples that weigh the columns and set the threshold.
    n_jobs : int, optional
        Threads; all cores by default. Results do not depend on it.

    Attributes
    ----------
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
    >>> detector.predict(new).tolist()
    ['normal', 'flood', 'unknown attack']
    >>> detector.explain(new)["columns"].to_list()[2]
    ['failed_logins']
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.categorical = True
        return tags
