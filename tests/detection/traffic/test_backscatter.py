"""Replies to packets that someone sent in our name are no scan, whichever sensor logs them."""

import numpy as np
import polars as pl
import pytest

from benchmarks.readers.log_writers import WRITERS, made_up_flows
from oddflow import scan

OURS = "198.51.100.7"
SENSORS = ["zeek_json", "suricata", "nfdump_old", "nfdump_new", "aws", "argus"]
USUAL = made_up_flows(2000).filter(state="SF")


def replies(count, n_servers, seconds):
    """Give lone SYN-ACKs from web servers, with our host as the client that sent nothing."""
    rng, flows = np.random.default_rng(0), made_up_flows(count, seed=1)
    servers = [f"203.0.{n // 250}.{n % 250 + 1}" for n in rng.integers(0, n_servers, count)]
    late = pl.duration(milliseconds=pl.Series(rng.integers(0, seconds * 1000, count)))
    return flows.with_columns(
        start=pl.col("start").min() + late,
        src_ip=pl.lit(OURS), src_port=pl.Series(rng.integers(1024, 65536, count)),
        dst_ip=pl.Series(servers), dst_port=80, protocol=pl.lit("tcp"), service=None, duration=0.0,
        src_packets=0, src_bytes=0, dst_packets=1, dst_bytes=44, state=pl.lit("RSTRH"),
    ).cast(flows.schema)  # fmt: skip


def swapped(flows):
    other = {"src": "dst", "dst": "src"}
    ends = flows.drop("dst_name").rename(lambda name: other.get(name[:3], name[:3]) + name[3:])
    return flows.with_columns(ends)


def incidents(tmp_path, sensor, flows, change=str):
    if sensor == "suricata":  # It takes the first sender for the client, and tracks no flags.
        flows = swapped(flows).with_columns(state=pl.lit(None, pl.String))
    text, usual = (WRITERS[sensor](each) for each in (flows, USUAL))
    (tmp_path / "usual").write_text(usual)
    if sensor == "zeek_json":
        rows = pl.read_ndjson(text.encode()).drop("local_orig", "local_resp")
        text = rows.with_columns(history=pl.lit("^h")).write_ndjson()
    (tmp_path / "log").write_text(change(text))
    return scan(tmp_path, local_networks=[OURS])


@pytest.mark.parametrize("n_servers", [1, 300])
@pytest.mark.parametrize("sensor", SENSORS)
def test_it_is_neither_their_scan_nor_our_sweep(tmp_path, sensor, n_servers):
    assert list(incidents(tmp_path, sensor, replies(400, n_servers, 20_000))) == []


@pytest.mark.parametrize("sensor", ["nfdump_old", "nfdump_new"])
def test_nor_are_lone_resets(tmp_path, sensor):
    resets = replies(400, 300, 20_000).with_columns(pl.col("dst_bytes") - 4)
    found = incidents(tmp_path, sensor, resets, lambda text: text.replace("A.RS.", "A.R.."))
    assert list(found) == []


@pytest.mark.parametrize("ours", [OURS, "10.9.9.9"])
def test_nor_are_the_lone_resets_that_zeek_logs(tmp_path, ours):
    resets = replies(400, 300, 20_000).with_columns(pl.col("dst_bytes") - 4, src_ip=pl.lit(ours))
    found = incidents(tmp_path, "zeek_json", resets, lambda text: text.replace("^h", "^r"))
    assert list(found) == []


def test_an_ack_scan_is_still_a_scan():
    probes = swapped(replies(400, 1, 60)).with_columns(src_port=40_000, dst_packets=1, dst_bytes=40)
    assert [each.kind for each in scan(probes, local_networks=[OURS])] == ["port-scan"]


def test_nor_is_it_when_a_firewall_blocks_it(tmp_path):
    flows = replies(400, 1, 20_000)
    found = incidents(tmp_path, "aws", flows, lambda text: text.replace("ACCEPT", "REJECT"))
    assert list(found) == []


@pytest.mark.parametrize("sensor", SENSORS)
def test_a_reflected_flood_is_still_a_flood(tmp_path, sensor):
    found = incidents(tmp_path, sensor, replies(8000, 500, 120))
    assert [(each.kind, each.dst_ip) for each in found] == [("flood", OURS)]


def test_a_scan_from_a_servers_port_is_still_a_scan(tmp_path):
    probes = swapped(replies(400, 1, 60)).with_columns(state=pl.lit("S0"))
    assert [each.kind for each in incidents(tmp_path, "nfdump_old", probes)] == ["port-scan"]
