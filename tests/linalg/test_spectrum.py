import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from ratinglab.linalg import spectrum as matrix
from ratinglab.linalg.spectrum import spectrum
from tests.synthetic import make_ratings


@given(st.integers(3, 60), st.integers(3, 60), st.integers(1, 70))
def test_the_spectrum_is_that_of_a_dense_svd(users, items, rank):
    ratings = make_ratings(users, items, density=0.7)
    sparse = ratings.matrix(ratings.rating)
    values, vectors = spectrum(sparse, rank, seed=1)
    dense = np.linalg.svd(sparse.toarray(), compute_uv=False)
    assert values == pytest.approx(dense[dense > 1e-6 * dense[0]][:rank])
    tall = sparse if sparse.shape[0] >= sparse.shape[1] else sparse.T
    assert np.linalg.norm(tall @ vectors, axis=0) == pytest.approx(values)


@pytest.mark.parametrize("shape", [(160, 80), (80, 160), (160, 20)])
def test_the_kernel_for_large_data_agrees_at_any_thread_count(monkeypatch, shape):
    ratings = make_ratings(*shape)
    sparse = ratings.matrix(ratings.rating)
    plain, _ = spectrum(sparse, 5, seed=1)
    monkeypatch.setattr(matrix, "COMPILE_FROM", 0)
    one, three = (spectrum(sparse, 5, 1, threads) for threads in (1, 3))
    assert one[0] == pytest.approx(plain)
    assert np.array_equal(one[1], three[1])


@pytest.mark.parametrize("kind", ["noise", "rank three", "equal values", "one entry"])
@pytest.mark.parametrize(("columns", "rank"), [(65, 21), (300, 1), (300, 30)])
def test_blocks_find_the_spectrum_of_awkward_matrices(monkeypatch, kind, columns, rank):
    monkeypatch.setattr(matrix, "COMPILE_FROM", 0)
    random = np.random.default_rng(0)
    dense = {
        "noise": random.integers(-5, 6, (400, columns)),  # so flat that the basis restarts
        "rank three": random.integers(0, 3, (400, 3)) @ random.integers(0, 3, (3, columns)),
        "equal values": np.eye(400, columns),
        "one entry": np.pad([[2]], ((0, 399), (0, columns - 1))),
    }[kind].astype(float)
    values, vectors = spectrum(csr_array(dense), rank, seed=1)
    exact = np.linalg.svd(dense, compute_uv=False)
    assert values == pytest.approx(exact[exact > 1e-6 * exact[0]][:rank], rel=1e-10)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(len(values)), atol=1e-10)
    np.testing.assert_allclose(dense.T @ dense @ vectors / values**2, vectors, atol=1e-6)


@pytest.mark.parametrize("rank", [2, 50])
def test_a_zero_matrix_has_no_singular_values(rank):
    ratings = make_ratings()
    assert spectrum(ratings.matrix(0 * ratings.rating), rank, seed=1)[0].size == 0
