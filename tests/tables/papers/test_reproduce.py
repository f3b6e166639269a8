"""The whole command, on made-up files that have the official ones' shapes."""

import gzip
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from oddflow.tables.papers import files
from oddflow.tables.papers.tables import printed


def write_like(official, path):
    """Repeat 2,000 random rows, a third of them attacks, up to the official number."""
    random = np.random.default_rng(official.n_rows)
    is_attack, is_unsw = random.random(2000) < 1 / 3, official.n_columns == 45
    names = printed("weights_unsw_nb15" if is_unsw else "weights_nsl_kdd")["feature"]
    columns = {
        name: random.integers(9, size=2000) + 20 * is_attack * (place % 3 == 1)
        for place, name in enumerate(names)
    }
    columns["proto" if is_unsw else "protocol_type"] = random.choice(["tcp", "udp"], 2000)
    if is_unsw:
        columns |= {"attack_cat": np.where(is_attack, "Worms", "Normal"), "label": 1 * is_attack}
    else:
        columns["label"] = np.where(is_attack, random.choice(["smurf", "nmap"], 2000), "normal")
        columns |= {"difficulty": 21 - is_attack} if official.n_columns == 43 else {}
    table = pl.DataFrame(columns)[np.arange(official.n_rows) % 2000]
    path.parent.mkdir(exist_ok=True)
    table.write_csv(path, include_header=is_unsw)


def tables_of(name):
    return {table["name"]: table["rows"] for table in json.loads(Path(name).read_text())["tables"]}


def test_nndv(oddflow, monkeypatch):
    write_like(files.KDD_TRAINING, Path("data/one"))
    write_like(files.KDD_TEST, Path("data/two"))
    sizes = {
        "Total Length of Fwd Packets": range(2000),
        " Label": ["BENIGN"] * 1400 + ["Bot"] * 600,
    }
    pl.DataFrame(sizes).reverse().write_csv("data/monday")
    monkeypatch.setenv("ODDFLOW_DATA", "data")
    result = oddflow("reproduce", "nndv", "--quick")
    assert result.returncode == 0, result.stderr
    assert (
        "Used one as kddcup.data_10_percent (494,021 rows, though its bytes differ)"
        in result.stdout
    )
    assert "(0.99)" in result.stdout
    tables = tables_of("oddflow-nndv-quick.json")
    assert list(tables) == [
        "figure_3",
        "figure_4",
        "table_1",
        "table_2",
        "official_split",
        "families",
        "roc_areas",
    ]
    assert {"plain 11th distance", "1-NN"} < {row["method"] for row in tables["table_2"]}
    assert all(row["nndv"] > 0.9 < row["distance"] for row in tables["roc_areas"])
    nndv, _, always_normal, *_ = tables["table_2"]
    assert nndv["accuracy"] > always_normal["accuracy"] == pytest.approx(0.96)
    assert Path("oddflow-nndv-quick.html").read_text().count('<svg role="img"') == 5


def test_ekmc_uses_both_unsw_files_whatever_their_names(oddflow):
    write_like(files.NSL_TRAINING, Path("data/a.csv"))
    write_like(files.NSL_TEST, Path("data/b.csv"))
    write_like(files.UNSW_TRAINING, Path("data/UNSW_NB15_testing-set.csv"))
    write_like(files.UNSW_TEST, Path("data/UNSW_NB15_training-set.csv"))
    options = "--data", "data", "--quick", "--json", "out.json", "--report", "out.html"
    result = oddflow("reproduce", "ekmc", *options)
    assert result.returncode == 0, result.stderr
    assert "Used UNSW_NB15_testing-set.csv as UNSW_NB15_training-set.csv" in result.stdout
    tables = tables_of("out.json")
    assert [len(tables[f"table_{number}"]) for number in range(1, 6)] == [41, 44, 20, 5, 6]
    quoted = [row for row in tables["table_5"] if row["method"] == "GAA-ADS"]
    assert [(row.get("accuracy"), row["paper_accuracy"]) for row in quoted] == [
        (None, 97.3),
        (None, 87.46),
    ]
    assert {"id", "attack_cat"} <= set(tables["selection"][-1]["dropped"])
    assert ("UNSW-NB15", "official split") in {
        (row["data"], row["protocol"]) for row in tables["sound_protocol"]
    }
    assert Path("out.html").read_text().count('<svg role="img"') == 3


def test_a_compressed_file_is_found_among_others_and_a_cut_one_is_not(tmp_path):
    write_like(files.NSL_TEST, tmp_path / "plain")
    content = (tmp_path / "plain").read_bytes()
    (tmp_path / "plain").write_bytes(content[: len(content) // 2])
    (tmp_path / "broken.zip").write_bytes(b"PK\x03\x04")
    (tmp_path / "empty").touch()
    assert files.find_files(tmp_path, needed=[], optional=[files.NSL_TEST]) == {}
    (tmp_path / "packed").write_bytes(gzip.compress(content.replace(b"\n", b"\r\n"), 1))
    assert files.find_files(tmp_path, needed=[files.NSL_TEST])[files.NSL_TEST].path.name == "packed"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ekmc"], "--data or ODDFLOW_DATA. Get KDDTrain+.txt"),
        (["nndv", "--data", "."], "Get kddcup.data_10_percent (494,021 rows) from https://"),
        (["nndv", "--data", "nowhere"], "nowhere is not a folder"),
        (["nndv", "--data", ".", "--json", "KDDTest+.txt"], "ends in .json"),
    ],
)
def test_what_is_missing_is_named(oddflow, monkeypatch, arguments, message):
    monkeypatch.delenv("ODDFLOW_DATA", raising=False)
    result = oddflow("reproduce", *arguments)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr
