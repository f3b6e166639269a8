"""The one way that oddflow uses several cores.

Each call has threads of its own, so there is no shared state for threads or a fork to break.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import TypeVar

from oddflow.errors import OddflowError

Block = TypeVar("Block")
Result = TypeVar("Result")


def check_jobs(n_jobs: object) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise OddflowError(f"n_jobs is {n_jobs!r}; use a number of threads, or None for all cores.")


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs`: None and -1 mean every core that this process may use, -2 all but one."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (cores or 1) + 1 + (n_jobs or -1))


def spans(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into slices of at most `size`."""
    size = max(size, 1)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def run_steps(
    work: Callable[[Block], Iterable[Result]], blocks: Sequence[Block], n_jobs: int | None = None
) -> list[Result]:
    """Gather, in order, all that `work` yields for each block. Ctrl-C waits for one step.

    The calling thread takes blocks too. If several fail, the error is the earliest block's.
    """
    if len(blocks) <= 1 or (n_threads := thread_count(n_jobs)) == 1:
        return [result for block in blocks for result in work(block)]
    waiting = deque(enumerate(blocks))
    results: list[list[Result]] = [[] for _ in blocks]
    errors: dict[int, BaseException] = {}

    def drain(caught: type[BaseException]) -> None:
        while True:
            try:
                number, block = waiting.popleft()
            except IndexError:
                return
            try:
                for result in work(block):
                    if min(errors.copy(), default=number) < number:
                        return
                    results[number].append(result)
            except caught as error:
                errors[number] = error
                waiting.clear()

    n_helpers = min(n_threads, len(blocks)) - 1
    helpers = [threading.Thread(target=drain, args=[BaseException]) for _ in range(n_helpers)]
    try:
        for helper in helpers:
            helper.start()
        drain(Exception)
        for helper in helpers:
            helper.join()
    except BaseException as interruption:
        # A helper may be compiling, which cannot be interrupted, so do not wait for it.
        errors[-1] = interruption
        waiting.clear()
    if errors:
        raise errors[min(errors.copy())]
    return [result for gathered in results for result in gathered]


def run_blocks(
    work: Callable[[Block], Result], blocks: Sequence[Block], n_jobs: int | None = None
) -> list[Result]:
    """Give `work(block)` for each block, in order. Keep a block to about 0.1 s."""
    return run_steps(lambda block: [work(block)], blocks, n_jobs)
