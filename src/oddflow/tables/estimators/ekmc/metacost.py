"""MetaCost: bagged probabilities, turned into the verdict of least expected cost."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, is_classifier
from sklearn.utils import _safe_indexing, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from oddflow.errors import OddflowError
from oddflow.kernels.arrays import Array, Floats, Ints
from oddflow.kernels.parallel import spans
from oddflow.scoring.costs import cheapest, class_precedence, cost_matrix
from oddflow.tables.encoding.labels import choose_normal
from oddflow.tables.estimators.ekmc.metacost_bags import (
    SeparateBags,
    SharedBags,
    fit_copy,
    probabilities_of,
)
from oddflow.tables.estimators.inputs.classes import (
    NormalLabelMixin,
    attack_share,
    check_several_classes,
    normal_mask,
    number_classes,
)
from oddflow.tables.estimators.inputs.validation import (
    check_flag,
    check_share,
    check_whole,
    matrix_of,
)
from oddflow.tables.estimators.search.knn import KNNClassifier

_PROBABILITIES_AT_ONCE = 1 << 23


class MetaCost(NormalLabelMixin, MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Make any classifier cost-sensitive, by averaging its probabilities over resamples.

    The verdict is the class i with the least sum over j of P(j | x) * cost[j, i]. For two classes,
    that is an alert when P(attack) > false_alarm_cost / (false_alarm_cost + miss_cost). Equal
    expected costs go to the likelier class, and then to the commoner.

    Parameters
    ----------
    estimator : classifier, optional
        `KNNClassifier()` by default, whose bags all share one search. A classifier without
        `predict_proba` gives 0/1 votes.
    miss_cost, false_alarm_cost : float, default=1.0
        The cost of passing an attack, and of flagging a normal row. Giving an attack another
        attack's name costs the smaller of the two.
    cost_matrix : array-like of shape (n_classes, n_classes), optional
        In place of the named costs. Rows are true classes and columns are verdicts, both in the
        order of `classes_`, as in a confusion matrix.
    relabel : bool, default=False
        False keeps the bags and weighs the costs at each prediction, as RapidMiner does. True is
        Domingos's method: relabel the training rows by least cost, and fit one model to those.
    out_of_bag : bool, default=False
        Relabel each row by the bags that did not draw it, or by all of them if every one did.
    n_estimators : int, default=10
    max_samples : float, default=1.0
        The size of a bag, as a share of the rows.
    bootstrap : bool, default=True
        Whether a bag may draw a row more than once.
    normal_label : optional
        The class of normal traffic. By default 0, "normal" or "benign".
    random_state : int, RandomState or None, default=0
        Draws the bags and seeds their models.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    normal_label_
        The class that is taken as normal.
    costs_ : ndarray of shape (n_classes, n_classes)
    estimator_, relabeled_ : the final model and its training labels, if `relabel` is true

    Examples
    --------
    >>> rows, labels = [[0.0]] * 100, ["attack"] * 20 + ["normal"] * 80
    >>> MetaCost().fit(rows, labels).predict([[0.0]]).tolist()
    ['normal']
    >>> MetaCost(miss_cost=10).fit(rows, labels).predict([[0.0]]).tolist()
    ['attack']
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        miss_cost: float = 1.0,
        false_alarm_cost: float = 1.0,
        cost_matrix: Any = None,
        relabel: bool = False,
        out_of_bag: bool = False,
        n_estimators: int = 10,
        max_samples: float = 1.0,
        bootstrap: bool = True,
        normal_label: object = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.miss_cost = miss_cost
        self.false_alarm_cost = false_alarm_cost
        self.cost_matrix = cost_matrix
        self.relabel = relabel
        self.out_of_bag = out_of_bag
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.bootstrap = bootstrap
        self.normal_label = normal_label
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the bags and, if `relabel` is true, the one model that replaces them."""
        self._check_parameters()
        rows = self._rows_of(X, reset=True)
        self.classes_, codes = number_classes(y, len(rows))
        check_several_classes(self, self.classes_)
        self.costs_ = self._named_costs(codes) if self.cost_matrix is None else self._given_costs()
        self.precedence_ = class_precedence(codes, len(self.classes_))
        random = check_random_state(self.random_state)
        seeds = random.randint(2**31 - 1, size=self.n_estimators + 1)
        draws = np.stack([self._draw(len(rows), seed) for seed in seeds[1:]])
        self.bags_: SharedBags | SeparateBags | None = (
            SharedBags.fit(self._template, rows, self.classes_, codes, draws)
            if type(self._template) is KNNClassifier
            else SeparateBags.fit(self._template, rows, self.classes_, codes, draws, seeds[1:])
        )
        if self.relabel:
            self.relabeled_ = self._verdicts(
                self._average(rows, draws if self.out_of_bag else None)
            )
            self.estimator_ = fit_copy(self._template, rows, self.relabeled_, seeds[0])
            self.bags_ = None
        return self

    def predict(self, X: Any) -> Array:
        """Give each row the class of least expected cost."""
        check_is_fitted(self)
        rows = self._rows_of(X, reset=False)
        return self._verdicts(self._average(rows)) if self.bags_ else self.estimator_.predict(rows)

    def predict_proba(self, X: Any) -> Floats:
        """Give the bags' mean probabilities, before costs; after relabelling, the final model's."""
        check_is_fitted(self)
        rows = self._rows_of(X, reset=False)
        if self.bags_:
            return self._average(rows)
        return probabilities_of(self.estimator_, rows, self.classes_)

    def anomaly_score(self, X: Any) -> Floats:
        """Give the probability of an attack. Higher is worse."""
        return attack_share(self.predict_proba(X), self.classes_, self.normal_label)

    @property
    def _template(self) -> Any:
        return KNNClassifier() if self.estimator is None else self.estimator

    def _rows_of(self, X: Any, *, reset: bool) -> Any:
        """Leave a frame as it is for a classifier that may want its names and text."""
        if isinstance(self._template, KNNClassifier) or not hasattr(X, "columns"):
            return matrix_of(self, X, reset=reset)
        if not reset and set(X.columns) == set(getattr(self, "feature_names_in_", ())):
            X = X[list(self.feature_names_in_)]
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _draw(self, n_rows: int, seed: int) -> Ints:
        """Count how often one bag draws each row."""
        size = max(round(self.max_samples * n_rows), 1)
        rows = np.random.RandomState(seed).choice(n_rows, size, replace=self.bootstrap)
        return np.bincount(rows, minlength=n_rows)

    def _average(self, rows: Any, draws: Ints | None = None) -> Floats:
        """Average over the bags: for each row, only those that did not draw it, given `draws`."""
        assert self.bags_
        means = np.empty((len(rows), len(self.classes_)))
        batch = max(_PROBABILITIES_AT_ONCE // (self.n_estimators * len(self.classes_)), 1)
        for span in spans(len(rows), batch):
            by_bag = self.bags_.probabilities(_safe_indexing(rows, span))
            asked = np.ones(by_bag.shape[:2], bool) if draws is None else draws[:, span].T == 0
            asked[~asked.any(axis=1)] = True
            means[span] = np.einsum("rb,rbc->rc", asked, by_bag) / asked.sum(axis=1, keepdims=True)
        return means

    def _verdicts(self, probabilities: Floats) -> Array:
        return self.classes_.take(cheapest(probabilities, self.costs_, precedence=self.precedence_))

    def _check_parameters(self) -> None:
        check_whole("n_estimators", self.n_estimators)
        for name in ("miss_cost", "false_alarm_cost"):
            if not isinstance(cost := getattr(self, name), Real) or not 0 < float(cost) < np.inf:
                raise OddflowError(f"{name} is {cost!r}; use a number above 0.")
        for name in ("relabel", "out_of_bag", "bootstrap"):
            check_flag(name, getattr(self, name))
        check_share("max_samples", self.max_samples)
        if not (isinstance(self._template, BaseEstimator) and is_classifier(self._template)):
            raise OddflowError(f"estimator is {self.estimator!r}; give a classifier.")
        if self.out_of_bag and not self.relabel:
            raise OddflowError("out_of_bag chooses how rows are relabelled; set relabel=True too.")

    def _named_costs(self, codes: Ints) -> Floats:
        miss, false_alarm = self.miss_cost, self.false_alarm_cost
        if miss == false_alarm and self.normal_label is None:
            return miss * (1 - np.eye(len(self.classes_)))  # No need to know which is normal.
        normal = normal_mask(self.classes_, self.normal_label)
        choose_normal(self.classes_, np.bincount(codes), self.normal_label)  # Warns of a doubt.
        return cost_matrix(len(normal), normal=normal, miss_cost=miss, false_alarm_cost=false_alarm)

    def _given_costs(self) -> Floats:
        if (self.miss_cost, self.false_alarm_cost) != (1, 1):
            raise OddflowError("Give cost_matrix, or miss_cost and false_alarm_cost, but not both.")
        costs, size = np.array(self.cost_matrix, dtype=object), len(self.classes_)
        finite = all(isinstance(cost, Real) and abs(float(cost)) < np.inf for cost in costs.flat)
        if costs.shape != (size, size) or not finite:
            raise OddflowError(
                f"cost_matrix is {costs.tolist()}; give {size} by {size} finite numbers, a row for "
                f"each true class and a column for each verdict, ordered {self.classes_.tolist()}."
            )
        return costs.astype(np.float64)
