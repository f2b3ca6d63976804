"""Hundreds of leading singular vectors, roughly and quickly. `spectrum` finds a few exactly."""

import numpy as np
from threadpoolctl import threadpool_limits

from ratinglab.arrays import Array, chunks
from ratinglab.data.sparse_rows import SparseRows

_ITERATIONS = 4
_ROWS = 2048  # in one piece of a thread's work; fixed, so that sums do not depend on the threads


def right_singular_vectors(
    matrix: SparseRows, n_columns: int, rank: int, seed: int, threads: int
) -> Array:
    """Up to `rank` of them as columns, the leading one first, by randomized subspace iteration."""
    transposed = matrix.transposed(n_columns)
    width = min(rank + rank // 4 + 8, n_columns, len(matrix))
    basis = np.random.default_rng(seed).standard_normal((n_columns, width), np.float32)
    with threadpool_limits(1, "blas"):
        for _ in range(_ITERATIONS):
            basis = _times(transposed, _times(matrix, basis, threads), threads)
            squares, directions = _gram_eigenpairs(basis, threads)
            basis = _rotated(basis, directions / np.sqrt(squares), threads)
        _, directions = _gram_eigenpairs(_times(matrix, basis, threads), threads)
        return _rotated(basis, directions[:, :rank], threads)


def _times(matrix: SparseRows, dense: Array, threads: int) -> Array:
    from ratinglab.kernels import in_threads
    from ratinglab.kernels.item_weights import add_dense_product

    product = np.zeros((len(matrix), dense.shape[1]), np.float32)

    def work(rows: slice) -> None:
        part = matrix.indptr[rows.start : rows.stop + 1], matrix.indices, matrix.values
        add_dense_product(part, dense, product[rows])

    in_threads(work, chunks(len(matrix), _ROWS), threads)
    return product


def _gram_eigenpairs(tall: Array, threads: int) -> tuple[Array, Array]:
    """The eigenvalues of `tall.T @ tall` that are not rounding, falling, and their vectors."""
    from ratinglab.kernels import in_threads

    grams = in_threads(lambda rows: tall[rows].T @ tall[rows], chunks(len(tall), _ROWS), threads)
    squares, directions = np.linalg.eigh(np.sum(grams, axis=0, dtype=np.float64))
    kept = np.flatnonzero(squares > 1e-7 * squares.max(initial=0))[::-1]
    return squares[kept], directions[:, kept]


def _rotated(tall: Array, directions: Array, threads: int) -> Array:
    from ratinglab.kernels import in_threads

    rotation = directions.astype(np.float32)
    parts = in_threads(lambda rows: tall[rows] @ rotation, chunks(len(tall), _ROWS), threads)
    return np.vstack(parts)
