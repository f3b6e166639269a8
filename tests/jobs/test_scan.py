import subprocess
import sys
import tarfile
from dataclasses import replace

import polars as pl
import pytest

from oddflow import OddflowError, learn, mark, scan
from oddflow.synthetic.attacks import CHECK_IN, SMB_LOGIN
from oddflow.synthetic.office import FILES, INTRANET, MONDAY, PUBLIC_SERVER, Office
from oddflow.synthetic.profiles import HOUR_S, Profile
from oddflow.synthetic.zeek import zeek_log
from tests.detection.office import (
    OFFICE,
    OTHER,
    SERVER,
    TUESDAY,
    VICTIM,
    attacker,
    days,
    incidents_of,
    tuesday_with,
    without_files,
)

SUBNET = [f"10.7.0.{n}" for n in range(1, 101)]
ATTACKS = {
    "port-scan": attacker().port_scan(FILES, n_ports=5_000),
    "sweep": attacker().sweep(SUBNET, port=3389, interval=90),
    "beacon": attacker().beacon(SERVER, interval=45, seconds=8 * HOUR_S, jitter=0.25),
    "dead-channel": attacker().dead_channel(SERVER, port=4444, interval=120, seconds=6 * HOUR_S),
    "long-connection": attacker().long_connection(SERVER, port=8443, seconds=9 * HOUR_S),
    "password-guessing": attacker().logins([INTRANET], tries=400, interval=3),
    "password-spraying": attacker().logins(SUBNET, tries=2, interval=5, profile=SMB_LOGIN),
    "flood": attacker().flood(SERVER, count=8_000, seconds=60, profile=Profile(80, unanswered=1)),
    "upload": attacker().upload(SERVER, size=5e9, pieces=30),
}


@pytest.mark.parametrize("with_baseline", [True, False])
@pytest.mark.parametrize("kind", ATTACKS)
def test_an_attack_is_one_named_incident_near_the_top(kind, with_baseline):
    attack = ATTACKS[kind]
    result = scan(tuesday_with(attack), baseline=days()[0] if with_baseline else None)
    [(rank, incident)] = incidents_of(attack, result)
    assert rank <= (2 if with_baseline else 10)
    assert (incident.kind, incident.src_ip) == (kind, VICTIM)
    assert incident.flow_count >= 0.99 * len(attack)


def test_a_log_like_its_baseline_gives_few_incidents():
    monday, tuesday = days()
    assert len(scan(tuesday, baseline=monday)) <= 10
    # What is left are the channels to rare servers, which only a mark excuses, and the backup.
    assert {each.kind for each in scan(tuesday, baseline=tuesday)} <= {"beacon", "upload"}


def test_order_splits_and_repeated_files_change_nothing(tmp_path):
    flows = tuesday_with(ATTACKS["sweep"], ATTACKS["beacon"])
    flows = flows.with_columns(pl.col("start").dt.truncate("1s"))  # For ties.
    (tmp_path / "whole.log").write_text(zeek_log(flows))
    (folder := tmp_path / "parts").mkdir()
    for number, part in enumerate(flows.sample(fraction=1, shuffle=True, seed=1).iter_slices(4000)):
        (folder / f"{number}.log").write_text(zeek_log(part))
    whole = scan(tmp_path / "whole.log", top=40)
    assert without_files(scan(folder, top=40)) == without_files(whole)
    twice = scan([folder, folder / "0.log"], top=40)
    assert twice.incidents == whole.incidents
    assert twice.logs.repeated_flows == 4000


def test_a_pandas_frame_gives_what_a_polars_one_does():
    flows = tuesday_with(ATTACKS["upload"])
    assert scan(flows.to_pandas()).incidents == scan(flows).incidents


def test_top_goes_below_the_threshold_and_keeps_the_order():
    flows = tuesday_with(ATTACKS["sweep"])
    flagged, longer = scan(flows), scan(flows, top=30)
    assert longer[: len(flagged)] == flagged.incidents
    assert scan(flows, top=1).incidents == flagged[:1]
    assert len(longer) == len({incident.id for incident in longer}) == 30
    assert {incident.severity for incident in longer[len(flagged) :]} == {"info"}
    assert [i.score for i in longer] == sorted((i.score for i in longer), reverse=True)


def test_the_budget_moves_the_threshold_and_is_no_cap():
    hosts = OFFICE.workstations.tolist()
    sweeps = [
        attacker(host).sweep(SUBNET[: 40 + 5 * n], port=23 + n) for n, host in enumerate(hosts)
    ]
    strict = scan(tuesday_with(*sweeps), baseline=days()[0], budget=6)
    assert all(incidents_of(sweep, strict) for sweep in sweeps)
    assert len(scan(days()[1], budget=1)) < len(scan(days()[1])) < len(scan(days()[1], budget=50))


