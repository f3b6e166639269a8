from datetime import UTC, datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from oddflow import scan
from oddflow.detection.scores.normal_traffic import build_baseline, without_incidents
from oddflow.detection.space.placement import Traffic
from oddflow.engine.runners import open_runner
from oddflow.readers.logs.inputs import plan_inputs
from tests.detection.office import SERVER, TUESDAY, days, tuesday_with
from tests.jobs.test_scan import ATTACKS

TABLES = ("points", "habits", "sites", "ports")


@pytest.fixture
def runner():
    with open_runner(None, None) as runner:
        yield runner


def learn(flows, runner):
    return build_baseline(Traffic.read(plan_inputs(flows), (), runner), runner)


def test_a_baseline_value_gives_what_its_logs_do(runner):
    monday, tuesday = days()
    assert scan(tuesday, baseline=learn(monday, runner), top=30) == scan(
        tuesday, baseline=monday, top=30
    )


def test_merging_the_same_traffic_changes_no_table(runner):
    baseline = learn(days()[0], runner)
    for name in TABLES:
        twice = getattr(baseline.merged(baseline), name)
        assert_frame_equal(twice, getattr(baseline, name), check_column_order=False)


def test_old_traffic_ages_out(runner):
    both = learn(days()[0], runner).merged(learn(days()[1], runner))
    recent = both.since(datetime.fromtimestamp(TUESDAY, UTC))
    for name in TABLES[:3]:
        assert 0 < len(getattr(recent, name)) < len(getattr(both, name))
        assert getattr(recent, name)["last"].min() >= TUESDAY * 1e6


def test_what_would_be_flagged_is_not_learnt(runner):
    traffic = Traffic.read(plan_inputs(tuesday_with(ATTACKS["beacon"])), (), runner)
    clean = without_incidents(traffic, learn(days()[0], runner), runner)
    left_out = traffic.coverage.flow_count - clean.coverage.flow_count
    assert len(ATTACKS["beacon"]) <= left_out < 3 * len(ATTACKS["beacon"])
    assert build_baseline(clean, runner).sites.filter(pl.col("host") == SERVER).is_empty()
