"""Entries grouped by row, such as each user's items: the CSR layout, under SciPy's names."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ratinglab.arrays import Array, look_up, ranges, stable_order, sum_by
from ratinglab.data.stored import stored

_COUNTING_SORT_FROM = 1_000_000  # entries; with fewer, importing SciPy takes longer than it saves


@stored("sparse_rows")
@dataclass(frozen=True, eq=False)
class SparseRows:
    """Row `j` has the entries `indptr[j] : indptr[j + 1]` of `indices` and of `data`.

    Unlike SciPy's matrices, it keeps each row's order and narrow integer types, and needs no data.
    """

    indptr: Array  # int64
    indices: Array
    data: Array | None = None

    @classmethod
    def from_counts(cls, counts: Array, indices: Array, data: Array | None = None) -> "SparseRows":
        """From entries that already go row by row."""
        return cls(np.append(0, np.cumsum(counts, dtype=np.int64)), indices, data)

    @classmethod
    def group(
        cls, rows: Array, n_rows: int, indices: Array, data: Array | None = None
    ) -> "SparseRows":
        """From each entry's row. A row's entries keep their order."""
        if len(rows) >= _COUNTING_SORT_FROM:
            indptr, indices = _counting_sort(rows, n_rows, indices)
            values = None if data is None else _counting_sort(rows, n_rows, data)[1]
            return cls(indptr, indices, values)
        order = stable_order(rows)
        values = None if data is None else data.take(order)
        return cls.from_counts(sum_by(rows, n_rows), indices.take(order), values)

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @cached_property
    def counts(self) -> Array:
        """The number of entries in each row."""
        return np.diff(self.indptr)

    @property
    def rows(self) -> Array:
        """The row of each entry."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.counts)

    @property
    def values(self) -> Array:
        """`data`, of a table that has it."""
        assert self.data is not None
        return self.data

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        """The form that kernels take."""
        return self.indptr, self.indices, self.values

    def entries(self, rows: Array) -> Array:
        """The positions of these rows' entries. Row -1 has none."""
        return ranges(look_up(self.indptr, rows), look_up(self.counts, rows))

    def take(self, rows: Array) -> "SparseRows":
        """These rows. Row -1 is empty."""
        entries = self.entries(rows)
        data = None if self.data is None else self.data.take(entries, axis=0)
        return self.from_counts(look_up(self.counts, rows), self.indices.take(entries), data)

    def with_rows(self, rows: Array, new: "SparseRows", n_rows: int) -> "SparseRows":
        """A table of `n_rows`, in which `rows` are those of `new`. Other added rows are empty."""
        both = self.from_counts(
            np.append(self.counts, new.counts),
            np.append(self.indices, new.indices),
            None if self.data is None else np.concatenate([self.data, new.values]),
        )
        source = np.full(n_rows, -1)
        source[: len(self)] = np.arange(len(self))
        source[rows] = len(self) + np.arange(len(new))
        return both.take(source)

    def transposed(self, n_columns: int) -> "SparseRows":
        """The same entries, grouped by their index."""
        return self.group(self.indices, n_columns, self.rows, self.data)


def _counting_sort(codes: Array, length: int, values: Array) -> tuple[Array, Array]:
    """Where each code's values begin, and the values by code. NumPy has no such sort."""
    from scipy.sparse import csr_array

    # Turning a matrix of one row into columns is one, and it keeps repeated entries in order.
    indptr = np.array([0, len(codes)], np.int32 if len(codes) < 2**31 else np.int64)
    columns = csr_array((values, codes, indptr), shape=(1, length)).tocsc()
    return columns.indptr.astype(np.int64), columns.data
