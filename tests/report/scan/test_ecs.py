import gzip
import json
import re
import socket
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow.detection.results import SampleFlow
from oddflow.readers.logs.whole import read_flows
from oddflow.report.scan.community_id import community_id
from oddflow.report.scan.ecs import ecs_event, ecs_lines
from tests.report.incidents import FLOW, HOSTILE, START, hostile_incident, incident

ports = st.integers(0, 65_535)


def test_an_alert_has_the_types_of_the_schema():
    alert = json.loads(ecs_lines([incident()]))
    again = ecs_event(incident())
    times = [datetime.fromisoformat(each["event"].pop("created")) for each in (alert, again)]
    assert alert == again
    assert timedelta(0) <= datetime.now(UTC) - times[0] < timedelta(minutes=1)
    assert datetime.fromisoformat(alert["@timestamp"]) == START
    assert alert["event"]["duration"] == 2 * 3600 * 10**9
    assert alert["event"]["severity"] == 73
    assert alert["event"]["category"] == ["intrusion_detection", "network"]
    assert alert["destination"] == {"ip": "203.0.113.9", "port": 443, "bytes": 96_000}
    assert alert["network"]["iana_number"] == "6"
    assert alert["threat"]["technique"]["id"] == ["T1071"]
    assert alert["oddflow"]["flows"][0]["community_id"] == community_id(FLOW)


def test_the_message_stands_alone_and_the_sensor_is_named(monkeypatch):
    assert ecs_event(incident())["observer"]["name"] == socket.gethostname()
    monkeypatch.setenv("ODDFLOW_SENSOR", "branch-7")
    alert = ecs_event(incident(src_name="front-desk"))
    assert alert["observer"]["name"] == "branch-7"
    assert alert["message"] == (
        "beacon from 10.0.0.1 (front-desk) to 203.0.113.9:443/tcp, high, 24 flows from "
        f"2018-05-01 12:00:00 UTC: {alert['event']['reason']}"
    )


def test_a_subtechnique_sits_under_its_technique():
    technique = ecs_event(incident(kind="password-spraying"))["threat"]["technique"]
    assert (technique["id"], technique["subtechnique"]["id"]) == (["T1110"], ["T1110.003"])


def test_an_incident_with_many_sources_names_one():
    alert = ecs_event(incident(src_ip=None, source_count=300))
    assert (alert["source"]["ip"], alert["oddflow"]["source_count"]) == ("192.0.2.1", 300)


def test_what_is_unknown_is_left_out():
    unknown = dict.fromkeys(["dst_ip", "dst_port", "dst_bytes", "protocol", "service"])
    alert = ecs_event(incident(kind="unusual", behavior={"gap": float("nan")}, **unknown))
    assert not {"destination", "threat"} & set(alert)
    assert "null" not in json.dumps(alert, allow_nan=False)


def test_hostile_text_stays_text_and_out_of_address_fields():
    line = ecs_lines([hostile_incident()])
    assert line[:-1].isprintable()
    alert = json.loads(line)
    assert alert["oddflow"]["flow_ids"][0] == HOSTILE
    assert "ip" not in alert["source"]


@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.parametrize("protocol", ["tcp", "udp", "sctp", "icmp", "gre"])
@given(data=st.data())
def test_community_ids_agree_with_the_reference_package(version, protocol, data):
    reference = pytest.importorskip("communityid")
    source, destination = (str(data.draw(st.ip_addresses(v=version))) for _ in range(2))
    types = st.integers(0, 19) if version == 4 else st.integers(127, 146)
    first, second = data.draw(
        st.tuples(*((types, st.integers(0, 5)) if protocol == "icmp" else (ports, ports)))
    )
    number = {"tcp": 6, "udp": 17, "sctp": 132, "gre": 47, "icmp": 1 if version == 4 else 58}[
        protocol
    ]
    its_ports = () if protocol == "gre" else (first, second)
    expected = reference.CommunityID().calc(
        reference.FlowTuple(number, source, destination, *its_ports)
    )
    flow = replace(
        FLOW, src_ip=source, dst_ip=destination, src_port=first, dst_port=second, protocol=protocol
    )
    assert community_id(flow) == expected


@pytest.mark.parametrize(
    "change", [{"src_port": None}, {"dst_port": 70_000}, {"protocol": "odd"}, {"dst_ip": "::1"}]
)
def test_a_flow_without_a_whole_five_tuple_has_no_community_id(change):
    assert community_id(replace(FLOW, **change)) is None


def test_community_ids_agree_with_a_sensors_own(public_data):
    log = public_data / "sensors/same-capture/zeek.conn.log.gz"
    recorded = re.findall(r"\b1:\S{27}=", gzip.decompress(log.read_bytes()).decode())
    ours = [community_id(SampleFlow(*row)) for row in read_flows(log).iter_rows()]
    assert sorted(ours) == sorted(recorded)
