"""Each sensor's log of the same traffic gives the same flows."""

import json
from datetime import UTC, datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks.readers.log_writers import WRITERS, aws, nfdump_old, suricata, zeek_json, zeek_tsv
from oddflow import OddflowError, read_flows
from oddflow.readers.logs.whole import read_logs
from oddflow.readers.schema import FLOW_SCHEMA

ENDS = ["src_ip", "src_port", "dst_ip", "dst_port", "protocol"]
COUNTS = ["src_packets", "dst_packets", "src_bytes", "dst_bytes"]
KEPT = {
    "zeek_tsv": FLOW_SCHEMA.names(),
    "zeek_json": FLOW_SCHEMA.names(),
    "suricata": FLOW_SCHEMA.names(),
    "nfdump_old": [*ENDS, *COUNTS, "duration", "state"],
    "nfdump_new": [*ENDS, *COUNTS, "duration", "start"],
    "aws": [*ENDS, *COUNTS],
    "argus": [*ENDS, *COUNTS, "duration", "start", "state"],
    "cicflowmeter": [*ENDS, *COUNTS, "duration"],
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_keeps_all_that_it_records(name, flows, saved):
    found = read_flows(saved(WRITERS[name](flows)))
    assert found.schema == FLOW_SCHEMA
    assert_frame_equal(found[KEPT[name]], flows[KEPT[name]], check_row_order=False)
    both = found.join(flows, on=ENDS)
    assert (both["start"] - both["start_right"]).abs().max().total_seconds() < 1
    # Without flags, a failure can still be told, and nothing else is guessed.
    known = both.filter(pl.col("state").is_not_null() | (pl.col("state_right") != "SF"))
    assert known["state"].equals(known["state_right"])


def test_several_formats_in_one_call_or_one_stream(flows, saved):
    parts = zeek_tsv(flows[:15]), suricata(flows[15:30]), aws(flows[30:45]), zeek_json(flows[45:])
    apart = read_flows([saved(part, f"part{number}") for number, part in enumerate(parts)])
    assert_frame_equal(apart[ENDS], flows[ENDS], check_row_order=False)
    assert_frame_equal(read_flows(saved("".join(parts))), apart)


def test_json_with_keys_absent_gives_the_same_table_as_tsv(flows, saved):
    sparse = flows.with_columns(pl.when(pl.col("state") == "SF").then("duration")).sort("duration")
    text = zeek_json(sparse).replace('"duration":null,', "")
    assert_frame_equal(read_flows(saved(text)), read_flows(saved(zeek_tsv(sparse), "tsv")))


@pytest.mark.parametrize("stamp", [1705300000.25, 1705300000250, "2024-01-15T06:26:40.250000Z"])
def test_zeeks_spellings_of_time(stamp, saved):
    row = {"ts": stamp, "id.orig_h": "10.0.0.1", "id.resp_h": "10.0.0.2", "conn_state": "S0"}
    found = read_flows(saved(json.dumps(row)))
    assert found["start"][0] == datetime(2024, 1, 15, 6, 26, 40, 250_000, UTC)


@pytest.mark.parametrize("path", [{}, {"_path": "dns"}])
def test_other_zeek_logs_in_a_json_stream_are_passed_over(path, flows, saved):
    lookup = {"ts": 1.0, "id.orig_h": "10.0.0.1", "id.resp_h": "10.0.0.2", "query": "a", **path}
    other = json.dumps(lookup) + "\n"
    found, report = read_logs(saved(other * 300 + zeek_json(flows) + other))
    assert (len(found), report.bad_rows) == (60, 0)


def test_zeeks_own_markers_and_local_flags_are_read(flows, saved):
    text = zeek_tsv(flows).replace("\t-", "\tunset")
    found, _ = read_logs(saved(text))
    assert_frame_equal(found[FLOW_SCHEMA.names()], flows)
    assert found.select("src_local", "dst_local").unique().rows() == [(True, False)]


@pytest.mark.parametrize(("write", "header"), [(zeek_tsv, 4), (aws, 1), (nfdump_old, 1)])
def test_default_layouts_need_no_header(write, header, flows, saved):
    rows = "".join(write(flows).splitlines(keepends=True)[header:])
    assert_frame_equal(read_flows(saved(rows, "rows")), read_flows(saved(write(flows))))


def test_suricata_alerts_are_not_flows(flows, saved):
    stats = json.dumps({"event_type": "stats", "stats": dict.fromkeys(range(6000), 0)}) + "\n"
    alerts = suricata(flows[:5]).replace('"event_type":"flow"', '"event_type":"alert"')
    found, report = read_logs(saved(stats + alerts + suricata(flows[5:])))
    assert (len(found), report.bad_rows) == (55, 0)


def test_aws_custom_fields_and_empty_windows(saved):
    text = (
        "start end log-status srcaddr pkt-srcaddr dstaddr srcport dstport protocol packets bytes\n"
        "100 160 NODATA - - - - - - - -\n"
        "100 160 OK 10.0.0.220 10.0.1.5  203.0.113.5 40000 443 6 9 900\n"
    )
    found, report = read_logs(saved(text))
    assert (found["src_ip"].to_list(), report.bad_rows) == (["10.0.1.5"], 0)


def test_aws_through_parquet_and_cloudwatch(flows, saved, tmp_path):
    expected = read_flows(path := saved(aws(flows)))
    table = pl.read_csv(path, separator=" ").rename(lambda name: name.replace("-", "_"))
    table.write_parquet(tmp_path / "s3")
    assert_frame_equal(read_flows(tmp_path / "s3"), expected)
    rows = (f"2024-01-15T06:30:00.000Z {row}\n" for row in aws(flows).splitlines()[1:])
    assert_frame_equal(read_flows(saved("".join(rows))), expected)


ARGUS = """StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,TotPkts,TotBytes,SrcBytes
01/09.10:00:00.5,0.0,man,0,0,,0,0,STA,0,0,0
01/09.10:00:01.5,0.0,arp,10.0.0.1,,  who,10.0.0.2,,INT,1,60,60
01/09.10:00:02.5,0.0,llc,00:11:22:33:44:55,0,   ->,01:80:c2:00:00:00,0,INT,1,60,60
01/09.10:00:03.5,0.0,icmp,10.0.0.1,0x0103,   ->,10.0.0.2,0x5c0b,URH,1,84,84
01/09.10:00:04.5,1.0,rtp,10.0.0.1,5004,  <->,10.0.0.2,5004,CON,4,456,228
"""


def test_argus_rows_that_are_not_ip_and_counts_that_are_not_printed(saved):
    with pytest.raises(OddflowError, match=r"has no year.*--year"):
        read_flows(saved(ARGUS))
    found = read_flows(saved(ARGUS), year=2020)
    assert found["start"].dt.month().to_list() == [1, 1]
    assert found.select("protocol", "src_port", "dst_port", *COUNTS).rows() == [
        ("icmp", 3, 1, 1, 0, 70, 0),
        ("udp", 5004, 5004, None, None, 200, 200),
    ]


@pytest.mark.parametrize(
    ("request_port", "reply_port"), [("0,8.0", "0,0.0"), ("0,2048", "0,0"), ("8,0", "0,8")]
)
def test_nfdump_icmp_follows_zeek(request_port, reply_port, saved):
    text = (
        "firstSeen,duration,proto,srcAddr,dstAddr,srcPort,dstPort,packets,bytes\n"
        f"2024-01-15 10:00:00.100,0,1,10.0.0.9,10.0.0.2,{request_port},1,84\n"
        f"2024-01-15 10:00:00.100,0,1,10.0.0.2,10.0.0.9,{reply_port},1,84\n"
    )
    assert read_flows(saved(text)).select(*ENDS, "dst_bytes").rows() == [
        ("10.0.0.9", 8, "10.0.0.2", 0, "icmp", 84)
    ]


def test_other_column_names_can_be_mapped(saved):
    path = saved("when,who,dst_ip,sent\n2024-01-15 10:00,10.0.0.1,2001:DB8:0::1,7\n")
    with pytest.raises(OddflowError, match="not a flow log"):
        read_flows(path)
    with pytest.raises(OddflowError, match="--column src_ip=NAME"):
        read_flows(path, columns={"start": "when"})
    mapping = {"start": "when", "src_ip": "Who"}
    with pytest.raises(OddflowError, match="no column 'snet'"):
        read_flows(path, columns=mapping | {"src_bytes": "snet"})
    found = read_flows(path, columns=mapping | {"src_bytes": "sent"})
    assert found.select("dst_ip", "src_bytes", "dst_bytes").rows() == [("2001:db8::1", 7, None)]


def test_frames_are_read_like_files(flows, saved):
    assert_frame_equal(read_flows(flows), flows)
    assert_frame_equal(read_flows([flows.lazy()]), flows)
    table = flows.with_columns(
        pl.col("start").dt.convert_time_zone("Asia/Tokyo"),
        pl.col("protocol").cast(pl.Categorical),
        duration=pl.duration(milliseconds=(pl.col("duration") * 1000).round()),
    )
    assert_frame_equal(read_flows(table.to_pandas().set_index("start")), flows)
    assert_frame_equal(read_flows(saved(table.to_pandas().to_csv())), flows)


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-15 10:00:00.000,2.000,6,10.0.0.9,50000,10.0.0.1,443,7,2100000,1",
        "1,2,1705312800000,1705312802000,6,10.0.0.9,50000,10.0.0.1,80,0,0,0,0,...AP.SF,0,7,2100000",
        "Date first seen,Duration,Src IP Addr,Dst IP Addr,Bytes\n"
        "2024-01-15 10:00:00.000,2.000,10.0.0.9,10.0.0.1,   2.1 M",
        "date,time,srcip,dstip,duration,sentbyte\n2024-01-15,10:00:00,10.0.0.9,10.0.0.1,2,2100000",
        "@timestamp,source.ip,destination.ip,event.duration,source.bytes\n"
        "2024-01-15T10:00:00Z,10.0.0.9,10.0.0.1,2000000000,2100000",
    ],
    ids=["nfdump -q", "csv-fast -q", "shortened counts", "date and time apart", "ECS"],
)
def test_one_flow_as_other_tools_write_it(saved, text):
    start = pl.col("start").dt.epoch("s")
    found = read_flows(saved(text)).select(start, "src_ip", "duration", "src_bytes")
    assert found.rows() == [(1705312800, "10.0.0.9", 2.0, 2100000)]


