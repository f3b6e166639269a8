from copy import copy

import polars as pl
import pytest

from oddflow import IntrusionDetector, OddflowError, load, save
from tests.tables.estimators.hybrid.test_intrusion_detector import labelled, traffic
from tests.tables.estimators.version_1.make import MODEL
from tests.tables.evaluation.flows import labeled_flows

ROWS, NAMES = labelled(0, n=1000)


def elsewhere(n, seed):
    return traffic(n, seed, service="quic").with_columns(pl.col("rate") * 2)


@pytest.fixture(scope="module")
def fitted():
    return IntrusionDetector(false_alarm_rate=0.02).fit(ROWS, NAMES)


def test_a_few_normal_rows_restore_the_rate_and_keep_the_attacks(fitted):
    adapted, (new, truth) = copy(fitted).adapt(elsewhere(300, 1)), labelled(10, n=400)
    assert fitted.is_attack(elsewhere(1000, 2)).mean() > 0.9
    assert adapted.is_attack(elsewhere(1000, 2)).mean() < 0.04
    assert adapted.score(new, truth) > 0.96


def test_normal_rows_score_as_if_they_had_been_at_the_end_of_training(fitted):
    local, new = elsewhere(60, 1), labelled(10, n=100)[0]
    adapted = copy(fitted).adapt(local[:20, ::-1]).adapt(local[20:])
    whole = IntrusionDetector().fit(ROWS.vstack(local), [*NAMES, *["normal"] * 60])
    evidence = "score", "normal_rows", "attack_rows"
    assert adapted.explain(new)[evidence].equals(whole.explain(new)[evidence])
    assert len(adapted.scorer_.local_scores) == 60


def test_traffic_shows_a_crowd_that_is_not_far_from_normal(fitted):
    crowd = traffic(200, 3, sent=400.0, received=1090.0, rate=12.9, sequence=9, service="http")
    crowd = crowd.with_columns(pl.col("sequence").cast(pl.Int64) + 2**31 + pl.int_range(200))
    normal = traffic(1500, 4)
    adapted = copy(fitted).adapt(traffic=normal.vstack(crowd))
    assert adapted.anomaly_score(crowd).min() > fitted.anomaly_score(crowd).max()
    assert adapted.is_attack(crowd).all()
    assert adapted.is_attack(normal).mean() < 0.04
    assert adapted.anomaly_score(normal[7])[0] == adapted.anomaly_score(normal)[7]


def test_an_adapted_detector_can_be_saved_and_an_old_one_adapted(tmp_path):
    rows = labeled_flows(100, seed=2)
    adapted = load(MODEL).adapt(rows.filter(label="normal"), traffic=rows)
    save(adapted, tmp_path / "model")
    assert load(tmp_path / "model").explain(rows).equals(adapted.explain(rows))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "normal rows, traffic or both"),
        ({"normal": ROWS[:0]}, "at least 1"),
        ({"traffic": ROWS[:5]}, "at least 6 rows of traffic"),
        ({"normal": ROWS.drop("rate")}, "lacks 'rate'"),
    ],
)
def test_a_refusal_leaves_the_detector_as_it_was(fitted, given, message):
    before = fitted.scorer_
    with pytest.raises(OddflowError, match=message):
        fitted.adapt(**given)
    assert fitted.scorer_ is before
