import pickle
import zipfile
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from polars.testing import assert_frame_equal, assert_series_equal

from oddflow.errors import OddflowError
from oddflow.storage.container import read_model, write_model


@pytest.fixture(scope="module")
def round_trip(tmp_path_factory):
    path = tmp_path_factory.mktemp("container") / "model"

    def run(value):
        write_model(path, "baseline", {"value": value})
        return read_model(path, "baseline")["value"]

    return run


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "model"
    write_model(path, "baseline", {"numbers": np.arange(100)})
    return path


@given(
    npst.arrays(
        st.sampled_from(["?", "i1", "u2", "i4", "i8", "f2", "f4", "f8", "M8[us]", "U3"]),
        npst.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=20),
    )
)
def test_arrays_come_back_bit_for_bit(round_trip, array):
    loaded = round_trip(array.T)
    assert (loaded.dtype, loaded.shape) == (array.dtype, array.T.shape)
    assert loaded.tobytes() == array.T.tobytes()
    assert loaded.flags.writeable
    assert loaded.flags.c_contiguous


@pytest.mark.parametrize(
    "value",
    [
        {"$": "array", "value": [1, None, True, 0.1, 10**30, "é"]},
        {1: (2, 3), ("a", None): {4}, "b": frozenset({5})},
        [float("inf"), float("-inf"), float("nan"), -0.0],
        [np.float64(0.1), np.int32(3), np.bool_(True), np.str_("dos")],
        [datetime(2018, 1, 2, tzinfo=UTC), date(2018, 1, 2), timedelta(days=9, microseconds=1)],
        np.array(["normal", None, 3], dtype=object),
        np.array(["normal", "dos"] * 50, dtype=object),
        np.array([], dtype=object),
    ],
)
def test_values_keep_their_types(round_trip, value):
    assert repr(round_trip(value)) == repr(value)


@pytest.mark.parametrize("height", [0, 2])
def test_frames_keep_their_schema(round_trip, height):
    frame = pl.DataFrame(
        {
            "start": [datetime(2018, 1, 2, tzinfo=UTC), None],
            "port": pl.Series([1, 2], dtype=pl.UInt16),
            "state": pl.Series(["S0", "SF"], dtype=pl.Enum(["SF", "S0"])),
            "service": pl.Series(["ssh", None], dtype=pl.Categorical),
            "ids": [["a"], []],
        }
    ).head(height)
    assert_frame_equal(round_trip(frame), frame)
    assert_series_equal(round_trip(frame["port"]), frame["port"])


def test_the_same_contents_give_the_same_bytes(model, tmp_path):
    write_model(tmp_path / "again", "baseline", {"numbers": np.arange(100)})
    assert (tmp_path / "again").read_bytes() == model.read_bytes()


def test_ordinary_zip_tools_can_look_inside(model):
    with zipfile.ZipFile(model) as archive:
        assert archive.namelist() == ["model.json", "0.parquet"]


def test_a_file_cut_anywhere_is_refused(model):
    whole = model.read_bytes()
    for size in range(len(whole)):
        model.write_bytes(whole[:size])
        with pytest.raises(OddflowError, match=r"is cut short|is empty"):
            read_model(model, "baseline")


def test_a_change_to_any_byte_is_refused(model):
    whole = model.read_bytes()
    for place in range(len(whole)):
        model.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(OddflowError, match=r"altered|cut short|not an oddflow model"):
            read_model(model, "baseline")


def test_foreign_newer_and_wrong_kind_files_are_named_as_such(model):
    with pytest.raises(OddflowError, match=r"from `oddflow learn`, but .* `oddflow train`"):
        read_model(model, "estimator")
    model.write_bytes(b"oddflow-model 2 in a layout yet to come")
    with pytest.raises(OddflowError, match=r"version 2.*Upgrade"):
        read_model(model, "baseline")
    model.write_bytes(pickle.dumps({}))
    with pytest.raises(OddflowError, match="not an oddflow model"):
        read_model(model, "baseline")


def test_only_a_model_of_the_same_kind_is_overwritten(model, tmp_path):
    table = tmp_path / "train.csv"
    table.write_text("a,b\n1,2\n")
    for path in (table, model):
        before = path.read_bytes()
        with pytest.raises(OddflowError, match="left alone"):
            write_model(path, "estimator", {})
        assert path.read_bytes() == before


def test_other_objects_are_refused_before_anything_is_written(tmp_path):
    with pytest.raises(OddflowError, match="cannot hold a function"):
        write_model(tmp_path / "model", "baseline", {"code": lambda: None})
    assert not list(tmp_path.iterdir())


def test_a_shared_object_is_stored_once_and_needs_a_known_name(model):
    shared = range(5)
    contents = {"first": shared, "second": shared}
    write_model(model, "baseline", contents, describe=lambda span: ("span", {"stop": span.stop}))
    loaded = read_model(model, "baseline", rebuild=lambda name, state: range(state["stop"]))
    assert loaded == contents
    assert loaded["first"] is loaded["second"]
    with pytest.raises(OddflowError, match="'span', which this release does not know"):
        read_model(model, "baseline")
