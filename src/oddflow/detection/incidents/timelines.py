"""Counts of each incident's flows over time, and the moment at which its odd behaviour begins."""

from dataclasses import dataclass

import numpy as np

from oddflow.detection import tuning
from oddflow.detection.results import Timeline
from oddflow.kernels.arrays import Array
from oddflow.units import SECOND_US, moment

N_STEPS = 120
STEP_SECONDS = np.array([1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600])
NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True)
class TimeAxes:
    """One axis of N_STEPS equal steps for each of some spans."""

    starts: Array
    steps: Array
    lengths: Array

    @classmethod
    def over(cls, firsts: Array, lasts: Array) -> "TimeAxes":
        """Choose the shortest round step with which each span fits."""
        needed = (lasts - firsts) // ((N_STEPS - 1) * SECOND_US) + 1
        choice = np.searchsorted(STEP_SECONDS, needed).clip(max=len(STEP_SECONDS) - 1)
        steps = -(-needed // STEP_SECONDS[choice]) * STEP_SECONDS[choice] * SECOND_US
        starts = firsts - firsts % steps
        return cls(starts, steps, (lasts - starts) // steps + 1)

    def bins(self, axis: Array | int, starts: Array) -> Array:
        steps = ((starts - self.starts[axis]) // self.steps[axis]).clip(0, N_STEPS - 1)
        return np.asarray(axis * N_STEPS + steps)

    def count(self, bins: Array, sent: Array, received: Array) -> Array:
        """Count flows, bytes sent and bytes received, in an array of shape (3, n_axes, N_STEPS)."""
        size = len(self.starts) * N_STEPS
        counts = [np.bincount(bins, weights, size) for weights in (None, sent, received)]
        return np.stack(counts).astype(np.int64).reshape(3, -1, N_STEPS)

    def earliest(self, bins: Array, starts: Array) -> Array:
        """Give the first start in each step, in an array of shape (n_axes, N_STEPS)."""
        firsts = np.full(len(self.starts) * N_STEPS, NEVER)
        np.minimum.at(firsts, bins, starts)
        return firsts.reshape(-1, N_STEPS)

    def timeline(self, axis: int, counts: Array, onset: int = 0) -> Timeline:
        flows, sent, received = counts[:, axis, onset : self.lengths[axis]]
        start, step = int(self.starts[axis] + onset * self.steps[axis]), int(self.steps[axis])
        sizes = tuple((sent + received).tolist())
        return Timeline(moment(start), step / SECOND_US, tuple(flows.tolist()), sizes)


def onset_of(counts: Array, begins_with: str | None) -> int:
    """Find the first step of a burst of flows or bytes, leaving out the little that came before."""
    flows, sent, received = counts
    if (
        begins_with is None
        or not (weights := flows if begins_with == "flows" else sent + received).any()
    ):
        return int(flows.argmax() if not flows.any() else np.flatnonzero(flows)[0])
    share = tuning.MAX_LEAD_IN_SHARES[begins_with]
    is_little = (weights.cumsum() <= share * weights.sum()) & (weights <= 0.1 * weights.max())
    # The burst's own first step may be only partly filled, so a lead-in ends at a quiet step.
    lead_in = int(is_little.argmin())
    is_faint = weights[:lead_in] <= weights.max() / 1000
    quiet = np.flatnonzero(is_faint)
    after = int(quiet[-1]) + 1 if len(quiet) else 0
    return after + int(np.flatnonzero(flows[after:])[0])
