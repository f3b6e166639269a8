"""The public labelled tables, each cut once into a training part and a test part."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import data_folder
from oddflow.tables.reading.label_columns import split_labels
from oddflow.tables.reading.table import read_table

KDD_TRAIN, KDD_TEST = "nsl-kdd/KDDTrain+.txt.gz", "nsl-kdd/KDDTest+.txt.gz"
SPLIT_AT_RANDOM = {
    "UNSW-NB15": "unsw-nb15/UNSW_NB15_testing-set.csv.gz",
    "CIC-IDS2017": "cic-ids2017/all-days_12001.csv.gz",
    "NF-UNSW": "netflow-v2/NF-UNSW-NB15-v2_71709.parquet",
}
NAMES = ("NSL-KDD", *SPLIT_AT_RANDOM)


@dataclass(frozen=True)
class Part:
    features: pl.DataFrame
    labels: pl.Series

    @property
    def is_attack(self) -> np.ndarray:
        return (self.labels != "normal").to_numpy()

    def where(self, wanted) -> "Part":
        return Part(self.features.filter(wanted), self.labels.filter(wanted))

    def split(self, share: float, seed: int) -> tuple["Part", "Part"]:
        """Set aside about `share` of the rows, at random. They come second."""
        aside = np.random.default_rng(seed).random(len(self.labels)) < share
        return self.where(~aside), self.where(aside)


def path_of(file: str) -> Path:
    return data_folder() / "benchmarks" / file


def read(file: str) -> Part:
    data = split_labels(read_table(path_of(file)))
    return Part(data.features, data.labels)


def training_part(name: str) -> Part:
    return read(KDD_TRAIN) if name == "NSL-KDD" else read(SPLIT_AT_RANDOM[name]).split(0.3, 0)[0]


def testing_part(name: str) -> Part:
    return read(KDD_TEST) if name == "NSL-KDD" else read(SPLIT_AT_RANDOM[name]).split(0.3, 0)[1]


def print_table(title: str, rows: list[dict[str, str]]) -> None:
    print(f"\n{title}\n")
    for cells in (list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print(f"| {' | '.join(cells)} |", flush=True)
