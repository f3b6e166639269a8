import numpy as np
import pytest

from oddflow import NNDVClassifier, OddflowError
from oddflow.neighbors.index import NeighborIndex
from oddflow.tables.scoring.nndv_grid import NNDVGrid


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    rows = np.vstack([random.normal(size=(190, 3)), random.normal(2, 1.5, size=(30, 3))])
    return rows, np.repeat([0, 1], [190, 30])


def slow_scores(reference, queries, k, rank, *, own_rows=False):
    between = np.sort(np.linalg.norm(reference[:, None] - reference, axis=2), axis=1)
    distances = np.linalg.norm(queries[:, None] - reference, axis=2)
    if own_rows:
        np.fill_diagonal(distances, np.inf)
    ordered = np.sort(distances, axis=1)
    gaps = ordered[:, [rank - 1]] - between[:, rank]
    return np.average(gaps**2, weights=distances <= ordered[:, [k - 1]], axis=1)


def test_both_readings_of_the_percentile_rule(table):
    rows, labels = table
    normal = slow_scores(rows[:190], rows[:190], 17, 11, own_rows=True)
    attacks = slow_scores(rows[:190], rows[190:], 17, 11)
    model = NNDVClassifier().fit(rows, labels)
    assert model.anomaly_score(rows[190:]) == pytest.approx(attacks)
    assert model.threshold_ == pytest.approx(np.quantile([*normal, *attacks], 190 / 220))
    model = NNDVClassifier(threshold="normal_rows").fit(rows, labels)
    assert model.threshold_ == pytest.approx(np.quantile(normal, 190 / 220))


def test_a_number_is_used_as_it_is(table):
    model = NNDVClassifier(threshold=0.3).fit(*table)
    assert np.array_equal(model.predict(table[0]), model.anomaly_score(table[0]) > 0.3)


def test_auto_makes_the_fewest_held_out_errors(table):
    rows, labels = table
    counts, ranks = [1, 3, 5, 9, 17, 25], [1, 2, 3, 5, 7, 11, 17]
    grid = NNDVGrid(NeighborIndex(rows[:190]), counts, ranks)
    scores = np.concatenate([grid.leave_one_out(), grid.score(rows[190:])])
    fewest = min((labels != (scores > cut).T).sum(axis=2).min() for cut in scores)
    model = NNDVClassifier("auto", distance_rank="auto", threshold="auto").fit(rows, labels)
    chosen = scores[:, counts.index(model.n_neighbors_), ranks.index(model.distance_rank_)]
    assert ((chosen > model.threshold_) != labels).sum() == fewest


def test_auto_keeps_what_was_given_and_suits_a_small_table(table):
    model = NNDVClassifier("auto", distance_rank=4).fit(table[0][182:], table[1][182:])
    assert model.distance_rank_ == 4
    assert model.n_neighbors_ in (1, 3, 5)


def test_a_flood_of_attacks_cannot_vouch_for_itself(table):
    rows = np.vstack([table[0][:190], np.full((60, 3), 9.0)])
    model = NNDVClassifier().fit(rows, np.repeat([0, 1], [190, 60]))
    assert model.predict([[9, 9, 9], [0, 0, 0]]).tolist() == [1, 0]


@pytest.mark.parametrize("threshold", ["all_rows", "normal_rows", "auto"])
def test_a_row_a_hair_from_many_zeros_is_not_flagged(threshold):
    rows = np.append(np.zeros(95), [1, 2, 3, 4, 5])[:, None]
    model = NNDVClassifier(duplicates="count", threshold=threshold).fit(rows, rows[:, 0] > 0)
    assert model.predict([[1e-9], [5]]).tolist() == [False, True]


def test_each_attack_is_named_even_one_seen_once():
    random = np.random.default_rng(0)
    centers = {
        "normal.": (0, 0),
        "dos": (30, 0),
        "probe": (0, 30),
        "r2l": (-30, 0),
        "u2r": (0, -30),
    }
    labels = np.repeat(list(centers), [200, 40, 25, 4, 1])
    rows = np.array([centers[label] for label in labels]) + random.normal(size=(270, 2))
    model, queries = NNDVClassifier().fit(rows, labels), list(centers.values())
    assert model.predict(queries).tolist() == list(centers)
    assert model.classes_[model.decision_function(queries).argmax(axis=1)].tolist() == list(centers)


def test_the_normal_class_is_found_by_name_given_or_else_the_commonest(table, caplog):
    rows, labels = table
    expected = NNDVClassifier().fit(rows, labels).anomaly_score(rows)
    for names, given in [(["BENIGN", "Bot"], None), (["ok", "bad"], "ok"), (["ok", "bad"], None)]:
        assert "commonest" not in caplog.text
        model = NNDVClassifier(normal_label=given).fit(rows, np.take(names, labels))
        assert np.array_equal(model.anomaly_score(rows), expected)
    assert "the commonest class, 'ok'" in caplog.text


def test_identical_normal_rows_are_too_few_unless_counted():
    rows, labels = np.append(np.zeros(50), 1)[:, None], [0] * 50 + [1]
    with pytest.raises(OddflowError, match="2 distinct normal rows"):
        NNDVClassifier().fit(rows, labels)
    assert NNDVClassifier(duplicates="count").fit(rows, labels).score(rows, labels) == 1
