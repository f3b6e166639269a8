import numpy as np
import pytest

from oddflow.errors import OddflowError
from oddflow.tables.scoring.calibration import conformal_threshold


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.3])
def test_new_normal_rows_exceed_the_threshold_at_about_the_rate(rate):
    samples = np.random.default_rng(0).random((300, 500))
    achieved = np.mean([1 - conformal_threshold(scores, rate) for scores in samples])
    assert 0.8 * rate < achieved <= 1.02 * rate


def test_a_tie_is_never_split_over_the_budget():
    scores = np.repeat([0.0, 1.0, 2.0], [90, 8, 2])
    assert (scores > conformal_threshold(scores, 0.05)).sum() == 2


def test_too_few_rows_for_the_rate_flag_none_of_them():
    assert conformal_threshold([3.0, 1.0, 2.0], 0.01) == 3


@pytest.mark.parametrize("rate", [0, 1, 5, float("nan"), "1%"])
def test_a_rate_must_be_a_share(rate):
    with pytest.raises(OddflowError, match="false_alarm_rate"):
        conformal_threshold([1.0], rate)
