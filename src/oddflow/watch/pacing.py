"""How often a watch works, so that it is prompt on a small window and light on a large one."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

REST_PER_WORK = 20  # Seconds of rest for each second of processor time.
SHORTEST_ROUND_SECONDS, LONGEST_ROUND_SECONDS = 1.0, 2.5
LONGEST_REST_SECONDS = 60.0  # Between two judgings of the whole window.
TIDY_SECONDS = 60.0


class Pacing:
    """Times the work, by the monotonic clock."""

    def __init__(self) -> None:
        self.next_round = self._next_judging = self._next_tidying = 0.0

    @contextmanager
    def round(self, *, has_records: bool) -> Iterator[None]:
        began, used = time.monotonic(), time.process_time()
        yield
        if has_records:
            rest = min(REST_PER_WORK * (time.process_time() - used), LONGEST_ROUND_SECONDS)
            self.next_round = began + max(rest, SHORTEST_ROUND_SECONDS)

    @contextmanager
    def judging(self) -> Iterator[None]:
        used = time.process_time()
        yield
        rest = min(REST_PER_WORK * (time.process_time() - used), LONGEST_REST_SECONDS)
        self._next_judging = time.monotonic() + rest

    def is_rested(self) -> bool:
        return time.monotonic() >= self._next_judging

    def is_time_to_tidy(self) -> bool:
        if is_time := time.monotonic() >= self._next_tidying:
            self._next_tidying = time.monotonic() + TIDY_SECONDS
        return is_time
