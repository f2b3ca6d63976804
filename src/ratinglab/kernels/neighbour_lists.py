"""Exact top-N lists of k-NN, without taking most of the votes.

A vote reads all of a y's voters to find the k most similar. It is far cheaper to go through an x's
neighbours once, the most similar first, and to add their ratings to all ys at the same time. That
gives each y most of its k votes, and so a tight upper bound on its score. The vote is then taken,
as `estimate` takes it, only where the bound is high enough to enter the user's list.
"""

from typing import Any, NamedTuple

import numpy as np

from ratinglab.arrays import Array
from ratinglab.kernels import kernel
from ratinglab.kernels.item_weights import Csr
from ratinglab.kernels.neighbours import Vote, above, kth_largest, take_vote
from ratinglab.kernels.scattered import add_at, prefetch_at
from ratinglab.kernels.similarities import Measure, blank_sums, fill_row, row_of

# These trade the cost of the bounds against their tightness, and change no result.
_GROWTH = 1.15  # of the ratings added up, from one stage to the next
_DUE = 0.2  # a y's tally is watched once it should have had this many times k votes,
_DEPTH = 1.35  # and a usual y is given up at this many
_DEPTH_POWER = 1.5  # above 1, a y with more voters, whose vote costs more, is given up later
_STRAGGLERS = 0.02  # the share of the ys for which it does not pay to go on
_FLOOR_SHARE = 0.8  # of the similarity at which the kth voter is expected
# Neighbours are sorted only into levels, by the leading bits of their similarity: 64 to an octave.
_LEVELS, _LEVEL_SHIFT = 1024, 46
_ONE = int(np.float64(1).view(np.int64))
_CEILINGS = (_ONE - (np.arange(_LEVELS + 1) << _LEVEL_SHIFT)).view(np.float64)
_CEILINGS[_LEVELS] = 0  # no similarity of a level, or of a later one, is above its ceiling
_GRADE_SHIFT = 19  # 16 grades to an octave, and 0 up to a tiny similarity
_GRADE_ZERO = int(np.float32(2**-16).view(np.int32)) >> _GRADE_SHIFT
_ROUNDING = 1e-5  # per rating in a vote: far more than adding up in float32 can change it
_AHEAD = 6  # neighbours between fetching one's ratings and using them
_LINE, _MOST_LINES = 16, 5  # entries in a cache line; further lines to fetch while no y is done
_VOTES, _WEIGHT, _WEIGHTED, _STAGE = range(4)  # the columns of a tally


class Xs(NamedTuple):
    """The users or items that ask. An estimate is `centre + scale * vote`."""

    codes: Array
    centre: Array
    scale: Array
    fallback: Array  # an estimate without a vote is the sum of this and the y's
    excluded: tuple[Array, Array]  # indptr and indices of the ys to leave out


class Packed(NamedTuple):
    """Each training x's standardised ratings, by the rising position of their ys: see `pack`."""

    indptr: Array
    entries: Array
    mask: int
    unit: float


class Ys(NamedTuple):
    """The items or users that they ask about, the slowest to be ruled out first."""

    codes: Array
    places: Array  # in the caller's order
    fallback: Array
    voters: Array  # how many each has
    pace: Array  # its voters, over the share of its k votes that should rule it out
    highest: Array  # no standardised rating of it is higher
    cap: Array  # only a few are higher,
    excess: Array  # and by this much in all
    rated: Packed


def pack(ys: Array, ratings: Array) -> tuple[Array, int, float]:
    """Four-byte entries, a mask and a unit: `entry & mask` is y, and `entry * unit >= rating`.

    Bounds need no more than that, and adding up waits mostly for memory.
    """
    span = 1 << int(ys.max(initial=0)).bit_length()
    unit = max(float(np.abs(ratings).max(initial=0)), 1.0) / 2**30
    entries = np.ceil(ratings / (unit * span)).astype(np.int32) * span + ys.astype(np.int32)
    return entries, span - 1, unit


@kernel
def describe(indptr: Array, ratings: Array, few: int) -> tuple[Array, Array, Array, Array]:
    """Each y's mean and highest rating, its `few`th highest, and the sum of all above that."""
    mean, highest, cap, excess = np.zeros((4, len(indptr) - 1))
    for y in range(len(mean)):
        own = ratings[indptr[y] : indptr[y + 1]]
        if len(own):
            scratch = np.empty((3, len(own) + 1))
            for n, rating in enumerate(own):
                scratch[0, n] = rating
            mean[y], highest[y] = own.mean(), own.max()
            cap[y] = kth_largest(scratch, len(own), min(few, len(own)))[0]
            for rating in own:
                excess[y] += max(rating - cap[y], 0.0)
    return mean, highest, cap, excess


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
    scratch, places = np.empty((3, count + 1)), np.empty(count + 1, np.uint32)
    grades = np.empty(count, np.uint8)
    for j in part:
        row[:] = 0.0
        fill_row(xs.codes[j], by_x, by_y, measure, sums, row)
        if trained:
            row[xs.codes[j]] = 1.0
        for other in range(count):
            grades[other] = _grade(row[other])
        sure, ceilings = _tally(row, ys, vote[0])
        bounds, guesses = _bound_scores(sure, ceilings, xs, j, ys, vote, stars)
        for y in _promising(bounds, guesses, 2 * scores.shape[1] if by_user else 0):
            user, item = (j, ys.places[y]) if by_user else (ys.places[y], j)
            if bounds[y] < scores[user, -1]:
                continue
            others, ratings = row_of(voters, ys.codes[y])
            # It saves time to look only above a floor, if k voters are there.
            expected = ceilings[int(sure[y, _STAGE])] * np.sqrt(sure[y, _VOTES] / vote[0])
            similar = above(grades, others, _grade(_FLOOR_SHARE * expected), places)
            if len(similar) < vote[0]:
                similar = above(row, others, 0.0, places)
            found = take_vote(row, others, ratings, vote, similar, scratch)
            estimate = xs.centre[j] + xs.scale[j] * found
            if np.isnan(found):
                estimate = xs.fallback[j] + ys.fallback[y]
            _enter(best[user], scores[user], item, stars[0] + stars[1] * estimate)


