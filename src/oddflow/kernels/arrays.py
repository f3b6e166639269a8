"""The types of array that pass between modules, and into kernels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Array = NDArray[Any]


def frozen(values: Array) -> Array:
    """View as read-only, as Polars' own arrays are, so that a kernel compiles for one type."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view
