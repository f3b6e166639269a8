"""A file as people save it gives the same result as a clean one, or a message."""

import bz2
import csv
import gzip
import io
import lzma
import re
import time
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from oddflow import OddflowError, read_flows
from oddflow.readers.logs.whole import read_logs
from oddflow.readers.text import streams
from oddflow.readers.text.streams import zstd
from oddflow.tables.reading.table import read_table


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("flows.csv", data)
    return buffer.getvalue()


def edited(change):
    return lambda table: change(table.write_csv())


def packed(compress):
    return lambda table: compress(table.write_csv().encode())


SAVINGS = {
    "bom and crlf": edited(lambda text: "\ufeff" + text.replace("\n", "\r\n")),
    "old mac": edited(lambda text: text.replace("\n", "\r")),
    "no last newline": edited(str.rstrip),
    "title": edited(lambda text: "Flows, January\nexported by ops\n\n" + text),
    "padded title": edited(lambda text: "Flows" + "," * 13 + "\n" + text),
    "empty rows": edited(lambda text: text.replace("\n", "\n\n" + "," * 13 + "\n")),
    "padded cells": edited(lambda text: text.replace(",", " , ")),
    "trailing separator": edited(lambda text: text.replace("\n", ",\n")),
    "header repeated": lambda table: table[:9].write_csv() + table[9:].write_csv(),
    "recased header": lambda table: table.rename(lambda name: f" {name.upper()}").write_csv(),
    "semicolons": lambda table: table.write_csv(separator=";", decimal_comma=True),
    "quoted decimal commas": lambda table: table.write_csv(decimal_comma=True),
    "tabs": lambda table: table.write_csv(separator="\t"),
    "all quoted": lambda table: table.write_csv(quote_style="always"),
    "floats for counts": lambda table: table.cast({pl.Int64: pl.Float64}).write_csv(),
    "missing spelled out": lambda table: table.write_csv(null_value="N/A"),
    "utf-16": edited(lambda text: text.replace("\n", "\r\n").encode("utf-16")),
    "big-endian utf-16, packed": edited(
        lambda text: gzip.compress(f"\ufeff{text}".encode("utf-16-be"))
    ),
    "gzip": packed(gzip.compress),
    "zstd": packed(zstd.compress),
    "bzip2": packed(bz2.compress),
    "xz": packed(lzma.compress),
    "zip": packed(zipped),
}


@pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)
def test_logs_and_tables_survive_saving(save, flows, saved):
    path = saved(save(flows), "saved")
    found, report = read_logs(path)
    assert_frame_equal(found[flows.columns], flows)
    assert report.complete
    clean = read_table(saved(flows.write_csv()))
    assert_frame_equal(read_table(path, like=clean.schema), clean)
    assert read_table(path).rows() == clean.rows()


def start_of(saved, *stamps, **options):
    rows = "".join(f'"{stamp}",10.0.0.1,10.0.0.2\n' for stamp in stamps)
    return read_flows(saved("start,src_ip,dst_ip\n" + rows), **options)["start"].to_list()


@pytest.mark.parametrize(
    "stamp",
    [
        "2024-01-15 18:30:00", "2024/1/15 18:30", "15.01.2024 18:30:00,000", "1/15/24 6:30 PM",
        "15-Jan-2024 18:30", "January 15, 2024 6:30:00 pm", "2024-01-15T20:30:00.0+02:00",
        "2024-01-15T13:00:00-0530", "2024-01-15 18:30:00 UTC", "Mon, 15 Jan 2024 18:30:00 GMT",
        "1705343400", "1705343400000000000", "2024-01-15+18:30:00.000000",
        "Jan 15, 2024 @ 18:30:00.000",
    ],
)  # fmt: skip
def test_spellings_of_a_time(stamp, saved):
    assert start_of(saved, stamp) == [datetime(2024, 1, 15, 18, 30, tzinfo=UTC)]


def test_spellings_and_offsets_may_change_within_a_file(saved):
    stamps = "2024-03-31T01:59:00.000+0100", "2024-03-31T03:00:00.000+0200", "31 Mar 2024 01:01"
    assert [found.strftime("%H:%M") for found in start_of(saved, *stamps)] == [
        "00:59", "01:00", "01:01",
    ]  # fmt: skip


def test_day_against_month_is_never_guessed(saved):
    with pytest.raises(OddflowError, match=r"'01/02/2024 10:00'.*--day-first or --month-first"):
        start_of(saved, "01/02/2024 10:00")
    assert start_of(saved, "01/02/2024 10:00", day_first=True)[0].month == 2
    assert start_of(saved, "01/02/2024 10:00", day_first=False)[0].month == 1
    assert start_of(saved, "01/02/2024 10:00", "01/13/2024 10:00")[0].month == 1