def test_output_for_the_screen_is_refused_with_the_way_to_export_it(saved):
    text = "Date first seen     Duration Proto   Src IP Addr:Port   Dst IP Addr:Port   Bytes\n"
    with pytest.raises(OddflowError, match="nfdump -o csv"):
        read_flows(saved(text))


LOOKALIKES = {
    "dhcp": {"uids": "C1", "client_addr": "10.9.0.7", "server_addr": "10.9.0.1", "duration": 0.1},
    "notice": {"note": "Scan", "src": "10.9.0.7", "dst": "10.9.0.1", "suppress_for": 3600.0},
    "signatures": {"src_addr": "10.9.0.7", "dst_addr": "10.9.0.1", "sig_id": "s"},
}


@pytest.mark.parametrize("name", LOOKALIKES)
def test_zeeks_other_logs_are_no_flows_even_if_they_have_two_addresses(name, flows, saved):
    row = {"ts": 1705300000.5, **LOOKALIKES[name]}
    tsv = f"#path\t{name}\n" + "\t".join(["#fields", *row]) + "\n"
    tsv += "\t".join(map(str, row.values())) + "\n"
    saved(tsv, "logs/tsv.log")
    saved(json.dumps(row) + "\n", "logs/json.log")
    found, report = read_logs(saved(zeek_tsv(flows), "logs/conn.log").parent)
    assert (len(found), report.counts["flow"], report.bad_rows) == (60, 60, 0)
    assert len(read_flows(saved(zeek_tsv(flows) + tsv))) == 60