def test_an_id_stays_as_more_of_the_attack_arrives():
    beacon = ATTACKS["beacon"]
    results = [scan(tuesday_with(part), baseline=days()[0]) for part in (beacon[:100], beacon)]
    assert len({incidents_of(beacon, result)[0][1].id for result in results}) == 1


def test_a_huge_scan_does_not_hide_a_quiet_attacker():
    targets = [f"10.8.{n // 250}.{n % 250 + 1}" for n in range(50_000)]
    loud = [attacker(OTHER).sweep(targets, port=port) for port in (22, 445)]
    result = scan(tuesday_with(*loud, ATTACKS["beacon"]), baseline=days()[0])
    assert [(i.kind, i.src_ip) for i in result[:2]] == [("sweep", OTHER), ("beacon", VICTIM)]
    assert result[0].flow_count > 99_000


def test_a_scan_of_a_host_leaves_out_the_ordinary_traffic_to_it():
    chatter = attacker().beacon(
        FILES, interval=20, seconds=8 * HOUR_S, profile=Profile(7000, None, 9, 9)
    )
    attack = attacker().port_scan(FILES, n_ports=200)
    [(_, incident)] = incidents_of(attack, scan(tuesday_with(chatter, attack)))
    assert incident.flow_count <= 200


def test_the_internets_probing_is_one_summary_that_hides_no_local_scan():
    office = Office(n_workstations=4, probes_per_hour=600, activity=0.3)
    attack = attacker(PUBLIC_SERVER).port_scan(SERVER, n_ports=100)
    result = scan(pl.concat([office.flows(TUESDAY, hours=24), attack]), top=200)
    assert incidents_of(attack, result)[0][0] <= 2
    [summary] = [incident for incident in result if incident.kind == "probing"]
    assert (summary.src_ip, summary.dst_ip, summary.direction) == (None, PUBLIC_SERVER, "inbound")
    assert summary.source_count > 100


@pytest.mark.parametrize(
    ("sources", "count", "seconds"), [(3_000, 9_000, 200), (120, 50_000, 5_000)]
)
def test_a_flood_from_many_sources_is_one_incident(sources, count, seconds):
    helpers = remote_hosts(sources)
    silence = Profile(443, unanswered=1)
    flood = attacker(SERVER).flood(
        PUBLIC_SERVER, count=count, seconds=seconds, profile=silence, helpers=helpers
    )
    [(rank, incident)] = incidents_of(flood, scan(tuesday_with(flood)))
    assert (rank, incident.kind, incident.src_ip) == (1, "flood", None)


def test_behavior_on_many_hosts_is_less_suspicious():
    def score(hosts):
        beacons = [attacker(host).beacon(SERVER, interval=45, seconds=8 * HOUR_S) for host in hosts]
        return incidents_of(beacons[0], scan(tuesday_with(*beacons), top=300))[0][1].score

    assert score(OFFICE.workstations.tolist()) < score([VICTIM]) / 2


def test_an_outbreak_on_every_host_cannot_vouch_for_itself_against_a_baseline():
    hosts = OFFICE.workstations.tolist()
    beacons = [attacker(host).beacon(SERVER, interval=45, seconds=8 * HOUR_S) for host in hosts]
    result = scan(tuesday_with(*beacons), baseline=days()[0])
    assert {incident.src_ip for incident in result if incident.dst_ip == SERVER} == set(hosts)


def test_a_baseline_with_the_same_attack_in_it_still_works():
    earlier = attacker(day=MONDAY).port_scan(FILES, n_ports=5_000)
    result = scan(tuesday_with(ATTACKS["port-scan"]), baseline=[days()[0], earlier])
    [(rank, incident)] = incidents_of(ATTACKS["port-scan"], result)
    assert rank == 1
    assert "baseline has it too" in incident.reason


def test_a_baseline_may_be_far_longer_or_shorter_than_the_log():
    week, hour = OFFICE.flows(TUESDAY, hours=96), OFFICE.flows(MONDAY + 10 * HOUR_S, hours=1)
    for log, baseline, day in ((week, hour, TUESDAY), (hour, week, MONDAY)):
        attack = attacker(day=day, hour=10.2).logins([INTRANET], tries=300, interval=2)
        result = scan([log, attack], baseline=baseline)
        assert incidents_of(attack, result)[0][0] <= 3
        assert len(result) <= 12


