"""MetaCost, SDMR and EKMC on NSL-KDD, beside the nearest scikit-learn recipes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from benchmarks.harness import Result, Timing, main, time_call
from benchmarks.tables.data import KDD_TEST, KDD_TRAIN, Part, read
from oddflow import EKMC, SDMR, MetaCost
from oddflow.tables.encoding.encoder import Encoder

SMALL = 2_000


def results() -> Iterator[Result]:
    training, test = read(KDD_TRAIN), read(KDD_TEST)
    frame = pl.concat([training.features, test.features])
    y = np.append(training.is_attack, test.is_attack)
    for n_rows in (SMALL, len(y)):
        yield ten_folds(EKMC().fit(frame[:n_rows], y[:n_rows]).embed(frame[:n_rows]), y[:n_rows])
    small = [Part(part.features[:SMALL], part.labels[:SMALL]) for part in (training, test)]
    for pair in (small, (training, test)):
        yield selection(pair[0])
        yield whole_recipe(*pair)


def ten_folds(matrix: np.ndarray, y: np.ndarray) -> Result:
    folds = list(StratifiedKFold(10, shuffle=True, random_state=0).split(matrix, y))

    def timing(model, n_folds: int) -> Timing:
        measured = time_call(
            lambda: [model.fit(matrix[a], y[a]).predict(matrix[b]) for a, b in folds[:n_folds]]
        )
        return replace(measured, seconds=measured.seconds * 10 / n_folds, estimated=n_folds < 10)

    peer_folds = 10 if len(y) <= SMALL else 1
    peers = {
        "BaggingClassifier": timing(bagging(), peer_folds),
        "the same on all cores": timing(bagging(n_jobs=-1), peer_folds),
    }
    shape = f"NSL-KDD as EKMC prepares it, {len(y):,} x {matrix.shape[1]}"
    return Result("`MetaCost`, ten folds", shape, timing(MetaCost(), 10), peers)


def selection(training: Part) -> Result:
    frame, y = training.features, training.is_attack
    codes = Encoder.fit(frame, scaling="none", text="codes").transform(frame)
    peer = time_call(lambda: SelectKBest(mutual_info_classif, k=15).fit(codes, y))
    ours = time_call(lambda: SDMR().fit(frame, y))
    beside = {"SelectKBest by mutual information": peer}
    return Result("`SDMR` fit", f"NSL-KDD, {len(y):,} x {frame.width}", ours, beside=beside)


def whole_recipe(training: Part, test: Part) -> Result:
    """The peer is handed SDMR's choice of columns, which oddflow has to make."""
    frame, y = training.features, training.is_attack
    chosen = SDMR(text="keep").fit_transform(frame, y)
    text, numbers = chosen.select(pl.col(pl.String)), chosen.select(pl.exclude(pl.String))
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), text.columns),
        (make_pipeline(FunctionTransformer(np.log1p), StandardScaler()), numbers.columns),
    )
    pipeline = make_pipeline(encoder, PCA(0.95), bagging())
    peer = time_call(lambda: pipeline.fit(frame, y).predict(test.features))
    ours = time_call(lambda: EKMC().fit(frame, y).predict(test.features))
    rows = f"NSL-KDD, {len(y):,} and {test.features.height:,} rows"
    return Result("`EKMC` fit and predict", rows, ours, {"scikit-learn, without selection": peer})


def bagging(n_jobs: int | None = None) -> BaggingClassifier:
    return BaggingClassifier(KNeighborsClassifier(), n_estimators=10, n_jobs=n_jobs, random_state=0)


if __name__ == "__main__":
    main(results)
