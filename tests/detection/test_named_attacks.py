"""Attacks that show in look-ups, handshakes and requests."""

import json
import random
from dataclasses import replace

import polars as pl
import pytest

from oddflow import learn, mark, scan
from oddflow.detection.traffic import partitions
from oddflow.readers.records import FLOW, LOOKUP, REQUEST, Records
from oddflow.synthetic.profiles import DAY_S, HOUR_S
from oddflow.synthetic.sensor import PROXY, RESOLVER
from oddflow.synthetic.zeek import write_zeek_logs
from tests.detection.office import OFFICE, SERVER, malware, named_days

PROXIED = OFFICE.proxy_clients.tolist()[0]
HOSTS = [host for host in OFFICE.workstations.tolist() if host not in OFFICE.proxy_clients]
CDN = [f"192.0.2.{n}" for n in range(40, 48)]
DAY = {"seconds": 10 * HOUR_S}
# Each attack's host, kind, destination and records.
ATTACKS = {
    "fast tunnel": (
        HOSTS[0], "dns-tunnel", "fast.example", lambda m: m.dns_tunnel("fast.example"),
    ),
    "slow tunnel": (
        HOSTS[1], "dns-tunnel", "slow.example",
        lambda m: m.dns_tunnel("slow.example", count=300, interval=60),
    ),
    "generated domains": (HOSTS[2], "dga", None, lambda m: m.generated_domains("203.0.113.90")),
    "beacon through a CDN": (
        HOSTS[3], "beacon", "img.nest.example",
        lambda m: m.named_beacon("img.nest.example", CDN, interval=300, jitter=0.4, **DAY),
    ),
    "beacon through the proxy": (
        PROXIED, "beacon", "cdn.hidden.example",
        lambda m: m.named_beacon("cdn.hidden.example", CDN, interval=180, **DAY),
    ),
    "polling": (
        HOSTS[4], "beacon", "tasks.poll.example",
        lambda m: m.polling("tasks.poll.example", SERVER, interval=60, **DAY),
    ),
    "short infection": (
        HOSTS[5], "program-download", "bills.example",
        lambda m: m.short_infection("bills.example", "203.0.113.30", "203.0.113.31"),
    ),
}  # fmt: skip


def planted(name):
    host, _, _, make = ATTACKS[name]
    return make(malware(host))


@pytest.fixture(scope="module")
def monday(tmp_path_factory):
    return write_zeek_logs(tmp_path_factory.mktemp("monday"), named_days()[0])


@pytest.fixture(scope="module")
def tuesday(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuesday")
    return write_zeek_logs(folder, named_days()[1], *map(planted, ATTACKS))


@pytest.fixture(scope="module")
def result(monday, tuesday):
    return scan(tuesday, baseline=monday)


@pytest.fixture(scope="module")
def alone(tuesday):
    return scan(tuesday)


def incident_of(name, result):
    found = [
        each for each in result if (each.src_ip, each.kind, each.dst_name) == ATTACKS[name][:3]
    ]
    assert len(found) <= 1
    return found[0] if found else None


@pytest.mark.parametrize("name", ATTACKS)
def test_an_attack_is_one_incident_that_names_its_host_and_destination(name, result):
    assert incident_of(name, result).src_name


@pytest.mark.parametrize("name", [name for name in ATTACKS if "beacon" not in name])
def test_all_but_the_beacons_need_no_baseline_in_an_office_full_of_beacons(name, alone):
    assert incident_of(name, alone)


def test_neither_the_proxy_nor_the_resolver_is_blamed(result, alone):
    assert not {PROXY, RESOLVER} & {each.src_ip for each in (*result, *alone)}
    assert not {PROXY, RESOLVER} & {story.host for story in (*result.stories, *alone.stories)}


def test_generated_domains_tell_the_name_that_resolved_and_its_server(result):
    resolved = planted("generated domains")[LOOKUP].sort("start")["query"][-1]
    reason = incident_of("generated domains", result).reason
    assert resolved in reason
    assert "203.0.113.90" in reason


def test_the_office_alone_raises_nothing_serious(monday, tmp_path):
    quiet = scan(write_zeek_logs(tmp_path, named_days()[1]), baseline=monday)
    assert len(quiet) <= 10  # Mostly its rare beacons, which stay listed until they are marked.
    assert {each.severity for each in (*quiet, *quiet.stories)} <= {"low", "medium"}


def test_a_log_of_look_ups_alone_shows_the_tunnels(tuesday):
    result = scan(tuesday / "dns.log")
    assert {each.dst_name for each in result[:3]} >= {"fast.example", "slow.example"}


def test_a_log_of_requests_alone_shows_the_polling(tuesday):
    assert incident_of("polling", scan(tuesday / "http.log"))


def test_names_from_another_period_do_not_stretch_the_scan(monday, tuesday, result, tmp_path):
    earlier = pl.col("start") - pl.duration(seconds=40 * DAY_S)
    stale = Records({type_: named_days()[0][type_] for type_ in (LOOKUP, REQUEST)})
    write_zeek_logs(tmp_path, stale.map(lambda table: table.with_columns(earlier)))
    with_stale = scan([tuesday, tmp_path], baseline=monday)
    assert with_stale.logs.start == result.logs.start
    assert with_stale.incidents == result.incidents
    assert f"{len(stale):,} look-ups" in with_stale.notes[0]


def test_order_and_layout_change_nothing(monday, result, tmp_path):
    records = Records.concat([named_days()[1], *map(planted, ATTACKS)])
    for part in range(3):
        rows = records.map(lambda table, part=part: table.gather_every(3, part))
        write_zeek_logs(tmp_path / str(part), rows, json=part == 1)
    files = sorted(tmp_path.glob("*/*"))
    random.Random(0).shuffle(files)
    again = scan(files, baseline=monday)
    assert [(each.id, each.reason) for each in again] == [(each.id, each.reason) for each in result]


def test_temporary_files_give_what_memory_does(monday, tuesday, result, monkeypatch):
    monkeypatch.setattr(partitions, "IN_MEMORY_ROWS", 2_500)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 6_000)
    monkeypatch.setattr(partitions, "_bucket_count", lambda splits: 8)
    assert scan(tuesday, baseline=monday) == result


