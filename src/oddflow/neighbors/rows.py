"""How kernels read the rows of a matrix."""

from oddflow.kernels.arrays import Array, Floats
from oddflow.kernels.jit import inlined
from oddflow.kernels.simd import Vector, load_some, prefetch

COLUMN_STEP = 8  # The cells of a cache line.


@inlined
def fetch_row(matrix: Array, row: int) -> None:
    """Ask for a row ahead of its use. Rows are met in an order that the CPU cannot guess."""
    width = matrix.shape[1]
    for column in range(0, width + COLUMN_STEP - 1, COLUMN_STEP):
        prefetch(matrix, row * width + column)


@inlined
def load_columns(matrix: Floats, row: int, first: int) -> Vector:
    """Read COLUMN_STEP cells of a row, with 0 for those past its end."""
    width = matrix.shape[1]
    return load_some(matrix, row * width + first, width - first, COLUMN_STEP)
