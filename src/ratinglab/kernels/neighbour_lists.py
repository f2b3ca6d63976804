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
from ratinglab.kernels.similarities import Measure, blank_sums, fill_row, row_of
from ratinglab.kernels.tallies import STAGE, VOTES, WEIGHT, WEIGHTED, Packed, tally_votes

# These change no result.
_FLOOR_SHARE = 0.8  # of the similarity at which the kth voter is expected
_GRADE_SHIFT = 19  # 16 grades to an octave, and 0 up to a tiny similarity
_GRADE_ZERO = int(np.float32(2**-16).view(np.int32)) >> _GRADE_SHIFT
_ROUNDING = 1e-5  # per rating in a vote: far more than adding up in float32 can change it


class Xs(NamedTuple):
    """The users or items that ask. An estimate is `centre + scale * vote`."""

    codes: Array
    centre: Array
    scale: Array
    fallback: Array  # an estimate without a vote is the sum of this and the y's
    excluded: tuple[Array, Array]  # indptr and indices of the ys to leave out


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
        sure, ceilings = tally_votes(row, ys.rated, ys.pace, vote[0])
        bounds, guesses = _bound_scores(sure, ceilings, xs, j, ys, vote, stars)
        for y in _promising(bounds, guesses, 2 * scores.shape[1] if by_user else 0):
            user, item = (j, ys.places[y]) if by_user else (ys.places[y], j)
            if bounds[y] < scores[user, -1]:
                continue
            others, ratings = row_of(voters, ys.codes[y])
            # It saves time to look only above a floor, if k voters are there.
            expected = ceilings[int(sure[y, STAGE])] * np.sqrt(sure[y, VOTES] / vote[0])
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
        stage = np.uint32(sure[y, STAGE])
        # At best, the missing votes have the highest rating, and the most weight that is left.
        missing = (min(k, ys.voters[y]) - sure[y, VOTES]) * ceilings[stage]
        weighted, weight = sure[y, WEIGHTED], sure[y, WEIGHT]
        bound = -np.inf
        if weight + missing > 0:
            best = (weighted + missing * ys.highest[y]) / (weight + missing)
            if weight > 0:
                # Few ratings are above the cap. Below it, votes help with all their weight or none.
                lifted = weighted + ceilings[stage] * ys.excess[y]
                capped = (lifted + missing * ys.cap[y]) / (weight + missing)
                best = min(best, max(capped, lifted / weight))
            bound = xs.centre[j] + xs.scale[j] * (best + _ROUNDING * (1 + sure[y, VOTES]))
            guesses[y] = weighted / (weight + missing)
        if sure[y, VOTES] < min_k:
            bound = max(bound, xs.fallback[j] + ys.fallback[y])
        bounds[y] = stars[0] + stars[1] * bound
    indptr, indices = xs.excluded
    for y in indices[indptr[j] : indptr[j + 1]]:
        bounds[y] = -np.inf
    return bounds, guesses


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