def test_another_networks_baseline_makes_nothing_new():
    foreign = days()[0].with_columns(pl.col("src_ip", "dst_ip").str.replace(r"\.\d+\.", ".77."))
    result = scan(tuesday_with(ATTACKS["sweep"]), baseline=foreign)
    assert len(result) <= 10
    assert result[0].kind == "sweep"
    assert "hardly a destination" in result.notes[0]


@pytest.mark.parametrize(
    "missing",
    [
        ["state", "service"],
        ["state", "src_packets", "dst_packets", "duration"],
        ["src_bytes", "dst_bytes", "src_packets", "dst_packets"],
        ["state", "src_port", "protocol", "dst_bytes", "dst_packets"],
    ],
)
def test_a_sensor_that_records_less_works_against_a_full_baseline(missing):
    attacks = ATTACKS["sweep"], ATTACKS["beacon"]
    flows = tuesday_with(*attacks).drop(missing).with_columns(pl.col("start").dt.truncate("1s"))
    result = scan(flows, baseline=days()[0])
    assert all(incidents_of(attack, result[:5]) for attack in attacks)
    assert len(result) <= 15


def test_flows_without_ids_get_some():
    [incident] = scan(tuesday_with(ATTACKS["port-scan"]).drop("flow_id"), top=1)
    assert len(set(incident.flow_ids)) == 20


def test_a_connection_cut_into_records_is_long_and_no_beacon():
    record = replace(CHECK_IN, seconds=599, spread=0)
    records = attacker().beacon(SERVER, interval=600, seconds=9 * HOUR_S, jitter=0, profile=record)
    [(_, incident)] = incidents_of(records, scan(tuesday_with(records), top=50))
    assert incident.kind == "long-connection"
    assert incident.behavior["connected"] == pytest.approx(9 * HOUR_S, rel=0.01)


def test_local_networks_set_the_direction():
    flows = tuesday_with(attacker("192.0.2.9").port_scan(SERVER, n_ports=3_000))
    assert scan(flows, top=1)[0].direction == "external"
    assert scan(flows, top=1, local_networks=["192.0.2.0/24"])[0].direction == "outbound"


@pytest.mark.parametrize("count", [1, 2, 7])
def test_a_tiny_log_says_that_it_is_too_small(count):
    result = scan(days()[1].head(count), top=3)
    assert "too small to judge" in result.notes[0]
    assert result.above_threshold == 0


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"top": 0}, "top is 0"),
        ({"budget": 0}, "budget is 0"),
        ({"top": 10**30}, "top is 1000"),
        ({"baseline": ""}, "the name of a log is empty"),
        ({"threshold": float("nan")}, "threshold is nan"),
        ({"local_networks": ["10.0.0/33"]}, "10.0.0/33"),
    ],
)
def test_a_bad_option_is_named(option, message):
    with pytest.raises(OddflowError, match=message):
        scan(days()[1], **option)


def test_scanning_needs_neither_scikit_learn_nor_dask():
    code = "import sys, oddflow; oddflow.scan; assert not {'sklearn', 'dask'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_recorded_bot_shows_its_control_channel_and_flood(public_data):
    result = scan(public_data / "sensors/zeek-labelled/iot23-34-1.conn.log.labeled.gz")
    assert {"185.244.25.235", "123.59.209.185"} <= {incident.dst_ip for incident in result[:5]}


def test_a_beacon_to_a_public_server_is_found_without_a_baseline(public_data, tmp_path):
    with tarfile.open(public_data / "sensors/zeek/rita-rotated.tar") as archive:
        archive.extractall(tmp_path, filter="data")
    assert ("73.54.23.243", "beacon") in [(i.src_ip, i.kind) for i in scan(tmp_path)[:5]]


@pytest.mark.parametrize(("n_servers", "is_sweep"), [(30, False), (2_000, True)])
def test_a_client_of_a_time_pool_is_no_sweep_but_a_search_for_servers_is(n_servers, is_sweep):
    servers = [f"198.18.{n // 200}.{n % 200 + 1}" for n in range(n_servers)]
    queries = attacker().sweep(servers, port=123, protocol="udp", interval=1)
    found = incidents_of(queries, scan(tuesday_with(queries), top=50))
    assert any(incident.kind == "sweep" for _, incident in found) == is_sweep


def test_an_upload_is_not_lost_among_ordinary_calls_to_the_same_port():
    upload = attacker().upload(SUBNET[50], size=1e8, profile=SMB_LOGIN)
    calls = attacker(hour=11).logins(SUBNET[:8], tries=1, interval=20, profile=SMB_LOGIN)
    result = scan(tuesday_with(upload, calls), baseline=days()[0])
    [(_, incident)] = incidents_of(upload, result)
    assert (incident.kind, incident.flow_count) == ("upload", 1)


