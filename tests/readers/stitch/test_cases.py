"""Small logs that real sensors write, each with its one right reading."""

import json
import re
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

from oddflow import OddflowError, read_flows
from oddflow.readers.logs.parser import LogParser
from oddflow.readers.logs.whole import read_logs
from oddflow.readers.records import FLOW

CASES = Path(__file__).with_name("cases")
ENDS = {"src_ip": "10.0.0.5", "dst_ip": "192.0.2.9"}
USUAL = ENDS | {"src_bytes": 1020, "dst_bytes": 4416}
CAPTURED = {"dst_ip": "192.0.2.9", "dst_port": 443, "src_bytes": 260, "dst_bytes": 320}
ASA = {"src_bytes": 3500, "dst_bytes": 1200, "duration": 120}

RIGHT = {
    "aws_nat_default.log": [{"src_ip": "10.0.1.5", "dst_ip": "203.0.113.5", "src_bytes": 1000}],
    "aws_nacl_reply_rejected.log": [{"src_packets": 4, "dst_packets": 0, "state": "S0"}],
    "argus_netflow.csv": [USUAL],
    "nfdump_two_exporters.csv": [USUAL],
    "nfcapd.inout": [USUAL],
    "nfcapd.asa": [ASA | {"src_packets": 14, "dst_packets": 7}],
    "nfcapd.asa_nopackets": [ASA | {"src_packets": None, "dst_packets": None, "state": None}],
    "nfcapd.subsecond": [{"duration": 2.8}, {"duration": 0.75}],
    "nfcapd.notime": [{"start": datetime(2027, 1, 2, 14, 35, 35, 600_000, UTC)}],
    "suri_rawip.json": [{"src_bytes": 60}, {"src_bytes": 60, "dst_bytes": 40}],
    "zeek_icmp_flip.log": [ENDS | {"src_port": 8, "src_packets": 29}],
    "zeek_open": [{"flow_id": "Copen", "duration": 7200, "src_bytes": 12000}, USUAL],
    "two_snaplens.pcapng": [CAPTURED, CAPTURED],
    "tso.pcap": [{"src_packets": 4, "src_bytes": 20160}],
    "qinq.pcap": [CAPTURED],
    "vxlan.pcap": [CAPTURED, CAPTURED],
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_case_is_read_right(name):
    if name.startswith("nfcapd") and not shutil.which("nfdump"):
        pytest.skip("needs nfdump")
    if ".pcap" in name:
        pytest.importorskip("nfstream")
    found = read_flows(CASES / name).to_dicts()
    for flow, right in zip(found, RIGHT[name], strict=True):
        assert {column: flow[column] for column in right} == right


@pytest.mark.skipif(not shutil.which("nfdump"), reason="needs nfdump")
@pytest.mark.parametrize(("layout", "duration"), [("csv", None), ("json", 120)])
@pytest.mark.parametrize("name", ["nfcapd.asa", "nfcapd.asa_nopackets"])
def test_a_firewalls_events_count_once_as_nfdump_prints_them(saved, name, layout, duration):
    printed = subprocess.check_output(["nfdump", "-r", CASES / name, "-o", layout])
    found = read_flows(saved(printed)).select("src_bytes", "dst_bytes", "duration")
    assert found.rows() == [(3500, 1200, duration)]


def test_a_log_of_zeeks_with_a_path_is_not_its_conn_log(saved):
    header = "#path\tsmb_mapping\n#fields\tts\tuid\tid.orig_h\tid.orig_p\tid.resp_h\tpath\n"
    with pytest.raises(OddflowError, match="smb_mapping"):
        read_flows(saved(header + "1700000000.1\tC1\t10.0.0.5\t50000\t10.0.0.9\t-\n"))


def test_raw_ip_is_remembered_from_batch_to_batch():
    small, parser = (CASES / "suri_rawip.json").read_bytes(), LogParser("eve")
    parser.feed(small)
    resumed = LogParser("eve", state=json.loads(json.dumps(parser.state())))
    large = re.sub(rb'(bytes_to[a-z]+": ?)[1-9][0-9]', rb"\g<1>900", small)
    assert resumed.feed(large)[FLOW]["src_bytes"].to_list() == [900, 900]
    assert LogParser("eve").feed(large)[FLOW]["src_bytes"].to_list() == [886, 886]


def zeek_row(history, state, packets, ports=(50000, 80), protocol="tcp"):
    row = {"ts": 1.7e9, "uid": "C1", "proto": protocol, "conn_state": state, "history": history}
    row |= {"id.orig_h": "10.0.0.5", "id.resp_h": "192.0.2.9"}
    row |= {"id.orig_p": ports[0], "id.resp_p": ports[1]}
    for side, count in zip(("orig", "resp"), packets, strict=True):
        row |= {f"{side}_pkts": count, f"{side}_ip_bytes": 100 * count}
    return pl.DataFrame([row])


@pytest.mark.parametrize(
    ("row", "right"),
    [
        pytest.param(("^hR", "RSTO", (1, 2)), ("192.0.2.9", 2, 1, "SHR"), id="backscatter"),
        pytest.param(("^h", "OTH", (0, 1)), ("192.0.2.9", 1, 0, "SHR"), id="ignored backscatter"),
        pytest.param(("^r", "RSTRH", (0, 1)), ("10.0.0.5", None, 1, "RSTRH"), id="a late reset"),
        pytest.param(("^hadf", "SHR", (0, 5)), ("10.0.0.5", None, 5, "SHR"), id="bad checksums"),
        pytest.param(("^ha", "OTH", (0, 8)), ("10.0.0.5", None, 8, "OTH"), id="an upload, unseen"),
        pytest.param(("Sc", "S0", (1, 0)), ("10.0.0.5", 1, None, "S0"), id="the server's are bad"),
        pytest.param(
            ("^d", "SHR", (0, 1), (50000, 53), "udp"), ("10.0.0.5", None, 1, "SHR"), id="a look-up"
        ),
        pytest.param(
            ("DdAR", "RSTO", (5, 3), (9200, 50000)), ("192.0.2.9", 3, 5, "RSTR"), id="mid-stream"
        ),
        pytest.param(
            ("Ar", "RSTR", (1, 1), (9200, 50000)), ("10.0.0.5", 1, 1, "RSTR"), id="an ACK scan"
        ),
    ],
)
def test_what_zeek_only_guessed_is_put_right(row, right):
    found = read_flows(zeek_row(*row)).select("src_ip", "src_packets", "dst_packets", "state")
    assert found.rows() == [right]


def test_sampling_that_nfcapd_scaled_is_seen_and_leaves_replies_open(saved):
    def log(rate):
        rows = [
            f"2025-03-04 10:00:00.100,1.5,6,10.0.0.5,{50000 + n},192.0.2.9,443,"
            f"{rate * (1 + n % 3)},{rate * (100 + n)}"
            for n in range(30)
        ]
        header = "firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes"
        flows, _ = read_logs(saved("\n".join([header, *rows])))
        return set(flows.select("sample_rate", "dst_bytes").rows())

    assert log(1000) == {(1000, None)}
    assert log(1) == {(None, 0)}


def test_replies_to_an_offices_public_address_find_their_requests(public_data):
    flows = read_flows(public_data / "sensors/nfdump/nat-office.csv.gz")
    public = flows.filter(pl.any_horizontal(pl.col("src_ip", "dst_ip") == "217.15.20.194"))
    assert len(public) < len(flows) / 500
