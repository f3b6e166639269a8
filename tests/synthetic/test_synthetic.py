import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks.planted.attacks import ATTACKS, Scene
from oddflow.readers.logs.whole import read_flows
from oddflow.synthetic.attacks import Attacker
from oddflow.synthetic.example import example
from oddflow.synthetic.office import MONDAY, PUBLIC_SERVER, Office
from oddflow.synthetic.zeek import zeek_log


def test_the_seed_decides_the_traffic():
    first, again, other = (Office(seed=seed).flows(MONDAY, hours=3) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize("hours", [0.1, 30])
def test_an_office_has_the_hosts_and_length_asked_for(hours):
    office = Office(n_workstations=1, n_devices=0, probes_per_hour=0)
    flows = office.flows(MONDAY, hours=hours)
    assert flows["start"].dt.epoch("s").is_between(MONDAY, MONDAY + hours * 3600).all()
    assert PUBLIC_SERVER not in flows["dst_ip"]
    assert set(flows.filter(pl.col("src_ip").str.starts_with("10.1."))["src_ip"]) <= {"10.1.0.20"}


def test_a_zeek_log_reads_back_as_the_same_flows(tmp_path):
    flows = example().today
    (log := tmp_path / "conn.log").write_text(zeek_log(flows))
    assert flows["flow_id"].is_unique().all()
    assert_frame_equal(
        read_flows(log)[flows.columns].sort("flow_id"), flows.sort("flow_id"), check_dtypes=False
    )


def test_a_beacon_keeps_its_interval_within_its_jitter():
    attacker = Attacker("10.0.0.1", MONDAY, np.random.default_rng(0))
    flows = attacker.beacon("203.0.113.1", interval=100, seconds=10_000, jitter=0.2)
    gaps = flows["start"].diff().dt.total_seconds().drop_nulls()
    assert len(flows) == 100
    assert 80 <= gaps.min() < 85 < 115 < gaps.max() <= 120


@pytest.mark.parametrize("family", ATTACKS)
def test_the_benchmarks_attacks_fit_their_scene(family):
    hosts = "10.1.0.20", "10.0.0.11", "10.0.9.80", "198.18.0.1"
    for plan in ATTACKS[family].values():
        flows = plan(Scene(np.random.default_rng(0), *hosts, MONDAY, 1_800))
        assert flows["start"].dt.epoch("s").is_between(MONDAY, MONDAY + 1.2 * 1_800).all()
        assert (flows["src_bytes"] >= 28 * flows["src_packets"]).all()
