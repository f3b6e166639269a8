"""A connection is one flow on either side of a router or a gateway, and on both."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from oddflow import read_flows, scan
from oddflow.detection.traffic import partitions
from oddflow.engine.runners import Runner
from oddflow.engine.spill import load
from oddflow.readers.logs import inputs
from oddflow.readers.logs.whole import in_order, read_records
from oddflow.readers.records import FLOW, LOOKUP
from oddflow.readers.stitch.pipeline import merge_records
from tests.readers.stitch.made_up import (
    SEEDS,
    TRUTH,
    assert_same,
    connections,
    in_pieces,
    logged,
    one_way,
    shuffled,
    with_failures,
)

PUBLIC, GATEWAY = "198.51.100.1", "10.0.0.220"
KEPT_PORT = {"src_ip": pl.lit(PUBLIC)}
NEW_PORT = KEPT_PORT | {"src_port": pl.col("src_port") + 5000}


def aws(flows, interface):
    return one_way(flows).select(
        **{"interface-id": pl.lit(interface)},
        start=pl.col("start").cast(pl.Int64),
        end=(pl.col("start") + pl.col("duration")).cast(pl.Int64),
        **dict(zip(("srcaddr", "srcport", "dstaddr", "dstport"), TRUTH[:4], strict=True)),
        protocol="protocol",
        packets="packets",
        bytes="bytes",
    )


def lossy(flows):
    """Make every other connection lose a few packets."""
    counts = pl.col("^.*_(packets|bytes)$")
    return flows.with_columns(counts - counts // 100 * (pl.col("src_port") % 2))


def gateways_log(flows, *, with_packet_addresses=False, onward=lambda flows: flows):
    inner = aws(flows.with_columns(dst_ip=pl.lit(GATEWAY)), "eni-nat")
    outer = aws(onward(flows).with_columns(**NEW_PORT | {"src_ip": pl.lit(GATEWAY)}), "eni-nat")
    if with_packet_addresses:
        true = aws(flows, "").select(pl.col("srcaddr", "dstaddr").name.prefix("pkt-"))
        inner = inner.hstack(true)
    return pl.concat([inner, outer], how="diagonal")


NETWORKS = {
    "two exporters": lambda f: [one_way(f), one_way(f.with_columns(pl.col("start") + 0.003))],
    "other timeouts": lambda f: [one_way(f), one_way(in_pieces(f.filter(duration=900), 3))],
    "NAT": lambda f: [one_way(f, KEPT_PORT)],
    "NAT that changes ports": lambda f: [one_way(f, NEW_PORT)],
    "both sides of NAT": lambda f: [one_way(f), one_way(f.with_columns(**NEW_PORT))],
    "a gateway and its clients": lambda f: [aws(f, "eni-host"), gateways_log(f)],
    "a gateway alone": lambda f: [gateways_log(f)],
    "packets' addresses": lambda f: [gateways_log(f, with_packet_addresses=True)],
    "a lossy gateway": lambda f: [aws(f, "eni-host"), gateways_log(f, onward=lossy)],
    "a lossy way to it": lambda f: [aws(f, "eni-host"), gateways_log(lossy(f))],
    "a lossy gateway alone": lambda f: [gateways_log(f, onward=lossy)],
    "a lossy, named one": lambda f: [gateways_log(f, with_packet_addresses=True, onward=lossy)],
}


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("seed", SEEDS)
def test_one_way_records_give_each_connection_once(seed, network):
    truth = connections(seed, pause=[400])
    assert_same(read_flows(shuffled(pl.concat(NETWORKS[network](truth)), seed, 2)), truth)


def test_a_known_gateways_legs_need_no_data():
    flows = connections(0, pause=[400])
    truth = flows.with_columns(
        protocol=pl.when(pl.col("src_port") % 3 == 0).then(pl.lit("udp")).otherwise("protocol")
    )
    assert_same(read_flows(gateways_log(truth)), truth)


def test_hosts_that_only_do_alike_are_not_taken_for_a_gateway():
    one = connections(0).head(1)
    alike = pl.concat(one.with_columns(src_ip=pl.lit(f"10.0.0.{n}")) for n in range(1, 9))
    assert_same(read_flows(aws(alike, "eni-shared")), alike)
    assert_same(read_flows(one_way(alike)), alike)


@pytest.mark.parametrize("outside", [KEPT_PORT, NEW_PORT])
@pytest.mark.parametrize("late", [0.001, 1.2])
def test_two_way_sensors_may_sit_on_both_sides_of_nat(outside, late):
    truth = with_failures(0)
    outer = logged(lossy(truth).with_columns(**outside), "b", late=late)
    assert_same(read_flows([logged(truth, "a"), outer]), truth)
    assert_same(
        read_flows([logged(lossy(truth), "a"), logged(truth, "b").with_columns(**outside)]), truth
    )


def test_a_forwarded_port_gives_the_private_server():
    truth = with_failures(0).with_columns(
        pl.col("src_ip").str.replace("10.0.0", "203.0.113"),
        pl.col("dst_ip").str.replace("192", "10"),
    )
    outer = truth.with_columns(dst_ip=pl.lit(PUBLIC), dst_port=pl.col("dst_port") + 8000)
    assert_same(read_flows([logged(truth, "a"), logged(outer, "b", late=0.3)]), truth)


def test_a_public_host_that_sometimes_does_as_a_private_one_is_no_router():
    private, public = connections(0), connections(1).with_columns(**KEPT_PORT)
    truth = pl.concat([private, public, private.head(4).with_columns(**NEW_PORT)])
    assert_same(read_flows(logged(truth, "a")), truth)


@pytest.mark.parametrize("inner_lookups", [True, False])
def test_a_scan_sees_no_router_beside_its_clients(saved, monkeypatch, inner_lookups):
    def log(flows, lookups):
        names = {"start": "ts", "flow_id": "uid", "src_ip": "id.orig_h", "src_port": "id.orig_p"}
        names |= {"dst_ip": "id.resp_h", "dst_port": "id.resp_p"}
        rows = flows.select(*names, query=pl.lit("a.example")).rename(names)
        return [flows, *[saved(rows.write_ndjson(), flows["flow_id"][0])] * lookups]

    truth = connections(0, pause=[100])
    logs = log(logged(truth, "a"), inner_lookups)
    logs += log(logged(truth.with_columns(**NEW_PORT), "b", late=0.2), True)
    monkeypatch.setattr(partitions, "_bucket_count", lambda splits: 3)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 1)
    found = scan(logs).logs
    assert (found.flow_count, found.record_counts["lookup"]) == (len(truth), len(truth))
    assert PUBLIC not in read_records(logs)[0][LOOKUP]["src_ip"]


def test_partitions_give_what_the_whole_does(monkeypatch, tmp_path):
    logs = [
        log
        for number, network in enumerate(NETWORKS.values())
        for log in network(connections(number).with_columns(pl.col("start") + 500 * number))
    ] + [logged(connections(0), "a"), logged(connections(0), "b", late=0.5)]
    monkeypatch.setattr(partitions, "_bucket_count", lambda splits: 3)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 1)
    shards = partitions.partition(inputs.plan_inputs(logs), Runner(tmp_path, None)).partitions
    assert len(shards) > 1
    flows = pl.concat(merge_records(load(*shard[FLOW]))[0] for shard in shards)
    assert_frame_equal(in_order(flows), read_flows(logs))
