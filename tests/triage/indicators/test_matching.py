"""Indicators and marks, through whole scans of a small office with a resolver and a proxy."""

import os

import pytest

from oddflow import OddflowError, ecs_event, list_marks, mark, scan, unmark
from oddflow.detection.traffic import partitions
from oddflow.readers.logs.inputs import SplitReader, plan_inputs
from oddflow.readers.records import FLOW, HANDSHAKE, LOOKUP, REQUEST, Records
from oddflow.store.model import Model
from oddflow.synthetic.sensor import RESOLVER as OWN_RESOLVER
from oddflow.synthetic.zeek import write_zeek_logs
from oddflow.triage.cases import Case
from oddflow.triage.indicators.confirmed import servers_of
from oddflow.watch.detector import ReloadingDetector
from tests.named_office import ANN, BEN, CAT, PROXIED, calls, office
from tests.network import SERVER, day
from tests.records import records, row
from tests.report import incidents

RESOLVER = {"dst_ip": "10.9.9.53", "dst_port": 53, "protocol": "udp"}
FAILED = {"state": "S0", "dst_bytes": 0, "dst_packets": 0, "src_bytes": 60, "src_packets": 1}


def contact(host, server=SERVER, **fields):
    return row(src_ip=host, dst_ip=server, **{"flow_id": f"C{host}{server}"} | fields)


@pytest.fixture
def logged(tmp_path):
    def write(*parts):
        return write_zeek_logs(tmp_path / f"logs{len(list(tmp_path.iterdir()))}", office(), *parts)

    return write


def matched(result):
    return [each for each in result if each.matches]


def test_one_contact_or_look_up_is_enough_and_an_answer_weighs_most(logged, saved):
    logs = logged(
        records(
            contact(ANN),
            contact(BEN, **FAILED),
            row(LOOKUP, src_ip=CAT, query="a.evil.example", rcode="NXDOMAIN", **RESOLVER),
        )
    )
    lists = [saved(f"{SERVER} # Emotet", "feed"), saved("evil[.]example", "notes")]
    found = matched(scan(logs, intel=lists))
    assert {each.src_ip: (each.kind, each.severity) for each in found} == {
        ANN: ("indicator", "high"), BEN: ("indicator", "medium"), CAT: ("indicator", "medium"),
    }  # fmt: skip
    assert found[0].reason.startswith(
        f"It contacted {SERVER} and was answered: {SERVER} is in feed (Emotet)."
    )
    (enrichment,) = ecs_event(found[0])["threat"]["enrichments"]
    assert enrichment["indicator"] == {
        "type": "ipv4-addr", "name": SERVER, "ip": SERVER, "provider": "feed",
        "description": "Emotet",
    }  # fmt: skip
    assert enrichment["matched"]["field"] == "destination.ip"


def test_a_finding_keeps_its_kind_and_id_and_is_raised(logged, saved):
    logs = logged(calls(ANN, seconds=3_400))
    (before,) = (each for each in scan(logs) if each.dst_name == "c2.evil.example")
    (after,) = matched(scan(logs, intel=saved("evil.example")))
    assert (after.kind, after.id) == ("beacon", before.id)
    assert after.score > before.score + 3
    assert [(each.field, each.count) for each in after.matches] == [("name", after.flow_count)]


def test_a_list_with_no_match_changes_nothing(logged, saved):
    logs = logged(calls(ANN, seconds=3_400))
    assert scan(logs, intel=saved("nothing.example\n192.0.2.255")) == scan(logs)


@pytest.mark.parametrize("indicator", ["evil.example", SERVER])
def test_the_client_is_blamed_and_not_its_proxy_or_resolver(logged, saved, indicator):
    found = matched(scan(logged(calls(PROXIED), calls(ANN)), intel=saved(indicator)))
    assert sorted((each.src_ip, each.severity) for each in found) == sorted(
        [(PROXIED, "high"), (ANN, "high")]
    )


def test_a_resolver_answers_for_its_own_connections(logged, saved):
    own = row(HANDSHAKE, src_ip=OWN_RESOLVER, server_name="c2.evil.example", established=True)
    found = matched(scan(logged(calls(ANN), records(own)), intel=saved("evil.example")))
    assert {each.src_ip for each in found} == {ANN, OWN_RESOLVER}


def test_aliases_pages_and_shared_hosts(logged, saved):
    def visit(host, name, path):
        ends = {"src_ip": host, "dst_ip": "198.51.100.9", "dst_port": 80, "flow_id": host + name}
        return row(**ends), row(REQUEST, method="GET", host=name, path=path, status=200, **ends)

    chain = ["edge.evil.example", "198.51.100.8"]
    logs = logged(
        records(
            row(LOOKUP, src_ip=ANN, query="www.front.example", answers=chain, **RESOLVER),
            contact(ANN, "198.51.100.8", second=1),
            *visit(BEN, "github.com", "/x/bad.exe"),
            *visit(CAT, "github.com", "/x/good.exe"),
        )
    )
    found = matched(scan(logs, intel=saved("evil.example\nhttps://github.com/x/bad.exe")))
    assert {each.src_ip: (each.severity, each.matches[0].seen) for each in found} == {
        ANN: ("high", "edge.evil.example"),
        BEN: ("high", "github.com/x/bad.exe"),
    }


