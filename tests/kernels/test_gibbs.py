import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csc_array

from ratinglab.kernels.gibbs import draw_coefficients, draw_paths, draw_sparse_weights

OVERRELAXATIONS = st.sampled_from([0.0, 0.9])


def plain_draw(indptr, partner, table, weight, residual, values, mean, precision, normals, alpha):
    values, residual = values.astype(float), residual.astype(float)
    for owner, rows in enumerate(map(slice, indptr, indptr[1:])):
        for k in np.flatnonzero(precision):
            x, old = table[partner[rows], k], values[owner, k]
            target = residual[rows] + x * old
            variance = 1 / (weight[rows] @ x**2 + precision[k])
            centre = variance * (weight[rows] @ (x * target) + precision[k] * mean[owner, k])
            fresh = np.sqrt((1 - alpha**2) * variance) * normals[owner, k]
            values[owner, k] = centre - alpha * (old - centre) + fresh
            residual[rows] = target - x * values[owner, k]
    return values, residual


@given(st.lists(st.integers(1, 70), min_size=1, max_size=5), st.integers(2, 20), OVERRELAXATIONS)
def test_coefficients_equal_plain_numpy(counts, width, alpha):
    random = np.random.default_rng([width, *counts])
    indptr, rows, padded = np.cumsum([0, *counts]), sum(counts), width + -width % 8
    precision = random.uniform(1, 9, width).astype("f")
    precision[random.integers(width)] = 0
    arguments = (
        indptr,
        random.integers(12, size=rows, dtype=np.int32),
        random.standard_normal((12, padded), "f"),
        random.uniform(0.2, 3, rows).astype("f"),
        residual := random.standard_normal(rows, "f"),
        values := random.standard_normal((len(counts), padded), "f"),
        random.standard_normal((len(counts), width), "f"),
        precision,
        random.standard_normal((len(counts), width), "f"),
        alpha,
    )
    expected = plain_draw(*arguments)
    draw_coefficients(*arguments)
    np.testing.assert_allclose(values, expected[0], atol=2e-3)
    np.testing.assert_allclose(residual, expected[1], atol=2e-3)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=4), OVERRELAXATIONS)
def test_paths_equal_a_dense_gaussian_process(counts, alpha):
    random = np.random.default_rng(counts)
    indptr, knots = np.cumsum([0, *counts]), sum(counts)
    times = np.cumsum(random.uniform(0.05, 2, knots))
    decay = np.exp(-np.diff(times, prepend=0)).astype("f")
    decay[indptr[:-1]] = 0
    sizes = random.integers(1, 4, knots)
    knot, rating_indptr = np.repeat(np.arange(knots), sizes), np.cumsum([0, *sizes])
    weight = random.uniform(0.2, 3, len(knot)).astype("f")
    residual, path = random.standard_normal(len(knot), "f"), random.standard_normal(knots, "f")
    amplitude, prior = random.uniform(0.2, 1, len(counts)).astype("f"), np.array([0.5, 4], "f")
    normals, total = random.standard_normal(knots + len(counts), "f"), np.zeros(knots, "f")
    old_path, old_amplitude = path.copy(), amplitude.copy()
    target = residual + (np.repeat(amplitude, counts) * path)[knot]
    weights, sums = np.bincount(knot, weight), np.bincount(knot, weight * target)

    draw_paths(
        indptr,
        rating_indptr,
        decay,
        weight,
        residual,
        path,
        amplitude,
        prior,
        normals,
        total,
        alpha,
    )

    for owner, own in enumerate(map(slice, indptr, indptr[1:])):
        size = old_amplitude[owner]
        kernel = np.exp(-np.abs(times[own, None] - times[own]))
        covariance = np.linalg.inv(np.linalg.inv(kernel) + np.diag(size**2 * weights[own]))
        mean = covariance @ (size * sums[own])
        root = np.linalg.cholesky(covariance[::-1, ::-1])[::-1, ::-1]  # the last knot goes first
        new = mean - alpha * (old_path[own] - mean) + np.sqrt(1 - alpha**2) * root @ normals[own]
        precision = prior[1] + weights[own] @ new**2
        centre = (prior[0] * prior[1] + sums[own] @ new) / precision
        np.testing.assert_allclose(total[own], size * mean, atol=1e-4)
        np.testing.assert_allclose(path[own], new, atol=1e-4)
        assert abs(amplitude[owner] - centre - normals[knots + owner] / precision**0.5) < 1e-4
    left = target - (np.repeat(amplitude, counts) * path)[knot]
    np.testing.assert_allclose(residual, left, atol=1e-4)


@given(st.integers(1, 30), st.integers(1, 8), st.integers(1, 20))
def test_sparse_weights_equal_plain_numpy(owners, features, width):
    random = np.random.default_rng([owners, features, width])
    design = random.random((owners, features), "f") * (random.random((owners, features)) < 0.4)
    errors = random.standard_normal((owners, width), "f")
    standard, normals = random.standard_normal((2, features, width), "f")
    amplitude, precision = random.standard_normal(width, "f"), 1 + random.random(width, "f")
    rows, expected = errors + design @ standard * amplitude, standard.astype(float)
    for feature, x in enumerate(design.T):
        expected[feature] = 0
        target = rows - design @ expected * amplitude
        variance = 1 / (1 + precision * amplitude**2 * (x @ x))
        mean = variance * precision * amplitude * (x @ target)
        expected[feature] = mean + np.sqrt(variance) * normals[feature]
    sparse = csc_array(design)
    draw_sparse_weights(
        sparse.indptr, sparse.indices, sparse.data, errors, standard, amplitude, precision, normals
    )
    np.testing.assert_allclose(standard, expected, atol=1e-3)
    np.testing.assert_allclose(errors, rows - design @ expected * amplitude, atol=1e-3)
