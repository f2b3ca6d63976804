"""Exact top-N lists of k-NN, without taking most of the votes.

A vote reads all of a y's voters to find the k most similar. It is far cheaper to go through an x's
neighbours once, the most similar first, and to add their ratings to all ys at the same time. That
gives each y most of its k votes, and so a tight upper bound on its score. The vote is then taken,
as `estimate` takes it, only where the bound is high enough to enter the user's list.
"""

from typing import NamedTuple

import numpy as np

from ratinglab.arrays import Array
from ratinglab.kernels import kernel
from ratinglab.kernels.item_weights import Csr
from ratinglab.kernels.neighbours import Vote, kth_largest, take_vote
from ratinglab.kernels.scattered import add_at, prefetch_at
from ratinglab.kernels.similarities import Measure, blank_sums, fill_row, row_of

# These trade the cost of the bounds against their tightness, and change no result.
_GROWTH = 1.15  # of the ratings added up, from one stage to the next
_DUE = 0.2  # a y's tally is watched once it should have had this many times k votes,
_DEPTH = 1.35  # and a usual y is given up at this many
_DEPTH_POWER = 1.5  # above 1, a y with more voters, whose vote costs more, is given up later
_FLOOR_SHARE = 0.7  # of the similarity at which the kth voter is expected
# Neighbours are sorted only into levels, by the leading bits of their similarity: 64 to an octave.
_LEVELS, _LEVEL_SHIFT = 1024, 46
_ONE = int(np.float64(1).view(np.int64))
_CEILINGS = (_ONE - (np.arange(_LEVELS + 1) << _LEVEL_SHIFT)).view(np.float64)
_CEILINGS[_LEVELS] = 0  # no similarity of a level, or of a later one, is above its ceiling
_ROUNDING = 1e-5  # per rating in a vote: far more than adding up in float32 can change it
_AHEAD = 6  # neighbours between fetching one's ratings and using them
_LINE, _MOST_LINES = 8, 5  # entries in a cache line; further lines to fetch while no y is done
ENTRY = np.dtype([("y", np.uint32), ("rating", np.float32)])
_VOTES, _WEIGHT, _WEIGHTED, _STAGE = range(4)  # the columns of a tally


class Xs(NamedTuple):
    """The users or items that ask. An estimate is `centre + scale * vote`."""

    codes: Array
    centre: Array
    scale: Array
    fallback: Array  # an estimate without a vote is the sum of this and the y's
    excluded: tuple[Array, Array]  # indptr and indices of the ys to leave out


class Ys(NamedTuple):
    """The items or users that they ask about, those with the fewest voters first."""

    codes: Array
    places: Array  # in the caller's order
    fallback: Array
    voters: Array  # how many each has
    highest: Array  # no standardised rating of it is higher
    indptr: Array  # where each training x's entries start
    entries: Array  # its ys, by rising position here, and its standardised ratings of them


@kernel
def fill_lists(
    part: Array,
    xs: Xs,
    ys: Ys,
    tables: tuple[Csr, Csr, Csr],
    measure: Measure,
    vote: Vote,
    trained: bool,
    stars: tuple[float, float],
    by_user: bool,
    lists: tuple[Array, Array],
) -> None:
    """Enter the estimates of the xs at the positions `part` into the users' lists.

    `tables` are `estimate`'s `by_x`, `by_y` and `voters`. A score is `stars[0] + stars[1] *
    estimate`. `lists` are the items' positions and their scores, with a row per user.
    """
    by_x, by_y, voters = tables
    best, scores = lists
    count = len(vote[2])
    sums, row = blank_sums(count, measure), np.zeros(count)
    scratch, places = np.empty((3, count + 1)), np.empty(count + 1, np.int32)
    for j in part:
        row[:] = 0.0
        fill_row(xs.codes[j], by_x, by_y, measure, sums, row)
        if trained:
            row[xs.codes[j]] = 1.0
        bounds, guesses, floors = _bound_scores(row, xs, j, ys, vote, stars)
        for y in _promising(bounds, guesses, 2 * scores.shape[1] if by_user else 0):
            user, item = (j, ys.places[y]) if by_user else (ys.places[y], j)
            if bounds[y] < scores[user, -1]:
                continue
            others, ratings = row_of(voters, ys.codes[y])
            found = take_vote(row, others, ratings, vote, floors[y], scratch, places)
            estimate = xs.centre[j] + xs.scale[j] * found
            if np.isnan(found):
                estimate = xs.fallback[j] + ys.fallback[y]
            _enter(best[user], scores[user], item, stars[0] + stars[1] * estimate)


@kernel
def _promising(bounds: Array, guesses: Array, first: int) -> Array:
    """The ys that are not left out. The `first` best guesses lead, so that few others get in."""
    ys = np.flatnonzero(bounds > -np.inf)
    if 0 < first < len(ys):
        scratch = np.empty((3, len(ys) + 1))
        for n, y in enumerate(ys):
            scratch[0, n] = guesses[y]
        least, front = kth_largest(scratch, len(ys), first)[0], 0
        for n, y in enumerate(ys):
            if guesses[y] >= least:
                ys[n], ys[front] = ys[front], y
                front += 1
    return ys


