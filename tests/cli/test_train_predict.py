import io
import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from oddflow import IntrusionDetector, NearestNeighbors, load, save
from tests.tables.estimators.hybrid.test_intrusion_detector import labelled

FIELDS = ["row", "verdict", "is_attack", "score", "reason"]
NEW, TRUTH = labelled(10, n=200)


@pytest.fixture
def tables(oddflow):
    features, labels = labelled(0, n=600)
    features.with_columns(labels).with_row_index("id").write_csv("train.csv")
    NEW.write_csv("new.csv")


def predictions(oddflow, table="new.csv", *options):
    run = oddflow("predict", table, "--model", "m", "--format", "csv", *options)
    assert run.returncode == 0, run.stderr
    return pl.read_csv(io.StringIO(run.stdout))


@pytest.mark.parametrize("method", ["hybrid", "nndv", "knn", "ekmc"])
def test_every_method_gives_one_answer_a_row(oddflow, tables, method):
    run = oddflow("train", "train.csv", "--output", "m", "--method", method)
    assert (run.returncode, run.stdout) == (0, "")
    assert "Left out: id (row number)" in run.stderr
    found = predictions(oddflow)
    assert found.columns == FIELDS
    assert found["row"].to_list() == list(range(NEW.height))
    assert (found["is_attack"] == (TRUTH != "normal")).mean() > 0.95
    assert found["reason"].str.contains("row is").all()


@pytest.mark.parametrize(
    ("method", "learned"),
    [
        ("hybrid", "30 normal rows and 1 attack, in 1 column."),
        ("nndv", "30 normal rows in 1 column."),
    ],
)
def test_train_says_what_it_learned_from(oddflow, method, learned):
    pl.DataFrame({"size": range(50, 81), "label": [0] * 30 + [1]}).write_csv("few.csv")
    assert learned in oddflow("train", "few.csv", "--output", "m", "--method", method).stderr


@pytest.mark.parametrize("method", ["nndv", "knn", "ekmc"])
def test_too_small_a_table_gets_a_remedy_that_the_command_offers(oddflow, method):
    pl.DataFrame({"size": [5, 6, 90], "label": [0, 0, 1]}).write_csv("few.csv")
    run = oddflow("train", "few.csv", "--output", "m", "--method", method)
    assert run.returncode == 1
    assert "Give more rows, or choose another method." in run.stderr


def test_commands_and_python_share_models(oddflow, tables):
    oddflow("train", "train.csv", "--output", "m")
    expected = IntrusionDetector().fit(*labelled(0, n=600))
    assert type(load("m")) is IntrusionDetector
    assert predictions(oddflow).equals(expected.explain(NEW).select(FIELDS))
    save(expected, "m")
    lines = oddflow("predict", "new.csv", "--model", "m", "--format", "jsonl").stdout.splitlines()
    assert list(map(json.loads, lines)) == expected.explain(NEW).select(FIELDS).to_dicts()


def test_the_way_a_table_is_saved_changes_nothing(oddflow, tables, monkeypatch):
    oddflow("train", "train.csv", "--output", "m")
    expected = predictions(oddflow)
    NEW[:, ::-1].write_parquet("a.parquet")
    NEW.with_columns(label=TRUTH).rename(str.upper).write_csv("b.tsv", separator="\t")
    NEW.with_row_index("id").write_csv("headerless.csv", include_header=False)
    monkeypatch.setattr("oddflow.readers.text.streams.CHUNK_BYTES", 3000)
    for table in ("a.parquet", "b.tsv", "headerless.csv"):
        assert predictions(oddflow, table).equals(expected)


def test_predict_can_change_the_budget(oddflow, tables):
    oddflow("train", "train.csv", "--output", "m", "--false-alarm-rate", 0.3)
    loose, tight = predictions(oddflow), predictions(oddflow, "new.csv", "--false-alarm-rate", 0.01)
    assert loose["score"].equals(tight["score"])
    assert loose["is_attack"].sum() > tight["is_attack"].sum() + 30


def test_a_table_without_labels_is_taken_as_normal(oddflow):
    NEW.filter(TRUTH == "normal").write_csv("normal.csv")
    NEW.write_csv("new.csv")
    assert "every row is taken as normal" in oddflow("train", "normal.csv", "-o", "m").stderr
    assert set(predictions(oddflow)["verdict"]) == {"normal", "unknown attack"}


def test_train_never_overwrites_its_table(oddflow, tables):
    before = Path("train.csv").read_bytes()
    assert oddflow("train", "train.csv", "--output", "train.csv").returncode == 1
    assert Path("train.csv").read_bytes() == before


