"""Given labels, IntrusionDetector is right in scikit-learn's own tools."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import TunedThresholdClassifierCV, cross_validate
from sklearn.preprocessing import LabelEncoder

from oddflow import EKMC, IntrusionDetector, KNNClassifier, NNDVClassifier, load, save
from tests.tables.estimators.hybrid.test_intrusion_detector import labelled, traffic

ROWS, NAMES = labelled(0, n=600)
NEW, TRUTH = labelled(10, n=400)
IS_ATTACK, NEW_IS_ATTACK = (NAMES != "normal").to_numpy(), (TRUTH != "normal").to_numpy()
NOVEL = traffic(20, 5, failed_logins=5.0)
CODINGS = [(0, 1), (1, 0), (1, -1), (False, True), ("BENIGN", "DDoS"), ("normal.", "back.")]


@pytest.mark.parametrize(("normal", "attack"), CODINGS)
def test_the_scorers_are_right_whatever_the_coding(normal, attack):
    labels = np.where(IS_ATTACK, attack, normal)
    scoring = ["accuracy", "f1_macro", "roc_auc"]
    found = cross_validate(IntrusionDetector(), ROWS, labels, scoring=scoring, cv=2)
    assert all(found[f"test_{name}"].min() > 0.93 for name in scoring)


@pytest.mark.parametrize("wrapper", [CalibratedClassifierCV, TunedThresholdClassifierCV])
def test_it_can_be_calibrated_and_tuned(wrapper):
    model = wrapper(IntrusionDetector(), cv=2).fit(ROWS, IS_ATTACK.astype(int))
    assert model.score(NEW, NEW_IS_ATTACK) > 0.97


@pytest.mark.parametrize("convert", [list, pl.Series, pd.Series, pd.Categorical])
@pytest.mark.parametrize("codes", [{"normal": "BENIGN"}, {"normal": 0, "flood": 7, "probe": 2}])
def test_predict_gives_back_the_labels_that_it_was_given(convert, codes):
    labels, truth = ([codes.get(name, name) for name in each] for each in (NAMES, TRUTH))
    detector = IntrusionDetector().fit(ROWS, convert(labels))
    answers = detector.predict(NEW)
    assert detector.classes_.tolist() == sorted(set(labels))
    assert detector.normal_label_ == codes["normal"]
    assert np.mean(answers == truth) > 0.97
    assert ((answers != codes["normal"]) == detector.is_attack(NEW)).all()
    assert (detector.classes_[detector.predict_proba(NEW).argmax(axis=1)] == answers).all()


def test_an_unknown_attack_gets_an_attacks_label_and_its_own_verdict(tmp_path):
    save(IntrusionDetector().fit(ROWS, IS_ATTACK.astype(int)), tmp_path / "model")
    detector = load(tmp_path / "model")
    assert set(detector.predict(NOVEL)) == {1}
    assert set(detector.verdicts(NOVEL)) == {"unknown attack"}


@pytest.mark.parametrize(("normal", "other"), [(0, 1), (False, True), ("BENIGN", "unknown attack")])
def test_labels_that_are_all_normal_gain_a_class_for_attacks(normal, other):
    detector = IntrusionDetector().fit(traffic(300, 0), [normal] * 300)
    assert detector.classes_.tolist() == [normal, other]
    assert set(detector.predict(NOVEL)) == {other}
    assert (detector.decision_function(NOVEL) > 0).all()


def test_without_labels_it_is_an_outlier_detector_even_after_a_fit_with_them():
    detector = IntrusionDetector().fit(ROWS, NAMES).fit(traffic(300, 0))
    assert not is_classifier(detector)
    assert not hasattr(detector, "predict_proba")
    assert set(detector.predict(NOVEL)) == {"unknown attack"}
    assert (detector.decision_function(NOVEL) < 0).all()


@pytest.mark.parametrize("model", [IntrusionDetector, NNDVClassifier, KNNClassifier, EKMC])
def test_the_normal_label_can_be_seen_and_set(model):
    codes = LabelEncoder().fit_transform(np.where(IS_ATTACK, "attack", "normal"))
    rows, new = (np.log1p(each["rate", "received"].to_numpy()) for each in (ROWS, NEW))
    for normal_label, taken in (None, 0), (1, 1):
        fitted = model(normal_label=normal_label).fit(rows, codes)
        assert fitted.normal_label_ == taken
        assert fitted.score(new, ~NEW_IS_ATTACK) > 0.95
    scores = fitted.anomaly_score(new)
    assert scores[NEW_IS_ATTACK].mean() > scores[~NEW_IS_ATTACK].mean()


@pytest.mark.parametrize(
    ("normal", "attack", "warning"), [(0, 1, ""), (1, 0, "1 is commoner"), ("ok", "bad", "'ok'")]
)
def test_a_doubtful_normal_label_is_announced(normal, attack, warning, caplog):
    IntrusionDetector(false_alarm_rate=0.1).fit(ROWS, np.where(IS_ATTACK, attack, normal))
    assert warning in caplog.text
    assert bool(warning) == bool(caplog.text)


@pytest.mark.parametrize("value", [0.1, 123456.789, -1e-9])
@pytest.mark.parametrize(("fitted", "asked"), [("f8", "f4"), ("f4", "f8")])
def test_a_constant_column_survives_float32(value, fitted, asked):
    rows = np.c_[np.random.default_rng(0).normal(size=(300, 2)), np.full(300, value)]
    detector = IntrusionDetector().fit(rows.astype(fitted))
    assert detector.is_attack(rows.astype(asked)).mean() < 0.02
    assert detector.is_attack(rows * [1, 1, 1.001]).all()
