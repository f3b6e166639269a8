from datetime import timedelta

import pytest

from oddflow.errors import OddflowError
from oddflow.pivots.owners import Owners
from oddflow.pivots.profiles import destination_sections, profile
from oddflow.pivots.subjects import Subject
from oddflow.readers.records import ALERT, CERTIFICATE, HANDSHAKE, LEASE, LOGIN, LOOKUP, REQUEST
from tests.records import NOON, records, row
from tests.report.incidents import incident

RESOLVER = {"dst_ip": "10.0.0.53", "dst_port": 53}
LOGS = records(
    row(LEASE, host_name="front-desk", mac="02:00:00:00:00:01"),
    row(LOOKUP, 5, query="c2.evil.example", answers=["cdn.example", "203.0.113.9"], **RESOLVER),
    row(LOOKUP, 2, src_ip="10.0.0.3", query="x.evil.example", rcode="NXDOMAIN", **RESOLVER),
    row(LOOKUP, 3, query="front-desk.local", answers=["10.0.0.1"], dst_ip="224.0.0.251"),
    row(second=20, flow_id="a", dst_name="c2.evil.example"),
    row(second=30, dst_name="c2.evil.example", state="S0", src_bytes=60, dst_bytes=0),
    row(second=10, src_ip="10.0.0.2"),
    row(second=40, dst_ip="198.51.100.1", dst_name="notevil.example"),
    row(HANDSHAKE, 20, flow_id="a", certificate="F1"),
    row(CERTIFICATE, certificate="F1", subject="CN=x", issuer="CN=x"),
    row(REQUEST, 21, host="c2.evil.example", method="POST", path="/gate", user_agent="Bot/1"),
    row(ALERT, 22, flow_id="a", detector="Suricata alert", signature="Known C2", priority=1),
    *(row(LOGIN, n, dst_ip="10.0.0.22", success=n == 52) for n in (50, 51, 52)),
)


def told(text, **options):
    found = profile(LOGS.scan, Subject.parse(text), **options)
    return {section.key: section.rows for section in found.sections}


def cells(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_a_server_has_its_names_and_its_clients_in_order_of_first_contact():
    found = told("203.0.113.9")
    assert cells(found["names"], "name", "lookups", "flows") == [("c2.evil.example", 1, 2)]
    assert cells(found["clients"], "address", "flows", "answered", "received") == [
        ("10.0.0.2", 1, 1, 2_000),
        ("10.0.0.1", 2, 1, 2_000),
    ]
    assert cells(found["certificates"], "subject", "self_signed") == [("CN=x", True)]
    assert cells(found["user_agents"], "user_agent", "clients") == [("Bot/1", ["10.0.0.1"])]


def test_a_domain_has_its_subdomains_and_those_who_only_asked():
    found = told("evil.example")
    assert cells(found["askers"], "address", "failed") == [("10.0.0.3", 1), ("10.0.0.1", 0)]
    assert cells(found["clients"], "address", "flows") == [("10.0.0.1", 2)]
    assert cells(found["names"], "name", "address") == [("c2.evil.example", "203.0.113.9")]
    assert cells(found["alerts"], "signature") == [("Known C2",)]
    assert cells(told("cdn.example")["askers"], "address") == [("10.0.0.1",)]


def test_a_domain_has_the_alerts_of_a_sensor_whose_flow_was_merged_away():
    logs = records(
        row(flow_id="kept", dst_name="evil.example"),
        row(flow_id="same port later", second=900, dst_name="good.example"),
        row(ALERT, 1, flow_id="copy", signature="Known C2"),
        row(ALERT, 901, flow_id="other copy", signature="Of another site"),
    )
    found = {
        each.key: each.rows for each in profile(logs.scan, Subject.parse("evil.example")).sections
    }
    assert cells(found["alerts"], "signature") == [("Known C2",)]


def test_a_host_has_its_name_its_servers_and_its_logins():
    found = told("10.0.0.1")
    assert cells(found["leases"], "host_name") == [("front-desk",)]
    assert cells(found["servers"], "server") == [("c2.evil.example",), ("notevil.example",)]
    assert cells(found["lookups"], "domain") == [("front-desk.local",), ("evil.example",)]
    assert "askers" not in found
    assert cells(found["logins"], "failed", "succeeded", "first_success") == [
        (2, 1, NOON + timedelta(seconds=52))
    ]


def test_a_hosts_incidents_give_each_server_its_first_contact_and_other_victims():
    def went(**fields):
        found = destination_sections(LOGS.scan, "10.0.0.1", [incident(**fields)])
        return [cells(each.rows, "server", "first", "other_hosts") for each in found]

    first, later = NOON + timedelta(seconds=20), NOON + timedelta(seconds=40)
    several = {"dst_ip": None, "addresses": ("198.51.100.1", "203.0.113.9")}
    assert went(**several, destination_count=2) == [
        [("203.0.113.9", first, ["10.0.0.2"]), ("198.51.100.1", later, None)]
    ]
    assert went(dst_name="evil.example") == [[("evil.example", first, None)]]
    assert went(**several, destination_count=500) == went(src_ip="10.0.0.2") == []


@pytest.mark.parametrize("state", ["RSTOS0", "SHR"])
def test_a_late_refusal_makes_no_client(state):
    back = {"src_ip": "203.0.113.9", "src_port": 443, "dst_ip": "10.0.0.1", "state": state}
    logs = records(row(state="S0"), row(dst_port=50_000, **back), row(dst_port=22, **back))
    found = {each.key: each.rows for each in profile(logs.scan, Subject.parse("10.0.0.1")).sections}
    assert cells(found["clients"], "ports") == [([22],)]


def test_a_long_table_is_cut_and_counted():
    found = profile(LOGS.scan, Subject.parse("203.0.113.0/24"), n_rows=1)
    (clients,) = (section for section in found.sections if section.key == "clients")
    assert (cells(clients.rows, "address"), clients.total) == ([("10.0.0.2",)], 2)


def test_a_network_has_the_look_ups_that_led_into_it():
    logs = records(row(LOOKUP, query="c2.evil.example", answers=["2001:db8::9"], **RESOLVER))
    found = {
        each.key: each.rows for each in profile(logs.scan, Subject.parse("2001:db8::/32")).sections
    }
    assert cells(found["names"], "name", "address") == [("c2.evil.example", "2001:db8::9")]


def test_a_stranger_has_nothing():
    assert told("192.0.2.1") == told("nobody.example") == {}


@pytest.mark.parametrize(
    "layout",
    [
        [
            {"autonomous_system_number": 64500, "autonomous_system_organization": "Hosting"},
            {"country": {"iso_code": "NL"}},
        ],
        [{"asn": "AS64500", "as_name": "Hosting", "country": "Netherlands", "country_code": "NL"}],
    ],
)
def test_owners_come_from_the_users_files(tmp_path, layout):
    writers, netaddr = pytest.importorskip("mmdb_writer"), pytest.importorskip("netaddr")
    paths = [tmp_path / f"{n}.mmdb" for n in range(len(layout))]
    for path, record in zip(paths, layout, strict=True):
        writer = writers.MMDBWriter()
        writer.insert_network(netaddr.IPSet(["203.0.113.0/24"]), record)
        writer.to_db_file(str(path))
    owners = Owners(paths)
    assert cells(told("10.0.0.1", owners=owners)["servers"], "owner") == [
        ("AS64500 Hosting, NL",),
        (None,),
    ]
    assert owners.describe("2001:db8::1") is owners.describe("evil.example") is None
    paths[0].write_bytes(b"not a database")
    with pytest.raises(OddflowError, match="not an MMDB file"):
        Owners(paths)
