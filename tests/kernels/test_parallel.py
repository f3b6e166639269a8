import threading

import pytest

from oddflow.kernels.parallel import run_blocks, run_steps


@pytest.mark.parametrize("n_jobs", [1, 2, 50])
def test_steps_come_back_in_the_order_of_their_blocks(n_jobs):
    assert run_steps(range, range(20), n_jobs) == [step for n in range(20) for step in range(n)]


def test_the_earliest_failing_block_gives_the_error_and_later_ones_do_not_start():
    second_failed, started = threading.Event(), []

    def fail(block):
        started.append(block)
        if block == 0:
            assert second_failed.wait(30)
        second_failed.set()
        raise ValueError(f"block {block}")

    with pytest.raises(ValueError, match="block 0"):
        run_blocks(fail, range(10), 2)
    assert sorted(started) == [0, 1]
