"""Each user's best unrated items, in bounded memory."""

import numpy as np

from ratinglab.arrays import Array, chunks
from ratinglab.data.ratings import Ratings
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.scoring.base import Predictor

_CELLS = 1 << 22  # scores held at once
_FEW = 40  # up to here, taking the maximum again and again is quicker than sorting


def items_by_user(ratings: Ratings) -> SparseRows:
    """The items that each user of `ratings` has rated."""
    width = len(ratings.items)
    cells = ratings.user.astype(np.min_scalar_type(max(len(ratings.users), 2) * width + 2**16))
    cells *= width
    np.add(cells, ratings.item, out=cells, casting="unsafe", dtype=cells.dtype)
    cells.sort()
    cells %= width
    return SparseRows.from_counts(ratings.user_counts, cells.astype(np.min_scalar_type(width)))


def top_n(
    predictor: Predictor, users: Array, seen: SparseRows, candidates: Array, n: int
) -> tuple[Array, Array]:
    """Two users x n matrices: the best candidates (-1 when they run out), and their scores.

    `seen` has a row of items to leave out for each of `users`. Among equal scores, the earlier
    candidate comes first.
    """
    best, scores = np.full((len(users), n), -1, np.int32), np.full((len(users), n), -np.inf)
    n = min(n, len(candidates))
    if not n or not len(users):
        return best, scores
    row, item = seen.rows, seen.indices
    column_of = np.full(max(candidates.max(), int(item.max(initial=0))) + 1, -1)
    column_of[candidates] = np.arange(len(candidates))
    column = column_of[item]
    row, column = row[column >= 0], column[column >= 0]
    for part in chunks(len(users), _CELLS // len(candidates) + 1):
        grid = predictor.predict_grid(users[part], candidates)
        grid = np.require(grid, np.result_type(grid, np.float32), ["C", "W"])
        own = slice(*np.searchsorted(row, [part.start, part.stop]))
        grid[row[own] - part.start, column[own]] = -np.inf
        columns, scores[part, :n] = _largest(grid, n)
        best[part, :n] = candidates[columns]
    best[scores == -np.inf] = -1
    return best, scores


def top_n_in_tiers(
    predictor: Predictor, users: Array, seen: SparseRows, tiers: list[Array], n: int
) -> tuple[Array, Array]:
    """`top_n` of the first tier of candidates. Later tiers fill the lists that stay short."""
    best, scores = top_n(predictor, users, seen, tiers[0], n)
    for tier in tiers[1:]:
        short = best[:, -1] < 0
        more = top_n(predictor, users[short], seen.take(np.flatnonzero(short)), tier, n)
        order = np.argsort(np.hstack([best[short], more[0]]) < 0, axis=1, kind="stable")[:, :n]
        for table, extra in zip((best, scores), more, strict=True):
            table[short] = np.take_along_axis(np.hstack([table[short], extra]), order, axis=1)
    return best, scores


def _largest(grid: Array, n: int) -> tuple[Array, Array]:
    if n > _FEW:
        columns = np.argsort(-grid, axis=1, kind="stable")[:, :n]
        return columns, np.take_along_axis(grid, columns, axis=1)
    rows = np.arange(len(grid))
    columns, values = np.empty((len(grid), n), np.intp), np.empty((len(grid), n))
    for rank in range(n):
        column = columns[:, rank] = grid.argmax(axis=1)
        values[:, rank] = grid[rows, column]
        grid[rows, column] = -np.inf
    return columns, values


def by_popularity(item_counts: Array) -> Array:
    """Item codes, the most rated first."""
    return np.argsort(-item_counts, kind="stable").astype(np.int32)


def usual_minimum(item_counts: Array, users: int) -> int:
    """How many ratings an item needs before its score is trusted at the top of a list.

    That is 20, or one per 500 users; but the items that qualify hold at least half the ratings.
    """
    counts = np.sort(item_counts)
    median = counts[np.searchsorted(np.cumsum(counts), counts.sum() / 2)]
    return int(min(max(20, users // 500), median))
