"""What an incident says is true of that incident."""

import tarfile
import tomllib
from datetime import timedelta
from itertools import chain

import polars as pl
import pytest

from oddflow import learn, mark, scan
from oddflow.synthetic.attacks import CHECK_IN
from oddflow.synthetic.office import DHCP, DIRECTORY, DISCOVERY, PUBLIC_SERVER, SMB, Office
from oddflow.synthetic.profiles import HOUR_S, Profile
from tests.detection.office import SERVER, TUESDAY, attacker, days, found, tuesday_with

SILENCE = Profile(443, unanswered=1)


def crowd(hour, network):
    sources = [f"198.{network}.{n // 250}.{n % 250 + 1}" for n in range(900)]
    return attacker(sources[0], hour=hour).flood(
        PUBLIC_SERVER, count=3_000, seconds=60, profile=SILENCE, helpers=sources
    )


def kind_of(flows):
    return found(flows, scan(tuesday_with(flows), baseline=days()[0], top=300)).kind


def test_crowds_at_different_times_are_different_incidents():
    crowds = crowd(2, 51), crowd(20, 52)
    result = scan(tuesday_with(*crowds))
    first, second = (found(each, result) for each in crowds)
    assert first.id != second.id
    assert first.end - first.start < timedelta(minutes=20)


def test_a_mark_on_a_crowd_covers_its_odd_member(tmp_path):
    flood = crowd(9, 51).with_columns(
        duration=pl.when(pl.int_range(pl.len()) == 70).then(290.0),
        src_bytes=pl.when(pl.int_range(pl.len()) == 7).then(3_000_000).otherwise(52),
    )
    learn(days()[0], model := tmp_path / "model")
    mark(found(flood, scan(tuesday_with(flood), model=model)), "benign", model=model)
    assert not found(flood, scan(tuesday_with(flood), model=model, top=100))


def test_the_probing_of_different_days_has_different_ids():
    office = Office(n_workstations=2, probes_per_hour=300, activity=0.1)
    results = [scan(office.flows(TUESDAY + day * 24 * HOUR_S, hours=6), top=300) for day in (0, 1)]
    assert len({each.id for result in results for each in result if each.kind == "probing"}) == 2


def test_an_incident_starts_when_its_odd_behaviour_does():
    earlier = attacker(hour=1).beacon(SERVER, interval=900, seconds=HOUR_S, profile=CHECK_IN)
    upload = attacker(hour=20).upload(SERVER, size=2e9, pieces=8)
    incident = found(upload, scan(tuesday_with(earlier, upload), baseline=days()[0]))
    assert (incident.start, incident.flow_count) == (upload["start"].min(), 8)
    assert incident.src_bytes == upload["src_bytes"].sum()


def test_refused_calls_to_one_server_are_a_dead_channel():
    calls = attacker().flood(SERVER, count=718, seconds=600, profile=Profile(443, refused=1))
    assert kind_of(calls) == "dead-channel"


def test_housekeeping_is_not_named_as_an_attack():
    replies = attacker().beacon(
        "10.1.0.9",
        interval=200,
        seconds=14 * HOUR_S,
        profile=Profile(0, None, 2_000, protocol="udp", unanswered=1),
    )
    replies = replies.with_columns(dst_port=40_000 + pl.int_range(pl.len()))
    renewals = attacker().beacon(DIRECTORY, interval=300, seconds=14 * HOUR_S, profile=DHCP)
    searches = (
        attacker()
        .flood("239.255.255.250", count=900, seconds=14 * HOUR_S, profile=DISCOVERY)
        .with_columns(src_bytes=90_000)
    )
    files = attacker().flood(DIRECTORY, count=150, seconds=HOUR_S, profile=SMB)
    for flows, wrong in (
        (replies, "flood"),
        (renewals, "beacon"),
        (searches, "upload"),
        (files, "password-guessing"),
    ):
        assert kind_of(flows) != wrong


def test_a_flood_of_one_flow_counts_its_packets():
    flood = attacker().flood(
        SERVER, count=1, seconds=1, profile=Profile(161, protocol="udp", unanswered=1)
    )
    flood = flood.with_columns(src_packets=120_000, src_bytes=175_000_000)
    incident = found(flood, scan(tuesday_with(flood)))
    assert incident.kind == "flood"
    assert "120,000 unanswered packets" in incident.reason


@pytest.mark.parametrize("name", ["apt29-day1", "p2p-bot"])
def test_the_nearest_normal_is_not_the_malwares_other_server(name, public_data):
    folder = public_data / "recordings"
    catalogue = tomllib.loads((folder / "catalogue.toml").read_text())
    servers = set(catalogue["recordings"][name]["attackers"])
    incidents = [each for each in scan(folder / name) if each.dst_ip in servers]
    assert incidents
    assert not servers & {each.neighbors[0].dst_ip for each in incidents}


def test_other_traffic_to_a_flagged_server_is_not_shown_as_normal(public_data):
    incidents = scan(public_data / "recordings/bab0")
    flagged, shown = (
        {(each.src_ip, each.dst_ip, each.dst_port) for each in chain(*rows) if each.dst_port != 53}
        for rows in zip(*((each.flows, each.neighbors) for each in incidents), strict=True)
    )
    assert shown
    assert not shown & flagged


def test_a_port_is_not_compared_with_icmp(public_data):
    incidents = scan(public_data / "recordings/proxy-beacon")
    assert any(each.dst_port == 3128 for each in incidents)
    assert not any("neighbours: icmp" in each.reason for each in incidents)


@pytest.fixture
def server_days(public_data, tmp_path):
    with tarfile.open(public_data / "sensors/zeek/rita-rotated.tar") as archive:
        archive.extractall(tmp_path, filter="data")
    return sorted({path.parent for path in tmp_path.rglob("conn.*")})


def test_a_public_servers_scans_give_their_own_counts(server_days):
    scans = [each for each in scan(server_days[0], top=30) if each.kind == "port-scan"]
    assert scans
    for each in scans:
        assert each.reason.startswith(f"Tried {each.port_count:,} ports")


def test_a_public_servers_crowd_stays_hidden_once_marked(server_days, tmp_path):
    learn(server_days[:2], model := tmp_path / "model")
    (flood,) = (each for each in scan(server_days[2], model=model) if each.kind == "flood")
    mark(flood, "benign", model=model)
    assert "flood" not in {each.kind for each in scan(server_days[2], model=model)}
