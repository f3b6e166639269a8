import ipaddress
from collections import defaultdict

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow.detection.space.placement import Traffic
from oddflow.engine.runners import open_runner
from oddflow.kernels.groups import Groups
from oddflow.net.addresses import is_local, is_within, parse_networks
from oddflow.readers.logs.inputs import plan_inputs


def conversations(starts, **columns):
    plain = {"src_ip": "10.0.0.1", "dst_ip": "203.0.113.1", "dst_port": 443, "protocol": "tcp"}
    times = (1.7e15 + np.asarray(starts) * 1e6).astype(np.int64)
    frame = pl.DataFrame(
        {"start": times, "flow_id": list(map(str, range(len(times))))} | plain | columns
    )
    with open_runner(None, None) as runner:
        return (
            Traffic.read(plan_inputs(frame.cast({"start": pl.Datetime("us", "UTC")})), (), runner)
            .partitions[0]
            .conversations()
        )


@given(st.lists(st.sampled_from([0, 1, 2**32, 2**63, 2**64 - 1]) | st.integers(0, 2**64 - 1)))
def test_groups_are_those_of_a_dictionary(keys):
    numbers = {}
    expected = [numbers.setdefault(key, len(numbers)) for key in keys]
    assert Groups(pl.Series(keys, dtype=pl.UInt64)).of_row.tolist() == expected


FLOW = st.tuples(
    st.integers(0, 100).map(lambda n: 1800 * n), st.integers(1, 3), st.integers(0, 999)
)


@given(st.lists(FLOW, min_size=1, max_size=60))
def test_peaks_are_those_of_every_window(flows):
    starts, ports, sizes = map(list, zip(*flows, strict=True))
    by_port = defaultdict(list)
    for start, port, size in flows:
        by_port[port].append((start, size))
    for row in conversations(starts, dst_port=ports, src_bytes=sizes).iter_rows(named=True):
        own = by_port[row["dst_port"]]
        hours = [sum(0 <= time - start < 3600 for time, _ in own) for start, _ in own]
        days = [sum(size for time, size in own if 0 <= time - start < 86_400) for start, _ in own]
        assert (row["hourly_flows"], row["daily_sent"]) == (max(hours), max(days))


def test_a_rhythm_survives_jitter_retries_and_a_night_off():
    rng = np.random.default_rng(0)
    gaps = 300 * rng.uniform(0.8, 1.2, 100)
    gaps[50] = 14 * 3600
    beats = np.cumsum(gaps)
    row = conversations(np.concatenate([beats, beats + 1, beats + 3])).row(0, named=True)
    assert row["regularity"] > 0.9
    assert row["interval"] == pytest.approx(300, rel=0.05)
    assert row["jitter"] == pytest.approx(35, rel=0.2)


@pytest.mark.parametrize("count", [10, 100, 5_000])
def test_random_arrivals_have_no_rhythm(count):
    starts = np.random.default_rng(count).exponential(60, (20, count)).cumsum(axis=1)
    found = conversations(starts.ravel(), dst_port=np.repeat(np.arange(1, 21), count))
    assert found["regularity"].max() < 0.45


@given(st.lists(st.ip_addresses(), min_size=1), st.integers(0, 32))
def test_networks_hold_what_the_standard_library_says(addresses, prefix):
    networks = parse_networks([f"{addresses[0]}/{prefix}"])
    texts = pl.lit(pl.Series([*map(str, addresses), "aa:bb:cc:dd:ee:ff"]))
    expected = [*(address in networks[0] for address in addresses), False]
    assert pl.select(is_within(texts, networks)).to_series().to_list() == expected


@pytest.mark.parametrize(
    "network", ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"]
)
def test_private_ranges_are_local_to_their_edges(network):
    first, last = ipaddress.ip_network(network)[0], ipaddress.ip_network(network)[-1]
    edges = pl.lit(pl.Series([str(first - 1), str(first), str(last), str(last + 1)]))
    assert pl.select(is_local(edges, ())).to_series().to_list() == [False, True, True, False]
