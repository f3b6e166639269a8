"""The logs of clouds, firewalls and collectors, and exports of other logs."""

import json
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks.readers.log_writers import aws, zeek_json, zeek_tsv
from benchmarks.readers.vendor_writers import VENDOR_WRITERS, WITHOUT_COUNTS, fortigate
from oddflow import OddflowError, read_flows, scan
from oddflow.readers.logs.whole import read_logs, read_records
from oddflow.readers.records import FLOW, LOOKUP, REQUEST
from tests.network import ALICE, BOB, beacon, day, port_scan, together

CASES = Path(__file__).with_name("cases")
ENDS = ["src_ip", "src_port", "dst_ip", "dst_port", "protocol"]
COUNTS = ["src_packets", "dst_packets", "src_bytes", "dst_bytes"]
WHOLE = dict(zip(COUNTS, ([10], [8], [1020], [4416]), strict=True))


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "aws_cloudwatch.json": {"src_bytes": [1000]},
        "aws_console.csv": {"src_bytes": [1000], "dst_bytes": [4000]},
        "aws_nodata.parquet": {"src_bytes": [1000]},
        "azure_vnet.json": WHOLE | {"duration": [1.5]},
        "ecs_hits.json": WHOLE | {"duration": [1.5], "state": ["SF"]},
        "ecs_mixed.json": WHOLE | {"state": ["SF"], "flow_id": ["Ca1"]},
        "gcp.json": {"src_packets": [10], "dst_packets": [8], "duration": [1.5]},
        "goflow2.json": {"src_port": [8, 50000], "dst_port": [0, 443], "dst_bytes": [0, 4416]},
        "goflow2_sampled.json": {"src_bytes": [1_500_000], "sample_rate": [1000]},
        "nfdump_ndjson.json": WHOLE | {"duration": [1.5]},
        "panos_export.csv": WHOLE | {"duration": [105]},
        "panos_syslog.log": WHOLE | {"duration": [105], "service": ["ssl"]},
        "pfsense.log": {"dst_port": [22, 22], "state": ["S0", "S0"], "src_bytes": [60, 60]},
        "pmacct.json": {"src_bytes": [1020]},
        "security_onion.json": WHOLE | {"duration": [7200.5], "state": ["SF"], "flow_id": ["Ca1"]},
        "suri_netflow.json": WHOLE | {"state": ["SF"]},
        "suri_syslog.log": {"src_port": [50001, 50002, 50003]},
        "zeek_cut_nocounts.log": {"duration": [1.5], "src_bytes": [None]},
        "zeek_ip_proto.log": {"protocol": ["sctp", "gre", "esp"]},
        "zeek_services.log": {"service": ["quic,ssl", "quic,ssl", None, "ssl"]},
    }.items(),
)
def test_small_files_with_known_answers(name, expected):
    found, report = read_logs(CASES / name)
    assert (
        found.sort("start", "flow_id", "src_port")[list(expected)].to_dict(as_series=False)
        == expected
    )
    assert report.complete


@pytest.mark.parametrize("name", VENDOR_WRITERS)
def test_a_format_keeps_the_ends_times_and_counts(name, flows, saved):
    found, report = read_logs(saved(VENDOR_WRITERS[name](flows)))
    both = found.join(flows, on=ENDS)
    assert len(found) == len(both) == len(flows)
    assert report.complete
    assert (both["start"] - both["start_right"]).abs().max() < timedelta(seconds=1)
    if name in WITHOUT_COUNTS:
        assert both.select(pl.col(*COUNTS, "duration", "state").count()).row(0) == (0,) * 6
        return
    assert_frame_equal(found[ENDS + COUNTS], flows[ENDS + COUNTS], check_row_order=False)
    assert (both["duration"] - both["duration_right"]).abs().max() < 1
    failed = both.filter(pl.col("state_right") != "SF")
    assert failed["state"].equals(failed["state_right"])


@cache
def attacked_office():
    return together(day(1), port_scan(ALICE), beacon(BOB))


@pytest.mark.parametrize("name", [name for name in VENDOR_WRITERS if name not in WITHOUT_COUNTS])
def test_the_same_attacks_come_first_in_every_format(name, saved, monday_model):
    top = scan(saved(VENDOR_WRITERS[name](attacked_office())), model=monday_model)[:2]
    assert {(each.src_ip, each.kind) for each in top} == {(ALICE, "port-scan"), (BOB, "beacon")}


