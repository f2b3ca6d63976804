"""Conditional draws for the Gibbs sampler.

Ratings come grouped by their owner, a user or an item. Each kernel keeps `residual` equal to what
the model leaves unexplained, and takes its random numbers as an array. Indices are unsigned where
speed counts, since Numba checks signed ones for negative values.

Gaussian draws are overrelaxed (Adler, 1981): the new value tends to the far side of the mean from
the old one. The distribution is the same, and averages over the chain settle sooner.
"""

import numpy as np

from ratinglab.arrays import Array
from ratinglab.kernels import fast_kernel
from ratinglab.kernels.vectors import LANES, TILE, gather_tile, shift_and_sum

ZERO, ONE = np.float32(0), np.float32(1)


@fast_kernel
def draw_coefficients(
    indptr: Array,
    partner: Array,
    partner_values: Array,
    weight: Array,
    residual: Array,
    values: Array,
    prior_mean: Array,
    prior_precision: Array,
    normals: Array,
    overrelaxation: float,
) -> None:
    """Redraw, one at a time, each owner's `values`: its regression on `partner_values[partner]`.

    The prior of value k is Normal(prior_mean, 1 / prior_precision[k]), and a precision
    of 0 marks a fixed value. The width of `partner_values` is a multiple of TILE.
    """
    longest = 0
    for owner in range(len(values)):
        longest = max(longest, indptr[owner + 1] - indptr[owner])
    longest += LANES - longest % LANES
    # One owner's design, a tile of columns at a time, and its residuals; both times sqrt(weight).
    design, error = np.zeros((TILE, longest), np.float32), np.zeros(longest, np.float32)
    root, rows = np.zeros(longest, np.float32), np.zeros(longest, np.int32)
    keep = np.float32(-overrelaxation)
    fresh = np.float32(np.sqrt(1 - overrelaxation * overrelaxation))
    for owner in range(len(values)):
        first = indptr[owner]
        count = indptr[owner + 1] - first
        padded = count + -count % LANES
        for j in range(count):
            row = np.uint64(first + j)
            rows[j], root[j] = partner[row], np.sqrt(weight[row])
            error[j] = root[j] * residual[row]
        for j in range(count, padded):
            root[j] = error[j] = ZERO
        for left in range(0, len(prior_precision), TILE):
            for at in range(0, padded, TILE):
                gather_tile(design, partner_values, rows, root, at, left)
            last, step = 0, ZERO  # a move reaches `error` in the pass that sums the next column
            for k in range(left, min(left + TILE, len(prior_precision))):
                if prior_precision[k] > 0:
                    product, squares = shift_and_sum(design, error, padded, last, step, k - left)
                    old, prior = values[owner, k], prior_precision[k]
                    variance = ONE / (squares + prior)
                    to_mean = (product + prior * (prior_mean[owner, k] - old)) * variance
                    move = (ONE - keep) * to_mean + fresh * np.sqrt(variance) * normals[owner, k]
                    values[owner, k] = old + move
                    last, step = k - left, -move
            shift_and_sum(design, error, padded, last, step, last)
        for j in range(count):
            residual[np.uint64(first + j)] = error[j] / root[j]


