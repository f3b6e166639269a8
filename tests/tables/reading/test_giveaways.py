import numpy as np
import polars as pl
import pytest

from oddflow.tables.reading.giveaways import without_label_copies
from oddflow.tables.reading.label_columns import split_labels

RANDOM = np.random.default_rng(0)
KINDS = RANDOM.choice(3, 2000, p=[0.8, 0.1, 0.1])
NAMES = np.array(["normal", "scan", "flood"])[KINDS]


def features(labels, column, keep=()):
    table = pl.DataFrame({"size": RANDOM.normal(size=2000), "extra": column, "label": labels})
    return without_label_copies(split_labels(table), keep, 0).features.columns


@pytest.mark.parametrize(
    ("labels", "column"),
    [
        (NAMES, KINDS == 0),
        (NAMES, np.array([5, 2, 9])[KINDS]),
        (NAMES, (KINDS > 0) ^ (np.arange(2000) % 500 == 0)),
        (KINDS > 0, np.array(["m", "a", "z"])[KINDS]),
        (KINDS > 0, np.where(KINDS > 0, 1, np.nan)),
    ],
    ids=["inverted", "codes", "with slips", "names", "gaps"],
)
def test_a_copy_of_the_label_is_left_out_unless_kept(labels, column):
    assert features(labels, column) == ["size"]
    assert features(labels, column, keep=["Extra"]) == ["size", "extra"]


def test_a_measure_that_parts_the_classes_is_named_and_used(caplog):
    assert features(NAMES, (KINDS > 0) * RANDOM.integers(3, 30, 2000)) == ["size", "extra"]
    assert "'extra' alone tells attacks from normal rows (100.0%)" in caplog.text
