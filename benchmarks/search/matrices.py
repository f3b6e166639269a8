"""The matrices that the search and the estimators are timed on."""

from functools import cache

import numpy as np
import polars as pl

from benchmarks.harness import data_folder
from oddflow.tables.reading.label_columns import split_labels
from oddflow.tables.reading.table import read_table

FILES = {
    "KDDTrain+": "nsl-kdd/KDDTrain+.txt.gz",
    "KDDTest+": "nsl-kdd/KDDTest+.txt.gz",
    "KDD Cup 99": "kddcup99/kddcup.data_10_percent.gz",
    "UNSW-NB15": "unsw-nb15/UNSW_NB15_testing-set.csv.gz",
    "CIC-IDS2017": "cic-ids2017/all-days_12001.csv.gz",
    "NF-UNSW": "netflow-v2/NF-UNSW-NB15-v2_71709.parquet",
}


@cache
def labelled(name):
    return split_labels(read_table(data_folder() / "benchmarks" / FILES[name]))


def numbers(name):
    matrix = labelled(name).features.select(pl.selectors.numeric()).to_numpy().astype(float)
    return np.nan_to_num(matrix, posinf=0, neginf=0)


def one_hot(name):
    return labelled(name).features.select(pl.selectors.string()).to_dummies().to_numpy()


def min_max(rows, like=None):
    like = rows if like is None else like
    spread = np.ptp(like, axis=0)
    return np.ascontiguousarray((rows - like.min(axis=0)) / np.where(spread, spread, 1))


def nsl_kdd():
    """Give the numeric columns of the official training and test sets, scaled by the first."""
    train = numbers("KDDTrain+")
    return min_max(train), min_max(numbers("KDDTest+"), train)


def flow_tables():
    """Give the name, the rows and the queries of each of the four searches that are averaged."""
    train, test = nsl_kdd()
    yield "KDDTrain+", train, train
    yield "KDDTest+ in KDDTrain+", train, test
    yield "UNSW-NB15, log1p", (rows := min_max(np.log1p(numbers("UNSW-NB15")))), rows
    yield "KDD Cup 99, distinct", (rows := distinct(min_max(numbers("KDD Cup 99")))), rows


def distinct(rows):
    return rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]


def noise(n_rows, n_columns, seed=0):
    return np.random.default_rng(seed).normal(size=(n_rows, n_columns))
