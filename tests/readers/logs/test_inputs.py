"""However logs are cut into files, ranges and chunks, the flows are the same."""

import gzip
import json
import pickle

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks.readers.log_writers import WRITERS, aws, zeek_json, zeek_tsv
from oddflow import OddflowError, read_flows
from oddflow.readers.logs import inputs, ranges
from oddflow.readers.logs.inputs import SplitReader, in_ranges, plan_inputs
from oddflow.readers.logs.parallel_parse import feed_overlapped
from oddflow.readers.logs.parser import LogParser
from oddflow.readers.logs.report import summarize
from oddflow.readers.logs.whole import in_order, read_logs
from oddflow.readers.records import FLOW, Records
from oddflow.readers.stitch.keys import host_pair_hash
from oddflow.readers.stitch.pipeline import merge_records
from oddflow.readers.text import streams


def test_a_rotated_folder_gives_each_flow_once(flows, saved, tmp_path):
    saved(zeek_tsv(flows[:40]), "2024-01-15/conn.00.log")
    saved(gzip.compress(zeek_tsv(flows[:40]).encode()), "2024-01-15/conn.00.log.gz")
    saved(zeek_json(flows[30:]), "2024-01-16/conn.log")
    saved(">== Total === 2024-01-15\n" * 200, "2024-01-16/conn-summary.log")
    saved(bytes(range(256)), "2024-01-16/core")
    saved("[" + "1," * 9000 + "1]", "2024-01-16/state.json")
    saved("", "2024-01-17/conn.log")
    (tmp_path / "loop").symlink_to(tmp_path)
    found, report = read_logs(tmp_path)
    assert_frame_equal(in_order(found), flows)
    assert (report.duplicates, len(report.read), len(report.passed_over)) == (50, 3, 4)


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(OddflowError, match="has no files"):
        read_flows(tmp_path)


@pytest.mark.parametrize(
    ("write", "column", "attempts"),
    [(zeek_tsv, "service", 1), (zeek_json, "service", 1), (zeek_tsv, "renamed", 2)],
)
def test_ranges_of_a_file_add_up_to_the_file(write, column, attempts, flows, saved, monkeypatch):
    later = write(flows[30:]).replace("service", column)
    path = saved(write(flows[:30]) + "half a li\n" + later + "and anoth")
    whole, report = read_logs(path)
    counts = []

    def read(parts):
        counts.append(len(parts))
        readers = [SplitReader(part) for part in pickle.loads(pickle.dumps(parts))]
        return pl.concat(batch[FLOW] for reader in readers for batch in reader), readers

    monkeypatch.setattr(inputs, "SPLIT_BYTES", 1000)
    monkeypatch.setattr(ranges, "_SAMPLE_BYTES", 1000)
    records, readers = in_ranges(read, plan_inputs(path))
    assert (counts[0] > 5, len(counts)) == (True, attempts)
    assert_frame_equal(merge_records(records)[0], whole)
    assert summarize(reader.report for reader in readers) == report
    assert report.bad_rows == 2


@pytest.mark.parametrize("name", WRITERS)
def test_a_parser_restarted_after_every_few_lines_misses_nothing(name, flows, saved):
    text = WRITERS[name](flows[:8])
    lines, state, batches = text.encode().splitlines(keepends=True), None, []
    for start in range(0, len(lines), 3):
        parser = LogParser("log", state=state)
        batches.append(parser.feed(b"".join(lines[start : start + 3]))[FLOW])
        assert not parser.report.bad_rows
        state = json.loads(json.dumps(parser.state()))
    assert_frame_equal(in_order(merge_records(pl.concat(batches))[0]), read_flows(saved(text)))


def test_a_compressed_log_comes_in_bounded_batches(flows, saved, monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_BYTES", 1500)
    (split,) = plan_inputs(saved(gzip.compress(zeek_tsv(flows).encode())))
    sizes = [len(batch) for batch in SplitReader(split)]
    assert sum(sizes) == 60
    assert max(sizes) < 15


def test_records_can_be_merged_one_partition_at_a_time(flows, saved):
    records = LogParser("log").feed(aws(flows).encode() * 2)[FLOW]
    parts = records.with_columns(part=host_pair_hash() % 4).partition_by("part", include_key=False)
    merged = [merge_records(part) for part in parts]
    assert_frame_equal(
        in_order(pl.concat(part for part, _ in merged)), read_flows(saved(aws(flows)))
    )
    assert sum(duplicates for _, duplicates in merged) == len(records) // 2


def test_chunks_read_side_by_side_equal_chunks_read_in_turn(flows):
    text = aws(flows[:30]) + "a bad row\n" + zeek_tsv(flows[30:]) + "another\n" + aws(flows[:9])
    lines = text.encode().splitlines(keepends=True)
    chunks = [b"".join(lines[start : start + 7]) for start in range(0, len(lines), 7)]
    overlapped, in_turn = LogParser("log"), LogParser("log")
    found = Records.concat(feed_overlapped(overlapped, chunks))[FLOW]
    assert_frame_equal(found, Records.concat(map(in_turn.feed, chunks))[FLOW])
    assert overlapped.report == in_turn.report
    assert in_turn.report.bad_rows == 2
