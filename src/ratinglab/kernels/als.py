"""Half an epoch of implicit ALS: each user's factors, or each item's, with the other side fixed.

A row x with entries (q, weight, target) has the loss

    sum of weight (target - q . x)^2 + x' G x + penalty |x|^2

where G is the weighted Gram matrix of all the fixed side's factors. Rotating both sides alike
changes no score, so they are first rotated into G's eigenbasis. G is then diagonal: it costs k and
not k^2 a row, and it preconditions the descent so well that one step an epoch is enough.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ratinglab.arrays import Array
from ratinglab.kernels import fast_kernel, in_threads, kernel
from ratinglab.kernels.vectors import add_rows, aligned_rows, dots, prefetch

ENTRY = np.dtype([("other", np.uint32), ("weight", np.float32), ("target", np.float32)])
GROUP = 4  # entries handled at once, so that their sums overlap in the processor
AHEAD = 8  # entries between asking memory for a row of factors and using it
RESIDUAL, DIRECTION = range(2)  # the rows of a job's scratch matrix
# A job takes a few milliseconds: this many entries, where a row counts as `_ROW_COST` more.
_JOB_COST = 100_000
_ROW_COST = 50
_CONVERGED = 1e-20  # below this curvature, a step would be rounding error, or overflow


class FactorRows(NamedTuple):
    """The users or the items, with their entries grouped by row."""

    indptr: Array
    entries: Array  # each row's are padded with weightless ones to whole groups
    penalty: Array
    padded: Array  # the factors, widened with zeros to whole vectors
    factors: Array  # a view of `padded`
    jobs: list[slice]  # they do not depend on the number of threads, so no result does


class Solved(NamedTuple):
    """What half an epoch leaves."""

    gram: Array  # of the new factors
    loss: float  # the sum of the rows' losses
    penalties: float  # the part of `loss` that is penalty


def new_side(
    row: Array, other: Array, weight: Array, target: Array, counts: Array, penalty: Array, k: int
) -> FactorRows:
    """A side with `k` zero factors for each row."""
    indptr = np.append(0, np.cumsum(-(-counts // GROUP) * GROUP))
    entries = np.zeros(indptr[-1] + AHEAD, ENTRY)
    _place(row, other, weight, target, indptr[:-1].copy(), entries)
    job_of_row = (indptr[:-1] + _ROW_COST * np.arange(len(counts))) // _JOB_COST
    edges = [0, *np.flatnonzero(np.diff(job_of_row)) + 1, len(counts)]
    jobs = [slice(start, stop) for start, stop in pairwise(edges)]
    padded = aligned_rows(len(counts), k)
    return FactorRows(indptr, entries, penalty.astype(np.float32), padded, padded[:, :k], jobs)


def half_epoch(side: FactorRows, fixed: FactorRows, gram: Array, threads: int) -> Solved:
    """Improve the factors of `side` in place. `gram` is G. BLAS should be on one thread."""
    eigenvalues, basis = np.linalg.eigh(gram)
    diagonal = np.zeros(side.padded.shape[1], np.float32)
    diagonal[: len(gram)] = eigenvalues.clip(0)

    def rotate(factors: Array) -> None:
        factors[:] = factors @ basis

    def solve(rows: slice) -> Solved:
        factors = side.factors[rows]
        rotate(factors)
        loss, penalties = _descend(
            side.indptr[rows.start : rows.stop + 1],
            side.entries,
            side.penalty[rows],
            side.padded[rows],
            fixed.padded,
            diagonal,
            aligned_rows(2, len(gram)),
        )
        return Solved(factors.T @ factors, loss, penalties)

    in_threads(rotate, [fixed.factors[rows] for rows in fixed.jobs], threads)
    grams, losses, penalties = zip(*in_threads(solve, side.jobs, threads), strict=True)
    return Solved(sum(grams, np.zeros_like(gram)), sum(losses), sum(penalties))


@kernel
def _place(
    row: Array, other: Array, weight: Array, target: Array, slots: Array, entries: Array
) -> None:
    for n in range(len(row)):
        entry = entries[slots[row[n]]]
        slots[row[n]] += 1
        entry["other"], entry["weight"], entry["target"] = other[n], weight[n], target[n]


@fast_kernel
def _descend(
    indptr: Array,
    entries: Array,
    penalty: Array,
    factors: Array,
    fixed: Array,
    diagonal: Array,
    scratch: Array,
) -> tuple[float, float]:
    """Move each row down its preconditioned gradient, to the lowest loss on that line."""
    loss = penalties = 0.0
    width, zero = len(diagonal), np.float32(0)
    for row in range(len(factors)):
        groups = range(indptr[row], indptr[row + 1], GROUP)
        ridge = penalty[row]

        row_loss = zero
        for k in range(width):
            scratch[RESIDUAL, k] = -(diagonal[k] + ridge) * factors[row, k]
            row_loss -= scratch[RESIDUAL, k] * factors[row, k]
        for start in groups:
            for n in range(GROUP):
                prefetch(fixed, entries[np.uint64(start + AHEAD + n)]["other"])
            others, weights, targets = _group(entries, start)
            errors = _minus(targets, dots(factors, row, fixed, others))
            add_rows(scratch, RESIDUAL, fixed, others, _times(weights, errors))
            row_loss += _weighted_squares(weights, errors)

        slope = curvature = zero
        for k in range(width):
            scratch[DIRECTION, k] = scratch[RESIDUAL, k] / (diagonal[k] + ridge)
            slope += scratch[DIRECTION, k] * scratch[RESIDUAL, k]
        for start in groups:
            others, weights, _ = _group(entries, start)
            curvature += _weighted_squares(weights, dots(scratch, DIRECTION, fixed, others))
        curvature += slope  # the diagonal's share, since the direction was divided by it

        step = slope / curvature if curvature > _CONVERGED else zero
        squares = zero
        for k in range(width):
            factors[row, k] += step * scratch[DIRECTION, k]
            squares += factors[row, k] * factors[row, k]
        loss += float(row_loss - step * slope)
        penalties += ridge * squares
    return loss, penalties


# A group's values are tuples, which stay in registers.


@kernel
def _group(entries: Array, start: int) -> Any:
    a, b = entries[np.uint64(start)], entries[np.uint64(start + 1)]
    c, d = entries[np.uint64(start + 2)], entries[np.uint64(start + 3)]
    return (
        (a["other"], b["other"], c["other"], d["other"]),
        (a["weight"], b["weight"], c["weight"], d["weight"]),
        (a["target"], b["target"], c["target"], d["target"]),
    )


@kernel
def _minus(x: Any, y: Any) -> Any:
    return x[0] - y[0], x[1] - y[1], x[2] - y[2], x[3] - y[3]


@kernel
def _times(x: Any, y: Any) -> Any:
    return x[0] * y[0], x[1] * y[1], x[2] * y[2], x[3] * y[3]


@kernel
def _weighted_squares(weights: Any, x: Any) -> Any:
    a, b, c, d = _times(weights, _times(x, x))
    return (a + b) + (c + d)
