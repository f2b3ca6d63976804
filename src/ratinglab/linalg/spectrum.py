"""The leading singular values and vectors of a sparse matrix."""

from typing import TYPE_CHECKING

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.ratings import Ratings

if TYPE_CHECKING:
    from scipy.sparse import csr_array

COMPILE_FROM = 3_000_000  # with fewer ratings, starting Numba takes longer than it saves
_FEW_COLUMNS = 64  # too few for blocks of vectors


def spectrum_bytes(ratings: Ratings, rank: int) -> int:
    """The memory that `Ratings.matrix` and `spectrum` take."""
    short, long = sorted([len(ratings.users), len(ratings.items)])
    # The matrix while it is built; then Lanczos's basis, and both sides' vectors.
    rank = min(rank, short)
    return 28 * len(ratings) + 8 * (2 * _basis_size(rank) * short + 2 * rank * long)


def spectrum(
    matrix: "csr_array", rank: int, seed: int, threads: int = 0, tolerance: float = 1e-7
) -> tuple[Array, Array]:
    """The largest singular values, falling, and their vectors along the matrix's shorter side.

    The shorter side is the columns' if both are equal. There are fewer than `rank` values if the
    matrix has no more that are above 0. SciPy's `svds` would also build the longer side's vectors.
    `tolerance` bounds each vector's relative residual. A value's error is about its square.
    """
    from threadpoolctl import threadpool_limits

    tall = matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T
    size = tall.shape[1]
    is_large = tall.nnz >= COMPILE_FROM
    if not matrix.data.any():
        return np.zeros(0), np.zeros((size, 0))
    if size <= 3 * rank or (is_large and size <= _FEW_COLUMNS):
        tall = tall.astype(np.float64, copy=False)  # Lanczos would span most of the space anyway
        squares, vectors = np.linalg.eigh((tall.T @ tall).toarray())
    elif is_large:
        from ratinglab.linalg.lanczos import gram_eigenpairs

        with threadpool_limits(1, "blas"):  # its threads would spin while ours need the cores
            squares, vectors = gram_eigenpairs(
                tall.tocsr(), rank, _basis_size(rank), tolerance, seed, threads
            )
    else:
        from scipy.sparse.linalg import LinearOperator, eigsh

        tall = tall.astype(np.float64, copy=False)
        gram = LinearOperator((size, size), lambda v: tall.T @ (tall @ v), dtype=np.float64)
        with threadpool_limits(1, "blas"):
            squares, vectors = eigsh(gram, rank, tol=tolerance, rng=seed)
    order = np.argsort(-squares)[:rank]
    order = order[squares[order] > 1e-12 * squares.max()]
    vectors = vectors[:, order]
    # A vector's sign is arbitrary, so make its largest entry positive.
    largest = np.take_along_axis(vectors, np.abs(vectors).argmax(axis=0)[None], axis=0)
    return np.sqrt(squares[order]), vectors * np.sign(largest)


def _basis_size(rank: int) -> int:
    """Ratings need up to five vectors for each singular value. With fewer, Lanczos restarts."""
    return 5 * rank + 80
