"""The office's look-ups, handshakes, requests and leases agree with its flows."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks.recorded.zeek_tables import read_logs
from oddflow.readers.records import FLOW, HANDSHAKE, LEASE, LOOKUP, REQUEST
from oddflow.synthetic.example import example
from oddflow.synthetic.malware import Malware
from oddflow.synthetic.office import FILES, MONDAY, Office
from oddflow.synthetic.sensor import EXECUTABLE, PROXY, RESOLVER
from oddflow.synthetic.zeek import write_zeek_logs, zeek_logs

ENDS = ["flow_id", "src_ip", "src_port", "dst_ip", "dst_port"]
OFFICE = Office(n_workstations=6)
HOST, CLIENT = "10.1.0.20", OFFICE.proxy_clients[0]


@pytest.fixture(scope="module")
def day():
    return example().tuesday


def malware(address=HOST):
    return Malware(address, MONDAY, np.random.default_rng(0))


def test_the_seed_decides_the_logs():
    first, again = (zeek_logs(OFFICE.records(MONDAY, hours=12)) for _ in range(2))
    assert first == again
    assert set(first) == {"conn.log", "dns.log", "ssl.log", "http.log", "dhcp.log"}


def test_names_change_only_flows_to_the_resolver_and_through_the_proxy():
    bare = OFFICE.flows(MONDAY, hours=12).filter(pl.col("dst_port") != 53)
    named = OFFICE.records(MONDAY, hours=12)[FLOW].filter(
        pl.col("flow_id").is_in(bare["flow_id"].implode())
    )
    assert len(named) == len(bare)
    assert set(named.filter(dst_ip=PROXY)["src_ip"]) == set(OFFICE.proxy_clients)
    direct = named.filter(pl.col("dst_ip") != PROXY).select(bare.columns).cast(bare.schema)
    assert direct.join(bare, bare.columns, "anti", nulls_equal=True).is_empty()


@pytest.mark.parametrize("type_", [LOOKUP, HANDSHAKE, REQUEST], ids=lambda each: each.name)
def test_each_record_lies_within_its_flow(day, type_):
    both = day[type_].join(day[FLOW], ENDS, suffix="_of_flow")
    delay = (pl.col("start") - pl.col("start_of_flow")).dt.total_microseconds() / 1e6
    assert len(both.filter(delay.is_between(0, pl.col("duration")))) == len(day[type_]) > 1_000


def test_a_host_looks_a_name_up_before_it_connects(day):
    answers = day[LOOKUP].select(
        "src_ip", asked="start", server_name="query", dst_ip=pl.col("answers").list.first()
    )
    direct = day[HANDSHAKE].filter(
        pl.col("src_ip").str.starts_with("10."),
        pl.col("dst_ip") != PROXY,
        pl.col("server_name").is_not_null(),
        pl.col("start").dt.hour() > 0,
    )
    explained = direct.join(answers, ["src_ip", "server_name", "dst_ip"])
    assert set(explained.filter(pl.col("asked") < pl.col("start"))["flow_id"]) == set(
        direct["flow_id"]
    )


def test_every_name_is_reserved_and_every_workstation_has_one(day):
    names = pl.concat([day[LOOKUP]["query"], day[HANDSHAKE]["server_name"], day[REQUEST]["host"]])
    assert names.drop_nulls().str.ends_with(".example").all()
    assert day[LEASE].n_unique(["src_ip", "host_name"]) == day[LEASE]["host_name"].n_unique() == 24


def test_both_layouts_of_log_say_the_same(tmp_path):
    records = OFFICE.records(MONDAY, hours=10)
    tabs, json = (read_logs(write_zeek_logs(tmp_path / str(n), records, json=n)) for n in (0, 1))
    assert len(tabs) == 5
    for name, table in tabs.items():
        set_fields = table.select(column for column in table if not column.is_null().all())
        assert_frame_equal(
            set_fields, json[name], check_column_order=False, rel_tol=0, abs_tol=2e-6
        )


def test_a_slow_tunnel_is_seen_on_both_sides_of_the_resolver():
    lookups = malware().dns_tunnel("t.example", count=100, interval=60)[LOOKUP]
    own, relayed = (lookups.filter(src_ip=host) for host in (HOST, RESOLVER))
    assert own["query"].to_list() == relayed["query"].to_list()
    assert own["query"].n_unique() == 100
    assert 55 < own["start"].diff().mean().total_seconds() < 65


def test_only_the_last_generated_domain_resolves_and_is_called():
    records = malware().generated_domains("192.0.2.1", count=30)
    lookups = records[LOOKUP].filter(src_ip=HOST).sort("start")
    assert lookups["rcode"].to_list() == ["NXDOMAIN"] * 29 + ["NOERROR"]
    assert set(records[HANDSHAKE]["server_name", "dst_ip"].rows()) == {
        (lookups["query"][-1], "192.0.2.1")
    }


def test_a_beacon_behind_the_proxy_shows_its_servers_only_beyond_it():
    servers = ["192.0.2.1", "192.0.2.2"]
    records = malware(CLIENT).named_beacon("b.example", servers, interval=60, seconds=3_000)
    assert records[FLOW].filter(src_ip=CLIENT)["dst_ip"].to_list() == [PROXY] * 50
    assert records[REQUEST]["method", "host"].rows() == [("CONNECT", "b.example")] * 50
    assert set(records[HANDSHAKE].filter(src_ip=PROXY)["dst_ip"]) == set(servers)


def test_polling_is_many_requests_in_one_flow():
    requests = malware().polling("p.example", "192.0.2.1", interval=30, seconds=3_000)[REQUEST]
    assert (len(requests), requests["flow_id"].n_unique()) == (100, 1)
    assert set(requests["start"].diff().drop_nulls().dt.total_seconds()) == {30}


def test_a_short_infection_is_a_download_and_then_nameless_self_signed_tls():
    records = malware().short_infection("s.example", "192.0.2.1", "192.0.2.2")
    assert records[REQUEST]["mime_type"].to_list() == [EXECUTABLE]
    assert set(records[HANDSHAKE]["server_name", "self_signed"].rows()) == {(None, True)}
    assert records[REQUEST]["start"].max() < records[HANDSHAKE]["start"].min()


def test_an_intrusion_takes_its_steps_in_order():
    steps = {name: each[FLOW] for name, each in malware().intrusion("10.1.0.22").items()}
    starts = [flows["start"].min() for flows in steps.values()]
    assert starts == sorted(starts)
    assert 8e8 < steps["pull"].filter(dst_ip=FILES)["dst_bytes"].sum() < 1e9
    assert 8e8 < steps["upload"]["src_bytes"].sum() < 1.1e9
