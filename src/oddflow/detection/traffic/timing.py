"""How each conversation's flows lie in time.

Every measure is a peak or a longest run, never an average over the log, so that an hour can be
compared with a week. None depends on the order of flows that start together.

Times are in microseconds. Conversation ``c`` is ``offsets[c]:offsets[c + 1]``, in order of start.
"""

import math
from datetime import UTC, datetime, timedelta

import numpy as np

from oddflow.kernels.arrays import frozen
from oddflow.kernels.groups import Array
from oddflow.kernels.jit import kernel

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR

BURST = SECOND // 2  # Flows that start this close together are one event.
RETURN = 120 * SECOND  # An event this long after the last visit began is a new visit.
# Exporters cut a long connection into records of at least RECORD, at most SEAM apart.
RECORD, SEAM = 45 * SECOND, 30 * SECOND

# Gaps between events are counted in bins a quarter of an octave wide, from BURST up.
N_BINS = 88
# A rhythm is a run of bins that holds more gaps than the share that random arrivals can put there.
WIDTHS, CHANCE = (2, 4, 7), (0.2, 0.35, 0.55)
ENOUGH_BEATS = (16, 28, 48)  # The narrower the run, the fewer beats rule out chance.

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def moment(since_1970: int) -> datetime:
    """Turn microseconds into a time."""
    return _EPOCH + timedelta(microseconds=since_1970)


def microseconds(time: datetime) -> int:
    """Undo `moment`."""
    return (time - _EPOCH) // timedelta(microseconds=1)


def peaks(starts: Array, amounts: Array, offsets: Array, window: int) -> Array:
    """Give each conversation's largest total of `amounts` within any one `window`."""
    out = np.empty(len(offsets) - 1, np.int64)
    _peaks(starts, frozen(amounts), offsets, window, out)
    return out


def pace(starts: Array, ends: Array, offsets: Array) -> dict[str, Array]:
    """Measure how long, how often and how regularly each conversation is active."""
    fresh, connected = np.ones(len(starts), np.int64), np.empty(len(offsets) - 1, np.int64)
    _stretches(starts, ends, offsets, fresh, connected)
    rhythm = np.zeros((4, len(connected)))
    _rhythms(starts, fresh, offsets, np.empty((3, N_BINS + 1)), rhythm)
    return {
        "hourly_flows": peaks(starts, fresh, offsets, HOUR),
        "connected": connected / SECOND,
        **dict(zip(("visits", "regularity", "interval", "jitter"), rhythm, strict=True)),
    }


@kernel
def _peaks(starts: Array, amounts: Array, offsets: Array, window: int, out: Array) -> None:
    for conversation in range(len(out)):
        oldest, total, peak = offsets[conversation], 0, 0
        for flow in range(offsets[conversation], offsets[conversation + 1]):
            total += amounts[flow]
            while starts[flow] - starts[oldest] >= window:
                total -= amounts[oldest]
                oldest += 1
            peak = max(peak, total)
        out[conversation] = peak


@kernel
def _stretches(starts: Array, ends: Array, offsets: Array, fresh: Array, out: Array) -> None:
    """Find each longest time connected, and clear `fresh` for records that continue a flow."""
    for conversation in range(len(out)):
        since = until = longest = 0
        is_open = False
        for flow in range(offsets[conversation], offsets[conversation + 1]):
            start, end = starts[flow], ends[flow]
            if is_open and abs(start - until) <= SEAM:
                fresh[flow] = 0
            if end - start >= RECORD:
                if not is_open or start > until + SEAM:
                    since, until, is_open = start, end, True
                until = max(until, end)
                longest = max(longest, until - since)
            longest = max(longest, end - start)
        out[conversation] = longest


@kernel
def _rhythms(starts: Array, fresh: Array, offsets: Array, bins: Array, out: Array) -> None:
    """Fill zeroed rows of `out` with visits, regularity, interval and jitter (in seconds)."""
    for conversation in range(out.shape[1]):
        first, last = offsets[conversation], offsets[conversation + 1]
        visits, visited = 1, starts[first]
        for flow in range(first + 1, last):
            if fresh[flow] and starts[flow] - visited >= RETURN:
                visits, visited = visits + 1, starts[flow]
        out[0, conversation] = visits
        if last - first > 4:
            _count_gaps(starts, fresh, first, last, bins)
            regularity, low, high = _best_rhythm(bins)
            if regularity > 0:
                beats = bins[0, high] - bins[0, low]
                interval = (bins[1, high] - bins[1, low]) / beats
                variance = (bins[2, high] - bins[2, low]) / beats - interval * interval
                out[1, conversation], out[2, conversation] = regularity, interval
                out[3, conversation] = math.sqrt(max(variance, 0.0))


@kernel
def _count_gaps(starts: Array, fresh: Array, first: int, last: int, bins: Array) -> None:
    """Fill `bins` with running totals of the gaps' count, seconds and squared seconds."""
    for place in range(N_BINS + 1):
        bins[0, place] = bins[1, place] = bins[2, place] = 0.0
    previous = starts[first]
    for flow in range(first + 1, last):
        gap = starts[flow] - previous
        if fresh[flow] and gap >= BURST:
            place = 1 + min(int(4 * np.log2(gap / BURST)), N_BINS - 1)
            bins[0, place] += 1
            bins[1, place] += gap / SECOND
            bins[2, place] += (gap / SECOND) ** 2
        if fresh[flow]:
            previous = starts[flow]
    for place in range(N_BINS):
        for row in range(3):
            bins[row, place + 1] += bins[row, place]


@kernel
def _best_rhythm(bins: Array) -> tuple[float, int, int]:
    """Find the most regular run of bins, on a scale from 0 to 1."""
    best, best_low, best_high = 0.0, 0, 0
    for choice in range(len(WIDTHS)):
        for low in range(N_BINS - WIDTHS[choice]):
            high = low + WIDTHS[choice]
            beats = bins[0, high] - bins[0, low]
            if beats < 4:
                continue
            # Far shorter gaps are retries within a beat. A pause, however long, is one miss.
            share = beats / (bins[0, N_BINS] - bins[0, max(low - 8, 0)])
            strength = (share - CHANCE[choice]) / (1 - CHANCE[choice])
            evidence = min(np.log2(beats / 3) / np.log2(ENOUGH_BEATS[choice] / 3), 1.0)
            if strength * evidence > best:
                best, best_low, best_high = strength * evidence, low, high
    return best, best_low, best_high