@kernel
def _grade(similarity: float) -> Any:
    """A byte that rises with the similarity: unlike the row itself, such bytes stay in cache."""
    bits: Any = np.float32(similarity).view(np.int32)
    return np.uint8(min(max((bits >> _GRADE_SHIFT) - _GRADE_ZERO, 0), 255))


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
    sure: Array, ceilings: Array, xs: Xs, j: int, ys: Ys, vote: Vote, stars: tuple[float, float]
) -> tuple[Array, Array]:
    """For each y: a bound on x's score, and a modest guess of its vote."""
    k, min_k = vote[:2]
    bounds, guesses = np.empty(len(sure)), np.zeros(len(sure))
    for y in range(len(sure)):
        stage = np.uint32(sure[y, _STAGE])
        # At best, the missing votes have the highest rating, and the most weight that is left.
        missing = (min(k, ys.voters[y]) - sure[y, _VOTES]) * ceilings[stage]
        weighted, weight = sure[y, _WEIGHTED], sure[y, _WEIGHT]
        bound = -np.inf
        if weight + missing > 0:
            best = (weighted + missing * ys.highest[y]) / (weight + missing)
            if weight > 0:
                # Few ratings are above the cap. Below it, votes help with all their weight or none.
                lifted = weighted + ceilings[stage] * ys.excess[y]
                capped = (lifted + missing * ys.cap[y]) / (weight + missing)
                best = min(best, max(capped, lifted / weight))
            bound = xs.centre[j] + xs.scale[j] * (best + _ROUNDING * (1 + sure[y, _VOTES]))
            guesses[y] = weighted / (weight + missing)
        if sure[y, _VOTES] < min_k:
            bound = max(bound, xs.fallback[j] + ys.fallback[y])
        bounds[y] = stars[0] + stars[1] * bound
    indptr, indices = xs.excluded
    for y in indices[indptr[j] : indptr[j + 1]]:
        bounds[y] = -np.inf
    return bounds, guesses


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
    # The ys from `done` on need no more votes. Those before `due` are far off.
    due = done = len(ys.codes)
    ratings = len(ys.rated.entries)
    usual = max(ratings / len(ys.codes), 1.0)  # voters
    stage, added, next_stage = 0, 0, 0.0
    for level in range(_LEVELS):
        first, last = starts[level], starts[level + 1]
        if first < last:
            added += _add_ratings(row, neighbours, first, last, ys.rated, done, so_far)
        is_last = last == len(neighbours)
        if added <= next_stage and not is_last:
            continue
        stage += 1
        next_stage = _GROWTH * added
        ceilings[stage] = 0.0 if is_last else _CEILINGS[level + 1]
        k_votes = k * ratings / max(added, 1)  # the voters from which to expect k votes
        while due and (is_last or ys.pace[due - 1] > _DUE * k_votes):
            due -= 1
        _keep_sure(so_far[due:done], k, stage, sure[due:done])
        most = usual * (_DEPTH * k_votes / usual) ** _DEPTH_POWER
        while done > due and (so_far[done - 1, _VOTES] >= k or ys.pace[done - 1] > most):
            done -= 1
        if is_last or done <= _STRAGGLERS * len(ys.codes):
            break
    return sure, ceilings


@kernel
def _keep_sure(so_far: Array, k: int, stage: int, sure: Array) -> None:
    """Copy the tallies of at most k votes, in halves of two columns, and note their stage."""
    source, target = so_far.ravel().view(np.int64), sure.ravel().view(np.int64)
    most = np.float32(k)
    for y in range(len(sure)):
        if so_far[y, _VOTES] <= most:
            target[2 * y], target[2 * y + 1] = source[2 * y], source[2 * y + 1]
            sure[y, _STAGE] = stage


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
        while at < end and (entries[at] & mask) < done:
            y, weighted = entries[at] & mask, scaled * np.float32(entries[at])
            add_at(sums, 4 * y, (np.float32(1), weight, weighted, np.float32(0)))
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
