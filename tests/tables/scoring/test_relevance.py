import math
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chi2_contingency
from sklearn.metrics import mutual_info_score

from oddflow.tables.scoring.relevance import WEIGHT_NAMES, feature_weights, rescale, sdmr_threshold


def weigh(column, classes, nominal=False):
    weights = feature_weights([np.asarray(column, float)], np.asarray(classes), nominal=[nominal])
    return {name: weight[0] for name, weight in weights.items()}


def entropy(values):
    return -sum(n / len(values) * math.log2(n / len(values)) for n in Counter(values).values())


def gini(values):
    return 1 - sum((n / len(values)) ** 2 for n in Counter(values).values())


def drop(measure, parts, classes):
    kept = sum(np.mean(parts == part) * measure(classes[parts == part]) for part in set(parts))
    return measure(classes) - kept


def slow_weights(splits, bins, classes):
    table = [[np.sum((bins == b) & (classes == c)) for c in set(classes)] for b in set(bins)]
    shared = mutual_info_score(bins, classes) / math.log(2)
    return {
        "information_gain": max(drop(entropy, parts, classes) for parts in splits),
        "gain_ratio": max(drop(entropy, parts, classes) / entropy(parts) for parts in splits),
        "gini": max(drop(gini, parts, classes) for parts in splits),
        "chi_squared": chi2_contingency(table, correction=False).statistic,
        "uncertainty": 2 * shared / (entropy(bins) + entropy(classes)),
    }


def sample(seed, n_classes):
    random = np.random.default_rng(seed)
    classes = random.integers(n_classes, size=120)
    return np.append(random.integers(14, size=118) + 2 * classes[:118], [0, 20]), classes


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_numeric_weights_follow_their_definitions(seed, n_classes):
    column, classes = sample(seed, n_classes)
    cuts = [column <= value for value in np.unique(column)[:-1]]
    bins = np.maximum(column - 1, 0) // 2  # closed on the right: 0 to 2, 3 to 4, ...
    weights = weigh(column, classes)
    del weights["correlation"]
    assert weights == pytest.approx(slow_weights(cuts, bins, classes))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_nominal_weights_follow_their_definitions(n_classes):
    column, classes = sample(0, n_classes)
    weights = weigh(column, classes, nominal=True)
    del weights["correlation"]
    assert weights == pytest.approx(slow_weights([column], column, classes))


def test_correlation_is_pearsons_for_numbers_and_the_ratio_for_categories():
    column, classes = sample(1, 2)
    means = np.array([classes[column == value].mean() for value in column])
    assert weigh(column, classes)["correlation"] == pytest.approx(
        np.corrcoef(column, classes)[0, 1]
    )
    assert weigh(column, classes, True)["correlation"] == pytest.approx(means.std() / classes.std())


@pytest.mark.parametrize("nominal", [False, True])
@pytest.mark.parametrize("value", [0.0, 0.1, np.nan])
def test_a_constant_column_weighs_nothing(value, nominal):
    assert weigh([value] * 7, [0, 1, 0, 1, 2, 0, 0], nominal) == dict.fromkeys(WEIGHT_NAMES, 0)


def test_missing_cells_are_a_part_of_their_own():
    weights = weigh([1, 2, 1, 2, np.nan, np.nan, np.inf, np.nan], [0, 0, 0, 0, 1, 1, 1, 1])
    assert (weights["information_gain"], weights["correlation"]) == (1, 0)


def test_the_unit_of_a_column_does_not_matter():
    column, classes = sample(2, 2)
    for unit in (1e-300, 0.1, 1e300):
        assert weigh(column * unit, classes) == pytest.approx(weigh(column, classes))


def test_rescaling_and_the_threshold():
    assert rescale(np.array([2.0, 6, 3])).tolist() == [0, 1, 0.25]
    assert rescale(np.array([2.0, 2])).tolist() == [1, 1]
    assert sdmr_threshold(np.array([0.0, 0.5, 1])) == 0.5