@kernel
def _bound_scores(
    row: Array, xs: Xs, j: int, ys: Ys, vote: Vote, stars: tuple[float, float]
) -> tuple[Array, Array, Array]:
    """For each y: a bound on x's score, a modest guess of its vote, and `take_vote`'s floor."""
    k, min_k = vote[:2]
    sure, ceilings = _tally(row, ys, k)
    bounds, guesses, floors = np.empty(len(sure)), np.zeros(len(sure)), np.zeros(len(sure))
    for y in range(len(sure)):
        stage = np.int64(sure[y, _STAGE])
        # At best, the missing votes have the highest rating, and the most weight that is left.
        missing = (min(k, ys.voters[y]) - sure[y, _VOTES]) * ceilings[stage]
        weighted, weight = sure[y, _WEIGHTED] + missing * ys.highest[y], sure[y, _WEIGHT] + missing
        bound = -np.inf
        if weight > 0:
            bound = xs.centre[j] + xs.scale[j] * (
                weighted / weight + _ROUNDING * (1 + sure[y, _VOTES])
            )
            guesses[y] = sure[y, _WEIGHTED] / weight
        if sure[y, _VOTES] < min_k:
            bound = max(bound, xs.fallback[j] + ys.fallback[y])
        bounds[y] = stars[0] + stars[1] * bound
        floors[y] = ceilings[stage] * _FLOOR_SHARE * np.sqrt(sure[y, _VOTES] / k)
    indptr, indices = xs.excluded
    for y in indices[indptr[j] : indptr[j + 1]]:
        bounds[y] = -np.inf
    return bounds, guesses, floors


@kernel
def _tally(row: Array, ys: Ys, k: int) -> tuple[Array, Array]:
    """Add up the neighbours' ratings in stages, the most similar neighbours first.

    Returns each y's tally after the last stage that left it at most k votes, all of which count,
    and the highest similarity that each stage left for later.
    """
    neighbours, starts = _by_level(row)
    shape = len(ys.codes), 4
    sure, so_far = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    ceilings = np.ones(_LEVELS + 1)
    # The ys from `done` on have the most voters, and need no more. Those before `due` are far off.
    due = done = len(ys.codes)
    usual = max(len(ys.entries) / len(ys.codes), 1.0)  # voters
    stage, added, next_stage = 0, 0, 0.0
    for level in range(_LEVELS):
        added += _add_ratings(row, neighbours, starts[level], starts[level + 1], ys, done, so_far)
        is_last = starts[level + 1] == len(neighbours)
        if added <= next_stage and not is_last:
            continue
        stage += 1
        next_stage = _GROWTH * added
        ceilings[stage] = 0.0 if is_last else _CEILINGS[level + 1]
        k_votes = k * len(ys.entries) / max(added, 1)  # the voters from which to expect k votes
        while due and (is_last or ys.voters[due - 1] > _DUE * k_votes):
            due -= 1
        for y in range(due, done):
            if so_far[y, _VOTES] <= k:
                for column in range(_STAGE):
                    sure[y, column] = so_far[y, column]
                sure[y, _STAGE] = stage
        most = usual * (_DEPTH * k_votes / usual) ** _DEPTH_POWER
        while done > due and (so_far[done - 1, _VOTES] >= k or ys.voters[done - 1] > most):
            done -= 1
        if is_last or not done:
            break
    return sure, ceilings


@kernel
def _add_ratings(
    row: Array, neighbours: Array, first: int, last: int, ys: Ys, done: int, tally: Array
) -> int:
    """Add these neighbours' ratings of the ys before `done`. Returns their count of all ys."""
    indptr, entries, sums, ratings = ys.indptr, ys.entries, tally.ravel(), 0
    lines = 1 + int(_MOST_LINES * (done / len(ys.codes)) ** 2)
    for n in range(first, last):
        if n + 2 * _AHEAD < len(neighbours):
            prefetch_at(indptr, neighbours[n + 2 * _AHEAD])
            prefetch_at(row, neighbours[n + _AHEAD])
            for line in range(lines):
                prefetch_at(entries, indptr[neighbours[n + _AHEAD]] + _LINE * line)
        other = neighbours[n]
        weight = np.float32(row[other])
        at, end = np.uint64(indptr[other]), np.uint64(indptr[other + 1])
        ratings += indptr[other + 1] - indptr[other]
        while at < end and entries[at]["y"] < done:
            weighted = weight * entries[at]["rating"]
            add_at(sums, 4 * entries[at]["y"], (np.float32(1), weight, weighted, np.float32(0)))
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


@kernel
def _enter(best: Array, scores: Array, item: int, score: float) -> None:
    """Insert into one sorted list, whose last drops out. Of equals, the earlier item is first."""
    rank = len(best)
    while rank and (
        score > scores[rank - 1] or (score == scores[rank - 1] and item < best[rank - 1])
    ):
        rank -= 1
        if rank + 1 < len(best):
            best[rank + 1], scores[rank + 1] = best[rank], scores[rank]
    if rank < len(best):
        best[rank], scores[rank] = item, score