@pytest.mark.parametrize(
    "prefix",
    [
        "Jan  5 10:00:00 edge prog[7]: ",
        "<134>Jan 15 10:00:00 10.0.0.1 ",
        "<134>1 2024-01-15T10:00:00.1Z edge prog 7 - - ",
        '99 <134>1 2024-01-15T10:00:00Z edge prog - - [meta sequenceId="1"] ',
        "2024-01-15T10:00:00.000001+01:00 relay <13>Jan 15 10:00:00 edge prog: ",
        "<189>",
    ],
)
@pytest.mark.parametrize("write", [zeek_tsv, aws, zeek_json, fortigate])
def test_any_log_may_sit_behind_a_syslog_prefix(prefix, write, flows, saved):
    text = write(flows[:6])
    found, report = read_logs(saved("".join(prefix + line for line in text.splitlines(True))))
    assert_frame_equal(found, read_logs(saved(text, "bare"))[0])
    assert report.complete


def test_a_syslog_file_gives_every_known_log_in_it_and_no_other_message(flows, saved):
    chatter = "Jan 15 10:00:00 edge sshd[5]: refused 10.0.0.1 to 10.0.0.2 a=1 b=2\n" * 150
    names = "filterlog", "suricata_syslog", "palo_alto_syslog"
    logs = [VENDOR_WRITERS[name](flows[20 * n : 20 * n + 20]) for n, name in enumerate(names)]
    found, report = read_logs(saved(chatter + chatter.join(logs) + logs[0][:90] + "\n"))
    assert_frame_equal(found[ENDS], flows[ENDS], check_row_order=False)
    assert (report.bad_rows, report.files[0].bad_lines) == (1, [511])


def test_syslogs_dates_are_the_latest_that_are_not_in_the_future(saved):
    row = " fw filterlog[1]: 5,,,1,em0,match,block,in,6,0x00,0x0,64,udp,17,48,"
    row += "fe80::1,ff02::2,546,547,48\n"
    days = [datetime.now(UTC) + timedelta(days=ahead) for ahead in (30, -30)]
    path = saved("".join(f"{each:%b %e} 10:00:00{row}" for each in days))
    found = read_flows(path)
    ages = (datetime.now(UTC) - found["start"]).dt.total_days()
    assert ages.to_list() == [pytest.approx(335, abs=2), pytest.approx(30, abs=1)]
    assert found.select("src_ip", "dst_port", "src_bytes").row(0) == ("fe80::1", 547, 88)
    assert read_flows(path, year=2020)["start"].dt.year().to_list() == [2020, 2020]
    with pytest.raises(OddflowError, match="has no times"):
        read_flows(saved(row.partition(": ")[2]))


FORTIGATE = (
    'date=2024-01-15 time={} tz="+0100" logid="1" srcip=10.0.0.1 srcport=50000 dstip=192.0.2.1 '
    "dstport=443 proto=6 sessionid=7 {}\n"
)


def test_fortigates_running_totals_names_and_denials(saved):
    totals = 'type="traffic" action="{}" duration={} sentbyte={} rcvdbyte=900 sentpkt=0 rcvdpkt=0'
    text = (
        FORTIGATE.format("11:02:00", totals.format("accept", 120, 500))
        + FORTIGATE.format(
            "11:00:01", 'type="utm" subtype="webfilter" hostname="A.example" url="/x?k=1"'
        )
        + FORTIGATE.format(
            "11:00:00", 'type="utm" subtype="dns" qname="a.example" ipaddr="192.0.2.1, 192.0.2.2"'
        )
        + 'date=2024-01-15 time=11:00:00 logid="2" type="event" msg="srcip=10.9.9.9"\n'
        + FORTIGATE.format("11:03:00", totals.format("close", 180, 700))
        + FORTIGATE.format(
            "12:00:00", 'type="traffic" action="deny" sentbyte=0 rcvdbyte=0'
        ).replace("id=7", "id=0")
    )
    records, report = read_records(saved(text))
    assert records[FLOW].sort("start").select(
        pl.col("start").dt.strftime("%T"),
        "duration",
        "src_packets",
        "src_bytes",
        "state",
        "flow_id",
    ).rows() == [
        ("10:00:00", 180, None, 700, "SF", "7"),
        ("11:00:00", None, None, None, "S0", None),
    ]
    assert records[FLOW].sort("start")["dst_name"][0] == "a.example"
    assert records[REQUEST].select("host", "path").rows() == [("a.example", "/x")]
    assert records[LOOKUP]["answers"].to_list() == [["192.0.2.1", "192.0.2.2"]]
    assert report.complete