@pytest.mark.parametrize(
    "text",
    [
        '{"event":{"start":1705300000},"source":{"ip":"10.0.0.1"},"destination":{"ip":"10.0.0.2"},'
        '"oddflow":{"kind":"beacon"}}',
        "start,src_ip,dst_ip,destination_count\n1705300000,10.0.0.1,10.0.0.2,1",
    ],
)
def test_incidents_are_not_read_back_as_flows(text, saved):
    with pytest.raises(OddflowError, match="these are oddflow's incidents"):
        read_flows(saved(text))


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize(
    ("packets", "sizes"), [({}, (9000, None)), ({"orig_pkts": 9, "resp_pkts": 5}, (9360, 200))]
)
def test_a_zeek_export_without_ip_bytes_keeps_its_payload(as_json, packets, sizes, saved):
    row = {"ts": 1.5, "id.orig_h": "10.0.0.1", "id.resp_h": "10.0.0.2", "proto": "tcp"}
    row |= {"orig_bytes": 9000, "resp_bytes": 0, **packets}
    text = json.dumps(row) if as_json else pl.DataFrame([row]).write_csv()
    assert read_flows(saved(text)).select("src_bytes", "dst_bytes").rows() == [sizes]


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize(
    "borrowed", [{"first_seen": 1705300000}, {"src_pkts": 3}, {"conn_state": "SF"}]
)
def test_one_borrowed_name_does_not_make_a_table_a_sensors_log(as_json, borrowed, saved):
    row = {"start_time": 1705300000, "src_addr": "10.0.0.1", "dst_addr": "10.0.0.2", **borrowed}
    row |= {"dst_port": 22, "protocol": "tcp", "bytes_sent": 300, "bytes_received": 500}
    found = read_flows(saved(json.dumps(row) if as_json else pl.DataFrame([row]).write_csv()))
    assert found.select("dst_port", "protocol", "dst_bytes").rows() == [(22, "tcp", 500)]


