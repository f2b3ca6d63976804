"""The leading singular values and vectors of a sparse matrix."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.ratings import Ratings

if TYPE_CHECKING:
    from scipy.sparse import csr_array

COMPILE_FROM = 3_000_000  # with fewer ratings, starting Numba takes longer than it saves
_PARTS = 8  # fixed, so that sums do not depend on the number of threads


def spectrum_bytes(ratings: Ratings, rank: int) -> int:
    """The memory that `Ratings.matrix` and `spectrum` take."""
    short, long = sorted([len(ratings.users), len(ratings.items)])
    # The matrix while it is built; then Lanczos's basis, and both sides' vectors.
    return 28 * len(ratings) + 8 * min(rank, short) * (6 * short + 2 * long)


def spectrum(matrix: "csr_array", rank: int, seed: int, threads: int = 0) -> tuple[Array, Array]:
    """The largest singular values, falling, and their vectors along the matrix's shorter side.

    The shorter side is the columns' if both are equal. There are fewer than `rank` values if the
    matrix has no more that are above 0. SciPy's `svds` would also build the longer side's vectors.
    """
    from scipy.sparse.linalg import LinearOperator, eigsh
    from threadpoolctl import threadpool_limits

    tall = matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T
    size = tall.shape[1]
    if size <= 3 * rank:  # Lanczos would build a basis of most of the space anyway
        squares, vectors = np.linalg.eigh((tall.T @ tall).toarray())
    elif matrix.data.any():
        gram = LinearOperator((size, size), _gram_product(tall, threads), dtype=np.float64)
        with threadpool_limits(1, "blas"):  # its threads would spin while ours need the cores
            squares, vectors = eigsh(gram, rank, tol=1e-7, rng=seed)
    else:
        return np.zeros(0), np.zeros((size, 0))
    order = np.argsort(-squares)[:rank]
    order = order[squares[order] > 1e-12 * squares.max()]
    vectors = vectors[:, order]
    # A vector's sign is arbitrary, so make its largest entry positive.
    largest = np.take_along_axis(vectors, np.abs(vectors).argmax(axis=0)[None], axis=0)
    return np.sqrt(squares[order]), vectors * np.sign(largest)


def _gram_product(tall: "csr_array", threads: int) -> Callable[[Array], Array]:
    if tall.nnz < COMPILE_FROM:
        return lambda vector: tall.T @ (tall @ vector)
    from ratinglab.kernels import in_threads
    from ratinglab.kernels.gram import gram_times

    rows = tall.tocsr()
    values = rows.data.astype(np.float32)  # as ratings and residuals are; half the reading
    cuts = np.searchsorted(rows.indptr, np.linspace(0, rows.nnz, _PARTS + 1))
    parts = [rows.indptr[first : last + 1] for first, last in pairwise(cuts)]

    def product(vector: Array) -> Array:
        work = partial(gram_times, indices=rows.indices, data=values, vector=vector)
        total: Array = np.sum(in_threads(work, parts, threads), axis=0)
        return total

    return product
