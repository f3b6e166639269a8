"""Makes the version 1 model file from made-up rows.

A released file is never made again. It is here to prove that later releases still read it.
"""

import json
from pathlib import Path

import numpy as np

import oddflow
from oddflow.tables.estimators.methods import make_detector
from tests.tables.evaluation.flows import labeled_flows

MODEL = Path(__file__).with_name("flows.model")
SCORES = Path(__file__).with_name("scores.json")


def fitted_estimators(table):
    """Give one of each estimator, and between them every type that a file can hold."""
    frame, matrix, labels = table.drop("label"), _numbers(table), table["label"].to_numpy()
    on_frames = {
        "IntrusionDetector": oddflow.IntrusionDetector(false_alarm_rate=0.05),
        "EKMC": oddflow.EKMC(n_estimators=2, random_state=np.random.RandomState(0)),
        "SDMR": oddflow.SDMR(),
        **{method: make_detector(method) for method in ("nndv", "knn", "ekmc")},
    }
    on_matrices = {
        "NearestNeighbors": oddflow.NearestNeighbors(metric="manhattan"),
        "NNDV": oddflow.NNDV(duplicates="count"),
        "NNDVClassifier": oddflow.NNDVClassifier(),
        "KNNClassifier": oddflow.KNNClassifier(weights="distance"),
        "MetaCost": oddflow.MetaCost(miss_cost=5, relabel=True),
        "MetaCost of NNDV": oddflow.MetaCost(oddflow.NNDVClassifier(3, 2), n_estimators=2),
    }
    return {
        **{name: each.fit(frame, labels) for name, each in on_frames.items()},
        **{name: each.fit(matrix, labels != "normal") for name, each in on_matrices.items()},
        "KNNRegressor": oddflow.KNNRegressor().fit(matrix, matrix.sum(axis=1)),
    }


def answers(estimator, table):
    """Give all that an estimator says about some rows, as lists."""
    rows = table.drop("label") if hasattr(estimator, "feature_names_in_") else _numbers(table)
    methods = ("anomaly_score", "predict", "predict_proba", "kneighbors")
    said = {name: getattr(estimator, name)(rows) for name in methods if hasattr(estimator, name)}
    if hasattr(estimator, "get_support"):
        said["support"] = estimator.get_support()
    return {name: np.ravel(values).tolist() for name, values in said.items()}


def _numbers(table):
    return table.select("bytes", "connections").to_numpy()


if __name__ == "__main__":
    estimators, queries = fitted_estimators(labeled_flows(80)), labeled_flows(20, seed=1)
    notes = {"estimators": estimators, "queries": queries}
    oddflow.save(estimators["IntrusionDetector"], MODEL, notes=notes)
    lines = (f"{json.dumps(n)}: {json.dumps(answers(e, queries))}" for n, e in estimators.items())
    SCORES.write_text("{\n" + ",\n".join(lines) + "\n}\n")
