import json
from pathlib import Path

import polars as pl
import pytest
from threadpoolctl import threadpool_limits

from oddflow.tables.estimators.methods import METHODS
from oddflow.tables.evaluation.baselines import installed_baselines
from tests.tables.evaluation.flows import labeled_flows

QUICK = "--method", "knn,nndv", "--baseline", "always-normal"


@pytest.fixture
def table(tmp_path):
    labeled_flows().with_row_index("id").write_csv(tmp_path / "flows.csv")
    return "flows.csv"


def test_by_default_everything_is_compared(oddflow, table):
    with threadpool_limits(1):  # Boosting crawls when its threads share cores with other tests.
        run = oddflow("evaluate", table, "--split", "order", "--format", "json")
    results = [each for each in json.loads(run.stdout)["results"] if not each["matched_to"]]
    assert [each["name"] for each in results] == [*METHODS, *installed_baselines()]
    areas = {each["name"]: each["metrics"]["roc_area"]["value"] for each in results}
    assert areas.pop("always-normal") == 0.5
    assert min(areas.values()) > 0.8
    assert "Left out: id (row number)." in run.stderr


def test_the_table_and_the_page_show_the_figures_of_the_json(oddflow, table):
    options = "evaluate", table, "--split", "families", *QUICK, "--baseline", "isolation-forest"
    knn = json.loads(oddflow(*options, "--format", "json").stdout)["results"][0]
    text = oddflow(*options, "--report", "report.html").stdout
    page = Path("report.html").read_text()
    for name, estimate in knn["metrics"].items():
        if estimate and name != "accuracy_without_copies":
            assert f"{100 * estimate['value']:.2f} ±" in text
            assert f"{estimate['value']:.2%}" in page
    for heading in ("Recall on the family left out", "Recall by attack type"):
        assert heading in text
        assert heading in page
    assert page.count('<svg role="img"') == 2 * page.count("<figcaption>") > 0
    assert f">{knn['confusion']['true_negatives']}<" in page


def test_labels_and_column_names_stay_text(oddflow):
    hostile = "<img src=x>\x1b[2J"
    flows = labeled_flows().with_columns(pl.col("label").replace("satan", hostile))
    flows.with_columns((pl.col("label") == "normal").alias(hostile)).write_csv("flows.csv")
    run = oddflow("evaluate", "flows.csv", *QUICK, "--report", "report.html")
    assert "alone gives the label away" in run.stdout
    assert "\x1b" not in run.stdout + run.stderr
    assert "<img src=x>" not in Path("report.html").read_text()


@pytest.mark.parametrize("label", ["normal", "satan"])
def test_a_test_table_of_one_class_gives_what_can_be_measured(oddflow, table, label):
    labeled_flows(seed=1).filter(label=label).write_csv("test.csv")
    run = oddflow("evaluate", table, "--test", "test.csv", *QUICK, "--report", "report.html")
    assert run.returncode == 0
    assert "nan" not in run.stdout
    assert "Confusion matrices" in Path("report.html").read_text()


def test_the_report_never_replaces_the_table(oddflow, table):
    before = Path(table).read_bytes()
    assert oddflow("evaluate", table, "--report", table).returncode == 1
    assert Path(table).read_bytes() == before


def test_the_known_leak_in_nf_unsw_is_named(oddflow, public_data):
    path = public_data / "benchmarks/netflow-v2/NF-UNSW-NB15-v2_71709.parquet"
    options = "--split", "order", "--method", "none", "--baseline", "always-normal"
    assert "'MIN_TTL'" in oddflow("evaluate", path, *options).stdout.partition("Leaks")[2]
