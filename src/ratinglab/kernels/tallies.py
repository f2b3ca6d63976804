"""Adding up one x's neighbours' ratings of all ys at once, which bounds their votes in k-NN."""

from typing import NamedTuple

import numpy as np

from ratinglab.arrays import Array
from ratinglab.kernels import kernel
from ratinglab.kernels.scattered import add_linear_at, prefetch_at

# These trade the cost of the bounds against their tightness, and change no result.
_GROWTH = 1.15  # of the ratings added up, from one stage to the next
_DUE = 0.2  # a y's tally is watched once it should have had this many times k votes,
_DEPTH = 1.35  # and a usual y is given up at this many
_DEPTH_POWER = 1.5  # above 1, a y with more voters, whose vote costs more, is given up later
_STRAGGLERS = 0.02  # the share of the ys for which it does not pay to go on
# Neighbours are sorted only into levels, by the leading bits of their similarity: 64 to an octave.
_LEVELS, _LEVEL_SHIFT = 1024, 46
_ONE = int(np.float64(1).view(np.int64))
_CEILINGS = (_ONE - (np.arange(_LEVELS + 1) << _LEVEL_SHIFT)).view(np.float64)
_CEILINGS[_LEVELS] = 0  # no similarity of a level, or of a later one, is above its ceiling
_AHEAD = 6  # neighbours between fetching one's ratings and using them
_LINE, _MOST_LINES = 16, 5  # entries in a cache line; further lines to fetch while no y is done
VOTES, WEIGHT, WEIGHTED, STAGE = range(4)  # the columns of a tally


class Packed(NamedTuple):
    """Each training x's standardised ratings, by the rising position of their ys: see `pack`."""

    indptr: Array
    entries: Array
    mask: int
    unit: float


def pack(ys: Array, ratings: Array) -> tuple[Array, int, float]:
    """Four-byte entries, a mask and a unit: `entry & mask` is y, and `entry * unit >= rating`.

    Bounds need no more than that, and adding up waits mostly for memory.
    """
    span = 1 << int(ys.max(initial=0)).bit_length()
    unit = max(float(np.abs(ratings).max(initial=0)), 1.0) / 2**30
    entries = np.ceil(ratings / (unit * span)).astype(np.int32) * span + ys.astype(np.int32)
    return entries, span - 1, unit


@kernel
def tally_votes(row: Array, rated: Packed, pace: Array, k: int) -> tuple[Array, Array]:
    """Add up the neighbours' ratings in stages, the most similar neighbours first.

    Returns each y's tally after the last stage that left it at most k votes, all of which count,
    and the highest similarity that each stage left for later.
    """
    neighbours, starts = _by_level(row)
    shape = len(pace), 4
    sure, so_far = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    ceilings = np.ones(_LEVELS + 1)
    # The ys from `done` on need no more votes. Those before `due` are far off.
    due = done = len(pace)
    ratings = len(rated.entries)
    usual = max(ratings / len(pace), 1.0)  # voters
    stage, added, next_stage = 0, 0, 0.0
    for level in range(_LEVELS):
        first, last = starts[level], starts[level + 1]
        if first < last:
            added += _add_ratings(row, neighbours, first, last, rated, done, so_far)
        is_last = last == len(neighbours)
        if added <= next_stage and not is_last:
            continue
        stage += 1
        next_stage = _GROWTH * added
        ceilings[stage] = 0.0 if is_last else _CEILINGS[level + 1]
        k_votes = k * ratings / max(added, 1)  # the voters from which to expect k votes
        while due and (is_last or pace[due - 1] > _DUE * k_votes):
            due -= 1
        _keep_sure(so_far[due:done], k, stage, sure[due:done])
        most = usual * (_DEPTH * k_votes / usual) ** _DEPTH_POWER
        while done > due and (so_far[done - 1, VOTES] >= k or pace[done - 1] > most):
            done -= 1
        if is_last or done <= _STRAGGLERS * len(pace):
            break
    return sure, ceilings


@kernel
def _keep_sure(so_far: Array, k: int, stage: int, sure: Array) -> None:
    """Copy the tallies of at most k votes, in halves of two columns, and note their stage."""
    source, target = so_far.ravel().view(np.int64), sure.ravel().view(np.int64)
    most = np.float32(k)
    for y in range(len(sure)):
        if so_far[y, VOTES] <= most:
            target[2 * y], target[2 * y + 1] = source[2 * y], source[2 * y + 1]
            sure[y, STAGE] = stage


@kernel
def _add_ratings(
    row: Array, neighbours: Array, first: int, last: int, rated: Packed, done: int, tally: Array
) -> int:
    """Add these neighbours' ratings of the ys before `done`. Returns their count of all ys."""
    indptr, entries, mask, unit = rated
    sums, ratings = tally.ravel(), 0
    lines = 1 + int(_MOST_LINES * (done / len(tally)) ** 2)
    for n in range(first, last):
        if n + 2 * _AHEAD < len(neighbours):
            prefetch_at(indptr, neighbours[n + 2 * _AHEAD])
            prefetch_at(row, neighbours[n + _AHEAD])
            for line in range(lines):
                prefetch_at(entries, indptr[neighbours[n + _AHEAD]] + _LINE * line)
        other = neighbours[n]
        weight, scaled = np.float32(row[other]), np.float32(row[other] * unit)
        at, end = np.uint64(indptr[other]), np.uint64(indptr[other + 1])
        ratings += indptr[other + 1] - indptr[other]
        zero = np.float32(0)
        constant, slope = (np.float32(1), weight, zero, zero), (zero, zero, scaled, zero)
        while at + np.uint64(3) < end and (entries[at + np.uint64(3)] & mask) < done:
            for _ in range(4):
                add_linear_at(
                    sums, 4 * (entries[at] & mask), constant, slope, np.float32(entries[at])
                )
                at += np.uint64(1)
        while at < end and (entries[at] & mask) < done:
            add_linear_at(sums, 4 * (entries[at] & mask), constant, slope, np.float32(entries[at]))
            at += np.uint64(1)
    return ratings


@kernel
def _by_level(row: Array) -> tuple[Array, Array]:
    """The xs whose similarity is above 0, by a counting sort, and where each level starts."""
    positive, count = np.empty(len(row) + 1, np.uint32), np.uint64(0)
    for other in range(len(row)):  # without a branch, which would be a coin toss
        positive[count] = other
        count += np.uint64(row[other] > 0)
    bits, levels = row.view(np.int64), np.empty(count, np.uint16)
    starts = np.zeros(_LEVELS + 1, np.int64)
    for n in range(len(levels)):
        levels[n] = min(max((_ONE - bits[positive[n]]) >> _LEVEL_SHIFT, 0), _LEVELS - 1)
        starts[levels[n] + 1] += 1
    starts = np.cumsum(starts)
    slots, neighbours = starts.astype(np.uint32), np.empty(count, np.uint32)
    for n in range(len(levels)):
        neighbours[slots[levels[n]]] = positive[n]
        slots[levels[n]] += 1
    return neighbours, starts
