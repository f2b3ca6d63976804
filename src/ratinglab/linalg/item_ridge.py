"""Ridge regressions of each item on the others, in three forms for three shapes of data.

All minimise |X - X B|^2 + sum_i ridge_i |B_i|^2 with diag(B) = 0 (EASE, Steck 2019).
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from threadpoolctl import threadpool_limits

from ratinglab.arrays import Array, chunks, sum_by
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.linalg.inverse import invert_in_place

BATCH_BYTES = 1 << 28  # of the small Gram matrices that are held at once
_ROWS = 128  # items in one piece of a thread's work


@dataclass(frozen=True, eq=False)
class Interactions:
    """A users x items matrix X with positive float32 entries."""

    by_user: SparseRows
    n_items: int

    @cached_property
    def by_item(self) -> SparseRows:
        """X transposed."""
        return self.by_user.transposed(self.n_items)

    @cached_property
    def squares(self) -> Array:
        """The diagonal of X'X."""
        return sum_by(self.by_user.indices, self.n_items, np.square(self.by_user.values))

    def nearest(self, items: Array, size: int, scale: Array, threads: int) -> tuple[Array, Array]:
        """The columns and values of the largest entries in these rows of `X'X * scale`.

        An item is not its own neighbour. Rows with fewer than `size` entries end in zeros.
        """
        from ratinglab.kernels import in_threads
        from ratinglab.kernels.item_weights import largest_products

        shape = len(items), size
        columns, values = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        left, right, scale = self.by_item.arrays, self.by_user.arrays, scale.astype(np.float32)

        def work(part: slice) -> None:
            rows = items[part].astype(np.int32)
            largest_products(left, rows, rows, right, scale, columns[part], values[part])

        in_threads(work, chunks(len(items), _ROWS), threads)
        return columns, values


def dense_weights(x: Interactions, ridge: Array, threads: int) -> Array:
    """B itself, from the inverse P of X'X + ridge: B = I - P / diag(P)."""
    matrix = _lower_gram(x.by_item, len(x.by_user), threads)
    matrix[np.diag_indices_from(matrix)] += ridge
    invert_in_place(matrix, threads)
    matrix *= -1 / matrix.diagonal()
    np.fill_diagonal(matrix, 0)
    return matrix


def factored_weights(x: Interactions, ridge: Array, threads: int) -> tuple[Array, Array]:
    """F and s such that B = F F' * s off the diagonal. F has a column per user.

    By Woodbury's identity P = 1 / ridge - F F', so only a users x users matrix is factorized.
    """
    from scipy.linalg import cholesky, lapack

    from ratinglab.kernels.item_weights import add_dense_product

    by_user, by_item = x.by_user, x.by_item
    rooted = replace(by_user, data=(by_user.values * ridge[by_user.indices] ** -0.5).astype("f4"))
    scaled = replace(by_item, data=(by_item.values / ridge[by_item.rows]).astype("f4"))
    matrix = _lower_gram(rooted, x.n_items, threads)
    matrix[np.diag_indices_from(matrix)] += 1
    with threadpool_limits(1, "blas"):
        upper = cholesky(matrix.T, overwrite_a=True, check_finite=False)
        inverse = np.ascontiguousarray(lapack.strtri(upper, overwrite_c=True)[0])
    factors = np.zeros((x.n_items, len(matrix)), np.float32)
    add_dense_product(scaled.arrays, inverse, factors)
    return factors, 1 / (1 / ridge - np.einsum("ik,ik->i", factors, factors))


def sparse_weights(
    x: Interactions, ridge: Array, targets: Array, size: int, threads: int
) -> SparseRows:
    """B's columns for `targets`, each regressed on its `size` nearest items by cosine alone."""
    # Items of like popularity share neighbours, so a batch of them needs few rows of X'X.
    targets = targets[np.argsort(x.squares[targets], kind="stable")].astype(np.int32)
    size = max(min(size, x.n_items - 1), 1)
    neighbours, cosines = x.nearest(targets, size, (x.squares + ridge) ** -0.5, threads)
    weights = np.zeros_like(cosines)
    batches = chunks(len(targets), BATCH_BYTES // (4 * size * (size + 1)) + 1)
    grams = np.empty((batches[0].stop if batches else 0, size, size + 1), np.float32)
    for batch in batches:
        members = np.column_stack([neighbours[batch], targets[batch]])
        _regress(x, ridge, members, cosines[batch] > 0, grams, weights[batch], threads)
    kept = weights != 0
    columns = np.repeat(targets, kept.sum(axis=1))
    return SparseRows.group(neighbours[kept], x.n_items, columns, weights[kept])


def _regress(
    x: Interactions,
    ridge: Array,
    members: Array,
    used: Array,
    grams: Array,
    weights: Array,
    threads: int,
) -> None:
    """Fill `weights`: for each row of `members`, its last item regressed on the `used` others."""
    from ratinglab.kernels import in_threads
    from ratinglab.kernels.item_weights import gather_grams, solve_ridges

    uses = SparseRows.group(members[:, :-1][used], x.n_items, *np.nonzero(used))
    needed = np.flatnonzero(uses.counts)
    gather = partial(gather_grams, x.by_item.arrays, x.by_user.arrays)
    in_threads(
        lambda part: gather(needed[part], uses.arrays, members, grams),
        chunks(len(needed), _ROWS),
        threads,
    )
    sizes, ridges = used.sum(axis=1), ridge[members].astype(np.float32)
    in_threads(
        lambda part: solve_ridges(grams[part], sizes[part], ridges[part], weights[part]),
        chunks(len(members), _ROWS),
        threads,
    )


def _lower_gram(rows: SparseRows, n_columns: int, threads: int) -> Array:
    """The lower triangle of `rows @ rows.T`."""
    from ratinglab.kernels import in_threads
    from ratinglab.kernels.item_weights import lower_gram

    gram, columns = np.zeros((len(rows), len(rows)), np.float32), rows.transposed(n_columns)
    in_threads(
        lambda part: lower_gram(rows.arrays, columns.arrays, part.start, gram[part]),
        chunks(len(rows), _ROWS),
        threads,
    )
    return gram