def test_mistakes_get_one_line(oddflow, tables):
    oddflow("train", "train.csv", "--output", "m", "--method", "knn")
    save(NearestNeighbors().fit([[float(n)] for n in range(9)]), "search")
    NEW.drop("rate").write_csv("narrow.csv")
    for arguments, message in [
        (["narrow.csv", "--model", "m"], "lacks 'rate'"),
        (["new.csv", "--model", "m", "--false-alarm-rate", 0.1], "no false-alarm rate"),
        (["new.csv", "--model", "search"], "gives no reasons"),
        (["new.csv", "--model", "new.csv"], "not an oddflow model"),
    ]:
        run = oddflow("predict", *arguments)
        assert (run.returncode, run.stdout, run.stderr.count("\n")) == (1, "", 1)
        assert message in run.stderr


def test_the_default_method_does_not_import_scikit_learn(tables):
    script = "import sys; sys.modules['sklearn'] = None; from oddflow.cli.app import main; main()"
    for arguments in (["train", "train.csv", "-o", "m"], ["predict", "new.csv", "--model", "m"]):
        subprocess.run([sys.executable, "-c", script, *arguments], check=True, capture_output=True)


def test_a_published_table_needs_no_options(oddflow, public_data):
    folder = public_data / "benchmarks" / "nsl-kdd"
    run = oddflow("train", folder / "KDDTrain+_20Percent.txt.gz", "--output", "m")
    assert "difficulty" in run.stderr
    text, arff = (predictions(oddflow, folder / f"KDDTest+.{end}.gz") for end in ("txt", "arff"))
    assert text.height == 22_544
    assert text.equals(arff)


@pytest.mark.parametrize("method", ["hybrid", "nndv", "knn", "ekmc"])
@pytest.mark.parametrize("name", ["0", "Normal"])
def test_only_the_value_named_as_normal_is_learned_as_normal(oddflow, method, name):
    sizes = [*range(500, 700), *range(30), *range(90_000, 90_030)]
    table = pl.DataFrame({"size": sizes, "label": ["2"] * 200 + [name] * 30 + ["1"] * 30})
    table.write_csv("coded.csv")
    oddflow("train", "coded.csv", "--output", "m", "--method", method, "--normal", 2)
    assert predictions(oddflow, "coded.csv")["is_attack"][200:].all()


def test_a_column_that_is_not_used_may_hold_anything(oddflow, tables):
    oddflow("train", "train.csv", "--output", "m")
    expected = predictions(oddflow)
    ports = pl.when(pl.int_range(pl.len()) == 9).then(pl.lit("http")).otherwise(pl.lit("80"))
    for name in ("train", "new"):
        table = pl.read_csv(f"{name}.csv")
        table.with_columns(extra=ports).write_csv(f"{name}.text")
        table.with_columns(extra=[1, 2]).write_parquet(f"{name}.parquet")
    for end in ("text", "parquet"):
        assert predictions(oddflow, f"new.{end}").equals(expected)
    for end in ("text", "parquet"):
        assert "extra" in oddflow("train", f"train.{end}", "--output", "m").stderr
        assert oddflow("train", f"train.{end}", "-o", "m", "--drop", "Extra").returncode == 0
        assert predictions(oddflow).equals(expected)


@pytest.mark.parametrize("header", [True, False])
def test_a_model_from_python_reads_a_file_with_the_types_that_it_learned(oddflow, header):
    table = pl.DataFrame({"size": range(200), "zone": ["007", "010"] * 100})
    table = table.with_columns(secure=pl.col("size") > 80)
    save(detector := IntrusionDetector().fit(table), "m")
    table.write_csv("new.csv", include_header=header)
    assert predictions(oddflow).equals(detector.explain(table).select(FIELDS))


def test_a_copy_of_the_label_under_any_name_is_not_learned_from(oddflow):
    features, labels = labelled(0, n=600)
    features.with_columns(labels, zone=(labels == "normal").cast(int) + 3).write_csv("train.csv")
    assert "zone (mirrors the label" in oddflow("train", "train.csv", "--output", "m").stderr
    assert "zone" not in load("m").feature_names_in_


def test_train_adapts_as_python_does_and_takes_no_attack_for_normal(oddflow, tables):
    NEW.with_columns(TRUTH).write_csv("local.csv")
    run = oddflow("train", "train.csv", "-o", "m", "--adapt", "local.csv", "--traffic", "new.csv")
    assert "Adapted to 200 normal rows and 240 unlabelled rows." in run.stderr
    expected = IntrusionDetector().fit(*labelled(0, n=600))
    expected.adapt(NEW.filter(TRUTH == "normal"), traffic=NEW)
    assert predictions(oddflow).equals(expected.explain(NEW).select(FIELDS))
    run = oddflow("train", "train.csv", "-o", "m", "--adapt", "new.csv", "--method", "knn")
    assert "Use --method hybrid" in run.stderr
