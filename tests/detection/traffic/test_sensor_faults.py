"""What a sensor gets wrong or fails to see is not scored as behaviour, and hides nothing."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddflow import learn, scan
from oddflow.synthetic.office import HTTPS
from oddflow.synthetic.profiles import DAY_S, HOUR_S, Profile
from tests.detection.office import (
    SERVER,
    TUESDAY,
    attacker,
    days,
    demo,
    demo_with,
    found,
    tuesday_with,
)

BEACON = attacker().beacon(SERVER, interval=120, seconds=10 * HOUR_S)


def dated(flows, year):
    return flows.with_columns(
        start=datetime(year, 1, 1, tzinfo=UTC), flow_id=pl.col("flow_id") + str(year)
    )


def summary(result):
    return {each.id: each.severity for each in result}, result.threshold


@settings(max_examples=6)
@given(
    st.lists(
        st.tuples(st.integers(0, 5_000), st.sampled_from([1971, 2024, 2026, 2099])),
        min_size=1,
        max_size=3,
    )
)
def test_a_few_wrong_dates_change_nothing_else(strays):
    rows = [dated(days()[1][row : row + 1], year) for row, year in strays]
    plain, result = (scan(tuesday_with(BEACON, *each), baseline=days()[0]) for each in ([], rows))
    assert found(BEACON, result).score == pytest.approx(found(BEACON, plain).score, abs=0.05)
    assert summary(result) == summary(plain)
    assert result.logs.seconds == pytest.approx(plain.logs.seconds, abs=60)


def test_a_wrong_date_does_not_let_an_update_learn_an_attack(tmp_path):
    learn(days()[0], model := tmp_path / "model")
    learn(tuesday_with(BEACON, dated(days()[1][:1], 1971)), model, update=True)
    assert "new" in found(BEACON, scan(tuesday_with(BEACON), model=model)).reason


def test_a_remote_address_that_ends_in_255_is_no_broadcast():
    profile = Profile(4000, None, 90, 60, 0.1, 0.02, "udp")
    beacon = attacker().beacon("203.0.112.255", interval=120, seconds=10 * HOUR_S, profile=profile)
    assert found(beacon, scan(tuesday_with(beacon), baseline=days()[0])).kind == "beacon"


def test_flows_that_start_as_a_long_one_ends_are_still_counted():
    held = Profile(80, seconds=100, spread=0).flows(
        attacker().rng, np.array([TUESDAY + 9 * HOUR_S - 100]), attacker().address, SERVER
    )
    flood = attacker().flood(SERVER, count=9_000, seconds=20, profile=Profile(80, unanswered=1))
    incident = found(flood, scan(tuesday_with(held, flood)))
    assert (incident.kind, incident.behavior["hourly_flows"]) == ("flood", 9_001)


def test_lost_replies_are_said_once_and_hide_no_attack():
    is_blind = pl.col("src_ip").is_in(demo().office.workstations[::3].tolist())
    blind = demo().today.with_columns(
        pl.col("dst_packets", "dst_bytes") * ~is_blind,
        state=pl.when(is_blind).then(pl.lit("S0")).otherwise("state"),
    )
    result, plain = (scan(flows, baseline=demo().baseline) for flows in (blind, demo().today))
    assert len(result) <= len(plain) + 3
    assert all(found(attack, result) for attack in demo().attacks.values())
    assert ["no replies to 8 hosts" in note for note in result.notes] == [True]


def sampled(flows, rate):
    """Keep one packet in `rate`, as a router does."""
    rng, columns = np.random.default_rng(0), {}
    for side in ("src", "dst"):
        packets = flows[f"{side}_packets"].to_numpy()
        columns[f"{side}_packets"] = seen = rng.binomial(packets, 1 / rate)
        columns[f"{side}_bytes"] = flows[f"{side}_bytes"].to_numpy() * seen // packets.clip(1)
    return flows.with_columns(**columns).drop("state").filter(pl.col("src_packets") > 0)


def test_sampled_flows_are_recognised_and_raise_no_false_scans():
    result = scan(sampled(demo().today, 100))
    assert ["seem to be sampled" in note for note in result.notes] == [True]
    attackers = {flows["src_ip"][0] for flows in demo().attacks.values()}
    assert {each.src_ip for each in result if each.kind in ("sweep", "port-scan")} <= attackers | {
        "10.0.0.14"
    }
    assert len(result) <= 10


def test_one_gateway_does_not_fill_the_list():
    rng, count = np.random.default_rng(0), 300
    servers = [f"198.20.{n // 250}.{n % 250 + 1}" for n in range(count)]
    uploads = HTTPS.flows(
        rng,
        TUESDAY + rng.uniform(0, DAY_S, count),
        "10.0.0.1",
        servers,
        scale=rng.uniform(1, 60, count) ** 3,
    )
    beacons = [
        attacker("10.0.0.1", hour=n / 9).beacon(
            f"198.21.0.{n}",
            interval=60 * 1.5 ** (n % 6),
            seconds=6 * HOUR_S,
            profile=Profile(443, "ssl", 500 * 2 ** (n // 6), 900, 1, 0.02),
        )
        for n in range(1, 40)
    ]
    result = scan(demo_with(uploads, *beacons), baseline=demo().baseline)
    assert 3 < sum(each.src_ip == "10.0.0.1" for each in result) <= 10
    assert all(found(attack, result) for attack in demo().attacks.values())


def test_scans_show_in_a_log_that_has_no_sizes_or_states():
    bare = demo().today.select(
        "start", "flow_id", "src_ip", "src_port", "dst_ip", "dst_port", "protocol"
    )
    result = scan(bare)
    assert found(demo().attacks["a port scan"], result).kind == "port-scan"
    assert found(demo().attacks["a sweep"], result).kind == "sweep"
