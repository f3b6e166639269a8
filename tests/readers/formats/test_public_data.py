"""Real files from each sensor, and the published tables."""

import shutil

import pytest
from polars.testing import assert_frame_equal

from oddflow import read_flows
from oddflow.tables.reading.label_columns import split_labels
from oddflow.tables.reading.table import read_table

ENDS = ["src_ip", "src_port", "dst_ip", "dst_port", "protocol"]


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("zeek/m57-2009.conn.log.gz", 8462),
        ("zeek/nmap-scans.conn.log.gz", 4504),
        ("zeek/json-epoch-1970.conn.log.gz", 576),
        ("zeek/json-iso-ctu.conn.log.gz", 729),
        ("zeek/json-iso-mixed-paths.ndjson", 19),
        ("zeek-labelled/iot23-34-1.conn.log.labeled.gz", 23145),
        ("zeek-labelled/iot23-8-1.pipe.csv.gz", 10403),
        ("suricata/slips-honeypot.eve.json.gz", 3512),
        ("../recordings/sliver-mtls-filebeat", 5512),
        ("vendors/corelight.jsonl", 1),
        ("vendors/fortigate.log", 2),
        ("vendors/fortigate-commas.log", 1),
        ("vendors/gcp.jsonl", 2),
        ("vendors/ocsf-from-aws.jsonl", 1),
        ("vendors/ocsf-from-zeek.jsonl", 1),
        ("vendors/palo-alto.cef", 1),
        ("vendors/palo-alto.jsonl", 1),
        ("vendors/silk.csv", 1),
        ("vendors/sysmon-nxlog.jsonl", 1),
        ("vendors/aws-v5-no-header.log", 1),
        ("nfdump/old-layout-bidir.csv.gz", 2398),
        ("nfdump/new-layout-RECONSTRUCTED.csv.gz", 2398),
    ],
)
def test_flow_counts(name, count, public_data):
    assert len(read_flows(public_data / "sensors" / name)) == count


def test_one_capture_through_three_routes(public_data):
    pytest.importorskip("nfstream")
    routes = [read_flows(path) for path in (public_data / "sensors/same-capture").iterdir()]
    assert len(routes) == 3
    for flows in routes:
        assert (flows["src_bytes"] + flows["dst_bytes"]).sum() == pytest.approx(132_296, rel=0.001)
        assert set(flows[ENDS].rows()) == set(routes[0][ENDS].rows())


@pytest.mark.parametrize("name", ["old-layout.csv.gz", "slips.nfcapd"])
def test_pairing_agrees_with_nfdumps_own(name, public_data):
    if name.endswith("nfcapd") and not shutil.which("nfdump"):
        pytest.skip("needs nfdump")
    folder, columns = public_data / "sensors/nfdump", [*ENDS, "src_bytes", "dst_bytes"]
    merged = read_flows(folder / "old-layout-bidir.csv.gz")[columns]
    assert_frame_equal(read_flows(folder / name)[columns], merged, check_row_order=False)


@pytest.mark.parametrize(
    ("name", "shape", "normal"),
    [
        ("nsl-kdd/KDDTest+.txt.gz", (22544, 41), 9711),
        ("nsl-kdd/KDDTest+.arff.gz", (22544, 41), 9711),
        ("unsw-nb15/UNSW_NB15_testing-set.csv.gz", (82332, 42), 37000),
        ("unsw-nb15/PARTIAL_full49col_10000.csv.gz", (10000, 43), 9327),
        ("cic-ids2017/webattacks_10180.csv.gz", (10180, 78), 8000),
        ("netflow-v2/NF-UNSW-NB15-v2_71709.parquet", (71709, 41), 68857),
    ],
)
def test_published_tables(name, shape, normal, public_data):
    found = split_labels(read_table(public_data / "benchmarks" / name))
    assert (found.features.shape, (~found.is_attack).sum()) == (shape, normal)
