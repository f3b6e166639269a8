from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from oddflow.errors import OddflowError
from oddflow.tables.estimators.methods import make_detector
from oddflow.tables.evaluation.comparison import evaluate
from oddflow.tables.evaluation.trials import Trial
from tests.tables.evaluation.flows import labeled_flows

TABLE, TEST = labeled_flows(), labeled_flows(seed=1)


def quick(table=TABLE, **options):
    return evaluate(table, **{"methods": ["knn"], "baselines": []} | options)


def without_times(evaluation):
    return evaluation.to_frame().drop("build_seconds", "predict_seconds").rows()


def test_a_pair_gives_the_figures_of_fitting_and_counting_by_hand():
    training = TABLE.filter(pl.col("label") != "satan")
    found = quick(training, test=TEST)
    detector = make_detector("knn").fit(training.drop("label"), training["label"])
    flagged, truth = detector.is_attack(TEST), TEST["label"] != "normal"
    unseen = (TEST["label"] == "satan").to_numpy()
    expected = {
        "accuracy": metrics.accuracy_score(truth, flagged),
        "roc_area": metrics.roc_auc_score(truth, detector.anomaly_score(TEST)),
        "unseen_recall": flagged[unseen].mean(),
        "seen_recall": flagged[truth.to_numpy() & ~unseen].mean(),
    }
    assert {name: found["knn"].metrics[name].value for name in expected} == pytest.approx(expected)
    assert found["knn"].recall_by_type["satan"].value == expected["unseen_recall"]
    assert {kind.name for kind in found.attack_types if kind.unseen_rows} == {"satan"}


def test_nothing_is_learned_from_test_rows():
    # Labels that are pure noise can be predicted only by having seen them.
    noise = TABLE.with_columns(label=np.random.default_rng(0).integers(0, 2, TABLE.height))
    found = evaluate(noise, methods=["hybrid", "knn"], baselines=["random-forest"], folds=2)
    assert all(abs(result.metrics["roc_area"].value - 0.5) < 0.1 for result in found.results)


def test_baselines_are_held_to_exactly_the_first_methods_false_alarms():
    baselines = ["always-normal", "random-forest", "isolation-forest"]
    found = evaluate(TABLE, test=TEST, methods=["nndv"], baselines=baselines, false_alarm_rate=0.1)
    matched = [result for result in found.results if result.matched_to == "nndv"]
    assert [result.name for result in matched] == baselines[1:]
    alarms = found["nndv"].confusion.false_positives
    assert alarms > 0
    assert [result.confusion.false_positives for result in matched] == [alarms, alarms]
    assert found["always-normal"].metrics["accuracy"].value == 0.6
    assert found["isolation-forest"].metrics["roc_area"].value > 0.8


def test_matching_takes_the_lowest_threshold_that_is_allowed():
    truth = np.array([True, False, True, False, True])
    ours = Trial(np.array([False, False, False, True, False]), np.zeros(5), 0, 0)
    theirs = Trial(np.zeros(5, bool), np.array([5.0, 4, 3, 2, 1]), 0, 0)
    matched = theirs.matched_to(ours, truth, np.random.default_rng(0))
    assert matched.flagged.tolist() == [True, True, True, False, False]


def test_kdd_attacks_are_left_out_by_family_and_others_by_label():
    found = quick(split="families")["knn"]
    assert {split.name for split in found.splits} == {"DoS", "probe", "R2L"}
    assert found.metrics["seen_recall"] is None
    renamed = TABLE.with_columns(pl.col("label").replace({"smurf": "flood", "satan": "scan"}))
    assert len(quick(renamed, split="families")["knn"].splits) == 4


@pytest.mark.parametrize("style", [None, "%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M"])
@pytest.mark.parametrize("name", ["timestamp", "seen"])
def test_a_split_by_time_follows_the_clock_and_not_the_row_order(style, name):
    times = pl.Series([datetime(2020, 1, 20) + timedelta(hours=3 * row) for row in range(400)])
    timed = TABLE.with_columns((times.dt.to_string(style) if style else times).alias(name))
    found = quick(timed.reverse(), split="time", time_column=name if name == "seen" else None)
    assert without_times(found) == without_times(quick(TABLE[:280], test=TABLE[280:]))
    assert without_times(found) == without_times(quick(split="order"))


def test_a_column_of_numbers_that_orders_the_rows_is_not_learned_from():
    found = quick(TABLE.with_columns(tick=np.arange(400) * 7), time_column="tick")
    assert without_times(found) == without_times(quick(split="order"))


def test_normal_only_skips_what_needs_attacks_and_equals_an_unlabelled_table():
    options = {"test": TEST, "methods": ["knn", "nndv"], "baselines": ["random-forest"]}
    found = evaluate(TABLE, normal_only=True, **options)
    assert [result.name for result in found.results] == ["nndv"]
    unlabeled = TABLE.filter(label="normal").drop("label")
    assert without_times(evaluate(unlabeled, **options)) == without_times(found)


def test_columns_that_give_the_label_away_are_named():
    is_attack = pl.col("label") != "normal"
    leaky = TABLE.with_columns(
        ttl=pl.when(is_attack).then(254).otherwise(pl.col("bytes") % 2 * 300),
        sensor=pl.when(is_attack).then(pl.lit("lab")),
    )
    assert {leak.column for leak in quick(leaky).leaks.columns} == {"ttl", "sensor"}
    assert quick().leaks.columns == []


