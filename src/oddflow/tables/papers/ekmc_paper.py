"""The EKMC paper, on NSL-KDD and UNSW-NB15: its own protocol beside a sound one."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from oddflow.kernels.arrays import Array
from oddflow.tables.estimators.ekmc.classifier import EKMC
from oddflow.tables.estimators.ekmc.metacost import MetaCost
from oddflow.tables.estimators.search.knn import KNNClassifier
from oddflow.tables.evaluation.splits import Split
from oddflow.tables.papers import files as official
from oddflow.tables.papers.ekmc_data import DataSet
from oddflow.tables.papers.ekmc_weights import weight_tables
from oddflow.tables.papers.files import Found, Official
from oddflow.tables.papers.paper_baselines import (
    CLASSIFIERS,
    ENSEMBLES,
    ERCRTV,
    SLOW_ROWS,
    PaperBaseline,
    cfs_features,
)
from oddflow.tables.papers.tables import Figure, Progress, Row, Table, measure, printed

TITLE = "EKMC: Ensemble of kNN using MetaCost for Efficient Anomaly Detection"
NEEDED = (official.NSL_TRAINING, official.NSL_TEST)
OPTIONAL = (official.UNSW_TRAINING, official.UNSW_TEST)

# Accuracy and detection rate. The paper prints 0 where it has no result.
_TABLE_5: dict[str, dict[str, tuple[float | None, float | None]]] = {
    "NSL-KDD": {"EKMC": (98.90, 98.80), "ERCRTV": (99.60, None), "GAA-ADS": (97.30, 96.76)},
    "UNSW-NB15": {"EKMC": (81.58, 87.60), "ERCRTV": (None, None), "GAA-ADS": (87.46, 86.04)},
}
_RATES = ("accuracy", "precision", "recall", "f1")


def run(
    files: dict[Official, Found], folder: Path, *, quick: bool, progress: Progress
) -> list[Table]:
    """Give Tables 1 to 5 and Figures 2 and 3, and the results of the sound protocol."""
    at_most, n_folds = (1_000, 2) if quick else (None, 10)
    data_sets = [
        DataSet.join(name, tables, n_folds=n_folds)
        for name, pair in (("NSL-KDD", NEEDED), ("UNSW-NB15", OPTIONAL))
        if (tables := [files[file].read(at_most) for file in pair if file in files])
    ]
    progress("Weighing features")
    return [
        *weight_tables(data_sets),
        *_classifier_tables(data_sets[0], progress),
        _methods_table(data_sets, progress),
        _sound_table(data_sets, progress),
    ]


def score(
    model: Any, X: Any, y: Array, splits: Sequence[Split], *rates: str, at_most: int | None = None
) -> Row:
    """Fit a model for each split, on `at_most` of its training rows, and give rates in per cent."""
    outcomes = []
    for split in splits:
        training, test = np.flatnonzero(split.training), np.flatnonzero(split.test)
        if at_most:
            training = np.random.default_rng(0).permutation(training)[:at_most]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted = clone(model).fit(X[training], y[training])
        outcomes.append((y[test], fitted.predict(X[test])))
    return measure(outcomes, *rates, unit=100)


def _classifier_tables(data: DataSet, progress: Progress) -> list[Table]:
    matrix, y, paper = data.paper_matrix(), data.is_attack, printed("classifiers")
    training = data.official_split[0].training
    prepared = EKMC().fit(data.features.filter(training), y[training]).embed(data.features)
    paper_rows = paper.rows_by_key("method", named=True, unique=True)

    def row_of(entry: PaperBaseline) -> Row:
        progress(f"Running {entry.name}")
        at_most = SLOW_ROWS if entry.slow else None
        ours = score(entry.model, matrix, y, data.folds, *_RATES, at_most=at_most)
        sound = score(entry.model, prepared, y, data.official_split, "accuracy", at_most=at_most)
        ours["sound_accuracy"] = sound["accuracy"]
        theirs = {f"paper_{name}": rate for name, rate in paper_rows.get(entry.name, {}).items()}
        about = entry.about + (f", {SLOW_ROWS:,} rows" if entry.slow else "")
        return {"method": entry.name, **ours, **theirs, "run_as": about}

    note = (
        f"Per cent. The paper's recipe: NSL-KDD's two files joined ({len(y):,} rows), its 15 "
        f"features unscaled, {matrix.shape[1]} principal components, {data.n_folds} folds. Its "
        "classification error is 100 less accuracy, and its detection rate is recall. Sound "
        "accuracy is on the official split, with EKMC's default steps fitted on the training file."
    )
    figure = Figure("Figure 3: ensembles", "bars", "method", ("accuracy", "recall"))
    return [
        Table("table_3", "Table 3: twenty classifiers", note, [*map(row_of, CLASSIFIERS)]),
        Table(
            "table_4",
            "Table 4: ensembles of k-NN",
            "As Table 3.",
            [*map(row_of, ENSEMBLES)],
            figures=(figure,),
        ),
    ]


def _methods_table(data_sets: Sequence[DataSet], progress: Progress) -> Table:
    rows, rates = [], ("accuracy", "recall")
    for data in data_sets:
        progress(f"Comparing methods on {data.name}")
        y, metacost = data.is_attack, MetaCost(KNNClassifier(weights="rapidminer"))
        matrix, chosen = data.paper_matrix(), data.features[cfs_features(data.features, y)]
        ours = {
            "EKMC": score(metacost, matrix, y, data.folds, *rates)
            | {"run_as": f"the paper's features; components kept: {matrix.shape[1]}"},
            "ERCRTV": score(ERCRTV(select=False), chosen, y, data.folds, *rates)
            | {"run_as": f"{chosen.width} features by CFS; CART trees"},
            "GAA-ADS": {"run_as": "not run: quoted from the paper"},
        }
        rows += [
            {"data": data.name, "method": name, **ours[name]}
            | {"paper_accuracy": accuracy, "paper_recall": recall}
            for name, (accuracy, recall) in _TABLE_5[data.name].items()
        ]
    note = (
        "Per cent, on folds of the joined files. Features and components come from all the rows. "
        "CFS is not offered id, attack_cat or difficulty."
    )
    figures = tuple(
        Figure(f"Figure 2: {title}", "bars", "method", (rate,), by="data")
        for rate, title in zip(rates, ("accuracy", "detection rate"), strict=True)
    )
    return Table("table_5", "Table 5: EKMC and earlier methods", note, rows, figures=figures)


def _sound_table(data_sets: Sequence[DataSet], progress: Progress) -> Table:
    methods = {"EKMC": EKMC(), "EKMC, unscaled": EKMC(scale=False), "ERCRTV": ERCRTV()}
    rows, rates = [], ("accuracy", "recall", "false_alarm_rate")
    for data in data_sets:
        protocols = {"official split": data.official_split, f"{data.n_folds} folds": data.folds}
        for protocol, splits in protocols.items():
            for name, model in methods.items() if splits else ():
                progress(f"Sound protocol on {data.name}, {protocol}: {name}")
                measured = score(model, data.features, data.is_attack, splits, *rates)
                rows.append({"data": data.name, "protocol": protocol, "method": name, **measured})
    note = (
        "Per cent. Every step is fitted on training rows alone, without id, attack_cat or "
        "difficulty. The folds are those of the tables above. An official split needs both files."
    )
    return Table("sound_protocol", "Sound protocol", note, rows)
