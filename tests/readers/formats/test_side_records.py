"""Look-ups, handshakes, requests and the other records that lie beside flows."""

import gzip
import json
import random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks.readers.log_writers import zeek_tsv
from oddflow import OddflowError, read_flows
from oddflow.readers.formats import texts as text_types
from oddflow.readers.formats.texts import MAX_ANSWERS, MAX_NAME, MAX_TEXT
from oddflow.readers.logs.parser import LogParser
from oddflow.readers.logs.whole import read_records
from oddflow.readers.records import (
    ALERT,
    CERTIFICATE,
    FILE,
    FLOW,
    HANDSHAKE,
    LEASE,
    LOGIN,
    LOOKUP,
    REQUEST,
)
from oddflow.readers.text.lines import MAX_LINE_BYTES

CLIENT, SERVER = "10.0.0.1", "192.0.2.1"
TS = {"ts": 1705300000.5}
ON = TS | {
    "uid": "C1",
    "id.orig_h": CLIENT,
    "id.orig_p": 50000,
    "id.resp_h": SERVER,
    "id.resp_p": 80,
}
ENDS = {"flow_id": "C1", "src_ip": CLIENT, "dst_ip": SERVER}
DNS = ON | {"query": "WWW.A.example", "qtype_name": "A", "rcode_name": "NOERROR"}
HTTP = ON | {"method": "GET", "host": "A.example:8080", "uri": "/a?key=1", "request_body_len": 3}
OLD_FILE = TS | {"fuid": "F1", "conn_uids": ["C1", "C2"], "seen_bytes": 9, "mime_type": "a/b"}

# A log's name, one of its rows, and the record that it must give.
ZEEK = [
    ("dns", DNS | {"answers": ["B.example", SERVER]}, LOOKUP,
     ENDS | {"query": "www.a.example", "query_type": "A", "answers": ["b.example", SERVER]}),
    ("dns", ON | {"query": "a", "qtype": 16, "rcode": 3}, LOOKUP,
     {"query_type": "TXT", "rcode": "NXDOMAIN", "answers": None}),
    ("ssl", ON | {"server_name": "A.example.", "established": True, "cert_chain_fps": ["ab", "cd"],
                  "ja3": "three", "ja4": "four", "validation_status": "self-signed certificate"},
     HANDSHAKE, {"server_name": "a.example", "established": True, "certificate": "ab",
                 "fingerprint": "four", "self_signed": True, "protocol": "tcp"}),
    ("open_ssl", ON | {"established": False, "cert_chain_fuids": ["F1"], "ja3": "three", "ja4": "",
                       "subject": "CN=a", "issuer": "CN=b"},
     HANDSHAKE, {"certificate": "F1", "fingerprint": "three", "self_signed": False}),
    ("quic", ON | {"client_initial_dcid": "ab", "server_name": "a.example"}, HANDSHAKE,
     {"server_name": "a.example", "protocol": "udp"}),
    ("http", HTTP | {"referrer": "http://b", "status_code": 200, "resp_mime_types": ["a/b", "c/d"]},
     REQUEST, ENDS | {"host": "a.example", "path": "/a", "proxied": False, "has_referrer": True,
                      "status": 200, "request_bytes": 3, "mime_type": "a/b", "host_port": None}),
    ("open_http", HTTP | {"method": "CONNECT", "uri": "B.example:443"}, REQUEST,
     {"host": "b.example", "host_port": 443, "proxied": True, "path": None, "has_referrer": False}),
    ("http", HTTP | {"uri": "http://me:secret@b.example/c;id=1?d"}, REQUEST,
     {"host": "b.example", "host_port": 80, "proxied": True, "path": "/c"}),
    ("files", ON | {"fuid": "F1", "seen_bytes": 9, "is_orig": True}, FILE, ENDS | {"size": 9}),
    ("files", OLD_FILE | {"tx_hosts": [SERVER], "rx_hosts": [CLIENT], "is_orig": False},
     FILE, ENDS),
    ("files", OLD_FILE | {"tx_hosts": [CLIENT], "rx_hosts": [SERVER], "is_orig": True}, FILE, ENDS),
    ("x509", TS | {"fingerprint": "ab", "certificate.subject": "CN=a",
                   "certificate.issuer": "CN=b"},
     CERTIFICATE, {"certificate": "ab", "subject": "CN=a", "issuer": "CN=b"}),
    ("x509", TS | {"id": "F1", "certificate.subject": "CN=a"}, CERTIFICATE, {"certificate": "F1"}),
    ("ssh", ON | {"auth_success": False, "auth_attempts": 3, "client": "SSH-2.0-Go"}, LOGIN,
     ENDS | {"success": False, "attempts": 3, "client": "SSH-2.0-Go"}),
    ("dhcp", TS | {"uids": ["C1"], "assigned_addr": CLIENT, "mac": "0A:0B", "host_name": "Desk"},
     LEASE, {"src_ip": CLIENT, "mac": "0a:0b", "host_name": "desk"}),
    ("dhcp", ON | {"id.orig_h": "0.0.0.0", "assigned_ip": CLIENT}, LEASE, {"src_ip": CLIENT}),
    ("notice", TS | {"note": "Scan::Port_Scan", "src": CLIENT, "suppress_for": 3600.0}, ALERT,
     {"src_ip": CLIENT, "dst_ip": None, "detector": "Zeek notice", "signature": "Scan::Port_Scan"}),
    ("intel", ON | {"seen.indicator": "a.example/b?c", "seen.indicator_type": "Intel::URL"}, ALERT,
     ENDS | {"detector": "Zeek intel", "signature": "Intel::URL a.example/b"}),
]  # fmt: skip
USELESS = [
    ("weird", TS | {"name": "truncated_header", "notice": False}),
    ("weird", ON | {"name": "bad_checksum", "notice": False}),
    ("sip", HTTP | {"call_id": "1"}),
    ("smtp", ON | {"trans_depth": 1, "user_agent": '"conn_state": "SF"'}),
]


