"""The NNDV paper, on KDD Cup 99: its own protocol, and then the official split."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from oddflow.kernels.arrays import Array, Floats
from oddflow.tables.estimators.ekmc.sdmr import SDMR
from oddflow.tables.estimators.nndv.classifier import NNDVClassifier
from oddflow.tables.estimators.search.knn import KNNClassifier
from oddflow.tables.papers import nndv_samples
from oddflow.tables.papers.files import (
    KDD_TEST,
    KDD_TRAINING,
    UNSW_TEST,
    Found,
    Official,
    find_cic_tables,
)
from oddflow.tables.papers.nndv_worth import RankDistance, area_tables
from oddflow.tables.papers.tables import Figure, Progress, Table, measure
from oddflow.tables.reading.label_columns import NORMAL, attack_family, split_labels

TITLE = "Predicting Intrusion in a Network Traffic Using Variance of Neighboring Object's Distance"
NEEDED, OPTIONAL = (KDD_TRAINING,), (KDD_TEST, UNSW_TEST)

_CLASSES = np.array([NORMAL, "DoS", "probe", "R2L", "U2R"])
_MOST_NEWER_ROWS = 100_000
_ALWAYS_NORMAL = "always normal"


def run(
    files: dict[Official, Found], folder: Path, *, quick: bool, progress: Progress
) -> list[Table]:
    """Give Figures 3 to 6 and Tables 1 and 2, and what else the folder has the data for."""
    at_most = 10_000 if quick else None
    matrix, families = load(files[KDD_TRAINING], at_most)
    samples = nndv_samples.draw_samples(matrix, families > 0, 3 if quick else 100)
    progress("Sweeping p")
    tables = [
        nndv_samples.sweep_table(samples),
        *nndv_samples.validation_tables(samples, progress),
        nndv_samples.comparison_table(samples, _methods(), progress),
    ]
    if KDD_TEST in files:
        tables += _official_split(matrix, families, *load(files[KDD_TEST], at_most), progress)
    paths = {UNSW_TEST.name: files[UNSW_TEST].path} if UNSW_TEST in files else {}
    return tables + area_tables(
        paths | find_cic_tables(folder), at_most or _MOST_NEWER_ROWS, progress
    )


def _methods() -> dict[str, Any]:
    nndv = partial(NNDVClassifier, normal_label=0)
    return {
        "NNDV": nndv(),
        "k-NN": KNNClassifier(17),
        _ALWAYS_NORMAL: DummyClassifier(strategy="constant", constant=0),
        "plain 11th distance": RankDistance(),
        "1-NN": KNNClassifier(1),
        "NNDV, quantile of normal rows": nndv(threshold="normal_rows"),
        "NNDV, copies counted": nndv(duplicates="count"),
        "NNDV, all auto": nndv("auto", "auto", threshold="auto"),
        "SDMR, then NNDV": make_pipeline(SDMR(text="keep"), nndv()),
    }


def load(file: Found, at_most: int | None = None) -> tuple[Floats, Array]:
    """Give the 38 numeric columns, and each row's place in `_CLASSES`."""
    labeled = split_labels(file.read(at_most))
    assert labeled.labels is not None
    families = {name: attack_family(name) for name in labeled.labels.unique()}
    places = labeled.labels.replace(families).cast(pl.Enum(_CLASSES.tolist())).to_physical()
    return labeled.features.select(pl.selectors.numeric()).to_numpy(order="c"), places.to_numpy()


def _official_split(
    training: Floats, families: Array, test: Floats, truth: Array, progress: Progress
) -> list[Table]:
    scaler = MinMaxScaler().fit(training)
    training, test = scaler.transform(training), scaler.transform(test)
    overall, by_family = [], []
    for name, method in _methods().items():
        progress(f"Official split: {name}")
        verdicts = clone(method).fit(training, families).predict(test)
        overall.append(
            {"method": name, **measure([(truth > 0, verdicts > 0)], *nndv_samples.RATES)}
        )
        if name in ("NNDV", "k-NN", "NNDV, all auto"):
            by_family += [
                {"method": name, "class": str(_CLASSES[place]), "test_rows": len(given)}
                | {"flagged": float(np.mean(given > 0)), "named": float(np.mean(given == place))}
                for place in np.unique(truth)
                for given in [verdicts[truth == place]]
            ]
    note = (
        f"Trained on {len(training):,} rows of {KDD_TRAINING.name} and tested on {len(test):,} of "
        f"{KDD_TEST.name}, which holds new kinds of attack. Every step is fitted on training rows."
    )
    figure = Figure("Rows given their own class", "bars", "class", ("named",), by="method")
    return [
        Table("official_split", "Sound protocol: the official split", note, overall, 3),
        Table(
            "families",
            "Multiclass NNDV: the four attack families",
            "The official split. Shares of each class flagged as any attack, and named rightly.",
            by_family,
            3,
            (figure,),
        ),
    ]
