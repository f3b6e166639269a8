from datetime import UTC, datetime

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from oddflow.readers.records import FLOW, HANDSHAKE, LOOKUP, REQUEST, Records
from oddflow.readers.stitch.names import with_names


def table(type_, *rows):
    plain = {"src_ip": "10.0.0.1", "src_port": 5000, "dst_ip": "192.0.2.1", "dst_port": 443}
    rows = [plain | row | {"start": datetime.fromtimestamp(row["start"], UTC)} for row in rows]
    return pl.DataFrame(rows, type_.schema)


def names(flows, **others):
    types = {"lookups": LOOKUP, "handshakes": HANDSHAKE, "requests": REQUEST}
    records = Records({types[name]: table(types[name], *rows) for name, rows in others.items()})
    return with_names(table(FLOW, *flows), records)["dst_name"].to_list()


def test_a_proxy_request_beats_a_server_name_which_beats_a_header_and_an_answer():
    flows = [{"start": 10 + n, "flow_id": str(n), "src_port": n} for n in range(4)]
    assert names(
        flows,
        lookups=[{"start": 1, "query": "answer.test", "answers": ["alias.test", "192.0.2.1"]}],
        handshakes=[flows[n] | {"server_name": "server.test"} for n in (1, 2)],
        requests=[
            flows[1] | {"host": "header.test", "proxied": False},
            flows[2] | {"host": "asked.test", "proxied": True},
            flows[3] | {"host": "192.0.2.1", "proxied": False},
        ],
    ) == ["answer.test", "server.test", "asked.test", None]


def test_a_record_from_another_sensor_finds_its_flow_by_its_ends():
    flows = [{"start": 10}, {"start": 900}]
    shakes = [
        {"start": 11, "flow_id": "C1", "server_name": "first.test"},
        {"start": 901, "flow_id": "C2", "server_name": "second.test"},
    ]
    assert names(flows, handshakes=shakes) == ["first.test", "second.test"]


EVENTS = st.lists(st.tuples(st.integers(0, 20), st.integers(1, 2), st.integers(1, 2)), max_size=12)


@given(EVENTS.filter(len), EVENTS.filter(len))
def test_a_flow_takes_its_own_clients_latest_earlier_answer(contacts, answers):
    def ends(client, server):
        return {"src_ip": f"10.0.0.{client}", "dst_ip": f"192.0.2.{server}"}

    def slowly(time, *pair):
        times = [each[0] for each in answers if list(each[1:]) == list(pair)]
        best = max((each for each in times if each <= time), default=min(times, default=None))
        return None if best is None else f"n{best}.test"

    flows = [{"start": time, **ends(*pair)} for time, *pair in contacts]
    lookups = [
        {"start": time, "query": f"n{time}.test", "answers": [f"192.0.2.{server}"]}
        | ends(client, 9)
        for time, client, server in answers
    ]
    assert names(flows, lookups=lookups) == [slowly(*contact) for contact in contacts]