def as_tsv(log, row):
    def cell(value):
        if isinstance(value, list):
            return ",".join(value)
        return "FT"[value] if isinstance(value, bool) else str(value) or "(empty)"

    names, cells = "\t".join(row), "\t".join(map(cell, row.values()))
    return f"#separator \\x09\n#path\t{log}\n#fields\t{names}\n{cells}\n#close\t2024\n"


def as_json(_, row):
    return json.dumps(row) + "\n"


def as_stream(log, row):
    return as_json(log, {"_path": log} | {key.replace(".", "_"): row[key] for key in row})


def only(records, record_type, names):
    assert [each for each, _ in records.items()] == [record_type]
    (row,) = records[record_type].select(list(names)).to_dicts()
    return row


@pytest.mark.parametrize("write", [as_tsv, as_json, as_stream])
@pytest.mark.parametrize(("log", "row", "record_type", "expected"), ZEEK)
def test_each_of_zeeks_logs(write, log, row, record_type, expected):
    parser = LogParser("log")
    assert only(parser.feed(write(log, row).encode()), record_type, expected) == expected
    assert (parser.report.counts, parser.report.bad_rows) == ({record_type.name: 1}, 0)


@pytest.mark.parametrize("write", [as_tsv, as_json, as_stream])
def test_logs_mixed_in_one_stream_give_what_they_give_apart(write):
    conn = ("conn", ON | {"conn_state": "SF", "orig_ip_bytes": 9, "server_name": "b.example"})
    # In one JSON stream, a log is all of the old layout or all of the new.
    logs = [
        each[:2] for each in ZEEK if not {"tx_hosts", "id", "assigned_ip", "qtype"} & each[1].keys()
    ]
    texts = [write(*each) for each in (*logs, *USELESS, conn)]
    apart = [LogParser("log").feed(text.encode()) for text in texts]
    random.Random(0).shuffle(texts)
    parser = LogParser("log")
    mixed = parser.feed("".join(texts).encode())
    assert (len(mixed), parser.report.bad_rows) == (len(logs) + 1, 0)
    for record_type, table in mixed.items():
        expected = pl.concat(each[record_type] for each in apart)
        assert_frame_equal(
            table.drop("answers", strict=False),
            expected.drop("answers", strict=False),
            check_row_order=False,
        )


