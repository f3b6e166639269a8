import io
import json
import signal
import sys

import pytest

from oddflow.jobs.learn import learn
from oddflow.jobs.mark import list_marks, mark, unmark
from oddflow.jobs.scan import scan
from oddflow.report.scan.ecs import ecs_event, ecs_lines
from oddflow.synthetic.office import FILES, INTRANET, MONITOR
from oddflow.synthetic.zeek import zeek_log
from tests.network import (
    ALICE,
    BOB,
    CAROL,
    FULL_DISK,
    OTHER_SERVER,
    SERVER,
    beacon,
    day,
    host,
    incident_of,
    killed_in_write,
    port_scan,
    start,
    together,
)


def marked(model, attack, verdict, note=""):
    incident = incident_of(scan(together(day(1), attack), model=model), attack)
    mark(incident, verdict, model=model, note=note)
    return incident


def test_benign_quiets_the_behaviour_and_nothing_else_from_the_host(model):
    marked(model, beacon(hours=5), "benign")
    same = beacon(on=2, hours=14)
    others = [
        beacon(server=OTHER_SERVER, on=2, interval=45),
        beacon(BOB, on=2),
        port_scan(ALICE, on=2),
    ]
    result = scan(together(day(2), same, *others), model=model, threshold=2)
    assert not incident_of(result, same)
    assert all(incident_of(result, other) for other in others)
    assert result.hidden == {"marks": 1}


def test_a_benign_mark_does_not_cover_worse_on_the_same_channel(model):
    earlier = marked(model, beacon(), "benign")
    theft = together(beacon(on=2), host(ALICE, on=2).upload(SERVER, size=5e9, pieces=4))
    incident = incident_of(scan(together(day(2), theft), model=model), theft)
    assert f"goes beyond case {earlier.id}" in incident.reason


def test_a_benign_mark_covers_all_of_a_merged_incident(model):
    sweep = host(CAROL).sweep([f"10.0.5.{n}" for n in range(1, 200)], port=445)
    audit = together(sweep, port_scan(CAROL), port_scan(CAROL, INTRANET, n_ports=80, hour=14))
    assert marked(model, audit, "benign").destination_count > 190
    outward = port_scan(CAROL, SERVER, hour=16)
    result = scan(together(day(1), audit, outward), model=model)
    assert not incident_of(result, audit)
    assert incident_of(result, outward)


def test_every_incident_can_be_quieted_and_brought_back(model):
    today = together(day(1), beacon(), port_scan())
    before = scan(today, model=model, threshold=2)
    mark(before, "benign", model=model)
    after = scan(today, model=model, threshold=2)
    assert after.hidden == {"marks": len(before)}
    assert {each.id for each in before}.isdisjoint(each.id for each in after)
    unmark([incident.id for incident in before], model=model)
    assert scan(today, model=model, threshold=2) == before


def test_what_is_benign_stays_out_of_updates_so_that_undoing_works(model):
    incident = marked(model, beacon(), "benign")
    learn(together(day(1), beacon()), model, update=True)
    unmark(incident.id, model=model)
    assert incident_of(scan(together(day(2), beacon(on=2)), model=model), beacon(on=2))


def test_malicious_raises_its_like_on_another_host_and_names_the_case(model):
    copy = beacon(BOB, OTHER_SERVER, on=2, hours=3, interval=150)
    today = together(day(2), copy)
    before = scan(today, model=model, top=50)
    earlier = marked(model, beacon(), "malicious", note="implant, ticket 4711")
    after = scan(today, model=model, top=50)
    raised = incident_of(after, copy)
    assert raised.score >= max(incident_of(before, copy).score + 2, after.threshold)
    assert earlier.id in raised.reason
    assert "ticket 4711" in raised.reason
    # The office's own pollers are beacons too.
    assert [incident for incident in after if earlier.id in incident.reason] == [raised]


def test_malicious_leaves_the_ordinary_business_of_the_same_hosts_alone(model):
    sweep = host(ALICE).sweep([f"10.0.0.{n}" for n in range(1, 20)], port=445)
    earlier = scan(sweep, model=model)[0]
    mark(earlier, "malicious", model=model)
    assert FILES in {flow.dst_ip for flow in earlier.flows}
    assert scan(day(2), model=model, top=20) == scan(day(2), baseline=day(0), top=20)


def test_even_dull_traffic_is_raised_once_it_is_marked(model):
    call = beacon()[:1]
    mark(scan(call, model=model, top=1), "malicious", model=model)
    assert incident_of(scan(together(day(1), call), model=model), call)


