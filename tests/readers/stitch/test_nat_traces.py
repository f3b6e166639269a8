"""Both sides of NAT are found in a log of any size, and chance matches are not taken for them."""

import numpy as np
import polars as pl
import pytest

from oddflow import read_flows, scan
from oddflow.readers.logs.whole import read_records
from oddflow.readers.records import FLOW
from oddflow.readers.stitch.nat import traces
from oddflow.readers.stitch.nat.traces import has_both_views


def flows(count, *, start=1.7e9, seconds=3600, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "start": start + np.sort(rng.random(count)) * seconds,
            "duration": rng.random(count),
            "src_ip": [f"10.0.0.{n}" for n in rng.integers(1, 200, count)],
            "dst_ip": [f"192.0.2.{n}" for n in rng.integers(1, 200, count)],
            "src_port": rng.permutation(count) + 2000,
            "src_bytes": rng.integers(100, 10**5, count),
            "dst_bytes": rng.integers(100, 10**6, count),
        }
    ).with_columns(dst_port=443, protocol=pl.lit("tcp"), state=pl.lit("SF"))


@pytest.mark.parametrize("start", [1.7e9, 1.7e9 + 45, 1.7e9 + 90])
@pytest.mark.parametrize("port", [pl.col("src_port"), pl.col("src_port").reverse()])
def test_half_a_busy_minute_on_both_sides_counts_once(start, port):
    inner = flows(30_000, start=start, seconds=30)
    outer = inner.with_columns(port, src_ip=pl.lit("198.51.100.1"))
    found = read_flows([inner, outer])
    assert (len(found), found["src_bytes"].sum()) == (len(inner), inner["src_bytes"].sum())


@pytest.mark.parametrize(("addresses", "expected"), [(100, False), (1, True)])
def test_matches_must_gather_on_one_public_address(addresses, expected):
    inner = flows(2000)
    number = (pl.int_range(pl.len()) % addresses + 1).cast(pl.String)
    alike = inner.head(100).with_columns(src_ip="198.51.100." + number)
    log = pl.concat(read_records(each)[0][FLOW] for each in (inner, alike))
    assert has_both_views(log) is expected


@pytest.mark.parametrize("limit", [None, "MOST_GATHERED", "MOST_ALIKE"])
@pytest.mark.parametrize("public", [10, 40_000])
def test_a_router_with_few_flows_is_found_in_a_large_log(monkeypatch, public, limit):
    if limit:
        monkeypatch.setattr(traces, limit, 5)
    inner = flows(30_000)
    others = flows(public, seed=1).with_columns(pl.col("src_ip").str.replace("10.0.0", "203.0.113"))
    outer = inner.sample(8, seed=0).with_columns(
        pl.col("start") + 1.9, src_ip=pl.lit("198.51.100.1")
    )
    log = pl.concat([inner, others, outer, flows(30_000, seed=2)])
    assert len(read_flows(log)) == scan(log).logs.flow_count == len(log) - len(outer)