def eve(event, second=0, reply=False, **more):
    ends = [(CLIENT, 50000), (SERVER, 53)][:: -1 if reply else 1]
    row = {"timestamp": f"2024-01-15T10:00:{second:02}.000000+0000", "flow_id": 7, "proto": "UDP"}
    row |= dict(zip(("src_ip", "src_port", "dest_ip", "dest_port"), ends[0] + ends[1], strict=True))
    return json.dumps(row | {"event_type": event} | more) + "\n"


QUESTION = {"rrname": "A.example", "rrtype": "AAAA"}
LONG = "2001:0db8:0000:0000:0000:0000:0000:0001"


@pytest.mark.parametrize(
    "answers",
    [
        {"answers": [{"rdata": "b.example"}, {"soa": {"mname": "c"}}, {"rdata": LONG}]},
        {"grouped": {"CNAME": ["b.example"], "AAAA": [LONG]}},
    ],
)
@pytest.mark.parametrize("version", [2, 3])
def test_suricatas_question_and_answer_are_one_lookup(version, answers, saved):
    about = QUESTION if version == 2 else {"queries": [QUESTION], "rcode": "NOERROR"}
    ask, tell = ("query", "answer") if version == 2 else ("request", "response")
    text = (
        eve(
            "dns",
            2,
            version == 3,
            dns=about | answers | {"type": tell, "id": 1, "rcode": "NOERROR"},
        )
        + eve("dns", 0, dns=about | {"type": ask, "id": 1})
        + eve("dns", 1, dns=about | {"type": ask, "id": 2})
    )
    found = read_records([saved(text), saved(text, "copy")])[0][LOOKUP].sort("start")
    assert found.select(
        pl.col("start").dt.second(), "src_ip", "query", "query_type", "rcode", "answers"
    ).rows() == [
        (0, CLIENT, "a.example", "AAAA", "NOERROR", ["b.example", "2001:db8::1"]),
        (1, CLIENT, "a.example", "AAAA", None, None),
    ]


@pytest.mark.parametrize(
    ("text", "record_type", "expected"),
    [
        (eve("tls", tls={"sni": "A.example", "ja4": "four", "subject": "CN=a", "issuerdn": "CN=a"}),
         HANDSHAKE, {"server_name": "a.example", "fingerprint": "four", "self_signed": True}),
        (eve("tls", tls={"ja4": {"hash": "four"}}), HANDSHAKE, {"fingerprint": "four"}),
        (eve("quic", quic={"sni": "a", "ja3": {"hash": "three"}}) + eve("quic", 1, True, quic={}),
         HANDSHAKE, {"server_name": "a", "fingerprint": "three", "src_ip": CLIENT}),
        (eve("http", http={"hostname": "a", "url": "/b?c", "http_method": "POST", "length": 5,
                           "http_content_type": "text/html; charset=utf-8"}),
         REQUEST, {"host": "a", "path": "/b", "response_bytes": 5, "mime_type": "text/html"}),
        (eve("fileinfo", reply=True, fileinfo={"size": 9}, http={"http_content_type": "a/b"}),
         FILE, {"src_ip": CLIENT, "size": 9, "mime_type": "a/b"}),
        (eve("dhcp", dhcp={"assigned_ip": "0.0.0.0", "requested_ip": "10.0.0.9", "hostname": "D"}),
         LEASE, {"src_ip": "10.0.0.9", "host_name": "d"}),
        (eve("alert", reply=True, alert={"signature": "Odd", "severity": 1},
             flow={"src_ip": CLIENT, "start": "2024-01-15T10:00:00+0000"}, dns=QUESTION),
         ALERT, {"src_ip": CLIENT, "dst_port": 53, "signature": "Odd", "priority": 1}),
        ('{"query_timestamp":"2024-01-15T10:00:00Z","query_name":"A.example.","query_type":"A",'
         '"rcode":"NOERROR","answers":[{"Rdata":"b.example.","Type":"CNAME"},{"Rdata":"192.0.2.1"}],'
         '"srcaddr":"10.0.0.1","srcport":"50000","transport":"UDP"}',
         LOOKUP, {"query": "a.example", "src_port": 50000, "answers": ["b.example", SERVER]}),
    ],
)  # fmt: skip
def test_other_sensors_events(text, record_type, expected):
    assert only(LogParser("log").feed(text.encode()), record_type, expected) == expected


