"""Ratings as a sparse users x items matrix, and its leading singular values."""

from typing import TYPE_CHECKING

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.ratings import Ratings

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def as_matrix(ratings: Ratings, values: Array) -> "csr_array":
    """A float64 matrix with a value for each rated pair, and zeros elsewhere."""
    from scipy.sparse import csr_array

    shape = len(ratings.users), len(ratings.items)
    matrix = csr_array((values, (ratings.user, ratings.item)), shape=shape)
    matrix.data = matrix.data.astype(np.float64, copy=False)
    return matrix


def spectrum_bytes(ratings: Ratings, rank: int) -> int:
    """The memory that `as_matrix` and `spectrum` take."""
    short, long = sorted([len(ratings.users), len(ratings.items)])
    return 20 * len(ratings) + 8 * min(rank, short) * (6 * short + 2 * long)


def spectrum(matrix: "csr_array", rank: int, seed: int) -> tuple[Array, Array]:
    """The largest singular values, falling, and their vectors along the matrix's shorter side.

    The shorter side is the columns' if both are equal. There are fewer than `rank` values if the
    matrix has no more that are above 0. SciPy's `svds` would also build the longer side's vectors.
    """
    from scipy.sparse.linalg import LinearOperator, eigsh

    tall = matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T
    size = tall.shape[1]
    if size <= 3 * rank:
        squares, vectors = np.linalg.eigh((tall.T @ tall).toarray())
    elif matrix.data.any():
        gram = LinearOperator((size, size), lambda v: tall.T @ (tall @ v), dtype=np.float64)
        squares, vectors = eigsh(gram, rank, tol=1e-7, rng=seed)
    else:
        return np.zeros(0), np.zeros((size, 0))
    order = np.argsort(-squares)[:rank]
    order = order[squares[order] > 1e-12 * squares.max()]
    vectors = vectors[:, order]
    largest = np.take_along_axis(vectors, np.abs(vectors).argmax(axis=0)[None], axis=0)
    return np.sqrt(squares[order]), vectors * np.sign(largest)
