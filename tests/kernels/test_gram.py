import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from ratinglab.kernels.gram import WIDTH, add_gram_times, aligned_block


@given(st.integers(1, 40), st.integers(1, 40))
def test_the_product_equals_dense_numpy_from_any_first_row(rows, columns):
    random = np.random.default_rng([rows, columns])
    dense = random.standard_normal((rows, columns), "f") * (random.random((rows, columns)) < 0.3)
    matrix, block, first = csr_array(dense), random.normal(size=(columns, WIDTH)), rows // 3
    found = aligned_block(columns)
    add_gram_times(matrix.indptr[first:], matrix.indices, matrix.data, block, found)
    np.testing.assert_allclose(found, dense[first:].T @ (dense[first:] @ block), atol=1e-9)
