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
FIRST_FACTOR = 2  # the columns before it hold the effects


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
    tempering: Array,
    amplitudes: Array,
    normals: Array,
    overrelaxation: float,
) -> None:
    """Redraw, one at a time, each owner's `values`: its regression on `partner_values[partner]`.

    The prior of value k is Normal(prior_mean, 1 / prior_precision[k]), times the owner's amplitude
    if it is a factor. A precision of 0 marks a fixed value. An owner's weights count times its
    `tempering`. The width of `partner_values` is a multiple of TILE.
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
            rows[j], root[j] = partner[row], np.sqrt(tempering[owner] * weight[row])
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
                    amplitude = amplitudes[owner] if k >= FIRST_FACTOR else ONE
                    old, prior = values[owner, k], prior_precision[k] / (amplitude * amplitude)
                    variance = ONE / (squares + prior)
                    to_prior = amplitude * prior_mean[owner, k] - old
                    to_mean = (product + prior * to_prior) * variance
                    move = (ONE - keep) * to_mean + fresh * np.sqrt(variance) * normals[owner, k]
                    values[owner, k] = old + move
                    last, step = k - left, -move
            shift_and_sum(design, error, padded, last, step, last)
        for j in range(count):
            residual[np.uint64(first + j)] = error[j] / root[j]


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


@fast_kernel
def sum_residual_products(
    indptr: Array, items: Array, residuals: Array, neighbours: Array
) -> tuple[Array, Array]:
    """For each item and neighbour: the sum of the products of a user's residuals on the two, and
    the number of users where that is not 0. The first three arguments are a table by user."""
    products = np.zeros(neighbours.shape, np.float32)
    raters = np.zeros(neighbours.shape, np.float32)
    of_user = np.zeros(len(neighbours), np.float32)
    for user in range(len(indptr) - 1):
        own = items[indptr[user] : indptr[user + 1]]
        for entry, item in enumerate(own):
            of_user[item] = residuals[indptr[user] + entry]
        for item in own:
            for slot in range(neighbours.shape[1]):
                product = of_user[item] * of_user[neighbours[item, slot]]
                products[item, slot] += product
                raters[item, slot] += product != 0
        for item in own:
            of_user[item] = ZERO
    return products, raters
