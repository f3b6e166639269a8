"""Damage is counted and shown, and never passed off as a whole log."""

import gzip
import random
import tarfile

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks.readers.log_writers import WRITERS, made_up_flows, zeek_json, zeek_tsv
from fuzz import seeds, targets
from oddflow import OddflowError, read_flows
from oddflow.readers.logs.parser import LogParser
from oddflow.readers.logs.rows import read_rows
from oddflow.readers.logs.whole import read_logs
from oddflow.readers.text.lines import MAX_LINE_BYTES
from oddflow.readers.text.syntax import MAX_COLUMNS
from oddflow.tables.reading.table import read_table

NTP = "#separator \\x09\n#path\tntp\n#fields\tts\tid.orig_h\tid.resp_h\n1.5\t10.0.0.1\t10.0.0.2\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("\n\n", "empty"),
        ("Dear all,\nlunch is at noon.\n", "not a flow log"),
        (NTP, "Zeek's ntp log"),
        ("start,src_ip,dst_ip\n", "holds no flows"),
        ("start,src_ip,dst_ip\n".encode("utf-16-le"), "not UTF-8"),
        (b"PAR1 and no more", "Parquet file is cut short"),
        (b"\x1f\x8b\x08 and no more", "cut short or corrupt"),
    ],
)
def test_a_file_with_no_flows_is_refused_with_the_cause(content, cause, saved):
    with pytest.raises(OddflowError, match=rf"conn\.log: .*{cause}"):
        read_flows(saved(content, "conn.log"))


def test_a_tar_archive_is_named(flows, saved, tmp_path):
    with tarfile.open(tmp_path / "logs.tgz", "w:gz") as archive:
        archive.add(saved(zeek_tsv(flows)), "conn.log")
    with pytest.raises(OddflowError, match="tar archive"):
        read_flows(tmp_path / "logs.tgz")


@pytest.mark.parametrize("text", ['a#b"c', '"', "#"])
def test_hashes_and_quotes_in_a_zeek_field_stay_text(text, flows, saved):
    odd = flows.with_columns(service=pl.lit(text))
    assert_frame_equal(read_flows(saved(zeek_tsv(odd))), odd)


def test_each_header_governs_its_rows(flows, saved):
    swapped = flows[30:].with_columns(src_bytes="dst_bytes", dst_bytes="src_bytes")
    second = (
        zeek_tsv(swapped).replace("orig_ip_bytes", "?").replace("resp_ip_bytes", "orig_ip_bytes")
    )
    text = zeek_tsv(flows[:30]) + NTP + second.replace("?", "resp_ip_bytes")
    found, report = read_logs(saved(text))
    assert_frame_equal(found[flows.columns], flows)
    assert report.complete
    tables = flows[:30].write_csv() + flows[30:, ::-1].write_csv()
    assert_frame_equal(read_flows(saved(tables)), flows)


@pytest.mark.parametrize("name", WRITERS)
def test_a_last_line_cut_short_is_skipped_and_shown(name, flows, saved, caplog):
    lines = WRITERS[name](flows).splitlines(keepends=True)[:40]
    _, whole = read_logs(saved("".join(lines)))
    _, report = read_logs(saved("".join(lines[:-1]) + lines[-1][:-25]))
    assert (report.records, report.bad_rows) == (whole.records - 1, 1)
    assert "skipped 1 bad row (line 40: " in caplog.text


@pytest.mark.parametrize(
    ("column", "cell"),
    [(0, "soon"), (0, "-"), (2, "10.0.0.256"), (3, "70000"), (8, "-1"), (8, "inf"), (17, "1.5")],
)
def test_a_bad_cell_costs_its_row_and_is_named(column, cell, flows, saved):
    rows = [line.split("\t") for line in zeek_tsv(flows).splitlines()]
    rows[9][column] = cell
    found, report = read_logs(saved("\n".join(map("\t".join, rows))))
    assert_frame_equal(found[flows.columns], pl.concat([flows[:5], flows[6:]]))
    assert report.files[0].describe_bad_rows().startswith(f"line 10: {rows[3][column + 1]} is ")


def test_a_long_line_and_a_short_one_do_not_cancel_out(flows, saved):
    lines = zeek_tsv(flows).splitlines()
    lines[6], lines[8] = lines[6] + "\tx", lines[8].rpartition("\t")[0]
    assert read_logs(saved("\n".join(lines)))[1].files[0].bad_lines == [7, 9]


