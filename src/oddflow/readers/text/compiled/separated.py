"""Find the cells of delimited lines."""

import numpy as np

from oddflow.kernels.arrays import Array, Ints
from oddflow.kernels.bytewise import LANES, byte_at, equal, first_set, lowest
from oddflow.kernels.jit import kernel

_RETURN = ord("\r")


@kernel
def find_cells(
    separator: int,
    quote: int,
    fewest: int,
    most: int,
    data: Array,
    lines: Ints,
    edges: Array,
    is_row: Array,
) -> int:
    """Take the lines of `fewest` to `most` cells. Give up at a quote that could move a cell."""
    row, last = 0, edges.shape[1] - 1
    for line in range(len(lines) - 1):
        start, end = lines[line], lines[line + 1] - 1
        end -= end > start and byte_at(data, end - 1) == _RETURN
        found, n_cells, n_quotes, first_quote = edges[row], 1, 0, end
        found[0] = start - 1
        for at in range(start, end, LANES):
            gaps = lowest(equal(data, at, separator), end - at)
            while gaps:
                if n_cells <= last:
                    found[np.uint64(n_cells)] = at + first_set(gaps)
                n_cells += 1
                gaps &= gaps - np.uint64(1)
            quotes = lowest(equal(data, at, quote), end - at)
            while quotes:
                n_quotes, first_quote = n_quotes + 1, min(first_quote, at + first_set(quotes))
                quotes &= quotes - np.uint64(1)
        for place in range(n_cells, last + 1):
            found[place] = end
        if n_quotes and (fewest == most or first_quote < found[last]):
            return -1
        is_row[line] = fewest <= n_cells <= most and n_quotes % 2 == 0
        row += is_row[line]
    return row
