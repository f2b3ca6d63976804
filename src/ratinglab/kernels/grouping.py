"""A counting sort, which NumPy lacks."""

import numpy as np

from ratinglab.arrays import Array
from ratinglab.kernels import kernel


@kernel
def group(codes: Array, counts: Array, values: Array) -> Array:
    """`values` ordered by their codes, stably. `counts` says how often each code occurs."""
    slot = np.cumsum(counts) - counts
    grouped = np.empty_like(values)
    for row in range(len(codes)):
        grouped[slot[codes[row]]] = values[row]
        slot[codes[row]] += 1
    return grouped
