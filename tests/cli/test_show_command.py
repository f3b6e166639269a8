"""From an incident to its servers, their other victims and a ticket."""

import json
import subprocess
import sys

import pytest

from oddflow import scan
from oddflow.readers.records import FLOW
from oddflow.synthetic.zeek import write_zeek_logs
from tests.named_office import ANN, BEN, calls, office
from tests.network import SERVER


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    infected = calls(ANN, seconds=3_400), calls(BEN, "www.evil.example")
    folder = write_zeek_logs(tmp_path_factory.mktemp("logs"), office(), *infected)
    flow = infected[0][FLOW].filter(dst_ip=SERVER).row(3, named=True)
    alert = {
        "timestamp": flow["start"].isoformat(), "event_type": "alert", "proto": "TCP",
        "src_ip": SERVER, "src_port": 443, "dest_ip": ANN, "dest_port": flow["src_port"],
        "alert": {"signature": "Known C2 reply", "severity": 1},
    }  # fmt: skip
    other = alert | {"src_ip": "192.0.2.200", "alert": {"signature": "Elsewhere", "severity": 3}}
    (folder / "eve.json").write_text(f"{json.dumps(alert)}\n{json.dumps(other)}\n")
    return folder


@pytest.fixture(scope="module")
def result(logs):
    return scan(logs)


@pytest.fixture(scope="module")
def beacon(result):
    return next(each for each in result if each.dst_name == "c2.evil.example")


def test_a_sensors_alert_joins_its_incident_or_else_the_story(result, beacon):
    assert [(each.signature, each.count) for each in beacon.alerts] == [("Known C2 reply", 1)]
    assert 'Suricata alert "Known C2 reply"' in beacon.reason
    assert sum(len(each.alerts) for each in result) == 1
    (story,) = (each for each in result.stories if each.host == ANN)
    assert [each.signature for each in story.alerts] == ["Known C2 reply", "Elsewhere"]


def test_an_incident_leads_to_the_other_victim(oddflow, logs, beacon):
    run = oddflow("show", beacon.id[:6].upper(), logs, "--format", "jsonl")
    told = json.loads(run.stdout)
    assert told["incident"]["event"]["id"] == beacon.id
    assert told["story"]["host"]["ip"] == [ANN]
    assert {row["address"] for row in told["clients"]["rows"]} == {ANN, BEN}
    assert {row["name"] for row in told["names"]["rows"]} == {"c2.evil.example", "www.evil.example"}


def test_a_host_is_found_by_its_name_and_written_up(oddflow, logs, beacon):
    ticket = oddflow("show", beacon.src_name, logs, "--format", "markdown").stdout
    assert ticket.startswith(f"# {ANN}\n")
    assert all(text in ticket for text in (beacon.id, "c2[.]evil[.]example", "The story of"))
    assert "evil.example" not in ticket


def test_a_model_knows_the_incidents_of_earlier_scans(oddflow, logs, model, monkeypatch):
    run = oddflow("scan", logs, "--model", model, "--format", "jsonl")
    (id_,) = (
        alert["event"]["id"]
        for alert in map(json.loads, run.stdout.splitlines())
        if alert["destination"].get("domain") == "c2.evil.example"
    )
    assert "Known C2 reply" in oddflow("show", id_, "--model", model).stdout
    monkeypatch.setattr("oddflow.store.locations.default_model", lambda: model)
    assert id_ in oddflow("show", "evil.example").stdout
    oddflow("mark", "benign", id_, "--model", model)
    assert id_ not in oddflow("show", "evil.example", "--model", model).stdout


def test_a_pipe_is_read(logs):
    command = [sys.executable, "-m", "oddflow", "show", SERVER, "-"]
    run = subprocess.run(command, input=(logs / "conn.log").read_bytes(), capture_output=True)
    assert b"2 hosts connected" in run.stdout


@pytest.mark.parametrize(
    ("asked", "code", "message"),
    [
        ("192.0.2.201", 0, "is not in these logs"),
        ("0000000000000000", 1, "no incident"),
        ("what?", 1, "is not an address"),
    ],
)
def test_what_is_unknown_is_said(oddflow, logs, asked, code, message):
    run = oddflow("show", asked, logs)
    assert run.returncode == code
    assert message in run.stderr


def test_flows_are_filtered(oddflow, logs):
    def flows(*options):
        run = oddflow("flows", logs, "--format", "jsonl", *options)
        return [json.loads(line) for line in run.stdout.splitlines()], run.stderr

    (only,), _ = flows("--name", "evil.example", "--host", BEN, "--port", 443)
    assert (only["src_ip"], only["dst_name"]) == (BEN, "www.evil.example")
    late, _ = flows("--host", SERVER, "--since", "2024-03-01 13:30", "--time-zone", "Europe/Prague")
    assert min(each["start"] for each in late)[11:16] in ("12:29", "12:30")
    assert "No flow of" in flows("--until", "2024-01-01")[1]
    assert "not a time" in flows("--since", "2024")[1]
