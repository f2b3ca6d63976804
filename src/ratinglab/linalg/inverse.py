"""Inverting a large positive definite matrix on all cores, to the same bits on any number."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from ratinglab.arrays import Array, chunks

_BLOCK = 256  # wide enough for matrix products at full speed; the pivots' own inverses stay cheap


def invert_in_place(matrix: Array, threads: int) -> None:
    """Replace the lower triangle of a symmetric positive definite matrix by its whole inverse.

    This is the sweep operator, by blocks. It costs what a Cholesky inverse
    does, but LAPACK's result changes with its number of threads.
    """
    from scipy.linalg import inv

    from ratinglab.kernels import in_threads

    blocks = chunks(len(matrix), _BLOCK)[::-1]  # the longest rows first
    with threadpool_limits(1, "blas"):
        for pivot in reversed(blocks):
            column = np.vstack([matrix[pivot, : pivot.start].T, matrix[pivot.start :, pivot]])
            inverse = inv(np.tril(column[pivot]) + np.tril(column[pivot], -1).T, check_finite=False)
            in_threads(partial(_sweep, matrix, pivot, column, inverse), blocks, threads)
    in_threads(partial(_negate_and_mirror, matrix), blocks, threads)


def _sweep(matrix: Array, pivot: slice, column: Array, inverse: Array, rows: slice) -> None:
    if rows == pivot:
        matrix[pivot, : pivot.start] = inverse @ column[: pivot.start].T
        matrix[pivot, pivot] = -inverse
        return
    solved = column[rows] @ inverse
    matrix[rows, : rows.stop] -= solved @ column[: rows.stop].T
    if rows.start > pivot.start:
        matrix[rows, pivot] = solved


def _negate_and_mirror(matrix: Array, rows: slice) -> None:
    matrix[rows, : rows.stop] *= -1
    for columns in chunks(rows.start, _BLOCK):
        matrix[columns, rows] = matrix[rows, columns].T
