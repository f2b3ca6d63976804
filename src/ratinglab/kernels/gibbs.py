"""Conditional draws for the Gibbs sampler.

Ratings come grouped by their owner, a user or an item. Each kernel keeps `residual` equal to what
the model leaves unexplained, and takes its random numbers as an array.

Gaussian draws are overrelaxed (Adler, 1981): the new value leans to the far side of the mean from
the old one. The distribution is the same, and averages over the chain settle sooner.
"""

import numpy as np

from ratinglab.arrays import Array
from ratinglab.kernels import fast_kernel
from ratinglab.kernels.vectors import LANES, TILE, gather_tile, shift_and_sum

ZERO, ONE = np.float32(0), np.float32(1)


@fast_kernel
def draw_coefficients(
    starts: Array,
    partner: Array,
    table: Array,
    weight: Array,
    residual: Array,
    values: Array,
    prior_mean: Array,
    prior_precision: Array,
    normals: Array,
    lean: float,
) -> None:
    """Redraw, one at a time, each owner's `values`: its regression on `table[partner]`.

    The prior of value k is Normal(prior_mean, 1 / prior_precision[k]), and a precision
    of 0 marks a fixed value. The table's width is a multiple of TILE.
    """
    longest = 0
    for owner in range(len(values)):
        longest = max(longest, starts[owner + 1] - starts[owner])
    longest += LANES - longest % LANES
    buffer = np.zeros((TILE, longest), np.float32)
    error, root = np.zeros(longest, np.float32), np.zeros(longest, np.float32)
    rows = np.zeros(longest, np.int32)
    keep, fresh = np.float32(-lean), np.float32(np.sqrt(1 - lean * lean))
    for owner in range(len(values)):
        first = starts[owner]
        count = starts[owner + 1] - first
        padded = count + -count % LANES
        for j in range(count):
            row = np.uint64(first + j)
            rows[j], root[j] = partner[row], np.sqrt(weight[row])
            error[j] = root[j] * residual[row]
        for j in range(count, padded):
            root[j] = error[j] = ZERO
        for left in range(0, len(prior_precision), TILE):
            for at in range(0, padded, TILE):
                gather_tile(buffer, table, rows, root, at, left)
            last, step = 0, ZERO
            for k in range(left, min(left + TILE, len(prior_precision))):
                if prior_precision[k] > 0:
                    pull, squares = shift_and_sum(buffer, error, padded, last, step, k - left)
                    old, prior = values[owner, k], prior_precision[k]
                    variance = ONE / (squares + prior)
                    to_mean = (pull + prior * (prior_mean[owner, k] - old)) * variance
                    move = (ONE - keep) * to_mean + fresh * np.sqrt(variance) * normals[owner, k]
                    values[owner, k] = old + move
                    last, step = k - left, -move
            shift_and_sum(buffer, error, padded, last, step, last)
        for j in range(count):
            residual[np.uint64(first + j)] = error[j] / root[j]


@fast_kernel
def draw_paths(
    starts: Array,
    knot_starts: Array,
    decay: Array,
    weight: Array,
    residual: Array,
    path: Array,
    amplitude: Array,
    prior: Array,
    normals: Array,
    total: Array,
    lean: float,
) -> None:
    """Redraw each owner's `path` through time at one time scale, and then its `amplitude`.

    A knot is an owner's ratings at one time, and `starts` counts knots. The path has variance 1,
    and `decay` is a knot's correlation with the one before: 0 at an owner's first. `prior` is the
    amplitudes' mean and precision. `total` gains the conditional mean of amplitude x path.
    """
    first, count = starts[0], starts[-1] - starts[0]
    mass, pull = np.zeros(count, np.float32), np.zeros(count, np.float32)
    mean, variance = np.empty(count, np.float32), np.empty(count, np.float32)
    keep, fresh = np.float32(-lean), np.float32(np.sqrt(1 - lean * lean))
    for owner in range(len(amplitude)):
        size, begin, end = amplitude[owner], starts[owner], starts[owner + 1]
        level, doubt = ZERO, ONE
        for knot in range(np.uint64(begin), np.uint64(end)):  # a Kalman filter
            j, near, weights, pulls = np.uint64(knot - np.uint64(first)), decay[knot], ZERO, ZERO
            row = np.uint64(knot_starts[knot])
            while row < np.uint64(knot_starts[knot + np.uint64(1)]):
                weights += weight[row]
                pulls += weight[row] * residual[row]
                row += np.uint64(1)
            mass[j], pull[j] = weights, pulls + weights * size * path[knot]
            doubt = near * near * doubt + (ONE - near * near)
            shrink = ONE / (ONE + doubt * weights * size * size)
            level = (near * level + doubt * size * pull[j]) * shrink
            doubt *= shrink
            mean[j], variance[j] = level, doubt
        near = wobble = ZERO
        evidence, precision = prior[0] * prior[1], prior[1]
        for knot in range(end - 1, begin - 1, -1):  # and back, smoothing and drawing
            j, at = np.uint64(knot - first), np.uint64(knot)
            news = ONE - near * near
            share = variance[j] / (near * near * variance[j] + news)
            level = mean[j] + share * near * (level - near * mean[j])
            wobble = share * near * wobble + np.sqrt(share * news) * normals[j]
            total[at] += size * level
            new = level + keep * (path[at] - level) + fresh * wobble
            mean[j], path[at], near = size * path[at], new, decay[at]
            evidence += new * pull[j]
            precision += new * new * mass[j]
        size = evidence / precision + normals[count + owner] / np.sqrt(precision)
        amplitude[owner] = size
        for knot in range(np.uint64(begin), np.uint64(end)):
            change = mean[knot - np.uint64(first)] - size * path[knot]
            row = np.uint64(knot_starts[knot])
            while row < np.uint64(knot_starts[knot + np.uint64(1)]):
                residual[row] += change
                row += np.uint64(1)
