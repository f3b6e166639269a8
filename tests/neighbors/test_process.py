"""The search inside a larger program: threads, forks, signals, memory and read-only installs."""

import multiprocessing
import pickle
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from oddflow.neighbors.index import NeighborIndex
from oddflow.scoring.nndv import NNDVReference

ROWS = np.random.default_rng(0).normal(size=(20_000, 4))


def nearest(index):
    return index.search(ROWS, 3).nearest_rows()[1]


def test_many_threads_share_one_index():
    index = NeighborIndex(ROWS)
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(nearest, [index] * 4):
            np.testing.assert_array_equal(result, nearest(index))


def test_a_forked_child_can_search():
    index = NeighborIndex(ROWS)
    expected = nearest(index)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(nearest, [index]).get(60), expected)


def test_an_index_survives_pickling_and_changes_to_its_rows():
    rows = ROWS.copy()
    index = NeighborIndex(rows)
    expected = nearest(index)
    rows[:] = 0
    np.testing.assert_array_equal(nearest(pickle.loads(pickle.dumps(index))), expected)


def test_memory_stays_linear_when_every_pair_ties():
    index = NeighborIndex(ROWS[:2000], metric="hamming", n_jobs=1)
    index.search(ROWS[:1], 1).map(lambda found: found.mean(found.distance_at(1)))
    tracemalloc.start()
    reference = NNDVReference(index, n_neighbors=3, distance_rank=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not reference.training_scores.any()
    assert peak < 2000 * 2000 * 2  # The pairs' distances alone would take four times this.


def test_ctrl_c_ends_a_search_that_would_take_many_minutes():
    script = """
import numpy as np
from oddflow.neighbors.index import NeighborIndex
rows = np.random.default_rng(0).normal(size=(200_000, 60))
def announce(found):
    print(flush=True)
    return found.lengths
NeighborIndex(rows, metric="manhattan").search_self(5).map(announce)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as child:
        try:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=30)[1]
        finally:
            child.kill()


def test_with_nowhere_to_cache_it_compiles_and_says_so_once():
    script = """
import tempfile
def refuse(*arguments, **options):
    raise PermissionError
tempfile.TemporaryFile = refuse  # How numba tries out each cache folder.
import numpy as np
from oddflow.neighbors.dedupe import find_duplicates
print(sorted(find_duplicates(np.array([[1.0], [2.0], [1.0]]), 9.0, 1).counts.tolist()))
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "[1, 2]\n"
    assert run.stderr.count("Compiling") == 1


def test_a_later_process_loads_the_kernels_without_compiling():
    script = """
from oddflow.neighbors.index import NeighborIndex
print(NeighborIndex([[1.0], [3.0]]).search([[0.0]], 1).nearest_rows()[0].item())
"""
    runs = [subprocess.run([sys.executable, "-c", script], capture_output=True) for _ in range(2)]
    assert (runs[1].stdout.split(), runs[1].stderr) == ([b"1.0"], b"")
