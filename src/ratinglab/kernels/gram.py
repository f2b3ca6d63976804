"""The product that a truncated SVD repeats hundreds of times."""

import numpy as np

from ratinglab.arrays import Array
from ratinglab.kernels import fast_kernel


@fast_kernel
def gram_times(starts: Array, columns: Array, values: Array, vector: Array) -> Array:
    """`A.T @ (A @ vector)` for the CSR rows that `starts` bounds, reading each row once."""
    product = np.zeros(len(vector))
    for row in range(len(starts) - 1):
        where, what = columns[starts[row] : starts[row + 1]], values[starts[row] : starts[row + 1]]
        dot = 0.0
        for n in range(len(where)):
            dot += what[n] * vector[np.uint32(where[n])]
        for n in range(len(where)):
            product[np.uint32(where[n])] += what[n] * dot
    return product
