"""The classifiers that the EKMC paper compares. It ran RapidMiner's; these are the nearest here."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegression, Perceptron, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from oddflow.kernels.arrays import Array, Floats
from oddflow.tables.encoding.categories import TextColumn
from oddflow.tables.encoding.encoder import Encoder
from oddflow.tables.estimators.ekmc.metacost import MetaCost
from oddflow.tables.estimators.search.knn import KNNClassifier, KNNRegressor
from oddflow.tables.papers.cfs import select_by_cfs
from oddflow.tables.papers.rule_learners import CHAID, RuleInduction

SLOW_ROWS = 20_000


@dataclass(frozen=True)
class PaperBaseline:
    """A row of the paper's tables. A slow model trains on `SLOW_ROWS` rows."""

    name: str
    model: Any
    about: str
    slow: bool = False


class KernelNaiveBayes(ClassifierMixin, BaseEstimator):
    """Naive Bayes with a Gaussian on every value, of width (max - min) / sqrt(n_rows)."""

    def fit(self, X: Floats, y: Array) -> Self:
        self.classes_, sizes = np.unique(y, return_counts=True)
        self.log_priors_ = np.log(sizes)
        self.densities_ = [[self._density(column) for column in X[y == c].T] for c in self.classes_]
        return self

    def predict(self, X: Floats) -> Array:
        evidence = [
            sum(
                np.log(np.interp(column, *density, left=0, right=0) + 1e-300)
                for column, density in zip(X.T, densities, strict=True)
            )
            for densities in self.densities_
        ]
        return np.asarray(self.classes_[(np.transpose(evidence) + self.log_priors_).argmax(axis=1)])

    @staticmethod
    def _density(values: Floats) -> tuple[Floats, Floats]:
        """Smooth a histogram with four bins to a bandwidth: far quicker than summing kernels."""
        width = (np.ptp(values) or 1) / np.sqrt(len(values))
        edges = np.arange(values.min() - 5 * width, values.max() + 5 * width, width / 4)
        heights = np.histogram(values, edges, density=True)[0]
        return edges[:-1] + width / 8, gaussian_filter1d(heights, 4, mode="constant")


class ClassificationByRegression(ClassifierMixin, BaseEstimator):
    """One regressor a class, on targets of +1 and -1. The largest output wins."""

    def __init__(self, regressor: Any) -> None:
        self.regressor = regressor

    def fit(self, X: Floats, y: Array) -> Self:
        self.classes_ = np.unique(y)
        self.models_ = [
            clone(self.regressor).fit(X, np.where(y == c, 1, -1)) for c in self.classes_
        ]
        return self

    def predict(self, X: Floats) -> Array:
        outputs = [model.predict(X) for model in self.models_]
        return np.asarray(self.classes_[np.argmax(outputs, axis=0)])


class ERCRTV(ClassifierMixin, BaseEstimator):
    """CFS, then a soft vote of a random tree and a committee of ten, at Weka's default settings.

    Takes a frame. The trees are scikit-learn's, which split text in two where Weka's split it into
    every value. With `select=False` all the columns are used.
    """

    def __init__(self, *, select: bool = True) -> None:
        self.select = select

    def fit(self, X: Any, y: Array) -> Self:
        self.features_ = cfs_features(X, y) if self.select else X.columns
        self.encoder_ = Encoder.fit(X[self.features_], scaling="none", text="codes")
        tried = int(np.log2(len(self.features_))) + 1
        options = {"criterion": "entropy", "max_features": tried, "random_state": 0}
        committee = RandomForestClassifier(10, bootstrap=False, n_jobs=-1, **options)
        members = [("tree", DecisionTreeClassifier(**options)), ("committee", committee)]
        self.vote_ = VotingClassifier(members, voting="soft").fit(self.encoder_.transform(X), y)
        return self

    def predict(self, X: Any) -> Array:
        return np.asarray(self.vote_.predict(self.encoder_.transform(X)))


def cfs_features(frame: Any, y: Array) -> list[str]:
    """Name the columns of a frame that CFS keeps."""
    encoder = Encoder.fit(frame, scaling="none", text="codes")
    nominal = [isinstance(encoder.columns[source], TextColumn) for source in encoder.sources]
    classes = np.unique(y, return_inverse=True)[1]
    chosen = select_by_cfs(np.asfortranarray(encoder.transform(frame)), classes, nominal=nominal)
    return [encoder.names[source] for source in np.unique(encoder.sources[chosen])]


