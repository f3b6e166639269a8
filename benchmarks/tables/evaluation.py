"""Times the detector, its file and its evaluation beside scikit-learn, and the papers' runs."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.model_selection import cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from benchmarks.harness import ODDFLOW, Result, main, time_call, time_command
from benchmarks.tables.data import KDD_TEST, KDD_TRAIN, path_of, read
from oddflow import IntrusionDetector, load, save
from oddflow.tables.evaluation.comparison import evaluate
from oddflow.tables.reading.label_columns import Labeled, split_labels
from oddflow.tables.reading.table import read_table

INPUTS = {"a fifth of KDDTrain+": "nsl-kdd/KDDTrain+_20Percent.txt.gz", "KDDTrain+": KDD_TRAIN}


def results() -> Iterator[Result]:
    for title, file in INPUTS.items():
        table = read_table(path_of(file))
        data = split_labels(table)
        yield fit_and_predict(title, data)
        yield model_file(title, data)
        ours = time_call(partial(evaluate, table, methods=["knn"], baselines=[]))
        peers = {"scikit-learn": time_call(partial(cross_validate_knn, data))}
        yield Result("`evaluate`: k-NN, five folds", title, ours, peers)
    title, file = next(iter(INPUTS.items()))
    whole = time_command([ODDFLOW, "evaluate", path_of(file)], runs=1)
    yield Result("`oddflow evaluate`: every method and baseline", title, whole)
    with TemporaryDirectory() as folder:
        outputs = "--report", Path(folder, "page.html"), "--json", Path(folder, "figures.json")
        for paper, size in product(("nndv", "ekmc"), (["--quick"], [])):
            timing = time_command([ODDFLOW, "reproduce", paper, *size, *outputs], runs=1)
            yield Result(f"`oddflow reproduce {paper}`", "quick" if size else "in full", timing)


def fit_and_predict(title: str, data: Labeled) -> Result:
    test = read(KDD_TEST).features
    ours, peer = (
        time_call(lambda model=model: model.fit(data.features, data.labels).predict(test))
        for model in (IntrusionDetector(), knn(data))
    )
    return Result("`IntrusionDetector`", f"{title}, KDDTest+", ours, {"scikit-learn k-NN": peer})


def model_file(title: str, data: Labeled) -> Result:
    """Time a round trip and the first answer, which pays for rebuilding the index."""
    detector, row = IntrusionDetector().fit(data.features, data.labels), data.features.head(1)

    def round_trip(write, reopen) -> None:
        with TemporaryDirectory() as folder:
            write(detector, Path(folder, "kdd.model"))
            reopen(Path(folder, "kdd.model")).predict(row)

    ours = time_call(partial(round_trip, save, load))
    compressed = time_call(partial(round_trip, partial(joblib.dump, compress=1), joblib.load))
    plain = time_call(partial(round_trip, joblib.dump, joblib.load))
    peers = {"joblib, compressed": compressed, "joblib": plain}
    return Result("`save`, `load`, one prediction", title, ours, peers)


def knn(data: Labeled) -> Pipeline:
    text = data.features.select(pl.col(pl.String)).columns
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), text),
        remainder=make_pipeline(FunctionTransformer(np.log1p), StandardScaler()),
    )
    return make_pipeline(encoder, KNeighborsClassifier())


def cross_validate_knn(data: Labeled) -> None:
    cross_validate(knn(data), data.features, data.is_attack, scoring=["accuracy", "roc_auc"])


if __name__ == "__main__":
    main(results)
