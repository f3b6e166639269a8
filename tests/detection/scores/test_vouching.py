"""Nothing that is allowed, marked or flagged makes an attack look normal."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddflow import learn, mark, scan
from oddflow.detection.results import SEVERITIES
from oddflow.synthetic.office import DNS, FILES, MONDAY
from oddflow.synthetic.profiles import DAY_S, HOUR_S
from tests.detection.office import (
    OFFICE,
    SERVER,
    TUESDAY,
    attacker,
    days,
    demo,
    demo_with,
    found,
    tuesday_with,
)

SCANNER = "10.0.0.99"
SERVERS = [f"10.0.0.{n}" for n in range(1, 255)]


def audit(day):
    scans = [
        attacker(SCANNER, hour=1 + n / 10, day=day).port_scan(target, n_ports=900 + 40 * n)
        for n, target in enumerate(SERVERS[9:17])
    ]
    sweeps = [
        attacker(SCANNER, hour=3 + port / 1000, day=day).sweep(SERVERS, port=port)
        for port in (22, 80, 135, 139, 443, 445, 3389)
    ]
    return pl.concat([*scans, *sweeps])


@pytest.mark.parametrize("silenced_by", ["a rule", "a mark", "nothing"])
def test_a_nightly_scanner_excuses_no_other_scan(silenced_by, tmp_path):
    (allow := tmp_path / "allow").write_text(f"from {SCANNER}" * (silenced_by == "a rule"))
    learn([demo().baseline, audit(MONDAY)], model := tmp_path / "model")
    today = demo_with(audit(TUESDAY))
    if silenced_by == "a mark":
        mark(
            [each for each in scan(today, model=model) if each.src_ip == SCANNER],
            "benign",
            model=model,
        )
    result, plain = (
        scan(today, model=model, allow=allow),
        scan(demo().today, baseline=demo().baseline),
    )
    for name in ("a port scan", "a sweep"):
        attack = demo().attacks[name]
        assert found(attack, result).score == pytest.approx(found(attack, plain).score, abs=0.5)
        assert silenced_by == "nothing" or SCANNER not in {
            each.src_ip for each in found(attack, result).neighbors
        }


def test_a_recursive_resolver_is_no_sweep_and_hides_none():
    rng = np.random.default_rng(0)
    servers = [f"198.{18 + n // 5000}.{n // 250 % 20}.{n % 250 + 1}" for n in range(10_000)]
    lookups = DNS.flows(rng, TUESDAY + rng.uniform(0, DAY_S, 20_000), "10.0.0.53", servers * 2)
    result = scan(demo_with(lookups))
    assert found(demo().attacks["a sweep"], result).severity in ("high", "critical")
    assert "10.0.0.53" not in {each.src_ip for each in result}


def test_three_scanners_do_not_excuse_one_another():
    scans = [attacker(host).port_scan(FILES, n_ports=1_000) for host in OFFICE.workstations[:3]]
    alone = found(scans[0], scan(tuesday_with(scans[0]))).score
    result = scan(tuesday_with(*scans))
    assert all(found(each, result).score > alone - 0.3 for each in scans)


def test_nightly_updates_do_not_let_an_upload_double_unseen(tmp_path):
    def first_reported(*, update):
        learn(days()[0], model := tmp_path / "model")
        for number in range(8):
            shift = pl.col("start") + pl.duration(days=number)
            upload = attacker().upload(SERVER, size=1e6 * 2**number).with_columns(shift)
            today = [days()[1].with_columns(shift), upload]
            if found(upload, scan(today, model=model)):
                return number
            if update:
                learn(today, model, update=True)
        pytest.fail("128 MB a day were not reported")

    assert first_reported(update=True) <= first_reported(update=False) + 1


def test_a_beacon_in_the_first_logs_stays_listed_until_it_is_marked(tmp_path):
    beacon = demo().attacks["a beacon"]
    monday = beacon.with_columns(pl.col("start") - pl.duration(days=1), pl.col("flow_id") + "m")
    learn([demo().baseline, monday], model := tmp_path / "model")
    learn(demo().today, model, update=True)
    incident = found(beacon, scan(demo().today, model=model))
    assert incident.kind == "beacon"
    mark(incident, "benign", model=model)
    assert not found(beacon, scan(demo().today, model=model))


def bands(result):
    return {each.id: SEVERITIES.index(each.severity) for each in result}


VICTIMS = [
    attacker().beacon(SERVER, interval=60, seconds=8 * HOUR_S),
    attacker(hour=11).port_scan(FILES, n_ports=300),
    attacker(hour=12).upload("203.0.113.7", size=3e8),
]
DEEDS = [
    lambda host: host.beacon(SERVER, interval=60, seconds=8 * HOUR_S),
    lambda host: host.port_scan(FILES, n_ports=300),
    lambda host: host.upload("203.0.113.7", size=4e8),
]


@settings(max_examples=6)
@given(st.sets(st.integers(0, 2), min_size=1), st.integers(1, 14), st.booleans())
def test_allowed_traffic_lowers_no_severity(tmp_path_factory, deeds, n_hosts, with_baseline):
    (allow := tmp_path_factory.mktemp("rules") / "allow").write_text("from 10.9.0.0/24")
    allowed = [DEEDS[deed](attacker(f"10.9.0.{n + 1}")) for deed in deeds for n in range(n_hosts)]
    baseline = days()[0] if with_baseline else None
    before = bands(scan(tuesday_with(*VICTIMS), baseline=baseline))
    after = bands(scan(tuesday_with(*VICTIMS, *allowed), baseline=baseline, allow=allow))
    assert all(after.get(name, 0) >= band for name, band in before.items())
