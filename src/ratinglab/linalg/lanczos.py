"""The leading eigenpairs of a large sparse matrix's Gram matrix, by block Lanczos.

SciPy's `eigsh` reads the matrix once for each vector. This reads it once for eight.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ratinglab.arrays import Array
from ratinglab.errors import RatinglabError
from ratinglab.kernels import in_threads
from ratinglab.kernels.gram import WIDTH, add_gram_times, aligned_block

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_PARTS = 8  # fixed, so that sums do not depend on the number of threads
_ROUNDING = 1e-14  # of a product, relative to its size
_MOST_RESTARTS = 1000  # ratings need none or a few


def gram_eigenpairs(
    tall: "csr_array", rank: int, room: int, tolerance: float, seed: int, threads: int
) -> tuple[Array, Array]:
    """The largest eigenvalues of `tall.T @ tall`, rising, and their vectors as columns.

    The basis holds up to `room` vectors, which must be well above `rank`.
    """
    times, size, random = _product(tall, threads), tall.shape[1], np.random.default_rng(seed)
    room = min(room, size - WIDTH)
    basis, projected = np.empty((room, size)), np.zeros((room, room))  # a vector in each row
    block, _ = _orthonormal(random.standard_normal((WIDTH, size)), basis[:0])
    used = 0
    for _ in range(_MOST_RESTARTS):
        next_test = max(used, 2 * rank)
        while used + WIDTH <= room:
            basis[used : used + WIDTH] = block
            used += WIDTH
            image = times(block)
            overlap = projected[used - WIDTH : used, :used] = image @ basis[:used].T
            # Noise gives new directions even where the matrix has run out of them.
            noise = random.uniform(-1, 1, image.shape) * _ROUNDING * (abs(image).max() or 1)
            block, lengths = _orthonormal(image - overlap @ basis[:used] + noise, basis[:used])
            if used >= next_test or used + WIDTH > room:
                next_test = used + rank // 6  # a test takes as long as a few steps
                values, mixes = np.linalg.eigh(projected[:used, :used])
                residuals = np.linalg.norm(lengths @ mixes[-WIDTH:, -rank:], axis=0)
                if (residuals <= tolerance * np.maximum(values[-rank:], 1e-4 * values[-1])).all():
                    return values[-rank:], basis[:used].T @ mixes[:, -rank:]
        # A thick restart: the basis shrinks to the best vectors that it spans.
        kept = rank + (used - rank) // 4
        basis[:kept] = mixes[:, -kept:].T @ basis[:used]
        projected[:kept, :kept], used = np.diag(values[-kept:]), kept
    raise RatinglabError("the singular values do not converge: try another rank")


def _orthonormal(block: Array, basis: Array) -> tuple[Array, Array]:
    """Orthonormal rows for a block that is nearly orthogonal to the basis, and its R factor."""
    columns, lengths = np.linalg.qr(block.T)
    for _ in range(2):  # the second time only where the block was mostly rounding
        overlap = basis @ columns
        columns, _ = np.linalg.qr(columns - basis.T @ overlap)
        if abs(overlap).max(initial=0) < 1e-3:
            break
    return columns.T, lengths


def _product(tall: "csr_array", threads: int) -> Callable[[Array], Array]:
    values = tall.data.astype(np.float32, copy=False)  # as ratings and residuals are
    cuts = np.searchsorted(tall.indptr, np.linspace(0, tall.nnz, _PARTS + 1))
    parts = [tall.indptr[first : last + 1] for first, last in pairwise(cuts)]

    def times(block: Array) -> Array:
        columns = aligned_block(tall.shape[1])
        columns[:] = block.T

        def work(indptr: Array) -> Array:
            product = aligned_block(tall.shape[1])
            add_gram_times(indptr, tall.indices, values, columns, product)
            return product

        total: Array = np.add.reduce(in_threads(work, parts, threads))
        return total.T

    return times
