"""NNDV beside the plain distance that it is made from, which its paper does not compare."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import roc_auc_score

from oddflow.errors import OddflowError
from oddflow.kernels.arrays import Array, Floats
from oddflow.neighbors.index import NeighborIndex
from oddflow.scoring.nndv import NNDVReference
from oddflow.tables.encoding.encoder import Encoder
from oddflow.tables.papers.files import read_sample
from oddflow.tables.papers.tables import Progress, Row, Table
from oddflow.tables.reading.label_columns import split_labels
from oddflow.tables.scoring.thresholds import choose_threshold

N_NEIGHBORS, RANK = 17, 11
_TEST_SHARE, _LEAST_ROWS = 0.3, 500


class RankDistance(ClassifierMixin, BaseEstimator):
    """`NNDVClassifier`'s threshold, on the distance to the 11th nearest row of class 0."""

    def fit(self, X: Floats, y: Array) -> Self:
        self.classes_ = np.array([0, 1])
        self.index_ = NeighborIndex(X[y == 0], duplicates="collapse")
        normal = self.index_.search_self(RANK).map(lambda found: found.distance_at(RANK))
        self.threshold_ = choose_threshold("all_rows", normal, _distances(self.index_, X[y != 0]))
        return self

    def predict(self, X: Floats) -> Array:
        return self.classes_.take(_distances(self.index_, X) > self.threshold_)


def area_tables(paths: Mapping[str, Path], at_most: int, progress: Progress) -> list[Table]:
    """Compare the two scores on each table that has enough rows of both classes."""
    rows = []
    for name, path in paths.items():
        progress(f"Comparing with the plain distance on {name}")
        try:
            data = split_labels(read_sample(path, at_most))
        except OddflowError as error:
            logging.getLogger("oddflow").warning("Leaving out %s: %s", name, error)
            continue
        is_attack = np.zeros(0, bool) if data.is_attack is None else data.is_attack.to_numpy()
        if min(is_attack.sum(), (~is_attack).sum()) >= _LEAST_ROWS:
            rows += [{"data": name} | row for row in _areas(data.features, is_attack)]
    note = (
        f"ROC area on a random {_TEST_SHARE:.0%} of each table, with the other normal rows as the "
        f"reference. k is {N_NEIGHBORS} and p is {RANK}. Text is one-hot."
    )
    title = "NNDV against the plain 11th distance, on newer data"
    return [Table("roc_areas", title, note, rows, 3)] if rows else []


def _areas(features: pl.DataFrame, is_attack: Array) -> list[Row]:
    is_test = np.random.default_rng(0).random(len(is_attack)) < _TEST_SHARE
    normal, truth, rows = features.filter(~is_test & ~is_attack), is_attack[is_test], []
    for scaling in "minmax", "log":
        encoder = Encoder.fit(normal, scaling=scaling)
        index = NeighborIndex(encoder.transform(normal), duplicates="collapse")
        queries = encoder.transform(features.filter(is_test))
        nndv = NNDVReference(index, n_neighbors=N_NEIGHBORS, distance_rank=RANK).score(queries)
        scores = {"nndv": nndv, "distance": _distances(index, queries)}
        areas = {name: float(roc_auc_score(truth, each)) for name, each in scores.items()}
        rows.append({"scaling": scaling, **areas})
    return rows


def _distances(index: NeighborIndex, queries: Floats) -> Floats:
    return index.search(queries, RANK).map(lambda found: found.distance_at(RANK))
