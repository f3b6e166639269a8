import numpy as np

from oddflow.tables.scoring.feature_weights import _CANDIDATES, _slope, relevance, steadiness


def test_a_column_of_noise_counts_less_than_one_that_neighbours_agree_on():
    random = np.random.default_rng(0)
    rows = np.c_[random.normal(size=(1000, 3)), random.choice([-1, 1], 1000)]
    weights = steadiness(rows)
    assert weights[3] == 1
    assert weights[:3].max() < 0.5


def test_the_column_that_tells_the_classes_apart_is_stretched():
    normal, attacks = np.random.default_rng(0).normal(size=(2, 600, 8))
    attacks[:, 5] += 2
    weights = relevance(normal, attacks, n_probes=300)
    assert weights[5] > 2 * np.median(weights)
    assert weights.argmax() == 5


def test_the_slope_is_that_of_the_loss():
    gaps = np.random.default_rng(0).uniform(0.1, 1, (30, 2 * _CANDIDATES, 3)).astype(np.float32)

    def loss(log_weights):
        votes = (gaps @ np.exp(log_weights)) ** -2
        return -np.log(votes[:, :_CANDIDATES].sum(axis=1) / votes.sum(axis=1) + 0.1).mean()

    at = np.array([0.5, 0, -1])
    expected = [(loss(at + step) - loss(at - step)) / 2e-4 for step in 1e-4 * np.eye(3)]
    np.testing.assert_allclose(_slope(gaps, np.exp(at)), expected, atol=2e-4)
