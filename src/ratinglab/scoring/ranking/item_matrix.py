"""Items x items weights, held as a dense, a factored or a sparse matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored
from ratinglab.scoring.ranking.histories import Histories

_LENGTH_BITS = 11  # two rounded vectors' product then fits the 24 bits of a float32, with room


@stored("low_rank")
@dataclass(frozen=True, eq=False)
class LowRank:
    """diag(row_scale) F F' diag(column_scale), without its diagonal."""

    factors: Array  # F, after `_round_rows`
    row_scale: Array
    column_scale: Array

    @classmethod
    def of(cls, factors: Array, row_scale: Array, column_scale: Array) -> Self:
        """From factors of any precision."""
        rounded = _round_rows(np.ascontiguousarray(factors, np.float32))
        return cls(rounded, row_scale.astype(np.float32), column_scale.astype(np.float32))

    def add_product(self, left: SparseRows, out: Array) -> None:
        """`out += left @ self`. Items beyond the factors have no weights."""
        from ratinglab.kernels.item_weights import add_dense_product

        size, rank = self.factors.shape
        known = left.indices < size
        weights = left.values * self.row_scale.take(left.indices, mode="clip") * known
        profiles = np.zeros((len(left), rank), np.float32)
        add_dense_product((left.indptr, left.indices, weights), self.factors, profiles)
        product = _round_rows(profiles) @ self.factors.T
        rows, items = left.rows[known], left.indices[known]
        product[rows, items] -= weights[known] * self._squares[items]
        product *= self.column_scale
        out[:, :size] += product

    @cached_property
    def _squares(self) -> Array:
        squares: Array = np.einsum("ik,ik->i", self.factors, self.factors)
        return squares


@stored("item_matrix")
@dataclass(frozen=True, eq=False)
class ItemMatrix:
    """One of three forms. Row i holds what item i adds to each item's score.

    Items that came after the fit have no weights.
    """

    dense: Array | None = None
    low_rank: LowRank | None = None
    sparse: SparseRows | None = None

    @classmethod
    def of_largest(cls, columns: Array, values: Array) -> Self:
        """A sparse matrix from the same number of entries for each row, of which some may be 0."""
        kept = values != 0
        data = values[kept].astype(np.float32)
        return cls(sparse=SparseRows.from_counts(kept.sum(axis=1), columns[kept], data))

    def product(self, left: SparseRows, n_items: int) -> Array:
        """`left @ self`. A row's result is the same, to the bit, whichever rows come with it."""
        from ratinglab.kernels.item_weights import add_dense_product, add_sparse_product

        out = np.zeros((len(left), n_items), np.float32)
        if self.dense is not None:
            add_dense_product(left.arrays, self.dense, out)
        if self.low_rank is not None:
            self.low_rank.add_product(left, out)
        if self.sparse is not None:
            add_sparse_product(left.arrays, self.sparse.arrays, out)
        return out

    def scores(self, histories: Histories, weights: Array) -> Array:
        """For each history, the sum of its items' rows, each times one of `weights`."""
        return self.product(histories.weighted(weights), histories.n_items)


def _round_rows(vectors: Array) -> Array:
    """Round each row, in place, to multiples of a power of two near its length / 2^11.

    The product of two such rows is exact in float32, in whichever order BLAS adds it up. The
    rounding itself moves it by about 0.0003 of the product of their lengths.
    """
    lengths = np.sqrt(np.einsum("ik,ik->i", vectors, vectors))
    unit = np.ldexp(np.float32(1), np.frexp(lengths)[1] - _LENGTH_BITS)[:, None]
    vectors /= unit
    np.rint(vectors, out=vectors)
    vectors *= unit
    return vectors