def test_a_dozen_steady_beats_make_a_beacon():
    beacon = attacker().beacon(SERVER, interval=HOUR_S, seconds=13 * HOUR_S, jitter=0.05)
    [(_, incident)] = incidents_of(beacon, scan(tuesday_with(beacon), baseline=days()[0]))
    assert incident.kind == "beacon"


def test_refused_logins_are_guessing_and_no_beacon():
    tries = attacker().logins([INTRANET], tries=400, interval=2, profile=Profile(22, refused=1))
    [(_, incident)] = incidents_of(tries, scan(tuesday_with(tries)))
    assert incident.kind == "password-guessing"


def test_a_small_spoofed_flood_is_found_and_a_busy_servers_clients_are_no_crowd():
    remote = [f"198.18.{n // 200}.{n % 200 + 1}" for n in range(600)]
    outsider, unanswered = attacker(remote[0]), Profile(80, unanswered=1)
    flood = outsider.flood(INTRANET, count=700, seconds=9, profile=unanswered, helpers=remote)
    [(_, incident)] = incidents_of(flood, scan(tuesday_with(flood)))
    assert incident.kind == "flood"
    pages = Profile(443, "ssl", 900, 40_000, 1, 1)
    rush = outsider.flood(INTRANET, count=6_000, seconds=3_000, profile=pages, helpers=remote[:300])
    assert not scan(rush)


def remote_hosts(count):
    return [f"198.51.{n // 250}.{n % 250 + 1}" for n in range(count)]


@pytest.mark.parametrize(
    ("source", "helpers", "target", "size"),
    [(SERVER, remote_hosts(500), PUBLIC_SERVER, 3_000), (VICTIM, [], SERVER, 14_000)],
    ids=["reflected", "outbound"],
)
def test_a_udp_flood_of_random_ports_is_one_flood(source, helpers, target, size):
    junk = Profile(0, protocol="udp", unanswered=1)
    flood = attacker(source).flood(target, count=9_000, seconds=100, profile=junk, helpers=helpers)
    flood = flood.with_columns(dst_port=1024 + pl.int_range(9_000), src_bytes=size)
    [(rank, incident)] = incidents_of(flood, scan(tuesday_with(flood)))
    assert (rank, incident.kind) == (1, "flood")
    assert incident.flow_count >= 9_000


def test_a_few_sources_that_do_the_same_at_once_are_one_incident_and_one_mark(tmp_path):
    flood = attacker(SERVER).flood(
        PUBLIC_SERVER, count=15_000, seconds=400, profile=CHECK_IN, helpers=remote_hosts(7)
    )
    learn(days()[0], model := tmp_path / "model")
    [(_, incident)] = incidents_of(flood, scan(tuesday_with(flood), model=model))
    assert (incident.source_count, incident.flow_count) == (8, 15_000)
    assert incident.reason.endswith("one of 8 sources.")
    mark(incident, "benign", model=model)
    marked = {flow.src_ip for flow in incident.flows}
    left = scan(tuesday_with(flood), model=model)
    assert not marked & {flow.src_ip for each in left for flow in each.flows}


def test_an_upload_spread_over_many_addresses_is_one_incident():
    upload = attacker().upload(SERVER, size=2.4e9, pieces=60)
    upload = upload.with_columns(dst_ip=pl.Series(remote_hosts(30) * 2), src_bytes=33_000_000)
    [(_, incident)] = incidents_of(upload, scan(tuesday_with(upload), baseline=days()[0]))
    assert (incident.kind, incident.destination_count) == ("upload", 30)


def test_a_baseline_that_includes_the_log_gets_a_warning(tmp_path, caplog):
    for name, flows in zip(("monday", "tuesday"), days(), strict=True):
        flows.write_parquet(tmp_path / name)
    scan(tmp_path, baseline=tmp_path / "monday")
    assert "includes" not in caplog.text
    scan(tmp_path / "tuesday", baseline=tmp_path)
    assert "The baseline includes the logs being scanned" in caplog.text


@pytest.mark.parametrize("kind", ["port-scan", "sweep", "flood"])
def test_failed_tries_count_however_long_the_sensor_says_they_lasted(kind):
    silence, helpers = Profile(443, unanswered=1), remote_hosts(9_000)
    flood = attacker(SERVER).flood(
        PUBLIC_SERVER, count=3_000, seconds=100, profile=silence, helpers=helpers
    )
    attack = (flood if kind == "flood" else ATTACKS[kind]).with_columns(duration=600.0)
    [(rank, incident), *_] = incidents_of(attack, scan(tuesday_with(attack)))
    assert rank <= 2
    assert incident.kind == kind