@pytest.mark.parametrize(
    "line", ["[1]", '{"conn_state":' + "9" * 50 + "}", '{"a":' + "[" * 100_000, "{}"]
)
def test_odd_json_costs_only_its_line(line, flows, saved):
    _, report = read_logs(saved(f"{zeek_json(flows[:9])}\n{line}\n{zeek_json(flows[9:])}"))
    assert (report.records, report.files[0].bad_lines) == (60, [11])


def test_a_log_that_is_mostly_bad_is_refused(flows, saved):
    with pytest.raises(OddflowError, match=r"70 of 130 rows cannot be read.*line 66: 1 field"):
        read_flows(saved(zeek_tsv(flows) + "rubbish\n" * 70))


def test_a_cut_gzip_stream_is_never_complete(saved, caplog):
    many = made_up_flows(2000)
    data = gzip.compress(zeek_tsv(many).encode())
    found, report = read_logs(path := saved(data[: len(data) // 2]))
    assert 500 < len(found) < 1100
    assert_frame_equal(found[many.columns], many[: len(found)])
    assert not report.complete
    assert "incomplete: cut short" in caplog.text
    with pytest.raises(OddflowError, match="cut short"):
        read_table(path)


@pytest.mark.parametrize("read", [read_flows, read_table])
def test_input_past_the_limits_is_refused(read, saved):
    endless = gzip.compress(b"start,src_ip,dst_ip\n" + b"9" * MAX_LINE_BYTES * 6, compresslevel=1)
    with pytest.raises(OddflowError, match="line 2 is longer than the limit of 4 MiB"):
        read(saved(endless))
    with pytest.raises(OddflowError, match="limit of 5,000 columns"):
        read(saved("a," * MAX_COLUMNS + "\n"))


@pytest.mark.parametrize("repeated", [b"\n", b" ,\r\n", b"junk\n", b"{}\n", b"x" * 999 + b"\n"])
@pytest.mark.parametrize("top", ["", "start,src_ip,dst_ip\n", '{"ts":1,"src":"::1","dst":"::2"}\n'])
def test_endless_lines_that_are_no_rows_are_refused(top, repeated, monkeypatch):
    monkeypatch.setattr("oddflow.readers.logs.report.MAX_FILLER_LINES", 5_000)
    reader = LogParser("log")
    reader.feed(top.encode())
    with pytest.raises(OddflowError, match=r"blank or are not rows|not a flow log"):
        list(map(reader.feed, [repeated * 2_000] * 4))


@pytest.mark.parametrize(
    "columns", ["a\tb", *("ts\tid.orig_h\tid.resp_h\tconn_state\t" + end for end in ("{}", "x"))]
)
def test_a_file_of_headers_is_refused_before_they_are_all_read(columns, saved, monkeypatch):
    lines = (f"#fields\t{columns.format(n)}{n % 2}\n" for n in range(100_000))
    path = saved(gzip.compress("".join(lines).encode(), compresslevel=1))
    sections = []
    monkeypatch.setattr(
        "oddflow.readers.logs.sections.read_rows",
        lambda *given: sections.append(1) or read_rows(*given),
    )
    with pytest.raises(OddflowError, match="header changes too often"):
        read_flows(path)
    assert len(sections) <= 1


def test_many_joined_logs_are_parsed_once_for_each_header(flows, saved, monkeypatch):
    sections = []
    monkeypatch.setattr(
        "oddflow.readers.logs.sections.read_rows",
        lambda *given: sections.append(1) or read_rows(*given),
    )
    text = "".join(zeek_tsv(one) + NTP for one in flows.iter_slices(1))
    assert_frame_equal(read_flows(saved(text)), flows)
    assert len(sections) == 2


@pytest.mark.parametrize(
    ("check", "sound_files"), [(targets.check_log, seeds.logs), (targets.check_table, seeds.tables)]
)
def test_mangled_files_never_crash_a_reader(check, sound_files):
    rng, files = random.Random(0), sound_files()
    scraps = [b"", b"\n", b'"', b",", b"\t", b"#", b"{", b"-", b"\0", b"\xff", b"1e999", b"^a$"]
    for _ in range(70):
        data = bytearray(b"".join(rng.choices(files, k=rng.choice([1, 1, 2]))))
        for _ in range(rng.choice([1, 3, 9])):
            place = rng.randrange(len(data) + 1)
            data[place : place + rng.choice([0, 1, 4, 40])] = rng.choice(scraps)
        check(bytes(data))
