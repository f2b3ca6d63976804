import numpy as np
import pytest
from scipy.sparse import csr_array

from ratinglab.data.sparse_rows import SparseRows
from ratinglab.linalg import item_ridge
from ratinglab.linalg.inverse import invert_in_place


def problem(users=40, items=25, density=0.3):
    random = np.random.default_rng(0)
    dense = random.uniform(0.5, 2, (users, items)) * (random.random((users, items)) < density)
    dense[:, 3] = 0  # an item that nobody liked
    rows = csr_array(dense.astype(np.float32))
    by_user = SparseRows(rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.data)
    return dense, item_ridge.Interactions(by_user, items), random.uniform(2, 9, items)


def regressed(dense, ridge, target, inputs):
    x, column = dense[:, inputs], np.zeros(dense.shape[1])
    column[inputs] = np.linalg.solve(x.T @ x + np.diag(ridge[inputs]), x.T @ dense[:, target])
    return column


def as_dense(rows):
    return csr_array((rows.data, rows.indices, rows.indptr), (len(rows), len(rows))).toarray()


@pytest.mark.parametrize("size", [1, 256, 700])
def test_the_inverse_is_right_and_the_same_on_any_threads(size):
    half = np.random.default_rng(size).normal(size=(size, size))
    matrix = half @ half.T / size + np.eye(size)
    one, three = matrix.astype(np.float32), matrix.astype(np.float32)
    invert_in_place(one, 1)
    invert_in_place(three, 3)
    np.testing.assert_allclose(one, np.linalg.inv(matrix), atol=1e-5)
    np.testing.assert_array_equal(one, three)


def test_all_three_forms_solve_the_same_regressions():
    dense, x, ridge = problem()
    items = np.arange(25)
    expected = np.column_stack([regressed(dense, ridge, j, np.delete(items, j)) for j in items])
    np.testing.assert_allclose(item_ridge.dense_weights(x, ridge, 2), expected, atol=1e-5)

    factors, scale = item_ridge.factored_weights(x, ridge, 2)
    np.testing.assert_allclose(factors @ factors.T * scale * (1 - np.eye(25)), expected, atol=1e-5)

    dense, x, ridge = problem(density=0.9)  # every pair has a user, so all are neighbours
    expected = np.column_stack([regressed(dense, ridge, j, np.delete(items, j)) for j in items])
    found = item_ridge.sparse_weights(x, ridge, items, 100, 2)
    np.testing.assert_allclose(as_dense(found), expected, atol=3e-3)


@pytest.mark.parametrize("shape", [(40, 25, 0.3), (60, 1200, 0.02)])
def test_sparse_weights_use_the_nearest_items_in_any_batches(shape, monkeypatch):
    dense, x, ridge = problem(*shape)
    targets = np.arange(25)
    whole = as_dense(item_ridge.sparse_weights(x, ridge, targets, 5, 1))
    gram = dense.T @ dense
    cosine = gram / np.sqrt(gram.diagonal() + ridge) * (1 - np.eye(len(gram)))
    for target in targets:
        nearest = [i for i in np.argsort(-cosine[target])[:5] if cosine[target, i] > 0]
        expected = regressed(dense, ridge, target, np.array(nearest, int))
        np.testing.assert_allclose(whole[:, target], expected, atol=2e-3)
    monkeypatch.setattr(item_ridge, "BATCH_BYTES", 500)
    in_batches = item_ridge.sparse_weights(x, ridge, targets, 5, 3)
    np.testing.assert_array_equal(as_dense(in_batches), whole)