@pytest.mark.parametrize(
    ("stamp", "cause"),
    [("10:00:00.5", "no date"), ("45306.25", "count of days"), ("20240115", "date alone")],
)
def test_half_a_time_is_refused(stamp, cause, saved):
    with pytest.raises(OddflowError, match=cause):
        start_of(saved, stamp)


def test_the_zone_comes_from_the_option_and_never_from_the_machine(saved, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        hour = start_of(saved, "2024-07-01 12:00")[0].hour
    time.tzset()
    assert hour == 12
    assert start_of(saved, "2024-07-01 12:00", time_zone="Europe/Prague")[0].hour == 10
    assert start_of(saved, "2024-07-01 12:00Z", time_zone="Europe/Prague")[0].hour == 12
    with pytest.raises(OddflowError, match="such as Europe/Prague"):
        start_of(saved, "2024-07-01 12:00", time_zone="Europe/Prag")


def test_grouped_thousands_follow_the_files_decimal_mark(saved):
    assert read_table(saved("a;b\n1.234;0,5\n7;1.000,25\n")).rows() == [(1234, 0.5), (7, 1000.25)]
    assert read_table(saved('a,b\n"1,234",0.5\n7,1.234\n')).rows() == [(1234, 0.5), (7, 1.234)]
    with pytest.raises(OddflowError, match=r"line 2: a is '1,234'.*decimal comma or a thousands"):
        read_table(saved("a\tb\n1,234\t1\n7\t2\n"))
    with pytest.raises(OddflowError, match=r"the point in 12\.000 could be"):
        read_table(saved("a;b\n12.000;1\n7;2\n"))


CASES = Path(__file__).parents[1] / "stitch/cases"
FILTERLOG = (
    "Mar  4 10:00:01 fw filterlog[11]: 5,,,1000000103,em0,match,block,in,4,0x0,,50,1,0,DF,6,tcp,60,"
    "203.0.113.5,192.0.2.9,40001,22,0,S,1,,64240,,mss\n"
)
CEF = (
    "CEF:0|Palo Alto Networks|PAN-OS|10|end|TRAFFIC|1|rt=1741082400000 src=10.0.0.5 dst=192.0.2.9 "
    "spt=50000 dpt=443 proto=tcp in=1160 out=4528 cn3=105 msg=a,b\n"
)
PAIRS = (
    'eventtime=1741082400,type="traffic",srcip=10.0.0.5,srcport=50000,dstip=192.0.2.9,dstport=443,'
    "proto=6,sentbyte=1020,rcvdbyte=4416,sessionid=7,logid=13\n"
)
ZEEK, AWS = ((CASES / name).read_text() for name in ("zeek_icmp_flip.log", "aws_nat_default.log"))
# Each log, and the separator that a spreadsheet splits it at.
SPLIT_AT = {
    "Zeek": (ZEEK, "\t"),
    "Zeek with no header": (re.sub("#.*\n", "", ZEEK), "\t"),
    "syslog": (FILTERLOG, ","),
    "CEF": (CEF, "|"),
    "key=value": (PAIRS, ","),
    "AWS, unsplit": (AWS, "\t"),
}
STYLES = [
    {"delimiter": ","},
    {"delimiter": ";", "lineterminator": ";;\r\n"},
    {"delimiter": "\t", "quoting": csv.QUOTE_ALL, "lineterminator": "\r"},
]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("log", SPLIT_AT)
def test_rows_with_no_header_of_their_own_survive_a_spreadsheet(saved, log, style):
    (text, gap), output = SPLIT_AT[log], io.StringIO()
    for line in text.splitlines():
        if line.startswith("#"):
            output.write(line + style.get("lineterminator", "\n").lstrip(";"))
        else:
            csv.writer(output, **style).writerow(line.split(gap))
    found, report = read_logs(saved(output.getvalue().encode(), "resaved"))
    assert_frame_equal(found, read_logs(saved(text))[0])
    assert report.complete


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        (PAIRS, ",", ", "),
        (PAIRS, "traffic", "\uff54\uff52affic"),
        (PAIRS, "10.0", "\uff110\uff0e0"),
        (AWS, " ", "\u00a0"),
        (f"timestamp,message\n1741082400000,{AWS.splitlines()[1]}\n", "\n", "\r"),
    ],
)
def test_retyped_characters_change_nothing(saved, text, old, new):
    retyped = saved(text.replace(old, new).encode(), "retyped")
    assert_frame_equal(read_flows(retyped), read_flows(saved(text)))


def test_a_logs_last_few_rows_are_read_as_the_others_are(saved, monkeypatch):
    header = "firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes\n"
    rows = [
        f"2025-03-04 10:00:00.100,1.5,6,10.0.0.5,{50000 + n},192.0.2.9,443,100,{100 * (100 + n)}\n"
        for n in range(103)
    ]
    monkeypatch.setattr(streams, "CHUNK_BYTES", len(header + "".join(rows[:100])))
    assert read_logs(saved(header + "".join(rows)))[0]["sample_rate"].to_list() == [100] * 103
