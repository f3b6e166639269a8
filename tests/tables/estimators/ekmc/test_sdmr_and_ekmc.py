import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

from oddflow import EKMC, SDMR, OddflowError
from oddflow.tables.estimators.ekmc.projection import Projection


def flows(n_rows, seed=0):
    """Attacks show in `state` and `rate`. `bytes` is noise on a far larger scale."""
    random = np.random.default_rng(seed)
    is_attack = random.random(n_rows) < 0.4
    frame = pl.DataFrame(
        {
            "bytes": random.lognormal(10, 3, n_rows),
            "state": np.where(is_attack, "S0", random.choice(["SF", "S1", "RSTO"], n_rows)),
            "service": random.choice(["dns", "http", "ssh"], n_rows),
            "rate": np.where(random.random(n_rows) < 0.05, np.nan, random.normal(6 * is_attack)),
            "zero": np.zeros(n_rows),
        }
    )
    return frame, np.where(is_attack, "attack", "normal")


def test_sdmr_keeps_the_columns_whose_mean_exceeds_the_deviation():
    selector = SDMR().fit(*flows(400))
    weights = selector.weights_.drop("feature", "mean", "selected").to_numpy()
    assert weights.shape == (5, 7)
    assert (weights.min(axis=0).tolist(), weights.max(axis=0).tolist()) == ([0] * 7, [1] * 7)
    means = weights.mean(axis=1)
    assert selector.threshold_ == pytest.approx(means.std(ddof=1))
    assert np.array_equal(selector.get_support(), means > selector.threshold_)
    assert selector.get_feature_names_out().tolist() == ["state", "rate"]


def test_only_the_papers_coding_depends_on_row_order():
    frame, labels = flows(12_000)  # More than the forest takes.
    order = np.random.default_rng(1).permutation(len(labels))
    for coding, same in [("ratio", True), ("codes", False)]:
        selector = SDMR(nominal_correlation=coding, n_estimators=3)
        weights = selector.fit(frame, labels).weights_
        assert selector.fit(frame[order], labels[order]).weights_.equals(weights) == same


def test_a_frame_comes_back_as_it_came():
    frame, labels = flows(200)
    pandas = pd.DataFrame(frame.to_dict(), index=range(500, 700))
    selector = SDMR(text="keep").fit(pandas, labels)
    assert selector.weights_.equals(SDMR().fit(frame, labels).weights_)
    assert selector.transform(pandas.iloc[:, ::-1]).equals(pandas[["state", "rate"]])
    assert selector.transform(frame[:, ::-1]).equals(frame["state", "rate"])
    objects = pandas.to_numpy()
    assert SDMR(text="keep").fit_transform(objects, labels)[:, 0].tolist() == list(frame["state"])
    numbered = [np.asarray(SDMR().fit_transform(each, labels)) for each in (frame, pandas, objects)]
    assert numbered[0].dtype == float
    assert all(np.array_equal(numbered[0], each, equal_nan=True) for each in numbered)
    with pytest.raises(OddflowError, match="lacks 'state'"):
        selector.transform(frame.drop("state"))


def test_a_single_column_is_kept():
    assert SDMR().fit([[0], [1], [2], [3]], [0, 0, 1, 1]).get_support().tolist() == [True]


def test_the_projection_is_scikit_learns_pca():
    matrix = np.random.default_rng(0).normal(5, [9, 5, 3, 1, 0.1], size=(100, 5))
    expected = PCA(0.95, svd_solver="full").fit_transform(matrix)
    assert Projection.fit(matrix, 0.95).transform(matrix) == pytest.approx(expected)
    assert Projection.fit(matrix, 1).transform(matrix).shape == (100, 5)


def test_ekmc_takes_text_and_gaps_from_either_kind_of_frame():
    (frame, labels), (new, truth) = flows(400), flows(200, seed=1)
    model = EKMC().fit(frame, labels)
    assert model.score(new, truth) > 0.98
    assert np.array_equal(model.index_.rows(), model.embed(frame))
    pipeline = make_pipeline(EKMC()).fit(pd.DataFrame(frame.to_dict()), pd.Series(labels))
    assert np.array_equal(
        pipeline.predict_proba(pd.DataFrame(new.to_dict())), model.predict_proba(new)
    )


def test_without_scaling_the_largest_column_decides_alone():
    frame, labels = flows(400)
    frame = frame.with_columns(pl.col("rate").fill_nan(3) * 1e6)
    assert EKMC(scale=False).fit(frame, labels).embed(frame).shape[1] == 1
    assert EKMC().fit(frame, labels).embed(frame).shape[1] > 1


def test_ekmc_passes_its_costs_on():
    frame, labels = pl.DataFrame({"state": ["SF"] * 100}), [1] * 20 + [0] * 80
    for relabel in (False, True):
        assert EKMC(relabel=relabel).fit(frame, labels).predict(frame[:1]) == 0
        assert EKMC(relabel=relabel, miss_cost=10).fit(frame, labels).predict(frame[:1]) == 1
