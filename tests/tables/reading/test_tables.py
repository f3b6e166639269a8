"""Tables are read whole or refused, and their labels are found or asked for."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from oddflow import OddflowError
from oddflow.readers.text import streams
from oddflow.tables.reading.label_columns import attack_family, split_labels, time_order
from oddflow.tables.reading.table import read_table, table_batches

KDD_ROW = "0,tcp,http,SF," + "1," * 20 + "0.5," * 17


def test_headerless_kdd_layouts(saved):
    nsl = read_table(saved(f"{KDD_ROW}normal,20\n{KDD_ROW}smurf,19\n"))
    found = split_labels(nsl)
    assert (found.features.width, list(found.left_out)) == (41, ["difficulty"])
    cup = split_labels(read_table(saved(f"{KDD_ROW}normal.\n{KDD_ROW}smurf.\n")))
    assert cup.labels.to_list() == found.labels.to_list() == ["normal", "smurf"]
    assert [attack_family(name) for name in cup.labels] == ["normal", "DoS"]
    unlabelled = read_table(saved(KDD_ROW[:-1]), like=nsl.schema)
    assert_frame_equal(unlabelled, found.features[:1])


def test_the_training_table_names_and_types_a_later_one(saved):
    like = {"Bytes Out": pl.Float64, "zone": pl.String, "label": pl.String}
    expected = pl.DataFrame({"Bytes Out": [5.0], "zone": ["7"]})
    assert_frame_equal(read_table(saved("5,7\n"), like=like), expected)
    assert_frame_equal(read_table(saved("bytes_out,ZONE\n5,7\n"), like=like), expected)
    with pytest.raises(OddflowError, match="no header and 4 columns"):
        read_table(saved("1,2,3,4\n"), like=like)


def test_arff(saved):
    text = (
        "% a note\n@RELATION flows\n@attribute 'bytes out' real\n@attribute land {0,1}\n"
        "@attribute class {normal,'a, b'}\n\n@data\n1.5,0,normal\n% more\n?,1,'a, b'\n"
    )
    assert read_table(saved(text)).to_dict(as_series=False) == {
        "bytes out": [1.5, None], "land": ["0", "1"], "class": ["normal", "a, b"],
    }  # fmt: skip


def test_parquet_gives_the_same_table_as_csv(saved, tmp_path):
    table = pl.DataFrame({"n": [1, None], "x": [float("nan"), 2.5], "on": [True, False]})
    table.write_parquet(path := tmp_path / "a[1].parquet")
    assert_frame_equal(read_table(path), read_table(saved(table.to_pandas().to_csv(index=False))))


def test_repeated_names_infinities_and_missing_cells(saved):
    table = read_table(saved(" rate, rate,service\nInfinity,NaN,-\n-inf,0x10,\n1,?,none\n"))
    assert table.to_dict(as_series=False) == {
        "rate": [float("inf"), float("-inf"), 1],
        "rate.1": [None, 16, None],
        "service": ["-", None, "none"],
    }


def test_types_do_not_change_between_batches(saved, monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_BYTES", 200)
    path = saved("n,zone,late\n" + "1,east,\n" * 50 + "2.5,7,3\n" * 50)
    batches = list(table_batches(path))
    assert len(batches) > 2
    assert pl.concat(batches).row(-1) == (2.5, "7", "3")
    assert read_table(path).row(-1) == (2.5, "7", 3)


@pytest.mark.parametrize("chunk", [200, 10_000])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("oops,a", "line 103: n is 'oops', expected a number"),
        ("1", "line 103: 1 field, expected 2"),
    ],
)
def test_a_bad_row_is_an_error_with_its_line(row, message, chunk, saved, monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_BYTES", chunk)
    with pytest.raises(OddflowError, match=message):
        read_table(saved("n,s\n\n" + "1,a\n" * 100 + row + "\n2,b\n"))


def test_columns_that_give_the_answer_away_are_left_out_with_reasons():
    table = pl.DataFrame(
        {
            "id": [1, 2, 3],
            "peer": ["10.0.0.1", "10.0.0.2", "::1"],
            "Stime": [1421927416, 1421927414, 1421927415],
            "bytes": [5, 6, 7],
            "attack_cat": [None, " Worms", None],
            "Label": [0, 1, 1],
        }
    )
    found = split_labels(table)
    assert found.labels.to_list() == ["normal", "Worms", "attack"]
    assert found.left_out == {
        "id": "row number",
        "peer": "address",
        "Stime": "timestamp",
        "attack_cat": "second copy of the label",
    }
    assert split_labels(table, keep=["PEER"], drop=["bytes"]).features.columns == ["peer"]
    assert time_order(table).arg_sort().to_list() == [1, 2, 0]
    assert split_labels(table[["bytes"]]).labels is None


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"label": [0, 1, 1], "class": [1, 0, 1]}, "disagree.*--label"),
        ({"label": ["red", "green", "red"]}, "'green', 'red'.*--normal"),
        ({"label": [0, 1, 2]}, "--normal"),
        ({"label": ["normal", None, "dos"]}, r"row 1 \(counting from 0\) has no label"),
        ({"label": ["dos", "dos", "dos"]}, "'dos', so there are no normal rows"),
        ({"kind": ["normal", "dos", "dos"], "z": [1, 1, 1]}, "perhaps 'kind'.*--label"),
    ],
)
def test_doubt_about_the_label_is_an_error(columns, message):
    with pytest.raises(OddflowError, match=message):
        split_labels(pl.DataFrame({"bytes": [5, 6, 7], **columns}))


@pytest.mark.parametrize(
    ("text", "is_time"),
    [
        ("1 Jan 2020 00:00:00", True),
        ("01-JAN-20", True),
        ("March 3, 2020", True),
        ("Tue Mar  3 10:00:00 2020", True),
        ("decoy 1", False),
    ],
)
def test_a_date_with_a_month_name_is_a_timestamp(text, is_time):
    table = pl.DataFrame({"bytes": [5, 6], "seen": text})
    assert split_labels(table).left_out == ({"seen": "timestamp"} if is_time else {})


def test_the_label_and_its_normal_value_can_be_named():
    table = pl.DataFrame({"Light": ["red", "green"], "bytes": [5, 6]})
    assert split_labels(table, label="light", normal="GREEN").labels.to_list() == ["red", "normal"]
    with pytest.raises(OddflowError, match=r"no column 'lihgt'.*'Light'"):
        split_labels(table, label="lihgt")


@pytest.mark.parametrize(("labels", "normal"), [([1, 1], "0"), (["dos", "scan"], "BENIGN")])
def test_a_table_of_attacks_only_needs_the_normal_value(labels, normal):
    table = pl.DataFrame({"bytes": [5, 6], "label": labels})
    assert split_labels(table, normal=normal).is_attack.all()
    with pytest.raises(OddflowError, match="--normal"):
        split_labels(table)


def test_a_header_may_have_a_number_among_its_names(saved):
    assert read_table(saved("bytes,packets,443\n5,6,1\n")).columns == ["bytes", "packets", "443"]
    assert len(read_table(saved("0,1,2,label\n5,6,1,normal\n"))) == 1
    assert len(read_table(saved("0,1,2,normal\n5,6,1,normal\n"))) == 2


KINDS = ["normal"] * 20 + ["dos", "scan"] * 5
CODES = [0] * 20 + [1, 2] * 5
FLAGS = [0] * 20 + [1] * 10


@pytest.mark.parametrize(
    ("name", "cells", "why"),
    [
        ("label_encoded", CODES, "second copy of the label"),
        ("Attack Flag", FLAGS, "second copy of the label"),
        ("family", [None] * 20 + ["flood"] * 10, "second copy of the label"),
        ("group", [kind.upper() for kind in KINDS], "second copy of the label"),
        ("failed_logins", FLAGS, None),
        ("threat_level", [0] * 21 + [1] * 9, None),
        ("record_id", range(90, 0, -3), "identifier"),
        ("sessionId", [f"s{row}" for row in range(30)], "identifier"),
        ("vlan_id", CODES, None),
        ("load_index", np.arange(30) / 7, None),
        ("created_at", 1.7e9 + np.arange(30), "timestamp"),
        ("first_seen_ms", 1_700_000_000_000 + np.arange(30), "timestamp"),
        ("idle_time", np.arange(30) * 6e7, None),
        ("src_ip", 167_772_160 + np.arange(30), "address"),
        ("client", ["10.0.0.1:443"] * 30, "address"),
        ("src_ip_bytes", CODES, None),
    ],
)
def test_columns_are_left_out_under_other_names_but_evidence_stays(name, cells, why):
    table = pl.DataFrame({"bytes": 5, name: cells, "label": KINDS})
    assert split_labels(table).left_out.get(name) == why


@pytest.mark.parametrize("name", ["label_code", "attack_detected", "classification"])
def test_a_column_that_may_be_the_label_is_not_learned_from_unasked(name):
    table = pl.DataFrame({"bytes": 5, name: FLAGS})
    with pytest.raises(OddflowError, match=f"perhaps '{name}'.*--label.*--keep"):
        split_labels(table)
    assert split_labels(table, label=name).is_attack.sum() == 10
    assert split_labels(table, keep=[name]).features.columns == table.columns


def test_a_normal_value_that_no_row_has_is_named():
    with pytest.raises(OddflowError, match=r"no row has 'ok' in column 'label'.*'dos', 'normal'"):
        split_labels(pl.DataFrame({"bytes": 5, "label": KINDS}), normal="ok")


@pytest.mark.parametrize("gap", [",", ",\t", "\t"])
def test_an_arff_row_that_is_commented_out_is_not_read(saved, gap):
    top = "@relation r\n@attribute proto string\n@attribute size real\n@data\n"
    rows = "tcp,1\n%udp,2\nicmp,3\n%udp,4".replace(",", gap)
    assert read_table(saved(top + rows)).rows() == [("tcp", 1), ("icmp", 3)]


@pytest.mark.parametrize("text", ['{"a":1,"b":2}\n{"a":3,"b":4}\n', '[\n {\n  "a": 1\n }\n]'])
def test_json_is_not_taken_for_a_table(saved, text):
    with pytest.raises(OddflowError, match="this is JSON"):
        read_table(saved(text))