@fast_kernel
def draw_paths(
    knot_indptr: Array,
    rating_indptr: Array,
    decay: Array,
    weight: Array,
    residual: Array,
    path: Array,
    amplitudes: Array,
    prior: Array,
    normals: Array,
    total: Array,
    overrelaxation: float,
) -> None:
    """Redraw each owner's `path` through time at one time scale, and then its amplitude.

    This is forward filtering, backward sampling. A knot is an owner's ratings at one time:
    `knot_indptr` groups knots by owner, and `rating_indptr` ratings by knot. The path has variance
    1, and `decay` is a knot's correlation with the one before: 0 at an owner's first. `prior` is
    the amplitudes' mean and precision. `total` gains the conditional mean of amplitude x path.
    """
    first, count = knot_indptr[0], knot_indptr[-1] - knot_indptr[0]
    # Per knot: the sum of the weights, and the weighted sum of what this path is to explain.
    knot_weight, knot_sum = np.zeros(count, np.float32), np.zeros(count, np.float32)
    means, variances = np.empty(count, np.float32), np.empty(count, np.float32)
    keep = np.float32(-overrelaxation)
    fresh = np.float32(np.sqrt(1 - overrelaxation * overrelaxation))
    for owner in range(len(amplitudes)):
        amplitude, begin, end = amplitudes[owner], knot_indptr[owner], knot_indptr[owner + 1]
        mean, variance = ZERO, ONE
        for knot in range(np.uint64(begin), np.uint64(end)):  # a Kalman filter
            j, rho, weights, sums = np.uint64(knot - np.uint64(first)), decay[knot], ZERO, ZERO
            row = np.uint64(rating_indptr[knot])
            while row < np.uint64(rating_indptr[knot + np.uint64(1)]):
                weights += weight[row]
                sums += weight[row] * residual[row]
                row += np.uint64(1)
            knot_weight[j], knot_sum[j] = weights, sums + weights * amplitude * path[knot]
            variance = rho * rho * variance + (ONE - rho * rho)
            shrink = ONE / (ONE + variance * weights * amplitude * amplitude)
            mean = (rho * mean + variance * amplitude * knot_sum[j]) * shrink
            variance *= shrink
            means[j], variances[j] = mean, variance
        rho = noise = ZERO
        weighted_sum, precision = prior[0] * prior[1], prior[1]  # of the amplitude
        for knot in range(end - 1, begin - 1, -1):  # and back, smoothing and drawing
            j, at = np.uint64(knot - first), np.uint64(knot)
            innovation = ONE - rho * rho
            gain = variances[j] / (rho * rho * variances[j] + innovation)
            mean = means[j] + gain * rho * (mean - rho * means[j])
            noise = gain * rho * noise + np.sqrt(gain * innovation) * normals[j]
            total[at] += amplitude * mean
            new = mean + keep * (path[at] - mean) + fresh * noise
            # From here on, `means` holds the old effect, which the residuals get back below.
            means[j], path[at], rho = amplitude * path[at], new, decay[at]
            weighted_sum += new * knot_sum[j]
            precision += new * new * knot_weight[j]
        amplitude = weighted_sum / precision + normals[count + owner] / np.sqrt(precision)
        amplitudes[owner] = amplitude
        for knot in range(np.uint64(begin), np.uint64(end)):
            change = means[knot - np.uint64(first)] - amplitude * path[knot]
            row = np.uint64(rating_indptr[knot])
            while row < np.uint64(rating_indptr[knot + np.uint64(1)]):
                residual[row] += change
                row += np.uint64(1)


@fast_kernel
def draw_sparse_weights(
    indptr: Array,
    owners: Array,
    features: Array,
    errors: Array,
    standard: Array,
    amplitude: Array,
    precision: Array,
    normals: Array,
) -> None:
    """Redraw, feature by feature, the weights of a regression of each column of `errors`.

    The design is sparse, by columns: feature f has the entries `indptr[f] : indptr[f + 1]` of
    `owners` and `features`. Its weight in column k is amplitude[k] x standard[f, k], and the prior
    of `standard` is Normal(0, 1). `errors` stays what the regression leaves, of this `precision`.
    """
    width = errors.shape[1]
    products, change = np.empty(width, np.float32), np.empty(width, np.float32)
    for feature in range(len(standard)):
        products[:], squares = ZERO, ZERO
        for entry in range(indptr[feature], indptr[feature + 1]):
            squares += features[entry] * features[entry]
            for k in range(width):
                products[k] += features[entry] * errors[owners[entry], k]
        for k in range(width):
            old, scaled = standard[feature, k], amplitude[k] * precision[k]
            variance = ONE / (ONE + scaled * amplitude[k] * squares)
            mean = variance * scaled * (products[k] + squares * amplitude[k] * old)
            standard[feature, k] = mean + np.sqrt(variance) * normals[feature, k]
            change[k] = amplitude[k] * (standard[feature, k] - old)
        for entry in range(indptr[feature], indptr[feature + 1]):
            for k in range(width):
                errors[owners[entry], k] -= features[entry] * change[k]