def test_a_cluster_gives_what_memory_does(monday, tuesday, result):
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **settings) as cluster:
        assert scan(tuesday, baseline=monday, scheduler=cluster.scheduler_address) == result


def test_a_model_gives_what_its_logs_do(monday, tuesday, result, tmp_path):
    learn(monday, model := tmp_path / "model")
    found = [replace(each, history=None) for each in scan(tuesday, model=model)]
    assert found == list(result)


@pytest.mark.parametrize(
    ("rule", "hidden"),
    [
        ("to nest.example", {"beacon through a CDN"}),
        ("to Hidden.Example\nto slow.example", {"beacon through the proxy", "slow tunnel"}),
        ("to est.example", set()),
        (f"to {SERVER}", {"polling"}),
        ("to 192.0.2.40/29", {"beacon through a CDN"}),
        (f"from {HOSTS[0]}", {"fast tunnel"}),
    ],
)
def test_a_rule_hides_by_domain_or_by_address(rule, hidden, monday, tuesday, saved):
    result = scan(tuesday, baseline=monday, allow=saved(rule))
    assert {name for name in ATTACKS if not incident_of(name, result)} == hidden


def test_a_mark_follows_a_name_to_new_addresses_but_not_to_another_name(monday, tmp_path):
    def day_with(name, servers):
        beacon = malware(HOSTS[3]).named_beacon(name, servers, interval=300, **DAY)
        folder = write_zeek_logs(tmp_path / f"{name}{len(servers)}", named_days()[1], beacon)
        return [each for each in scan(folder, model=model) if each.dst_name == name]

    learn(monday, model := tmp_path / "model")
    mark(day_with("img.nest.example", CDN[:2]), "benign", model=model)
    assert not day_with("img.nest.example", CDN[2:])
    assert day_with("img.other.example", CDN[2:])


def test_what_an_attacker_writes_stays_bounded_text(oddflow, monday, tmp_path):
    hostile = "=cmd|\x1b[2J[bold]<script>alert(1)</script>" + "x" * 5_000
    records = planted("polling")
    requests = records[REQUEST].with_columns(
        user_agent=pl.lit(hostile),
        host=pl.lit(hostile + ".example"),
        path=pl.lit("/a?token=SECRET"),
    )
    records = Records({FLOW: records[FLOW], REQUEST: requests})
    logs = write_zeek_logs(tmp_path / "logs", named_days()[1], records, json=True)
    for layout in ("table", "jsonl", "csv"):
        done = oddflow("scan", logs, "--baseline", monday, "--format", layout, "--report", "r.html")
        assert HOSTS[4] in done.stdout
        for text in (done.stdout, (tmp_path / "r.html").read_text()):
            assert not any(part in text for part in ("\x1b[2J", "SECRET", "x" * 600))
        assert "<script>alert" not in (tmp_path / "r.html").read_text()


def test_an_alert_carries_both_names(oddflow, monday, tuesday, result):
    lines = oddflow("scan", tuesday, "--baseline", monday, "--format", "jsonl").stdout.splitlines()
    incident = incident_of("polling", result)
    (alert,) = (each for each in map(json.loads, lines) if each["event"]["id"] == incident.id)
    assert alert["destination"]["domain"] == incident.dst_name
    assert incident.src_name in alert["message"]
