import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratinglab.data import sparse_rows
from ratinglab.data.sparse_rows import SparseRows


@pytest.mark.parametrize("counting_sort_from", [0, 1000])
@given(rows=st.lists(st.integers(0, 6), max_size=40))
def test_either_sort_keeps_the_order_the_repeats_and_the_types(counting_sort_from, rows):
    rows, random = np.array(rows, np.int32), np.random.default_rng(rows)
    indices = random.integers(3, size=len(rows), dtype=np.uint8)
    data = random.integers(-1, 2, len(rows), np.int8)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sparse_rows, "_COUNTING_SORT_FROM", counting_sort_from)
        grouped = SparseRows.group(rows, 8, indices, data)
    order = np.argsort(rows, kind="stable")
    np.testing.assert_array_equal(grouped.counts, np.bincount(rows, minlength=8), strict=True)
    np.testing.assert_array_equal(grouped.indices, indices[order], strict=True)
    np.testing.assert_array_equal(grouped.data, data[order], strict=True)


def test_rows_are_replaced_and_added():
    old = SparseRows.from_counts(np.array([1, 2]), np.array([5, 6, 7]), np.array([1, 2, 3]))
    new = SparseRows.from_counts(np.array([2, 1]), np.array([8, 9, 4]), np.array([4, 5, 6]))
    found = old.with_rows(np.array([0, 3]), new, 5)
    assert found.counts.tolist() == [2, 2, 0, 1, 0]
    assert (found.indices.tolist(), found.data.tolist()) == ([8, 9, 6, 7, 4], [4, 5, 2, 3, 6])