def test_a_benign_case_that_is_nearer_outvotes_a_malicious_one(model):
    marked(model, beacon(interval=60), "malicious")
    marked(model, beacon(BOB, OTHER_SERVER, interval=300), "benign")
    copy = beacon(CAROL, OTHER_SERVER, interval=300)
    result = scan(together(day(1), copy), model=model, top=20)
    assert "malicious" not in incident_of(result, copy).reason


def test_a_malicious_case_is_found_where_the_baseline_had_it_too(tmp_path):
    path, old = tmp_path / "m", beacon(BOB, on=1)
    learn(together(day(0), beacon(BOB, on=0)), path)
    mark(
        incident_of(scan(together(day(1), beacon()), model=path, top=20), beacon()),
        "malicious",
        model=path,
    )
    assert "malicious" in incident_of(scan(together(day(1), old), model=path), old).reason


def test_a_new_verdict_replaces_the_old(model):
    incident = marked(model, beacon(), "benign")
    mark(incident.id[:6], "malicious", model=model)
    assert [each.verdict for each in list_marks(model)] == ["malicious"]


def test_logs_without_ports_or_sizes_can_be_marked(tmp_path):
    path, columns = tmp_path / "m", ["start", "src_ip", "dst_ip"]
    learn(day(0).select(columns), path)
    today = together(day(1), beacon()).select(columns)
    worst = scan(today, model=path, top=1)[0]
    mark(ecs_event(worst), "malicious", model=path)
    assert scan(today, model=path)[0].score > worst.score
    mark(worst, "benign", model=path)
    assert worst.id not in [incident.id for incident in scan(today, model=path)]


@pytest.fixture
def log(tmp_path):
    (tmp_path / "conn.log").write_text(zeek_log(together(beacon(), port_scan())))
    return tmp_path / "conn.log"


def test_an_incident_is_marked_alike_from_whatever_is_in_hand(
    oddflow, model, log, tmp_path, monkeypatch
):
    lines = oddflow("scan", log, "--model", model, "--format", "jsonl").stdout
    line, table = lines.splitlines()[0], oddflow("scan", log, "--model", model).stdout
    name = json.loads(line)["event"]["id"]
    files = {"all.jsonl": lines, "one.json": json.dumps(json.loads(line), indent=2)}
    for path, text in files.items():
        (tmp_path / path).write_text(text)
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(line.encode())))
    )
    cases = []
    for words in (
        [name],
        [name[:5].upper()],
        [line],
        [],
        ["one.json"],
        ["all.jsonl", name],
        [table.splitlines()[1]],
    ):
        assert oddflow("mark", *words, "benign", "--model", model).returncode == 0
        cases += [each.case for each in list_marks(model)]
        assert name in oddflow("mark", "list", "--model", model).stdout
        assert oddflow("mark", "undo", name, "--model", model).returncode == 0
    assert cases == cases[:1] * 7
    assert not list_marks(model)


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("all.jsonl", "has 2 incidents"),
        ("0123456789abcdef", "Scan again with --model"),
        ("ab", "at least 4 characters"),
        ('{"event": {"id": "x"}}', "not an incident"),
        ("conn.log", "no incident in it"),
        ("absent.jsonl", "No such file"),
    ],
)
def test_an_unclear_incident_marks_nothing(oddflow, model, log, tmp_path, word, message):
    (tmp_path / "all.jsonl").write_text(ecs_lines(scan(log, model=model)))
    run = oddflow("mark", "benign", word, "--model", model)
    assert (run.returncode, list_marks(model)) == (1, [])
    assert message in run.stderr


def test_recent_incidents_are_as_private_as_the_model(oddflow, model, log):
    model.chmod(0o600)
    oddflow("scan", log, "--model", model)
    assert (model.parent / ".office.model.state").stat().st_mode & 0o777 == 0o700


def test_no_mark_is_lost_to_a_kill_a_full_disk_or_another_writer(model):
    today = together(beacon(), *(port_scan(each) for each in (BOB, CAROL, MONITOR, FILES)))
    lines = ecs_lines(scan(today, model=model)).splitlines()
    assert len(lines) == 5
    # Each writer dawdles between reading the model and writing it.
    slow = (
        "import time; from oddflow.store.model import Model; write = Model.write\n"
        "Model.write = lambda *args: (time.sleep(0.3), write(*args))"
    )
    preludes = [slow, killed_in_write("office.model"), slow, FULL_DISK, slow]
    writers = [
        start("mark", "benign", line, "--model", model, prelude=prelude)
        for line, prelude in zip(lines, preludes, strict=True)
    ]
    assert not any("Traceback" in writer.communicate()[1] for writer in writers)
    assert [writer.returncode for writer in writers] == [0, -signal.SIGKILL, 0, 1, 0]
    wanted = {json.loads(line)["event"]["id"] for line in lines[::2]}
    assert {each.case.id for each in list_marks(model)} == wanted
