import csv
from dataclasses import replace

from oddflow.jobs.remember import remember
from oddflow.jobs.scan import scan
from oddflow.store.locations import state_folder
from oddflow.store.workspace import Workspace
from oddflow.units import DAY_US
from tests.network import alerts, beacon, day, header, port_scan, rows, together
from tests.store.made_up import on_day, store


def states(result):
    return {each.id: each.history.state for each in result}, [each.id for each in result.ended]


def test_three_days_and_the_same_days_again(workspace):
    days = [
        ([on_day(0, "aaaa", (1, 2)), on_day(0, "bbbb")], ({"aaaa": "new", "bbbb": "new"}, [])),
        ([on_day(1, "aaaa", (22, 23))], ({"aaaa": "ongoing"}, ["bbbb"])),
        ([on_day(2, "bbbb"), on_day(2, "cccc")], ({"bbbb": "returned", "cccc": "new"}, ["aaaa"])),
        ([on_day(3, "bbbb")], ({"bbbb": "ongoing"}, ["cccc"])),
    ]
    for number, (incidents, expected) in 2 * list(enumerate(days)):
        assert states(store(workspace, number, *incidents)) == expected
    assert workspace.incident("bbbb").history.since == on_day(2, "bbbb").start


def test_in_a_growing_archive_an_incident_is_new_only_once(workspace):
    store(workspace, 0, on_day(0, "aaaa"))
    result = store(workspace, 1, on_day(0, "aaaa", (9, 40)), days=2)
    assert states(result) == ({"aaaa": "ongoing"}, [])


def test_what_top_cuts_off_or_a_rule_hides_has_not_ended(workspace):
    store(workspace, 0, on_day(0, "aaaa"), on_day(0, "bbbb"))
    assert not store(workspace, 1, on_day(1, "aaaa"), above_threshold=2).ended
    hidden = (on_day(2, "aaaa", hidden_by="the allow list"),)
    assert states(store(workspace, 2, on_day(2, "bbbb"), hidden_incidents=hidden)) == (
        {"bbbb": "ongoing"},
        [],
    )


def test_a_watch_keeps_an_incident_as_it_was_at_its_worst(workspace):
    store(workspace, 0, on_day(0, "aaaa", (1, 9), score=9.0, severity="critical"), lapse=DAY_US)
    store(workspace, 1, on_day(0, "aaaa", (8, 9), score=3.0, severity="low"), lapse=DAY_US)
    assert workspace.incident("aaaa").severity == "critical"


def test_a_stored_incident_is_whole_and_only_remember_writes(model):
    result = scan(together(day(1), beacon(), port_scan()), model=model, top=20)
    assert not state_folder(model).exists()
    remembered = remember(result, model)
    with Workspace(model) as workspace:
        assert workspace.incidents(each.id for each in result) == [
            replace(each, hidden_by=None if each.history else "the threshold")
            for each in remembered
        ]


def test_the_command_says_what_changed_in_every_format(oddflow, model, saved):
    def scan_of(number, *attacks, form):
        log = saved(header() + rows(together(day(number), *attacks)))
        return oddflow("scan", log, "--model", model, "--format", form)

    first = scan_of(1, beacon(), port_scan(), form="csv")
    assert {row["history"] for row in csv.DictReader(first.stdout.splitlines())} == {"new"}
    second = scan_of(2, beacon(on=2), form="table")
    assert "Ongoing since 2025-03-04." in second.stdout
    assert "port-scan" in second.stderr.partition("Ended: ")[2]
    found = alerts(scan_of(2, beacon(on=2), form="jsonl").stdout)
    assert "ongoing" in [each["oddflow"]["history"]["state"] for each in found]
