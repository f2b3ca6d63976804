import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.sparse import csc_array

from ratinglab.kernels.gibbs import (
    draw_coefficients,
    draw_sparse_weights,
    sum_residual_products,
)
from ratinglab.kernels.paths import draw_paths

OVERRELAXATIONS = st.sampled_from([0.0, 0.9])


def plain_draw(
    indptr, partner, table, weight, residual, values, mean, precision, heat, sizes, normals, alpha
):
    values, residual = values.astype(float), residual.astype(float)
    for owner, rows in enumerate(map(slice, indptr, indptr[1:])):
        for k in np.flatnonzero(precision):
            x, old, w = table[partner[rows], k], values[owner, k], heat[owner] * weight[rows]
            size = sizes[owner] if k >= 2 else 1
            prior, target = precision[k] / size**2, residual[rows] + x * old
            variance = 1 / (w @ x**2 + prior)
            centre = variance * (w @ (x * target) + prior * size * mean[owner, k])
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
        random.uniform(0.8, 1, len(counts)).astype("f"),
        random.uniform(0.5, 2, len(counts)).astype("f"),
        random.standard_normal((len(counts), width), "f"),
        alpha,
    )
    expected = plain_draw(*arguments)
    draw_coefficients(*arguments)
    np.testing.assert_allclose(values, expected[0], atol=2e-3)
    np.testing.assert_allclose(residual, expected[1], atol=2e-3)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=4), OVERRELAXATIONS)
@example([3] * 100 + [300, 1, 255, 1, 2], 0.9)  # several stretches
def test_paths_equal_a_dense_gaussian_process(counts, alpha):
    random = np.random.default_rng(counts)
    indptr, knots = np.cumsum([0, *counts]), sum(counts)
    decays = np.exp(-random.uniform(0.05, 2, (2, 256))).astype("f")
    decays[:, 255] = 0
    gap = random.integers(1, 255, knots, np.uint8)
    gap[indptr[:-1]] = 255
    sizes = random.integers(1, 4, knots)
    knot, starts = np.repeat(np.arange(knots), sizes), np.cumsum([0, *sizes])
    gaps = np.zeros(len(knot), np.uint8)
    gaps[starts[:-1]] = gap
    weight = random.uniform(0.2, 3, len(knot)).astype("f")
    residual = random.standard_normal(len(knot), "f")
    paths, totals = random.standard_normal((2, knots), "f"), np.zeros((2, knots), "f")
    amplitudes = random.uniform(0.2, 1, (len(counts), 2)).astype("f")
    priors = np.array([[0.5, 4], [0.2, 9]], "f")
    normals = random.standard_normal(2 * (knots + len(counts)), "f")
    old_paths, old_amplitudes, left = paths.copy(), amplitudes.copy(), residual.astype(float)

    ratings = starts[indptr], gaps, decays, weight, residual
    draw_paths(*ratings, indptr, paths, totals, amplitudes, priors, normals, alpha)

    stream, weights = iter(normals), np.bincount(knot, weight)
    for owner, own in enumerate(map(slice, indptr, indptr[1:])):
        rows = slice(starts[own.start], starts[own.stop])
        for scale, prior in enumerate(priors):
            size, old = old_amplitudes[owner, scale], old_paths[scale, own]
            left[rows] += size * old_paths[scale, knot[rows]]
            sums = np.bincount(knot, weight * left)[own]
            times = np.cumsum([0, *np.log(decays[scale, gap[own][1:]], dtype=float)])
            kernel = np.exp(-np.abs(times[:, None] - times))
            covariance = np.linalg.inv(np.linalg.inv(kernel) + np.diag(size**2 * weights[own]))
            mean = covariance @ (size * sums)
            root = np.linalg.cholesky(covariance[::-1, ::-1])[::-1, ::-1]  # the last goes first
            noise = root @ [next(stream) for _ in old]
            new = mean - alpha * (old - mean) + np.sqrt(1 - alpha**2) * noise
            precision = prior[1] + weights[own] @ new**2
            drawn = (prior[0] * prior[1] + sums @ new) / precision + next(stream) / precision**0.5
            np.testing.assert_allclose(totals[scale, own], size * mean, atol=1e-4)
            np.testing.assert_allclose(paths[scale, own], new, atol=1e-4)
            assert abs(amplitudes[owner, scale] - drawn) < 1e-4
            left[rows] -= drawn * new[knot[rows] - own.start]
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


@given(st.integers(1, 20), st.integers(2, 12))
def test_residual_products_equal_plain_numpy(users, items):
    random = np.random.default_rng([users, items])
    dense = random.integers(-127, 128, (users, items)) * (random.random((users, items)) < 0.5)
    neighbours = random.integers(items, size=(items, 3), dtype=np.uint8)
    rows = csc_array(dense.astype(np.int8)).tocsr()
    products, raters = sum_residual_products(
        rows.indptr.astype(np.int64), rows.indices.astype(np.uint8), rows.data, neighbours
    )
    each = dense[:, :, None] * dense[:, neighbours]
    np.testing.assert_array_equal(products, each.sum(axis=0))
    np.testing.assert_array_equal(raters, (each != 0).sum(axis=0))