def test_a_palo_alto_firewalls_cef_differs_from_its_cloud_services(saved):
    text = (
        "CEF:0|Palo Alto Networks|PAN-OS|10|end|TRAFFIC|1|src=10.0.0.1 dst=192.0.2.1 proto=tcp "
        "in=1160 out=4528 PanOSPacketsReceived=8 PanOSPacketsSent=10 "
        "start=Jan 15 2024 10:01:00 GMT cn3Label=Elapsed time in seconds cn3=60\n"
        "CEF:0|Palo Alto Networks|PAN-OS|10|general|SYSTEM|1|rt=Jan 15 2024 10:01:00 GMT msg=Up\n"
    )
    found = read_flows(saved(text), time_zone="Asia/Tokyo")
    assert found[COUNTS].to_dict(as_series=False) == WHOLE
    assert found["start"][0] == datetime(2024, 1, 15, 10, tzinfo=UTC)


def test_palo_altos_url_log_names_the_session(saved):
    traffic = (CASES / "panos_syslog.log").read_text()
    url = traffic.replace("TRAFFIC,end", "THREAT,url").replace(
        ",5688,1160,4528,18,", ',"a.example/b,c?d",(9999),any,low,'
    )
    system = "Mar  4 10:02:00 fw 1,2025/03/04 10:02:00,0001,SYSTEM,general,1,up\n"
    found, report = read_logs(saved(traffic + url + system))
    assert (found["dst_name"].to_list(), report.complete) == (["a.example"], True)


def test_azures_deltas_add_up_across_files_and_a_denial_is_a_failure(saved, tmp_path):
    ends = "10.0.0.1,192.0.2.1,50000,443,T,O"
    hours = [
        [f"1705300000,{ends},A,B,,,,", "1705300001,10.0.0.1,192.0.2.2,50001,22,T,O,D,B,,,,"],
        [f"1705300300,{ends},A,C,4,456,3,1042", f"1705300400,{ends},A,E,6,704,5,3486"],
        ["1705300002,10.0.0.1,192.0.2.3,50002,53,U,O,A"],
    ]
    for hour, rows in enumerate(hours):
        record = {"properties": {"flows": [{"flows": [{"mac": "0A", "flowTuples": rows}]}]}}
        saved(json.dumps({"records": [record]}, indent=2), f"logs/h={hour}/PT1H.json")
    assert read_flows(tmp_path / "logs").select("duration", *COUNTS, "state").rows() == [
        (400, 10, 8, 1020, 4416, None),
        (None, None, 0, None, 0, "S0"),
        (None, None, None, None, None, None),
    ]


def test_sysmons_times_are_utc_and_its_other_events_are_passed_over(saved):
    event = {"UtcTime": "2024-01-15 10:00:00.100", "Protocol": "tcp", "Initiated": "false"}
    event |= {"SourceIp": "10.0.0.1", "SourcePort": "445"}
    event |= {"DestinationIp": "10.0.0.2", "DestinationPort": "50000"}
    rows = [{"UtcTime": event["UtcTime"], "Image": "a.exe"}] * 999
    rows.insert(1, event)
    text = "".join(json.dumps({"winlog": {"event_data": row}}) + "\n" for row in rows)
    found, report = read_logs(saved(text))
    assert found.select("src_ip", "dst_port").rows() == [("10.0.0.2", 445)]
    assert report.complete
    assert read_flows(saved(text), time_zone="Asia/Tokyo")["start"][0].hour == 10


