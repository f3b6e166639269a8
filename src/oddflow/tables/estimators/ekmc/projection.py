"""Principal components, applied so that identical rows stay identical."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from threadpoolctl import ThreadpoolController

from oddflow.kernels.arrays import Floats
from oddflow.kernels.jit import kernel
from oddflow.kernels.parallel import spans

_ROWS_AT_ONCE = 2048
_thread_pools = cache(ThreadpoolController)


@dataclass(frozen=True)
class Projection:
    """The fewest principal components that hold a given share of the variance.

    Examples
    --------
    >>> rows = np.array([[0.0, 0.0], [3.0, 4.0], [6.0, 8.0]])
    >>> Projection.fit(rows, 0.95).transform(rows).round(6).tolist()
    [[-5.0], [0.0], [5.0]]
    """

    center: Floats
    axes: Floats
    """Of shape (n_columns, n_components)."""

    @classmethod
    def fit(cls, matrix: Floats, variance: float) -> Self:
        """Centre the columns, without scaling them, and find their axes."""
        center = matrix.mean(axis=0)
        blocks = (matrix[span] - center for span in spans(len(matrix), _ROWS_AT_ONCE))
        # On one thread the result does not depend on the cores, nor stall when they are busy.
        with _thread_pools().limit(limits=1, user_api="blas"):
            spreads, axes = np.linalg.eigh(sum(block.T @ block for block in blocks))
        held = spreads[::-1].clip(0).cumsum()
        n_components = (
            len(held) if variance == 1 else np.searchsorted(held, variance * held[-1]) + 1
        )
        axes = axes[:, ::-1][:, :n_components]
        largest = axes[np.abs(axes).argmax(axis=0), np.arange(n_components)]
        return cls(center, np.ascontiguousarray(axes * np.sign(largest)))

    def transform(self, matrix: Floats) -> Floats:
        """Give each row's components."""
        components = np.zeros((len(matrix), self.axes.shape[1]))
        _project(np.ascontiguousarray(matrix), self.center, self.axes, components)
        return components


@kernel
def _project(matrix: Floats, center: Floats, axes: Floats, components: Floats) -> None:
    # BLAS rounds a row by its place in the batch, which would break the ties between copies.
    for row in range(len(matrix)):
        for column in range(len(center)):
            value = matrix[row, column] - center[column]
            for axis in range(axes.shape[1]):
                components[row, axis] += value * axes[column, axis]