def test_netflow_fields_with_one_way_counts_and_columns_for_each_ip_version(saved):
    text = (
        "FIRST_SWITCHED,IPV4_SRC_ADDR,IPV4_DST_ADDR,IPV6_SRC_ADDR,IPV6_DST_ADDR,L4_SRC_PORT,"
        "L4_DST_PORT,PROTOCOL,IN_BYTES\n"
        "1705300000,10.0.0.1,10.0.0.2,::,::,50000,443,6,900\n"
        "1705300000,10.0.0.2,10.0.0.1,,,443,50000,6,7000\n"
        "1705300001,0.0.0.0,0.0.0.0,2001:db8::1,2001:db8::2,50000,443,6,800\n"
    )
    assert read_flows(saved(text)).select("src_ip", "src_bytes", "dst_bytes").rows() == [
        ("10.0.0.1", 900, 7000),
        ("2001:db8::1", 800, None),
    ]
    both = "ts,src,dst,IN_BYTES,OUT_BYTES\n1705300000,10.0.0.1,10.0.0.2,900,7000"
    assert read_flows(saved(both)).select("src_bytes", "dst_bytes").rows() == [(900, 7000)]


def test_a_json_key_that_the_first_lines_lack_is_read(saved):
    ping = {"ts": 1705300000, "src_ip": "10.0.0.1", "dst_ip": "10.0.0.2"}
    rows = [ping] * 300 + [ping | {"dst_port": 22}] * 300
    found = read_flows(saved("\n".join(map(json.dumps, rows))))
    assert found["dst_port"].to_list() == [None] * 300 + [22] * 300


def test_a_column_that_may_hold_a_missing_field_is_pointed_out(saved, caplog):
    path = saved("ts,src,dst,bytes_sent,target_port\n1705300000,10.0.0.1,10.0.0.2,900,22")
    read_flows(path, columns={"dst_port": "target_port"})
    assert not caplog.text
    read_flows(path)
    assert "If 'target_port' or another does, name it with --column dst_port=NAME" in caplog.text


@pytest.mark.parametrize("names", [("tx_bytes", "rx_bytes"), ("hoch", "runter")])
@pytest.mark.parametrize("as_file", [True, False])
def test_a_table_whose_sizes_go_unread_is_refused(names, as_file, flows, saved):
    table = flows.rename(dict(zip(("src_bytes", "dst_bytes"), names, strict=True)))
    log = saved(table.write_csv()) if as_file else table
    with pytest.raises(OddflowError, match=rf"'{names[1]}' may.*--column src_bytes=NAME"):
        read_flows(log)
    mapped = read_flows(log, columns={"src_bytes": names[0], "dst_bytes": names[1]})
    assert_frame_equal(mapped, flows)
    assert read_flows(log, columns={"bytes": "-"})["src_bytes"].count() == 0


def test_a_table_with_other_numbers_and_no_sizes_is_read(flows):
    table = flows.select("start", *ENDS, ticket="flow_id", hops="src_packets").with_row_index()
    assert len(read_flows(table.with_columns(rule_id=flows["dst_bytes"]))) == len(flows)


def test_a_frame_with_nested_fields_is_read_like_its_json(flows, saved):
    alerts = suricata(flows[:5]).replace('"event_type":"flow"', '"event_type":"alert"')
    path = saved(alerts + suricata(flows[5:]))
    assert_frame_equal(read_flows(pl.read_ndjson(path)), read_flows(path))


def test_a_zone_in_an_arrow_column_outranks_the_option(flows):
    table = flows.to_pandas(use_pyarrow_extension_array=True)
    assert read_flows(table, time_zone="Asia/Tokyo")["start"].equals(flows["start"])


def test_files_passed_over_are_told_unless_they_are_zeeks_own(flows, saved, caplog):
    for name in ("ntp", "weird"):
        saved(f"#path\t{name}\n#fields\tts\tuid\n", f"logs/{name}.log")
    saved(b"\x7fELF\0\0", "logs/saved.log")
    with caplog.at_level("INFO", "oddflow"):
        read_flows(saved(zeek_tsv(flows), "logs/conn.log").parent)
    (other,) = caplog.messages
    assert "saved.log: this is not UTF-8" in other
