"""Tell a second sensor's copy from a client's retry, by the skew between the sensors' clocks.

Both give like rows a moment apart. But a second sensor doubles every row, and always at the same
distance. Which file a row is in shows nothing, since one sensor's rows may be in any file.

Rows have a `begin`, a `duration`, a `host`, and a `key` that is equal among like ones. Every log
has some retries, and for so few rows NumPy's calls cost much less than Polars'.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Array, Ints
from oddflow.readers.stitch.keys import MAX_CLOCK_SKEW_US
from oddflow.units import SECOND_US

JITTER_US = 2000  # Of the gap between two sensors' times for one packet. Retries vary far more.
MIN_RETRY_US = SECOND_US // 4  # Few clients retry sooner, and never all those in a log.
MIN_PAIRS, MIN_PAIRED_SHARE = 5, 0.9  # Of a host's rows, for them alone to show a skew.

_MAX_PAIRED_SHARE = 1.4  # Four rows at regular intervals give 1.5, and more rows give more.
_MAX_STEPS = 16  # From a row to its copy: four sensors' rows for four retries.


class _Runs:
    """Like rows that follow one another closely, and the pairs among them that could be copies."""

    def __init__(self, rows: pl.DataFrame) -> None:
        key, begin = rows["key"].to_numpy(), rows["begin"].to_numpy()
        self.order = np.lexsort((begin, key))
        key, self.begin = key[self.order], begin[self.order]
        self.host = rows["host"].hash().to_numpy()[self.order]
        first = np.arange(len(rows))
        steps = [(first[:0], first[:0])]
        while len(first) and (step := len(steps)) <= _MAX_STEPS:
            first = first[first + step < len(rows)]
            is_near = self.begin[first + step] - self.begin[first] <= MAX_CLOCK_SKEW_US
            first = first[is_near & (key[first + step] == key[first])]
            steps.append((first, first + step))
        self.crowded = first  # These have more rows near them than were paired.
        self.first, self.second = map(np.concatenate, zip(*steps, strict=True))
        self.gap = self.begin[self.second] - self.begin[self.first]
        opens = np.ones(len(rows), bool)
        opens[self.second] = False
        self.starts, self.run = np.flatnonzero(opens), np.cumsum(opens) - 1
        self.size = np.bincount(self.run)[self.run]


class Skews(NamedTuple):
    """What the rows that are surely copies show."""

    gaps: Ints  # Between two sensors' times, in microseconds.
    n_sensors: int
    hosts: Array  # The hashes of those that were seen twice.

    @classmethod
    def of(cls, copies: pl.DataFrame) -> "Skews":
        runs = _Runs(copies)
        return cls(runs.gap, int(runs.size.max(initial=2)), runs.host[runs.first])


NO_SKEWS = Skews(np.arange(0), 2, np.arange(0, dtype=np.uint64))


def doubled(rows: pl.DataFrame, known: Skews, hosts: pl.Series) -> pl.DataFrame:
    """Give the rows that several sensors wrote, with a `group` for each set of copies.

    `hosts` has the host of every row in the log.
    """
    runs = _Runs(rows)
    gaps = np.concatenate((known.gaps, _evident_gaps(runs, rows["duration"], hosts)))
    chosen = groups = np.arange(0)
    if len(gaps) and len(rows):
        fits = _count_near(runs.gap, gaps) > 0
        partners = np.bincount(np.append(runs.first[fits], runs.second[fits]), minlength=len(rows))
        copies = np.minimum(np.minimum.reduceat(partners, runs.starts) + 1, known.n_sensors)
        # In a flood, rows lie at every distance, so only the host's other rows can tell.
        flooded = runs.crowded[np.isin(runs.host[runs.crowded], known.hosts)]
        copies[runs.run[flooded]] = known.n_sensors
        copies = copies[runs.run]
        chosen = np.flatnonzero((copies > 1) & (runs.size % copies == 0))
        groups = np.cumsum((chosen - runs.starts[runs.run[chosen]]) % copies[chosen] == 0)
    return rows[runs.order[chosen]].with_columns(group=groups)


def _evident_gaps(runs: _Runs, durations: pl.Series, hosts: pl.Series) -> Ints:
    """Find the gaps at which nearly all of a host's rows have one partner, as in a lone scan."""
    # Scanners repeat a probe after whole seconds, but its answer then takes another time.
    duration = durations.cast(pl.Float64).to_numpy()[runs.order]
    is_timer = (runs.gap > JITTER_US) & ((runs.gap + JITTER_US) % SECOND_US <= 2 * JITTER_US)
    is_rounded = runs.begin[runs.first] % SECOND_US == 0
    is_timer &= is_rounded | (duration[runs.first] != duration[runs.second])
    # A row that has several partners at one distance, as in a burst, counts once.
    is_next = runs.begin[runs.second] - runs.begin[runs.second - 1] <= JITTER_US
    is_next &= runs.second - 1 > runs.first
    chosen = (runs.size[runs.first] % 2 == 0) & ~is_timer & ~is_next
    names, host, n_rows = np.unique(runs.host, return_inverse=True, return_counts=True)
    gap, host = runs.gap[chosen], host[runs.first[chosen]]
    n_pairs = _count_near(*[host * 2 * MAX_CLOCK_SKEW_US + gap] * 2)
    is_whole_log = (gap < MIN_RETRY_US) & (np.count_nonzero(runs.size > 1) == len(hosts))
    likely = (is_whole_log | (n_pairs >= MIN_PAIRS)) & (
        2 * n_pairs >= MIN_PAIRED_SHARE * n_rows[host]
    )
    if not likely.any():
        return np.arange(0)
    hashes, wanted = hosts.hash(), names[host]
    everyone = np.sort(hashes.filter(hashes.is_in(pl.Series(np.unique(wanted[likely])).implode())))
    gap, n_pairs, wanted = gap[likely], n_pairs[likely], wanted[likely]
    share = 2 * n_pairs / (everyone.searchsorted(wanted, "right") - everyone.searchsorted(wanted))
    found: Ints = gap[(share >= MIN_PAIRED_SHARE) & (share <= _MAX_PAIRED_SHARE)]
    return found


def _count_near(gaps: Ints, others: Ints) -> Ints:
    below, above = np.sort(others).searchsorted([gaps - JITTER_US, gaps + JITTER_US + 1])
    return np.asarray(above - below)
