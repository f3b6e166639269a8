import json
from pathlib import Path

from oddflow.cli.commands.demo import _free_name
from oddflow.synthetic.example import example


def assert_attacks_are_listed(run):
    listed = [set(json.loads(line)["oddflow"]["flow_ids"]) for line in run.stdout.splitlines()]
    assert len(listed) <= 20
    for name, flows in example().attacks.items():
        assert any(2 * len(ids & set(flows["flow_id"])) > len(ids) for ids in listed), name


def test_the_demo_lists_its_attacks_and_keeps_logs_that_show_them(oddflow):
    Path("oddflow-demo.html").write_text("mine")
    run = oddflow("demo", "--format", "jsonl", "--logs", ".")
    assert_attacks_are_listed(run)
    assert "synthetic" in run.stderr
    assert Path("oddflow-demo.html").read_text() == "mine"
    assert "synthetic" in Path("oddflow-demo-2.html").read_text()
    assert _free_name() == Path("oddflow-demo-2.html")  # The next demo replaces its own report.
    again = oddflow("scan", "tuesday", "--baseline", "monday", "--format", "jsonl")
    assert incidents(again) == incidents(run)
    assert_attacks_are_listed(
        oddflow("scan", "tuesday.log", "--baseline", "monday.log", "--format", "jsonl")
    )


def incidents(run):
    return [json.loads(line)["oddflow"] for line in run.stdout.splitlines()]


def test_the_demo_replaces_only_its_own_logs(oddflow):
    Path("monday.log").write_text("mine")
    assert oddflow("demo", "--logs", ".").returncode == 1
    assert Path("monday.log").read_text() == "mine"
