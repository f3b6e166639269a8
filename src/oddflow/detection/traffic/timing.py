"""How each conversation's flows lie in time.

Every measure is a peak or a longest run, never an average over the log, so that an hour can be
compared with a week. None depends on the order of flows that start together.

Times are in microseconds. Conversation ``c`` is ``offsets[c]:offsets[c + 1]``, in order of start.
"""

import math

import numpy as np

from oddflow.detection.tuning import (
    BURST_US,
    CHANCE_SHARES,
    CONVINCING_BEATS,
    MAX_RECORD_GAP_US,
    MIN_RECORD_US,
    NEW_VISIT_US,
    RHYTHM_BINS,
)
from oddflow.kernels.arrays import Array, frozen
from oddflow.kernels.jit import kernel
from oddflow.units import HOUR_US, SECOND_US

N_BINS = 88  # Gaps are counted in bins a quarter of an octave wide, from BURST_US up.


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
        "beats": np.diff(offsets).astype(np.float64),
        "hourly_flows": peaks(starts, fresh, offsets, HOUR_US),
        "connected": connected / SECOND_US,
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
            if end - start >= MIN_RECORD_US:
                if is_open and abs(start - until) <= MAX_RECORD_GAP_US:
                    fresh[flow] = 0
                if not is_open or start > until + MAX_RECORD_GAP_US:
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
            if fresh[flow] and starts[flow] - visited >= NEW_VISIT_US:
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
        if fresh[flow] and gap >= BURST_US:
            place = 1 + min(int(4 * np.log2(gap / BURST_US)), N_BINS - 1)
            bins[0, place] += 1
            bins[1, place] += gap / SECOND_US
            bins[2, place] += (gap / SECOND_US) ** 2
        if fresh[flow]:
            previous = starts[flow]
    for place in range(N_BINS):
        for row in range(3):
            bins[row, place + 1] += bins[row, place]


@kernel
def _best_rhythm(bins: Array) -> tuple[float, int, int]:
    """Find the most regular run of bins, on a scale from 0 to 1."""
    best, best_low, best_high = 0.0, 0, 0
    for choice in range(len(RHYTHM_BINS)):
        for low in range(N_BINS - RHYTHM_BINS[choice]):
            high = low + RHYTHM_BINS[choice]
            beats = bins[0, high] - bins[0, low]
            if beats < 4:
                continue
            # Far shorter gaps are retries within a beat. A pause, however long, is one miss.
            share = beats / (bins[0, N_BINS] - bins[0, max(low - 8, 0)])
            strength = (share - CHANCE_SHARES[choice]) / (1 - CHANCE_SHARES[choice])
            evidence = min(np.log2(beats / 3) / np.log2(CONVINCING_BEATS[choice] / 3), 1.0)
            if strength * evidence > best:
                best, best_low, best_high = strength * evidence, low, high
    return best, best_low, best_high
