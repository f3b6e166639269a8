import ipaddress
import random
from dataclasses import replace
from datetime import timedelta

import pytest

from oddflow.errors import OddflowError
from oddflow.pivots.selection import Selection, incident_records
from oddflow.pivots.subjects import Subject
from oddflow.readers.records import FLOW, LOOKUP, REQUEST
from tests.records import NOON, records, row
from tests.report import incidents


def ids(frame):
    return sorted(frame.collect()["flow_id"])


@pytest.mark.parametrize(
    ("text", "value"),
    [("2001:DB8:0::1", "2001:db8::1"), ("10.0.0.7/24", "10.0.0.0/24"), ("10.0.0.1:443", "10.0.0.1"),
     ("*.Evil[.]example.", "evil.example"), ("http://10.0.0.1/a", "10.0.0.1"), ("", None),
     ("0123456789abcdef", None), ("10.0.0.300", None), ("a\udcff.example", None)],
)  # fmt: skip
def test_a_subject_is_read_as_it_is_pasted(text, value):
    assert getattr(Subject.parse(text), "value", None) == value


@pytest.mark.parametrize("length", [0, 7, 8, 12, 23, 24, 27, 31])
def test_a_network_covers_its_edges_and_nothing_beyond(length):
    network = ipaddress.ip_network(f"172.20.9.77/{length}", False)
    subject, (first, last) = Subject.parse(str(network)), (network[0], network[-1])
    assert all(subject.covers(str(edge)) for edge in (first, last))
    beyond = [str(first - 1), str(last + 1)] if length else []
    assert not subject.covers(*beyond, f"{first}.example", None)


def test_a_host_and_a_name_are_not_mixed_up():
    with pytest.raises(OddflowError, match="use --name"):
        Subject.host("evil.example")
    with pytest.raises(OddflowError, match="use --host"):
        Subject.name("10.0.0.1")
    assert Subject.name("WPAD").value == "wpad"


@pytest.mark.parametrize("seed", range(5))
def test_a_selection_is_what_a_loop_would_pick(seed):
    rng = random.Random(seed)
    hosts = ["10.0.0.1", "10.0.0.10", "10.0.1.1", "2001:db8::1"]
    names = [None, "evil.example", "a.evil.example", "notevil.example"]
    rows = [
        row(second=rng.randrange(99), flow_id=f"{n}", duration=rng.randrange(30),
            src_ip=rng.choice(hosts), dst_ip=rng.choice(hosts), dst_name=rng.choice(names),
            src_port=rng.choice([53, 5353]), dst_port=rng.choice([53, 80, 443]))
        for n in range(400)
    ]  # fmt: skip
    network = ipaddress.ip_network(rng.choice(["10.0.0.1", "10.0.0.0/24", "2001:db8::/32"]))
    since, until = NOON + timedelta(seconds=40), NOON + timedelta(seconds=70)
    selection = Selection(
        hosts=(Subject.host(str(network)),), names=(Subject.name("evil.example"),),
        ports=(53, 80), since=since, until=until,
    )  # fmt: skip
    expected = [
        flow["flow_id"]
        for _, flow in rows
        if any(ipaddress.ip_address(flow[end]) in network for end in ("src_ip", "dst_ip"))
        and flow["dst_name"] in names[1:3]
        and {flow["src_port"], flow["dst_port"]} & {53, 80}
        and flow["start"] + timedelta(seconds=flow["duration"]) >= since
        and flow["start"] < until
    ]
    assert ids(selection.flows(records(*rows).scan)) == sorted(expected) != []


def test_a_name_selects_the_flows_that_looked_it_up():
    logs = records(
        row(flow_id="asks", dst_port=53),
        row(flow_id="other", dst_port=53),
        row(LOOKUP, flow_id="asks", query="x.evil.example"),
    )
    assert ids(Selection(names=(Subject.name("evil.example"),)).flows(logs.scan)) == ["asks"]


def incident(**changes):
    sample = replace(incidents.FLOW, dst_name=changes.get("dst_name"))
    return incidents.incident(start=NOON, end=NOON + timedelta(hours=1), flows=(sample,), **changes)


def test_an_incident_has_the_records_between_its_ends_in_its_time():
    logs = records(
        row(flow_id="own", dst_name="evil.example"),
        row(flow_id="same address", dst_name="good.example"),
        row(flow_id="late", dst_name="evil.example", second=9_000),
        row(flow_id="other host", dst_name="evil.example", src_ip="10.0.0.2"),
        row(flow_id="other port", dst_name="evil.example", dst_port=80),
        row(flow_id="other server", dst_ip="198.51.100.1"),
        row(flow_id="inside", dst_ip="10.0.0.9"),
        row(flow_id="asks", dst_ip="10.0.0.53", dst_port=53),
        row(LOOKUP, flow_id="asks", query="a.evil.example", second=1),
        row(LOOKUP, flow_id="idle", query="good.example"),
        row(REQUEST, flow_id="own", host="evil.example"),
    )
    beacon = incident(dst_name="evil.example")
    found = [ids(incident_records(logs.scan, beacon, type_)) for type_ in (FLOW, LOOKUP, REQUEST)]
    assert found == [["own"], ["asks"], ["own"]]
    assert ids(incident_records(logs.scan, replace(beacon, kind="dns-tunnel"), FLOW)) == ["asks"]
    sweep = incident(kind="sweep", dst_ip=None, destination_count=50)
    assert ids(incident_records(logs.scan, sweep, FLOW)) == ["other server", "own", "same address"]


def test_a_look_up_finds_its_flow_under_another_sensors_id():
    asks = {"dst_ip": "10.0.0.53", "dst_port": 53}
    logs = records(
        row(flow_id="kept", **asks),
        row(flow_id="same port later", second=900, **asks),
        row(LOOKUP, flow_id="merged away", query="x.evil.example", **asks),
    )
    assert ids(Selection(names=(Subject.name("evil.example"),)).flows(logs.scan)) == ["kept"]
    tunnel = incident(dst_name="evil.example", kind="dns-tunnel")
    assert ids(incident_records(logs.scan, tunnel, FLOW)) == ["kept"]
