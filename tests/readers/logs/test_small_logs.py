"""Small logs that are parsed together give what each gives alone."""

import gzip
from dataclasses import replace

import pytest

from benchmarks.readers.log_writers import WRITERS, made_up_flows
from oddflow.readers.logs.inputs import SplitReader, plan_inputs, readers_of
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.logs.small_logs import SmallLogs
from oddflow.readers.records import FLOW, Records


@pytest.mark.parametrize("name", ["zeek_tsv", "zeek_json", "aws"])
def test_same_records_and_reports_as_alone(tmp_path, name):
    texts = [WRITERS[name](flows).encode() for flows in made_up_flows(600).iter_slices(100)]
    texts[1] += b"damage\n"
    texts[2] += texts[3]
    packed = [gzip.compress(text, mtime=0) for text in texts]
    packed[4] = packed[4][:-4]
    for hour, content in enumerate(packed):
        (tmp_path / f"{hour}.log.gz").write_bytes(content)
    splits = plan_inputs(tmp_path)
    for together, alone in zip(readers_of(splits), map(SplitReader, splits), strict=True):
        assert Records.concat(together)[FLOW].equals(Records.concat(alone)[FLOW])
        assert replace(together.report, filler=0) == replace(alone.report, filler=0)
    ahead = SmallLogs({split.path: split.size for split in splits}, ReadOptions())
    assert (
        {0, 3, 5} <= {n for n, split in enumerate(splits) if ahead.take(split.path)} <= {0, 2, 3, 5}
    )
