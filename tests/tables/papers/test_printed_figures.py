"""The papers' own figures as golden results. Most of these need the public data."""

import numpy as np
import polars as pl
import pytest

from oddflow import EKMC, SDMR, NNDVClassifier
from oddflow.tables.papers import ekmc_paper, nndv_paper, nndv_samples
from oddflow.tables.papers.ekmc_data import DataSet, apply_sdmr
from oddflow.tables.papers.files import KDD_TRAINING, find_files
from oddflow.tables.papers.paper_baselines import CLASSIFIERS, ENSEMBLES
from oddflow.tables.papers.tables import printed
from oddflow.tables.scoring.relevance import WEIGHT_NAMES


@pytest.fixture(scope="module")
def nsl_kdd(public_data):
    files = find_files(public_data, needed=ekmc_paper.NEEDED)
    assert all(file.exact for file in files.values())
    return DataSet.join("NSL-KDD", [file.read() for file in files.values()])


@pytest.mark.parametrize(
    ("name", "threshold", "n_kept"), [("nsl_kdd", 0.278831, 15), ("unsw_nb15", 0.184325, 11)]
)
def test_the_printed_weights_give_the_printed_selection(name, threshold, n_kept):
    ours, kept = apply_sdmr(printed(f"weights_{name}"))
    assert (ours, len(kept)) == (pytest.approx(threshold, abs=3e-4), n_kept)


def test_the_weights_match_table_1_apart_from_its_misprint(nsl_kdd):
    first, paper = slice(nsl_kdd.n_first_rows), nsl_kdd.printed_weights
    selector = SDMR(nominal_correlation="codes")
    selector.fit(nsl_kdd.features[first], nsl_kdd.is_attack[first])
    misses = [
        (name, feature)
        for name in WEIGHT_NAMES
        for feature in paper["feature"].filter(
            (selector.weights_[name] - paper[name]).abs() > 0.011
        )
    ]
    assert misses == [("chi_squared", "dst_host_diff_srv_rate")]


@pytest.mark.parametrize("coding", ["ratio", "codes"])
def test_sdmr_keeps_the_papers_15_features(nsl_kdd, coding):
    first = slice(nsl_kdd.n_first_rows)
    selector = SDMR(nominal_correlation=coding)
    kept = selector.fit_transform(nsl_kdd.features[first], nsl_kdd.is_attack[first])
    assert kept.columns == apply_sdmr(nsl_kdd.printed_weights)[1]


@pytest.mark.parametrize("name", ["k-NN", "Bagging", "MetaCost"])
def test_the_papers_recipe_gives_the_papers_accuracy(nsl_kdd, name):
    model = next(entry.model for entry in CLASSIFIERS + ENSEMBLES if entry.name == name)
    matrix, y = nsl_kdd.paper_matrix(), nsl_kdd.is_attack
    ours = ekmc_paper.score(model, matrix, y, nsl_kdd.folds, "accuracy")["accuracy"]
    paper = printed("classifiers").filter(pl.col("method") == name)["accuracy"].item()
    assert ours == pytest.approx(paper, abs=0.1)


def test_default_ekmc_fitted_inside_the_folds_does_as_well(nsl_kdd):
    ours = ekmc_paper.score(EKMC(), nsl_kdd.features, nsl_kdd.is_attack, nsl_kdd.folds, "accuracy")
    assert ours["accuracy"] >= 98.9


def test_nndv_reaches_the_papers_accuracy(public_data):
    file = find_files(public_data, needed=[KDD_TRAINING])[KDD_TRAINING]
    matrix, families = nndv_paper.load(file)
    samples = nndv_samples.draw_samples(matrix, families > 0, 100)
    table = nndv_samples.comparison_table(samples, {"NNDV": NNDVClassifier()}, lambda step: None)
    assert table.rows[0]["accuracy"] >= 0.985


def test_the_sweep_gives_the_classifiers_verdicts():
    random = np.random.default_rng(0)
    is_attack = random.random(400) < 0.2
    matrix = (random.normal(size=(400, 3)) * (1 + 2 * is_attack[:, None])).round()
    training, test = np.arange(300), np.arange(300, 400)
    swept = nndv_samples.flag_held_out(matrix, is_attack, training, test, 7)
    for rank in range(1, 8):
        model = NNDVClassifier(7, rank).fit(matrix[training], is_attack[training])
        assert np.array_equal(swept[:, rank - 1], model.predict(matrix[test]))
