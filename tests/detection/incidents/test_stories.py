"""A host's incidents and weak findings, told as one story."""

import csv
import json

import pytest

from oddflow import scan
from oddflow.synthetic.profiles import HOUR_S
from oddflow.synthetic.zeek import write_zeek_logs
from tests.detection.office import OFFICE, attacker, days, malware, named_days, tuesday_with

FIRST, SECOND = [h for h in OFFICE.workstations.tolist() if h not in OFFICE.proxy_clients][2:4]


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder, steps = tmp_path_factory.mktemp("logs"), malware(FIRST).intrusion(SECOND)
    write_zeek_logs(folder / "monday", named_days()[0])
    write_zeek_logs(folder / "tuesday", named_days()[1], *steps.values())
    return folder / "tuesday", folder / "monday"


@pytest.fixture(scope="module")
def result(logs):
    return scan(logs[0], baseline=logs[1])


def test_an_intrusion_is_one_serious_story_in_order(result):
    story = result.stories[0]
    assert (story.host, story.severity in ("high", "critical")) == (FIRST, True)
    assert story.stages == ("command-and-control", "lateral-movement", "collection", "exfiltration")
    assert [step.start for step in story.steps] == sorted(step.start for step in story.steps)
    assert story.score > max(step.score for step in story.steps)


def test_the_hosts_of_an_intrusion_are_linked(result):
    links = {story.host: {link.host for link in story.links} for story in result.stories}
    assert SECOND in links[FIRST]
    assert FIRST in links[SECOND]


def test_a_score_is_the_sum_of_one_part_for_each_stage(result):
    for story in result.stories:
        assert story.score == pytest.approx(sum(part.points for part in story.parts), abs=0.02)
        assert len({part.stage for part in story.parts}) == len(story.parts)


def test_repeats_of_one_stage_do_not_add_up():
    beacons = [
        attacker(FIRST, hour=9 + n).beacon(f"203.0.{n}.7", interval=200, seconds=8 * HOUR_S)
        for n in range(3)
    ]
    story = scan(tuesday_with(*beacons), baseline=days()[0]).stories[0]
    assert story.host == FIRST
    assert story.score == pytest.approx(max(step.score for step in story.steps), abs=0.01)


def test_the_command_ranks_hosts_in_each_format(oddflow, logs, result):
    def by_host(layout):
        return oddflow("scan", logs[0], "--baseline", logs[1], "--by", "host", "--format", layout)

    hosts = [story.host for story in result.stories]
    assert [
        json.loads(line)["host"]["ip"][0] for line in by_host("jsonl").stdout.splitlines()
    ] == hosts
    assert [row["host"] for row in csv.DictReader(by_host("csv").stdout.splitlines())] == hosts
    assert result.stories[0].name in by_host("table").stdout


def test_failing_on_a_severity_counts_stories(oddflow, logs, result):
    worst = result.stories[0].severity
    assert worst not in {each.severity for each in result}
    assert oddflow("scan", logs[0], "--baseline", logs[1], "--fail-on", worst).returncode == 3