@pytest.mark.parametrize("count", [3, 60])
def test_probes_from_listed_addresses_stay_one_summary(saved, count):
    probes = [row(src_ip=f"21.18.0.{n}", dst_ip=ANN, dst_port=n, **FAILED) for n in range(count)]
    visits = [row(src_ip=f"21.18.1.{n}", dst_ip=BEN, second=n) for n in range(count)]
    flows = records(*probes, *visits)[FLOW]
    result = scan(
        [office()[FLOW].select(day(0).columns), flows.select(day(0).columns)],
        intel=saved("21.18.0.0/16"),
    )
    found = matched(result)
    assert [(each.kind, each.severity) for each in found] == [
        ("indicator", "low"),
        ("probing", "low"),
    ]
    assert [each.matches[0].count for each in found] == [count, count]


def test_the_result_is_the_same_out_of_core(logged, saved, monkeypatch):
    options = {"logs": logged(calls(PROXIED), calls(ANN)), "intel": saved(f"{SERVER}/32")}
    expected = scan(**options)
    monkeypatch.setattr(partitions, "IN_MEMORY_ROWS", 100)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 100)
    monkeypatch.setattr(partitions, "_bucket_count", lambda splits: 5)
    assert scan(**options) == expected
    assert len(matched(expected)) == 2


@pytest.fixture
def blank(tmp_path):
    Model().write(path := tmp_path / "blank.model")
    return path


def test_any_contact_with_a_confirmed_server_is_reported(logged, blank):
    logs = logged(calls(ANN, seconds=3_400))
    (case,) = (each for each in scan(logs, model=blank) if each.dst_name == "c2.evil.example")
    mark(case, "malicious", model=blank, note="Sliver")
    later = logged(calls(PROXIED, "other.evil.example"), records(contact(BEN, dst_port=22)))
    found = matched(scan(later, model=blank))
    assert sorted(each.src_ip for each in found) == sorted([PROXIED, BEN])
    assert all(f"case {case.id}" in each.reason and each.severity == "high" for each in found)


@pytest.mark.parametrize(
    ("changes", "servers"),
    [
        ({}, ["203.0.113.9"]),
        ({"names": ("a.b.evil.example",)}, ["evil.example", "203.0.113.9"]),
        ({"names": ("a.evil.example",), "destinations": ("10.0.0.8",)}, ["evil.example"]),
        ({"names": ("api.github.com",), "destinations": ("10.0.0.8",)}, []),
        ({"kind": "dns-tunnel", "names": ("x.evil.example",), "ports": (53,)}, ["evil.example"]),
        ({"ports": (53,)}, []),
        ({"addresses": ("198.51.100.1",)}, ["198.51.100.1", "203.0.113.9"]),
        ({"direction": "internal", "destinations": ("10.0.0.8",)}, ["10.0.0.8:443"]),
        ({"direction": "internal", "destinations": ("10.0.0.8",), "kind": "upload"}, []),
        *(({"kind": kind}, []) for kind in ("port-scan", "sweep", "flood", "password-guessing")),
        ({"direction": "inbound", "kind": "password-guessing", "sources": ("198.51.100.1",)},
         ["198.51.100.1"]),
        ({"direction": "inbound", "kind": "probing"}, []),
    ],
)  # fmt: skip
def test_only_the_attackers_end_of_a_case_is_a_server(changes, servers):
    assert list(servers_of(Case(**vars(Case.of(incidents.incident())) | changes))) == servers


def test_a_value_is_marked_listed_and_undone(oddflow, logged, blank):
    logs = logged(calls(ANN), records(contact(BEN, "198.51.100.8")))
    run = oddflow("mark", "malicious", "Evil[.]example", "198.51.100.8", "--model", blank)
    assert "any contact with evil.example" in run.stderr
    assert "any contact with 198.51.100.8" in oddflow("mark", "list", "--model", blank).stdout
    assert {each.src_ip for each in matched(scan(logs, model=blank))} == {ANN, BEN}
    assert oddflow("mark", "undo", "evil.example", "--model", blank).returncode == 0
    assert {each.src_ip for each in matched(scan(logs, model=blank))} == {BEN}
    unmark(list_marks(blank)[0].case.id, model=blank)
    for value, verdict, message in [
        ("evil.example", "benign", "allow list"),
        ("co.uk", "malicious", "whole domain"),
        ("10.0.0.0/8", "malicious", "private"),
    ]:
        with pytest.raises(OddflowError, match=message):
            mark(value, verdict, model=blank)
    assert list_marks(blank) == []


def test_a_benign_mark_hides_only_the_indicators_that_it_was_shown(logged, saved, blank):
    logs, intel = logged(calls(ANN, seconds=3_400)), saved("evil.example")
    (before,) = (each for each in scan(logs) if each.dst_name == "c2.evil.example")
    mark(before, "benign", model=blank)
    (news,) = matched(scan(logs, model=blank, intel=intel))
    mark(ecs_event(news), "benign", model=blank)
    assert not matched(scan(logs, model=blank, intel=intel))
    assert not matched(scan(logs, intel=intel, allow=saved("to evil.example", "allow")))


def test_a_watch_reads_a_changed_list_again(logged, saved, blank):
    splits = plan_inputs(logged(calls(ANN)))
    read = Records.concat(batch for split in splits for batch in SplitReader(split))
    detector = ReloadingDetector(blank, intel=[saved("nothing.example")])
    assert not matched(detector(read))
    for text, is_read in (("evil.example", True), ('{"cut short', False)):
        os.utime(saved(text), (len(text), len(text)))
        assert detector.refresh() == is_read
        assert [each.src_ip for each in matched(detector(read))] == [ANN]
