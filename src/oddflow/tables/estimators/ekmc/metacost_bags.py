"""MetaCost's bags: a model for each resample, or one search that serves them all."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.utils import _safe_indexing

from oddflow.kernels.arrays import Array, Floats, Ints
from oddflow.neighbors.neighborhoods import Neighborhoods
from oddflow.scoring.votes import Ballots
from oddflow.tables.estimators.inputs.validation import check_enough_rows
from oddflow.tables.estimators.search.knn import KNNClassifier


@dataclass(frozen=True)
class SeparateBags:
    """Any classifier, fitted once on each bag."""

    models: list[Any]
    classes: Array

    @classmethod
    def fit(
        cls, template: Any, X: Any, classes: Array, codes: Ints, draws: Ints, seeds: Ints
    ) -> Self:
        """`draws[bag, row]` is how often the bag drew the row."""
        bags = (np.repeat(np.arange(len(codes)), counts) for counts in draws)
        models = [
            fit_copy(template, _safe_indexing(X, rows), classes[codes[rows]], seed)
            for rows, seed in zip(bags, seeds, strict=True)
        ]
        return cls(models, classes)

    def probabilities(self, X: Any) -> Floats:
        """Give an array of shape (n_rows, n_bags, n_classes)."""
        return np.stack([probabilities_of(model, X, self.classes) for model in self.models], axis=1)


@dataclass(frozen=True)
class SharedBags:
    """A k-NN of all the rows, and for each bag the ballots of the rows that it drew."""

    model: KNNClassifier
    ballots: list[Ballots]

    @classmethod
    def fit(
        cls, template: KNNClassifier, X: Floats, classes: Array, codes: Ints, draws: Ints
    ) -> Self:
        """`draws[bag, row]` is how often the bag drew the row."""
        model = clone(template).fit(X, codes)
        setting = f"n_neighbors={model.n_neighbors}"
        check_enough_rows(draws[0].sum(), model.n_neighbors, setting, rows="rows in each bag")
        points = model.index_.point_of_row
        return cls(model, Ballots.count_each(points, codes, len(classes), weights=draws))

    def probabilities(self, X: Floats) -> Floats:
        """Give an array of shape (n_rows, n_bags, n_classes)."""
        drawn_share = self.ballots[0].copies.sum() / self.model.index_.n_rows
        # Far enough that nearly every row finds k of each bag.
        width = int((2 * self.model.n_neighbors + 6) / drawn_share)
        shares = self._search(X, width)
        while len(short := np.flatnonzero(np.isnan(shares[:, :, 0]).any(axis=1))):
            width *= 3
            shares[short] = self._search(X[short], width)
        return shares

    def _search(self, X: Floats, width: int) -> Floats:
        return self.model.index_.search(X, min(width, self.model.index_.n_rows)).map(self._vote)

    def _vote(self, found: Neighborhoods) -> Floats:
        k, weighting = self.model.n_neighbors, self.model.weights
        return np.stack([bag.shares(found, k, weighting) for bag in self.ballots], axis=1)


def fit_copy(template: Any, X: Any, labels: Array, seed: int) -> Any:
    """Fit a seeded copy of a classifier. Many refuse a single class, and none needs to learn it."""
    if (labels == labels[0]).all() and not isinstance(template, KNNClassifier):
        return DummyClassifier().fit(X, labels)
    model = clone(template)
    seeded = [name for name in model.get_params() if name.split("__")[-1] == "random_state"]
    return model.set_params(**dict.fromkeys(seeded, int(seed))).fit(X, labels)


def probabilities_of(model: Any, X: Any, classes: Array) -> Floats:
    """Give a column for each of `classes`: the model's probabilities, or else its 0/1 vote."""
    if not hasattr(model, "predict_proba"):
        return np.asarray(model.predict(X)[:, None] == classes, np.float64)
    known = model.predict_proba(X)
    probabilities = np.zeros((len(known), len(classes)))
    probabilities[:, np.searchsorted(classes, model.classes_)] = known
    return probabilities