@pytest.mark.parametrize("form", ["nested", "dotted", "csv", "frame"])
def test_an_elastic_export_gives_each_document_as_its_own_type(form, saved):
    common = {"@timestamp": "2024-01-15T10:00:00Z", "zeek.session_id": "C1"}
    common |= {"source.ip": CLIENT, "destination.ip": SERVER, "network.transport": "tcp"}
    table = pl.DataFrame(
        common | more
        for more in (
            {"event.dataset": "zeek.ssl", "tls.established": True, "zeek.ssl.server.name": "a"},
            {"event.dataset": "zeek.dns", "dns.question.name": "a", "zeek.dns.answers": "['b']"},
            {"event.dataset": "zeek.http", "http.request.method": "GET", "url.original": "/b?c"},
            {"event.dataset": "zeek.weird"},
            {"event.dataset": "zeek.connection", "source.bytes": 9, "event.duration": 2 * 10**9},
        )
    )

    def nested(row):
        document = {}
        for key, value in row.items():
            *outer, last = key.split(".")
            inner = document
            for name in outer:
                inner = inner.setdefault(name, {})
            inner[last] = value
        return json.dumps(document) + "\n"

    texts = {"nested": "".join(map(nested, table.to_dicts())), "dotted": table.write_ndjson()}
    records, report = read_records(
        table if form == "frame" else saved(texts.get(form, table.write_csv()))
    )
    assert report.counts == {"flow": 1, "lookup": 1, "handshake": 1, "request": 1}
    assert records[FLOW].select("duration", "dst_name").rows() == [(2, "a")]
    assert (records[LOOKUP]["answers"].to_list(), records[REQUEST]["path"][0]) == ([["b"]], "/b")


def test_a_request_that_was_still_open_counts_once(saved):
    early, late = (
        HTTP | {"response_body_len": 5},
        HTTP | {"response_body_len": 90, "status_code": 200},
    )
    logs = saved(as_tsv("open_http", early), "open"), saved(as_tsv("http", late), "closed")
    for order in (logs, logs[::-1]):
        assert read_records(order)[0][REQUEST]["response_bytes"].to_list() == [90]


@pytest.mark.parametrize("write", [as_tsv, as_json])
def test_what_an_attacker_writes_is_bounded(write):
    long = "é" * 70_000
    text = write("dns", DNS | {"query": long, "answers": ["a" * 300] * 200})
    text += write("http", HTTP | {"host": long, "uri": f"/{long}", "user_agent": long})
    records = LogParser("log").feed(text.encode())
    query, answers = records[LOOKUP].select("query", "answers").row(0)
    assert (len(query), len(answers[0])) == (MAX_NAME, MAX_NAME)
    assert len(answers) <= MAX_ANSWERS
    assert list(map(len, records[REQUEST].select("host", "path", "user_agent").row(0))) == [
        MAX_NAME, MAX_TEXT, MAX_TEXT
    ]  # fmt: skip


