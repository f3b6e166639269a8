import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from oddflow import KNNClassifier, KNNRegressor, OddflowError

WEIGHTINGS = ["uniform", "distance", "rapidminer"]


def grid_table(seed, n_rows=150):
    """Whole-number rows, so that copies and ties abound."""
    random = np.random.default_rng(seed)
    rows = random.integers(7, size=(n_rows, 2)).astype(float)
    return rows, random.integers(3, size=n_rows), random.integers(16, size=(60, 2)) / 2


def slow_votes(rows, query, k, weighting):
    distances = np.linalg.norm(rows - query, axis=1)
    votes = (distances <= np.sort(distances)[k - 1]).astype(float)
    near = distances[votes > 0]
    if weighting == "distance":
        votes[votes > 0] = near == 0 if near.min() == 0 else 1 / near
    if weighting == "rapidminer" and len(near) > 1 and near.sum():
        votes[votes > 0] = (1 - near / near.sum()) / (len(near) - 1)
    return votes / votes.sum()


@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize("k", [1, 2, 5, 150])
def test_every_row_tied_with_the_kth_votes(k, weighting):
    rows, labels, queries = grid_table(k)
    votes = np.array([slow_votes(rows, query, k, weighting) for query in queries])
    classifier = KNNClassifier(k, weights=weighting).fit(rows, labels)
    probabilities = classifier.predict_proba(queries)
    assert probabilities == pytest.approx(votes @ np.eye(3)[labels])
    assert np.array_equal(classifier.predict(queries), probabilities.argmax(axis=1))
    regressor = KNNRegressor(k, weights=weighting).fit(rows, labels / 3)
    assert regressor.predict(queries) == pytest.approx(votes @ labels / 3)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_without_ties_it_equals_scikit_learn(weights, metric):
    rows, queries = np.random.default_rng(0).normal(size=(2, 200, 5))
    labels, options = np.arange(200) % 4, {"weights": weights, "metric": metric}
    ours, theirs = KNNClassifier(**options), KNeighborsClassifier(**options)
    expected = theirs.fit(rows, labels).predict_proba(queries)
    assert ours.fit(rows, labels).predict_proba(queries) == pytest.approx(expected)
    expected = KNeighborsRegressor(**options).fit(rows, rows[:, 0]).predict(queries)
    assert KNNRegressor(**options).fit(rows, rows[:, 0]).predict(queries) == pytest.approx(expected)


@pytest.mark.parametrize("labels", [[1] * 5 + [0] * 95, [0] * 95 + [1] * 5])
def test_five_attacks_among_a_hundred_identical_rows_give_five_per_cent(labels):
    assert KNNClassifier().fit(np.zeros((100, 2)), labels).anomaly_score([[0, 0]]) == 0.05


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_a_tied_vote_goes_to_the_nearer_class_and_then_the_commoner(names):
    first, second = names
    classifier = KNNClassifier(2).fit([[0], [4], [50]], [first, second, second])
    assert classifier.predict([[1], [2], [3]]).tolist() == [first, second, second]


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_renaming_classes_changes_nothing(weighting):
    rows, labels, queries = grid_table(1)
    names = np.array(["z", "a", "m"])
    plain = KNNClassifier(4, weights=weighting).fit(rows, labels)
    renamed = KNNClassifier(4, weights=weighting).fit(rows, names[labels])
    assert np.array_equal(renamed.predict(queries), names[plain.predict(queries)])
    assert np.array_equal(
        renamed.predict_proba(queries)[:, [2, 0, 1]], plain.predict_proba(queries)
    )


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_a_shuffled_grid_gives_the_same_votes_bit_for_bit(weighting):
    rows, labels, queries = grid_table(2)
    random = np.random.default_rng(0)
    weights = 2 * random.random(len(rows))

    def answers(order):
        classifier, regressor = KNNClassifier(weights=weighting), KNNRegressor(weights=weighting)
        classifier.fit(rows[order], labels[order], weights[order])
        regressor.fit(rows[order], weights[order])
        return np.column_stack([classifier.predict_proba(queries), regressor.predict(queries)])

    assert np.array_equal(answers(np.arange(len(rows))), answers(random.permutation(len(rows))))


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_whole_weights_act_as_copies(weighting):
    rows, labels, queries = grid_table(3)
    weights = np.arange(len(rows)) % 4
    weighted = KNNClassifier(weights=weighting).fit(rows, labels, weights)
    repeated = KNNClassifier(weights=weighting).fit(rows.repeat(weights, 0), labels.repeat(weights))
    assert np.array_equal(weighted.predict_proba(queries), repeated.predict_proba(queries))


def test_light_rows_keep_one_place_each():
    classifier = KNNClassifier(2).fit([[0], [1], [9]], [0, 1, 1], [0.03, 0.01, 0.96])
    assert classifier.predict_proba([[0]])[0] == pytest.approx([0.75, 0.25])


def test_one_class_is_always_the_answer():
    assert KNNClassifier(1).fit([[0], [1]], ["normal"] * 2).predict([[9]]).tolist() == ["normal"]


def test_the_anomaly_score_needs_to_know_the_normal_class():
    rows = [[0], [5]]
    assert KNNClassifier(1).fit(rows, ["BENIGN", "Bot"]).anomaly_score(rows).tolist() == [0, 1]
    unnamed = KNNClassifier(1).fit(rows, ["good", "bad"])
    with pytest.raises(OddflowError, match="Set normal_label"):
        unnamed.anomaly_score(rows)
    assert unnamed.set_params(normal_label="good").anomaly_score(rows).tolist() == [0, 1]
