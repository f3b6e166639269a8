"""Only a sample of a large log decides whether its flows are followed through NAT."""

import numpy as np
import polars as pl
import pytest

from oddflow import read_flows
from oddflow.readers.stitch.nat.views import Traces, may_have_both_views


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
    traces = [Traces.of(read_flows(each)) for each in (inner, alike)]
    assert may_have_both_views(traces) is expected