@pytest.mark.parametrize(
    "order",
    [
        "srcaddr dstaddr srcport dstport protocol bytes packets start end",
        "srcaddr dstaddr protocol srcport dstport packets bytes start end",
        "srcaddr srcport dstaddr dstport protocol packets bytes start end",
        "srcaddr dstaddr srcport dstport protocol start end packets bytes",
        "srcaddr dstaddr srcport dstport protocol packets bytes end start",
    ],
)
def test_reordered_aws_fields_need_their_header(order, flows, saved):
    names = f"version account-id interface-id {order} action log-status".split()
    table = pl.read_csv(aws(flows).encode(), separator=" ")[names]
    with pytest.raises(OddflowError, match="Add a first line that names them"):
        read_flows(saved(table.write_csv(separator=" ", include_header=False)))
    assert_frame_equal(
        read_flows(saved(table.write_csv(separator=" "))), read_flows(saved(aws(flows), "b"))
    )


def test_zeeks_traceroute_log_is_no_flow_log(saved):
    row = '{"ts":1705300000.5,"src":"10.0.0.1","dst":"192.0.2.1","proto":"udp"}\n'
    with pytest.raises(OddflowError, match="one of Zeek's other logs"):
        read_flows(saved(row))


@pytest.mark.parametrize("write", [pl.DataFrame.write_csv, pl.DataFrame.write_ndjson])
def test_zeeks_conn_log_cut_down_to_its_first_columns(write, flows, saved):
    table = pl.read_ndjson(zeek_json(flows).encode()).select("ts", "uid", "^id.*$", "proto")
    assert_frame_equal(read_flows(saved(write(table)))[ENDS], flows[ENDS])


NETFLOW = {"IPV4_SRC_ADDR": "10.0.0.1", "IPV4_DST_ADDR": "10.0.0.2", "IN_BYTES": 76}


@pytest.mark.parametrize("uptime", [662_235, 1_600_000_000, 2**32 - 500])
def test_a_time_since_the_exporter_started_is_no_date(uptime, saved):
    row = NETFLOW | {"FIRST_SWITCHED": uptime, "LAST_SWITCHED": (uptime + 2000) % 2**32}
    found = read_flows(saved(json.dumps(row | {"timestamp": "2024-01-15T10:00:02Z"})))
    assert found.select("start", "duration").rows() == [(datetime(2024, 1, 15, 10, tzinfo=UTC), 2)]
    if uptime != 1_600_000_000:  # Which could as well be a date.
        with pytest.raises(OddflowError, match="counts from when the exporter started"):
            read_flows(saved(json.dumps(row)))


@pytest.mark.parametrize("zero", ["1970-01-01T00:00:00.000", "0000-00-00 00:00:00.000"])
def test_a_start_of_zero_gives_way_to_the_time_of_receipt(zero, saved):
    row = json.loads((CASES / "nfdump_ndjson.json").read_text().partition("\n")[0])
    found, report = read_logs(saved(json.dumps(row | {"first": zero, "last": zero})))
    assert found["start"].to_list() == [datetime(2025, 3, 4, 10, 0, 30, tzinfo=UTC)]
    assert (found["duration"][0], report.complete) == (None, True)


def test_a_start_of_zero_among_real_dates_is_a_bad_row(saved):
    rows = "".join(f"{start},10.0.0.1,10.0.0.2\n" for start in (1705300000, 0, 1705300001))
    assert read_logs(saved("start,src_ip,dst_ip\n" + rows))[1].files[0].bad_lines == [3]


@pytest.mark.parametrize(
    "export",
    [
        lambda events: events.with_columns(note=pl.lit("seen")).write_csv(),
        lambda events: events.select(pl.all().name.prefix("@")).write_json(),
        lambda events: events.select("message").write_ndjson(),
    ],
    ids=["a further column", "Logs Insights", "Firehose"],
)
def test_other_exports_from_cloudwatch(saved, export):
    path = CASES / "aws_console.csv"
    assert_frame_equal(read_flows(saved(export(pl.read_csv(path)))), read_flows(path))


def test_full_width_letters_are_plain_ones(saved):
    wide = {code: code + 0xFEE0 for code in range(ord("a"), ord("z") + 1)}
    text = "time,src_ip,dst_ip,protocol,state\n1700000000,10.0.0.5,10.0.0.9,tcp,rej\n"
    found = read_flows(saved(text.translate(wide)))
    assert found.select("protocol", "state").rows() == [("tcp", "REJ")]
