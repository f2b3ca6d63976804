"""`SparseRows` as matrices: their product, and the ways to and from other kinds of matrix."""

from typing import TYPE_CHECKING

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.sparse_rows import SparseRows

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def sparse_product(left: SparseRows, right: SparseRows, n_columns: int) -> Array:
    """`left @ right`, as a dense matrix."""
    from ratinglab.kernels.item_weights import add_sparse_product

    product = np.zeros((len(left), n_columns), np.float32)
    add_sparse_product(left.arrays, right.arrays, product)
    return product


def nonzero_rows(matrix: Array) -> SparseRows:
    """A dense matrix as a sparse one."""
    rows, columns = np.nonzero(matrix)
    counts, values = np.bincount(rows, minlength=len(matrix)), matrix[rows, columns]
    return SparseRows.from_counts(counts, columns.astype(np.int32), values.astype(np.float32))


def as_rows(matrix: "csr_array") -> SparseRows:
    """SciPy's matrix, with the types that the kernels are compiled for."""
    indptr, indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
    return SparseRows(indptr, indices, matrix.data.astype(np.float32))


def as_scipy(rows: SparseRows, n_columns: int) -> "csr_array":
    """A copy as SciPy's matrix, whose methods may reorder a row in place."""
    from scipy.sparse import csr_array

    return csr_array((rows.values, rows.indices, rows.indptr), (len(rows), n_columns), copy=True)
