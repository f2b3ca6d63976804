"""The Gibbs sampler's draws of paths through time. `gibbs.py` has the conventions."""

import numpy as np

from ratinglab.arrays import Array
from ratinglab.kernels import fast_kernel
from ratinglab.kernels.gibbs import ONE, ZERO

_STRETCH = 256  # knots of several owners that are drawn end to end. It changes no result


@fast_kernel
def draw_paths(
    indptr: Array,
    gaps: Array,
    decays: Array,
    weight: Array,
    residual: Array,
    knot_indptr: Array,
    paths: Array,
    totals: Array,
    amplitudes: Array,
    priors: Array,
    normals: Array,
    overrelaxation: float,
) -> None:
    """Redraw each owner's path through time at each time scale, and then its amplitude.

    A knot is an owner's ratings at one time: a rating whose `gaps` is not 0 starts one. `paths` and
    `totals` have a row per scale and a column per knot, which `knot_indptr` groups by owner. A
    path has variance 1, and `decays[scale, gap]` is a knot's correlation with the one before.
    `priors[scale]` is the amplitudes' mean and precision. `totals` gains the conditional mean of
    amplitude x path. Each owner and scale takes a normal for each knot, and one more.
    """
    room = np.diff(knot_indptr).max() + _STRETCH + 1
    # Per knot: its gap, the sum of its weights, and the weighted sum of its residuals.
    gap, weights = np.empty(room, np.uint8), np.empty(room, np.float32)
    sums, old_sums = np.empty(room, np.float32), np.empty(room, np.float32)
    decay, amplitude = np.empty(room, np.float32), np.empty(room, np.float32)
    normal, spare = np.empty(room, np.float32), np.empty(room, np.float32)
    scratch = np.empty((4, room), np.float32)
    first_normal = len(paths) * (knot_indptr - knot_indptr[0] + np.arange(len(knot_indptr)))
    stop = 0
    while stop < len(amplitudes):
        # An owner's first knot has a decay of 0, so short paths can be joined into a long one.
        start, first = stop, knot_indptr[stop]
        stop = min(np.searchsorted(knot_indptr, first + _STRETCH), len(amplitudes))
        last, rows = knot_indptr[stop], range(np.uint64(indptr[start]), np.uint64(indptr[stop]))
        count, bounds = last - first, knot_indptr[start : stop + 1] - first
        for knot in range(count):
            gap[knot], weights[knot], sums[knot] = 0, ZERO, ZERO
        knot = -1
        for row in rows:
            knot += gaps[row] > 0
            gap[np.uint64(knot)] |= gaps[row]
            weights[np.uint64(knot)] += weight[row]
            sums[np.uint64(knot)] += weight[row] * residual[row]
        for knot in range(count):
            old_sums[knot] = sums[knot]
        for scale in range(len(paths)):
            for knot in range(count):
                decay[knot] = decays[scale, gap[knot]]
            decay[count] = ZERO
            own = amplitudes[start:stop, scale]
            path, total = paths[scale, first:last], totals[scale, first:last]
            _hand_out(bounds, own, normals, first_normal[start:], scale, amplitude, normal, spare)
            _draw_path(
                decay, weights, sums, path, total, amplitude, normal, overrelaxation, scratch
            )
            _draw_amplitudes(bounds, weights, sums, path, priors[scale], spare, own)
        for knot in range(count):
            sums[knot] = (sums[knot] - old_sums[knot]) / weights[knot]
        knot = -1
        for row in rows:
            knot += gaps[row] > 0
            residual[row] += sums[np.uint64(knot)]


@fast_kernel
def _hand_out(
    bounds: Array,
    amplitudes: Array,
    normals: Array,
    first_normal: Array,
    scale: int,
    amplitude: Array,
    normal: Array,
    spare: Array,
) -> None:
    """Give each knot its owner's `amplitude` and a `normal`, and each owner a `spare` normal."""
    for owner, own in enumerate(amplitudes):
        count = bounds[owner + 1] - bounds[owner]
        drawn = first_normal[owner] + scale * (count + 1)
        for j in range(count):
            knot = np.uint64(bounds[owner] + j)
            amplitude[knot], normal[knot] = own, normals[np.uint64(drawn + j)]
        spare[owner] = normals[drawn + count]


@fast_kernel
def _draw_path(
    decay: Array,
    weights: Array,
    sums: Array,
    path: Array,
    total: Array,
    amplitude: Array,
    normals: Array,
    overrelaxation: float,
    scratch: Array,
) -> None:
    """Forward filtering, backward sampling. `sums` is left as if there were no such path.

    Whatever need not go knot by knot has a loop of its own, which the compiler vectorises.
    """
    count = len(path)
    means, variances, gains, noises = scratch[0], scratch[1], scratch[2], scratch[3]
    for j in range(count):
        sums[j] += weights[j] * amplitude[j] * path[j]  # what this path is to explain
    mean, variance = ZERO, ONE
    for j in range(count):  # a Kalman filter
        variance = decay[j] * decay[j] * variance + (ONE - decay[j] * decay[j])
        shrink = ONE / (ONE + variance * (weights[j] * amplitude[j] * amplitude[j]))
        mean = (decay[j] * mean + variance * amplitude[j] * sums[j]) * shrink
        variance *= shrink
        means[j], variances[j] = mean, variance
    for j in range(count):  # each knot, given the next: means + gains x next + noises
        innovation = ONE - decay[j + 1] * decay[j + 1]
        share = variances[j] / (decay[j + 1] * decay[j + 1] * variances[j] + innovation)
        gains[j], noises[j] = share * decay[j + 1], np.sqrt(share * innovation) * normals[j]
        means[j] -= gains[j] * decay[j + 1] * means[j]
    mean = noise = ZERO
    for back in range(count):
        at = np.uint64(count - 1 - back)
        mean, noise = means[at] + gains[at] * mean, noises[at] + gains[at] * noise
        means[at], noises[at] = mean, noise
    keep = np.float32(-overrelaxation)
    fresh = np.float32(np.sqrt(1 - overrelaxation * overrelaxation))
    for j in range(count):
        total[j] += amplitude[j] * means[j]
        path[j] = means[j] + keep * (path[j] - means[j]) + fresh * noises[j]


@fast_kernel
def _draw_amplitudes(
    bounds: Array,
    weights: Array,
    sums: Array,
    path: Array,
    prior: Array,
    normals: Array,
    amplitudes: Array,
) -> None:
    """Regress each owner's `sums` on its path, and take the path out of them again."""
    for owner in range(len(amplitudes)):
        knots = range(np.uint64(bounds[owner]), np.uint64(bounds[owner + 1]))
        weighted_sum, precision = prior[0] * prior[1], prior[1]
        for j in knots:
            weighted_sum += path[j] * sums[j]
            precision += path[j] * path[j] * weights[j]
        drawn = amplitudes[owner] = weighted_sum / precision + normals[owner] / np.sqrt(precision)
        for j in knots:
            sums[j] -= weights[j] * drawn * path[j]
