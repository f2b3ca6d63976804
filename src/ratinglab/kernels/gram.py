"""The product that a truncated SVD repeats hundreds of times."""

import numpy as np

from ratinglab.arrays import Array
from ratinglab.kernels import fast_kernel


@fast_kernel
def gram_times(indptr: Array, indices: Array, data: Array, vector: Array) -> Array:
    """`A.T @ (A @ vector)` for the CSR rows that `indptr` bounds, reading each row once."""
    product = np.zeros(len(vector))
    for row in range(len(indptr) - 1):
        first, last = indptr[row], indptr[row + 1]
        columns, values = indices[first:last], data[first:last]
        dot = 0.0
        for n in range(len(columns)):
            dot += values[n] * vector[np.uint32(columns[n])]
        for n in range(len(columns)):
            product[np.uint32(columns[n])] += values[n] * dot
    return product