def test_test_rows_that_occur_in_training_are_counted_and_set_apart():
    clean = quick(test=TEST)
    padded = quick(test=pl.concat([TEST, TABLE[:50]]))
    assert padded.leaks.copied_rows == clean.leaks.copied_rows + 50
    name = "accuracy_without_copies"
    assert padded["knn"].metrics[name] == clean["knn"].metrics[name]


def test_labels_that_differ_only_in_spelling_or_detail_are_not_unseen():
    shouted = TEST.with_columns(pl.col("label").str.to_uppercase())
    nameless = TABLE.with_columns(
        pl.col("label").replace_strict({"normal": "normal"}, default="anomaly")
    )
    for found in (quick(test=shouted), quick(nameless, test=TEST)):
        assert found["knn"].metrics["unseen_recall"] is None


@pytest.mark.parametrize("name", ["label", "class"])
def test_the_test_table_may_name_its_labels_otherwise(name):
    other = TEST.with_columns(pl.col("label").replace("normal", "BENIGN")).rename({"label": name})
    assert without_times(quick(test=other)) == without_times(quick(test=TEST))


def test_pandas_polars_and_files_agree_and_the_seed_decides(tmp_path):
    TABLE.write_csv(tmp_path / "flows.csv")
    expected = without_times(quick())
    assert without_times(quick(tmp_path / "flows.csv")) == expected
    assert without_times(quick(TABLE.to_pandas())) == expected
    assert without_times(quick(random_state=1)) != expected


def test_thinned_curves_keep_their_area():
    result = quick(labeled_flows(4000), methods=["nndv"], folds=2)["nndv"]
    alarms, recall = np.transpose(result.roc_curve)
    assert len(alarms) < 1100
    assert metrics.auc(alarms, recall) == pytest.approx(result.metrics["roc_area"].value, abs=1e-4)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE, {"test": TEST, "split": "folds"}, "different splits"),
        (TABLE, {"folds": 3, "test_share": 0.2}, "different splits"),
        (TABLE, {"split": "pair"}, "no split 'pair'"),
        (TABLE, {"folds": 1}, "cannot make 1 folds"),
        (TABLE, {"split": "time"}, "--time-column"),
        (TABLE, {"time_column": "service"}, "service is '.*', expected a time"),
        (TABLE, {"split": "order", "test_share": 30}, "between 0 and 1"),
        (TABLE, {"methods": ["svm"]}, "no method 'svm'"),
        (TABLE, {"baselines": ["svm"]}, "no baseline 'svm'"),
        (TABLE, {"normal_only": True}, "nothing to compare"),
        (TABLE, {"test": TEST.drop("bytes")}, "test table: .*lacks 'bytes'"),
        (TABLE, {"test": TEST.cast({"bytes": str})}, "'bytes' holds text"),
        (TABLE.drop("label"), {}, "--label"),
        (TABLE.head(10), {"methods": ["nndv"]}, "nndv, on the split 'fold 1': .*at least 18"),
        (TABLE.with_columns(pl.col("label") != "normal"), {"split": "families"}, "labels have 1"),
    ],
)
def test_what_cannot_be_evaluated_says_why(table, options, message):
    with pytest.raises(OddflowError, match=message):
        quick(table, **options)


@pytest.mark.parametrize("normal", ["0", "good", "false"])
@pytest.mark.parametrize("swapped", [False, True])
def test_each_table_may_have_its_own_word_for_normal(normal, swapped, tmp_path):
    coded = pl.col("label").replace_strict({"normal": normal}, default="1")
    paths = tmp_path / "a.csv", tmp_path / "b.csv"
    (TABLE.with_columns(coded) if swapped else TABLE).write_csv(paths[0])
    (TEST if swapped else TEST.with_columns(coded)).write_csv(paths[1])
    assert quick(paths[0], test=paths[1]).setup.test_attacks == (TEST["label"] != "normal").sum()


def test_a_test_table_of_attacks_alone_is_said_to_be_one(caplog):
    found = quick(test=TEST.filter(pl.col("label") != "normal"))
    assert found.setup.test_attacks == found.setup.test_rows
    assert "No test row is labelled 'normal'" in caplog.text


def test_the_label_may_be_named_for_a_test_table_when_training_has_none():
    unlabeled = TABLE.filter(label="normal").drop("label")
    renamed = TEST.with_columns(pl.col("label").replace("normal", "ok")).rename({"label": "seen"})
    found = quick(unlabeled, test=renamed, label="seen", normal="ok", methods=["nndv"])
    assert without_times(found) == without_times(quick(unlabeled, test=TEST, methods=["nndv"]))


def test_codes_that_were_text_in_training_may_be_numbers_in_the_test_frame():
    training, test = (each.with_columns(zone=pl.col("bytes") % 3) for each in (TABLE, TEST))
    as_codes = pl.col("zone").cast(int).cast(str)
    expected = quick(training.with_columns(as_codes), test=test.with_columns(as_codes))
    assert without_times(quick(training.with_columns(as_codes), test=test)) == without_times(
        expected
    )


def test_one_column_to_drop_needs_no_list():
    assert quick(drop="bytes").setup.left_out == {"bytes": "as asked"}