def _knn() -> KNNClassifier:
    return KNNClassifier(weights="rapidminer")


def _tree(depth: int, **options: Any) -> DecisionTreeClassifier:
    return DecisionTreeClassifier(criterion="entropy", max_depth=depth, random_state=0, **options)


def _network(scaler: Any, layers: tuple[int, ...], **options: Any) -> Any:
    return make_pipeline(scaler, MLPClassifier(layers, random_state=0, **options))


def _logistic(*, ridge: bool) -> Any:
    model = LogisticRegression()
    if not ridge:  # scikit-learn 1.10, which needs Python 3.12, renames the penalty.
        model.set_params(**{"alpha": 0} if "alpha" in model.get_params() else {"C": np.inf})
    return make_pipeline(StandardScaler(), model)


CLASSIFIERS = (
    PaperBaseline("Perceptron", Perceptron(max_iter=3, tol=None), "Perceptron, 3 rounds"),
    PaperBaseline(
        "Neural Net",
        _network(
            MinMaxScaler((-1, 1)), (3,), activation="logistic", learning_rate_init=0.01, max_iter=30
        ),
        "MLP, 3 units",
        slow=True,
    ),
    PaperBaseline(
        "Quadratic Discriminant Analysis", QuadraticDiscriminantAnalysis(reg_param=1e-3), "QDA"
    ),
    PaperBaseline(
        "Regularized Discriminant Model",
        QuadraticDiscriminantAnalysis(reg_param=0.5),
        "QDA, shrunk by half",
    ),
    PaperBaseline("Naive Bayes", GaussianNB(), "GaussianNB"),
    PaperBaseline("CHAID", CHAID(), "own, Kass's method on deciles", slow=True),
    PaperBaseline("Default Model", DummyClassifier(), "the commonest class"),
    PaperBaseline("Generalised Linear Model", _logistic(ridge=True), "logistic, ridge penalty"),
    PaperBaseline("Linear Discriminant Model", LinearDiscriminantAnalysis(), "LDA"),
    PaperBaseline("Linear Regression", RidgeClassifier(1e-8), "least squares"),
    PaperBaseline("Logistic Regression", _logistic(ridge=False), "logistic, no penalty"),
    PaperBaseline(
        "Deep Learning",
        _network(StandardScaler(), (50, 50), max_iter=10),
        "MLP, 2 x 50 units",
        slow=True,
    ),
    PaperBaseline("Naive Bayes Kernel", KernelNaiveBayes(), "own, a kernel on every value"),
    PaperBaseline("Decision Stump", _tree(1), "CART, depth 1"),
    PaperBaseline(
        "Gradient Boosted Tree",
        HistGradientBoostingClassifier(max_iter=50, max_depth=5, random_state=0),
        "histogram boosting, 50 trees",
        slow=True,
    ),
    PaperBaseline(
        "Random Tree", _tree(20, max_features="log2", min_samples_leaf=2), "CART, random columns"
    ),
    PaperBaseline("Rule Induction", RuleInduction(), "own, sequential covering", slow=True),
    PaperBaseline("Decision Tree", _tree(10, min_samples_leaf=2), "CART, depth 10"),
    PaperBaseline(
        "Random Forest",
        RandomForestClassifier(30, criterion="entropy", max_depth=10, random_state=0, n_jobs=-1),
        "30 trees, depth 10",
        slow=True,
    ),
    PaperBaseline("k-NN", _knn(), "own, k = 5, RapidMiner's vote"),
)

ENSEMBLES = (
    PaperBaseline("Bagging", MetaCost(_knn(), bootstrap=False, max_samples=0.9), "10 bags of 90%"),
    PaperBaseline(
        "Classification by Regression",
        ClassificationByRegression(KNNRegressor(weights="rapidminer")),
        "k-NN regression a class",
    ),
    PaperBaseline("MetaCost", MetaCost(_knn()), "RapidMiner's form, equal costs"),
    PaperBaseline("MetaCost, relabelled", MetaCost(_knn(), relabel=True), "Domingos's form"),
    PaperBaseline("1-NN", KNNClassifier(1), "no ensemble"),
)