@pytest.mark.parametrize(
    "damaged",
    [
        as_tsv("dns", DNS) + "rubbish\n" * 500,
        as_tsv("dns", DNS | {"ts": "01/02/2024 10:00"}),
        as_json("dns", DNS | {"id.orig_h": "nobody"}) * 500,
        as_tsv("dns", DNS) + "x" * (MAX_LINE_BYTES + 1),
        gzip.compress(as_tsv("dns", DNS).encode() * 500, mtime=0)[:-9],
    ],
    ids=["mostly bad", "unclear dates", "bad addresses", "endless line", "cut short"],
)
def test_damage_beside_the_flows_only_warns(damaged, flows, saved, caplog):
    logs = [saved(damaged, "dns.log"), saved(zeek_tsv(flows), "conn.log")]
    assert len(read_flows(logs)) == len(flows)
    assert "dns.log: " in caplog.text


def test_damage_in_a_later_range_of_a_large_side_log_only_warns(flows, saved, monkeypatch):
    monkeypatch.setattr("oddflow.readers.logs.inputs.SPLIT_BYTES", 1 << 20)
    header, row, _ = as_tsv("dns", DNS).rsplit("\n", 3)[:3]
    text = f"{header}\n" + f"{row}\n" * 20_000 + "x" * (MAX_LINE_BYTES + 1)
    assert len(read_flows([saved(text, "dns.log"), saved(zeek_tsv(flows))])) == len(flows)


def test_a_folder_with_no_conn_log_names_the_cause(saved, tmp_path):
    saved("Read me\n", "logs/README.md")
    saved(as_json(*USELESS[0]), "logs/weird.log")
    with pytest.raises(OddflowError, match=r"weird\.log: .*Flows are in its conn log"):
        read_flows(tmp_path / "logs")
    saved(as_json("dns", DNS), "logs/dns.log")
    with pytest.raises(OddflowError, match=r"dns\.log: read as Zeek dns.*conn log"):
        read_flows(tmp_path / "logs")
    assert read_records(tmp_path / "logs")[1].counts == {"lookup": 1}


@pytest.mark.parametrize(
    ("name", "names", "dialect", "row"),
    [
        (
            "Zeek conn",
            ["ts", "id.orig_h", "id.resp_h", "conn_state"],
            {"separator": "\t", "quote": None, "decimal_mark": ".", "missing": ["-", "(empty)"]},
            f"1.5\t{CLIENT}\t{SERVER}\tSF",
        ),
        ("Zeek conn", list(ON), None, as_json("conn", ON | {"conn_state": "SF"})),
        ("Suricata EVE", ["event_type"], None, eve("flow", flow={"start": "2024-01-15T10:00:00Z"})),
        ("flow table", ["ts", "src", "dst"], None, json.dumps(TS | {"src": CLIENT, "dst": SERVER})),
    ],
)
def test_the_state_that_the_first_release_saved_restores(name, names, dialect, row):
    zeek = {"separator": "\t", "quote": None, "decimal_mark": ".", "missing": ["-", "(empty)"]}
    layout = {"format_name": name, "names": names, "positions": {}, "dialect": dialect}
    headers = {"layout": layout, "zeek": zeek, "zeek_path": "conn", "other_log": None, "lack": None}
    parser = LogParser("log", state={"lines": 9, "day_first": None, "headers": headers})
    assert parser.feed(row.encode())[FLOW].select("src_ip", "dst_ip").rows() == [(CLIENT, SERVER)]


@pytest.mark.parametrize("name", ["NAME", "HOST", "DESTINATION", "AUTHORITY", "PATH", "ANSWERS"])
def test_a_text_reads_the_same_however_often_it_is_repeated(name):
    read = getattr(text_types, name).read
    cells = pl.Series(["A.org.:80", None, "-", "/a?b", "http://me@c.org/d", "1.2.3.4,E.org", ""])
    assert read(pl.concat([cells] * 50), None).to_list() == read(cells, None).to_list() * 50
