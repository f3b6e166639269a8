import pickle
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from oddflow import IntrusionDetector, OddflowError, load, save
from oddflow.tables.reading.label_columns import attack_family, split_labels
from oddflow.tables.reading.table import read_table


def traffic(n, seed, **fixed):
    random = np.random.default_rng(seed)
    sent = random.lognormal(6, 1, n).round()
    columns = {
        "sent": sent,
        "received": (sent * random.lognormal(1, 0.05, n)).round(),
        "sequence": random.integers(0, 2**32, n),
        "rate": random.normal(10, 1, n),
        "failed_logins": np.zeros(n),
        "service": random.choice(["http", "dns", "ssh"], n),
    }
    return pl.DataFrame(columns).with_columns(**{k: pl.lit(v) for k, v in fixed.items()})


def labelled(seed, n=1500):
    parts = {
        "normal": traffic(n, seed),
        "flood": traffic(n // 10, seed + 1).with_columns(pl.col("rate") * 50),
        "probe": traffic(n // 10, seed + 2, received=0.0),
    }
    table = pl.concat(part.with_columns(label=pl.lit(name)) for name, part in parts.items())
    table = table.sample(fraction=1, shuffle=True, seed=seed)
    return table.drop("label"), table["label"]


TRAINING, LABELS = labelled(0)
TYPICAL = traffic(1, 0, sent=400.0, received=1090.0, rate=10.0, service="http")


def typical(**changes):
    return TYPICAL.with_columns(**{name: pl.lit(value) for name, value in changes.items()})


@pytest.fixture(scope="module")
def detector():
    return IntrusionDetector().fit(TRAINING, LABELS)


def test_known_attacks_are_named_and_others_are_unknown(detector):
    new, truth = labelled(10)
    assert (detector.predict(new) == truth.to_numpy()).mean() > 0.98
    assert set(detector.verdicts(traffic(200, 5, failed_logins=5.0))) == {"unknown attack"}


def test_without_labels_every_attack_is_unknown():
    detector = IntrusionDetector().fit(traffic(500, 0))
    found = detector.explain(pl.concat([TYPICAL, typical(rate=500.0)]))
    assert found["verdict"].to_list() == ["normal", "unknown attack"]
    assert found["attack_rows"].to_list() == [[], []]


@pytest.mark.parametrize("copies", [1, 10])
@pytest.mark.parametrize("with_labels", [False, True])
def test_the_budget_holds_on_new_rows_and_changes_without_refitting(copies, with_labels):
    table, labels = (pl.concat([part] * copies) for part in labelled(1, n=2500))
    detector = IntrusionDetector()
    detector.fit(table, labels) if with_labels else detector.fit(table.filter(labels == "normal"))
    clean = traffic(4000, 7)
    for rate in (0.01, 0.05, 0.2):
        flagged = detector.set_params(false_alarm_rate=rate).is_attack(clean).mean()
        assert rate / (2 if copies == 1 else 8) < flagged < rate * 1.6


def test_the_budget_holds_where_attacks_overlap_normal_rows():
    table = pl.concat([traffic(2000, 0), traffic(2000, 1).with_columns(pl.col("rate") + 1)])
    detector = IntrusionDetector(false_alarm_rate=0.05).fit(table, [0] * 2000 + [1] * 2000)
    assert 0.03 < detector.is_attack(traffic(4000, 2)).mean() < 0.07


def test_a_common_row_far_from_the_rest_does_not_blind_the_detector():
    heartbeats = pl.concat([typical(rate=0.0, sent=1.0, service="ntp")] * 500)
    detector = IntrusionDetector().fit(pl.concat([traffic(1000, 0), heartbeats]))
    assert detector.is_attack(pl.concat([heartbeats[0], typical(rate=50.0)])).tolist() == [0, 1]


def test_text_alone_is_enough():
    detector = IntrusionDetector().fit(traffic(300, 0).select("service"))
    assert detector.is_attack(pl.DataFrame({"service": ["dns", "irc"]})).tolist() == [False, True]


def test_a_hair_from_a_large_tie_is_not_flagged():
    detector = IntrusionDetector(false_alarm_rate=0.3).fit(np.c_[[0.0] * 95 + [1, 2, 3, 4, 5]])
    assert detector.is_attack(np.c_[[1e-9, 1000]]).tolist() == [False, True]


@pytest.mark.parametrize(("n_attacks", "verdict"), [(2, "normal"), (5, "normal"), (95, "attack")])
def test_identical_rows_vote_in_proportion(n_attacks, verdict):
    table = pl.concat([traffic(500, 3), traffic(50, 4, rate=99.0), *[TYPICAL] * 100])
    labels = [0] * 500 + [1] * (50 + n_attacks) + [0] * (100 - n_attacks)
    found = IntrusionDetector().fit(table, labels).explain(TYPICAL)
    assert found["attack_share"][0] == pytest.approx(n_attacks / 100)
    assert found["verdict"][0] == verdict


def test_a_row_in_the_gap_between_two_groups_is_flagged():
    detector = IntrusionDetector().fit(np.c_[[-1.0] * 100 + [1.0] * 100])
    assert detector.is_attack([[0.0], [1.0]]).tolist() == [True, False]


def test_a_constant_column_has_no_unit_and_the_reason_says_so(detector):
    found = detector.explain(pl.concat([typical(failed_logins=n) for n in (0.01, 1e6)]))
    assert found["score"][0] == found["score"][1]
    assert found["reason"][1].startswith(
        "failed_logins is 1000000 (it never varied among normal rows); "
        "its 5 nearest normal rows all have 0."
    )


def test_further_past_the_training_maximum_scores_higher():
    detector = IntrusionDetector().fit(traffic(500, 0))
    scores = detector.anomaly_score(pl.concat([typical(sent=n) for n in (1e5, 1e6, 1e12, 1e300)]))
    assert (np.diff(scores) > 0).all()


@pytest.mark.parametrize(("cell", "word"), [(np.nan, "missing"), (np.inf, "inf")])
def test_a_gap_is_odd_only_if_training_had_none(detector, cell, word):
    assert detector.explain(typical(rate=cell))["reason"][0].count(f"rate is {word};") == 1
    used_to_it = IntrusionDetector().fit(pl.concat([traffic(400, 0), traffic(400, 1, rate=cell)]))
    assert not used_to_it.is_attack(typical(rate=cell))[0]


def test_an_unseen_service_is_named_and_at_least_as_far_as_a_known_one():
    table = pl.concat([traffic(500, 0, service="http"), traffic(500, 1, service="dns", rate=99.0)])
    detector = IntrusionDetector().fit(table)
    found = detector.explain(pl.concat([typical(service="IRC"), typical(service="dns")]))
    assert found["score"][0] >= found["score"][1]
    assert found["reason"][0].startswith(
        "service is IRC (never seen among normal rows); its 5 nearest normal rows all have http."
    )


def reason_for(normal, query):
    found = IntrusionDetector().fit(pl.DataFrame(normal)).explain(pl.DataFrame(query))
    return found["reason"][0]


def test_a_reason_shows_the_digits_that_differ():
    assert reason_for({"ratio": [1.0] * 20}, {"ratio": [1.0000001]}).startswith(
        "ratio is 1.0000001 (it never varied among normal rows); its 20 nearest normal rows all "
        "have 1."
    )


def test_a_reason_shows_the_range_around_a_row_in_a_gap():
    assert reason_for({"size": [0, 3] * 50}, {"size": [1]}).startswith(
        "size is 1; its 100 nearest normal rows have 0 to 3, averaging 1.5."
    )


def test_a_reason_gives_an_example_of_text_that_differs():
    normal = {"service": ["http"] * 300 + ["irc"], "size": [*range(1000, 1300), 1000]}
    model = IntrusionDetector(false_alarm_rate=0.2).fit(pl.DataFrame(normal))
    found = model.explain(pl.DataFrame({"service": ["irc"], "size": [1000]}))
    assert found["normal_rows"][0][0] == 300
    assert "have various values, such as http." in found["reason"][0]


def test_breaking_the_tie_between_two_columns_blames_those_two():
    found = IntrusionDetector().fit(traffic(2000, 0)).explain(typical(sent=100.0, received=5000.0))
    assert found["is_attack"][0]
    assert set(found["columns"][0]) == {"sent", "received"}
    assert "received is 5000;" in found["reason"][0]


def test_neighbours_and_shares_equal_brute_force(detector):
    new = labelled(20, n=50)[0]
    found, scorer = detector.explain(new), detector.scorer_
    for side, space, wanted in (
        ("attack_rows", scorer.vote.attacks.space, LABELS != "normal"),
        ("normal_rows", scorer.distance.normal.space, LABELS == "normal"),
    ):
        gaps = space.place(TRAINING) - space.place(new)[:, None]
        nearest = np.where(wanted, (gaps**2).sum(axis=2), np.inf).argsort(axis=1)[:, :5]
        assert found[side].to_list() == nearest.tolist()
    near = np.take_along_axis(gaps, nearest[:, :, None], axis=1)
    for row, parts in enumerate(near.mean(axis=1) ** 2 + 0.1 * near.var(axis=1)):
        shares = np.bincount(space.encoder.sources, parts) / parts.sum()
        assert found["columns"][row][0] == new.columns[shares.argmax()]
        assert found["shares"][row][0] == pytest.approx(shares.max())


def test_all_methods_agree(detector):
    new = labelled(30, n=200)[0]
    found = detector.explain(new)
    assert found["row"].to_list() == list(range(new.height))
    assert found["verdict"].to_list() == detector.verdicts(new).tolist()
    assert found["is_attack"].to_list() == (detector.predict(new) != "normal").tolist()
    assert found["score"].to_list() == (-detector.score_samples(new)).tolist()
    assert detector.explain(new[:0]).schema == found.schema


def test_batches_and_column_order_change_nothing(detector, monkeypatch):
    new = labelled(30, n=20)[0]
    whole = detector.explain(new)
    monkeypatch.setattr("oddflow.tables.estimators.hybrid.core._ROWS_AT_ONCE", 1)
    assert detector.explain(new[:, ::-1].with_columns(extra=1)).equals(whole)


def test_row_order_threads_and_frame_library_change_no_bit(detector):
    new = labelled(30, n=200)[0]
    table = pd.DataFrame(TRAINING.reverse().to_dict(as_series=False))
    again = IntrusionDetector(n_jobs=1).fit(table, pd.Series(LABELS.reverse().to_list()))
    assert again.anomaly_score(new).tolist() == detector.anomaly_score(new).tolist()
    assert again.threshold_ == detector.threshold_
    reseeded = IntrusionDetector(random_state=1).fit(TRAINING, LABELS)
    assert reseeded.anomaly_score(new).tolist() != detector.anomaly_score(new).tolist()


def test_renaming_the_classes_changes_only_the_names(detector):
    names = {"normal": "ok", "flood": "z", "probe": "a"}
    renamed = IntrusionDetector(normal_label="ok").fit(TRAINING, LABELS.replace(names))
    new, names = labelled(30, n=200)[0], names | {"normal": "normal"}
    assert renamed.verdicts(new).tolist() == [names.get(v, v) for v in detector.verdicts(new)]


def test_a_saved_or_pickled_detector_answers_alike(detector, tmp_path):
    new = labelled(30, n=100)[0]
    found = detector.explain(new)
    save(detector, tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(detector))):
        assert copy.explain(new).equals(found)


def test_the_label_left_in_the_frame_is_not_learned_from(detector):
    leaky = IntrusionDetector().fit(TRAINING.with_columns(LABELS), LABELS)
    assert leaky.explain(TRAINING[:50]).equals(detector.explain(TRAINING[:50]))


def test_an_attack_spelt_in_two_cases_is_one_kind():
    labels = [name.upper() if row % 3 else name for row, name in enumerate(LABELS)]
    assert len(set(IntrusionDetector().fit(TRAINING, labels).predict(TRAINING))) <= 4


def test_pandas_objects_are_read_for_what_they_are():
    sizes = [Decimal(size) for size in range(500, 700)]
    frame = pd.DataFrame({"": sizes, "day": date(2020, 1, 1), "note": np.nan})
    model = IntrusionDetector().fit(frame)
    assert model.feature_names_in_.tolist() == ["", "note"]
    new = pd.DataFrame({"": [Decimal("600.5"), 9000, 600], "note": [None, None, "odd"]})
    assert model.is_attack(new).tolist() == [False, True, True]
    with pytest.raises(OddflowError, match="'day' holds neither numbers nor text"):
        model.fit(frame.assign(day=[[1]] * 200))


def test_timestamps_are_left_out():
    table = traffic(200, 0).with_columns(start=pl.int_range(200).cast(pl.Datetime))
    assert "start" not in IntrusionDetector().fit(table).feature_names_in_


@pytest.mark.parametrize(
    ("rows", "labels", "options", "message"),
    [
        (1, None, {}, "at least 2 normal rows"),
        (9, ["a"] * 9, {}, "Set normal_label"),
        (9, [0] * 9, {"normal_label": "ok"}, "no row has the normal label 'ok'"),
        (9, [0] * 8 + [None], {}, "row 8 has no label"),
        (9, [0] * 8, {}, "9 rows, but y has 8"),
        (9, None, {"false_alarm_rate": 3}, "between 0 and 1"),
    ],
)
def test_fit_refuses_what_cannot_work(rows, labels, options, message):
    with pytest.raises(OddflowError, match=message):
        IntrusionDetector(**options).fit(traffic(rows, 0), labels)


def test_too_few_rows_for_the_budget_is_said(caplog):
    IntrusionDetector(false_alarm_rate=0.001).fit(traffic(99, 0))
    assert "1 in 100" in caplog.text


def test_predicting_needs_a_fit():
    with pytest.raises(NotFittedError):
        IntrusionDetector().predict(TYPICAL)


CELLS = st.tuples(
    st.sampled_from([0.0, 1.0, None]) | st.floats(),
    st.sampled_from(["a", "B", "", None, "{}"]),
    st.booleans(),
)


@settings(max_examples=25)
@given(st.lists(CELLS, min_size=2, max_size=25), st.lists(CELLS, max_size=12), CELLS)
def test_any_table_gets_finite_scores_and_reasons(normal, attacks, query):
    schema = {"*": pl.Float64, "^row$": pl.String, "text": pl.Boolean}
    table = pl.DataFrame([*normal, *attacks, query], schema=schema, orient="row")
    detector = IntrusionDetector().fit(table[:-1], [0] * len(normal) + [1] * len(attacks))
    found = detector.explain(table)
    assert found["score"].is_finite().all()
    assert found["reason"].str.contains("nearest normal row is").sum() == table.height


def test_it_can_be_cloned_and_used_in_a_pipeline(detector):
    pipeline = make_pipeline("passthrough", clone(detector)).fit(TRAINING, LABELS)
    assert pipeline.score_samples(TYPICAL) == detector.score_samples(TYPICAL)


def test_a_family_left_out_of_real_training_data_is_caught(public_data):
    data = split_labels(read_table(public_data / "benchmarks/nsl-kdd/KDDTrain+_20Percent.txt.gz"))
    probes = np.array([attack_family(name) == "probe" for name in data.labels])
    aside = probes | (np.arange(len(probes)) % 4 == 0)
    detector = IntrusionDetector(false_alarm_rate=0.03)
    detector.fit(data.features.filter(~aside), data.labels.filter(~aside))
    flagged = detector.is_attack(data.features)
    assert flagged[probes].mean() > 0.85
    assert flagged[aside & ~data.is_attack.to_numpy()].mean() < 0.045


def test_the_budget_holds_when_most_rows_come_in_bursts_that_never_recur():
    rng = np.random.default_rng(0)
    bursts = np.repeat(rng.lognormal(size=(1000, 5)), np.where(rng.random(1000) < 0.9, 50, 1), 0)
    detector = IntrusionDetector(false_alarm_rate=0.02).fit(pl.DataFrame(bursts))
    assert 0.005 < detector.is_attack(pl.DataFrame(rng.lognormal(size=(5000, 5)))).mean() < 0.04


@pytest.mark.parametrize(("n_rows", "tail"), [(200, 1.4), (1000, 1.7)])
def test_the_budget_holds_when_normal_rows_keep_bringing_new_text(n_rows, tail):
    rng = np.random.default_rng(0)
    size = n_rows + 4000
    table = pl.DataFrame({"rate": rng.normal(size=size), "app": rng.zipf(tail, size).astype(str)})
    detector = IntrusionDetector(false_alarm_rate=0.02).fit(table[:n_rows])
    assert detector.is_attack(table[n_rows:]).mean() < 0.04


@pytest.mark.parametrize("tail", [1.3, 2.2])
def test_rare_text_does_not_hide_an_odd_number(tail):
    rng = np.random.default_rng(0)
    numbers = pl.DataFrame(np.exp(rng.normal(6, 0.5, (2000, 4))), schema=list("abcd"))
    table = numbers.with_columns(app=rng.zipf(tail, 2000).astype(str))
    detector = IntrusionDetector().fit(table[:1500])
    assert detector.is_attack(table[1500:].with_columns(a=np.exp(10.5))).mean() > 0.95


@pytest.mark.parametrize("convert", [np.asarray, list])
@pytest.mark.parametrize("labels", [["normal", "dos"], [0.0, 1.0]])
def test_the_label_column_is_left_out_when_y_has_lost_its_name(convert, labels):
    table = pl.DataFrame({"size": range(40), "Label": labels * 20, "class": ["a", "b"] * 20})
    detector = IntrusionDetector().fit(table, convert(table["Label"]))
    assert detector.feature_names_in_.tolist() == ["size", "class"]


def test_pandas_gaps_do_not_change_what_a_category_is_called():
    ports = pd.Series([80, 443, None] * 20)
    detector = IntrusionDetector().fit(pd.DataFrame({"port": ports.astype("category")}))
    assert detector.is_attack(pd.DataFrame({"port": [80, 23]})).tolist() == [False, True]
    assert not detector.is_attack(np.array([[443], [pd.NA]], dtype=object)).any()
