from functools import cache

import numpy as np
import polars as pl
import pytest

from oddflow import scan
from oddflow.detection.scores.normal_traffic import build_baseline
from oddflow.detection.scores.scorer import Scorer
from oddflow.detection.space.placement import Traffic
from oddflow.engine.runners import open_runner
from oddflow.readers.logs.inputs import plan_inputs
from oddflow.synthetic.profiles import HOUR_S
from tests.detection.office import (
    OTHER,
    SERVER,
    VICTIM,
    attacker,
    days,
    incidents_of,
    tuesday_with,
)
from tests.jobs.test_scan import ATTACKS


@cache
def found(kind):
    result = scan(tuesday_with(ATTACKS[kind]), baseline=days()[0])
    return incidents_of(ATTACKS[kind], result)[0][1]


@pytest.mark.parametrize("kind", ATTACKS)
def test_giving_the_named_features_the_neighbors_values_removes_much_of_the_score(kind):
    incident = found(kind)
    with open_runner(None, None) as runner:
        baseline = build_baseline(Traffic.read(plan_inputs(days()[0]), (), runner), runner)
        traffic = Traffic.read(plan_inputs(tuesday_with(ATTACKS[kind])), (), runner)
        _, points = traffic.placed(baseline, runner)
    scorer = Scorer(points, baseline.points, traffic.trust_in(baseline))
    own = points.filter(src_ip=incident.src_ip)
    lead = own[int(np.argmin(np.abs(scorer.scores(own) - incident.score)))]
    mended = lead.with_columns(
        pl.lit(reason.neighbor_value).cast(lead.schema[reason.feature]).alias(reason.feature)
        for reason in incident.reasons
    )
    assert scorer.scores(lead)[0] == pytest.approx(incident.score, abs=0.006)
    assert scorer.scores(mended)[0] < 0.6 * incident.score


def test_a_reason_is_in_real_units():
    assert found("beacon").reason.startswith("Every 45 s, give or take 6.")
    assert found("port-scan").reason.startswith("Tried 5,000 ports (neighbours: 1 port)")
    upload = found("upload").reasons[0]
    assert (upload.feature, upload.unit) == ("upload", "bytes")
    assert upload.value == pytest.approx(ATTACKS["upload"]["src_bytes"].sum(), rel=0.02)
    assert upload.neighbor_value < upload.value / 4


@pytest.mark.parametrize("kind", ["beacon", "sweep"])
def test_neighbors_are_real_conversations_of_the_baseline(kind):
    neighbors = found(kind).neighbors
    assert [n.distance for n in neighbors] == sorted(n.distance for n in neighbors)
    assert len(neighbors) >= 2
    for neighbor in neighbors:
        flows = days()[0].filter(src_ip=neighbor.src_ip, dst_ip=neighbor.dst_ip)
        flows = (
            flows.filter(pl.col("dst_port") == neighbor.dst_port) if neighbor.dst_port else flows
        )
        flows = flows.filter(protocol=neighbor.protocol)
        assert (len(flows), flows["src_bytes"].sum()) == (neighbor.flow_count, neighbor.src_bytes)


@pytest.mark.parametrize("kind", ["beacon", "flood", "long-connection"])
def test_totals_timeline_and_samples_match_the_flows(kind):
    incident, attack = found(kind), ATTACKS[kind].sort("start")
    assert incident.start == attack["start"][0]
    assert incident.src_bytes == attack["src_bytes"].sum()
    assert sum(incident.timeline.flows) == incident.flow_count == len(attack)
    assert sum(incident.timeline.bytes) == incident.src_bytes + incident.dst_bytes
    assert len(incident.timeline.flows) <= 120
    places = [attack["flow_id"].index_of(flow_id) for flow_id in incident.flow_ids]
    even = np.linspace(0, len(attack) - 1, min(20, len(attack)))
    assert np.abs(places - even).max() <= 0.08 * len(attack)


@pytest.mark.parametrize("kind", ATTACKS)
def test_a_reason_has_at_most_three_facts(kind):
    assert found(kind).reason.count(";") <= 2


def reason_for(*attacks):
    attack = pl.concat(attacks, how="vertical_relaxed")
    [(_, incident)] = incidents_of(attack, scan(tuesday_with(attack), baseline=days()[0]))
    return incident.reason


def test_a_rhythm_with_a_long_pause_is_not_said_to_have_lasted():
    spells = [attacker(hour=hour).beacon(SERVER, interval=30, seconds=HOUR_S) for hour in (2, 20)]
    assert "on and off for 19 h" in reason_for(*spells)


def test_a_reason_counts_failures_as_the_log_does():
    answered = attacker(hour=1).beacon(SERVER, interval=60, seconds=HOUR_S)
    dead = attacker(hour=2).dead_channel(SERVER, port=443, interval=60, seconds=5 * HOUR_S)
    assert "300 flows unanswered or refused" in reason_for(answered, dead)


def test_a_merged_incident_says_which_host_its_figures_are_for():
    scans = [attacker(hour=n).port_scan(f"10.7.0.{n}", n_ports=200 * n) for n in (1, 4)]
    reason = reason_for(*scans)
    assert reason.startswith("Tried 800 ports")
    assert reason.endswith("The figures are for 10.7.0.4, one of 2 hosts.")


def test_another_incident_is_not_offered_as_normal_traffic():
    uploads = [
        attacker(host).upload(SERVER, size=size) for host, size in ((VICTIM, 9e10), (OTHER, 2e10))
    ]
    first, second = (
        incident for incident in scan(tuesday_with(*uploads)) if incident.dst_ip == SERVER
    )
    for incident in (first, second):
        assert incident.neighbors
        assert SERVER not in {neighbor.dst_ip for neighbor in incident.neighbors}
        assert len(set(incident.neighbors)) == len(incident.neighbors)
