"""Each user's best unseen items, in bounded memory. NumPy only, so there is nothing to compile."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from ratinglab.arrays import Array, chunks
from ratinglab.data.ratings import Ratings
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.scoring.base import Predictor

_CELLS = 1 << 22  # scores held at once
# The sizes below were the quickest for 64 factors and 10,000 to 40,000 items.
_MANY_USERS = 32  # from here on, scoring tile by tile repays its preparation
_TILE_USERS, _TILE_ITEMS = 1024, 2048  # a tile of scores stays in the processor's cache
_BLOCK = 256  # neighbouring scores that one maximum stands for
_LONG_LIST = 200  # beyond this, sorting is quicker than taking the maximum again and again
_ROUNDING = 1.001  # how far a float32 product may exceed its bound

# An item is trusted at the top of a list with this many ratings, or with one per this many users.
_TRUSTED_RATINGS = 20
_USERS_PER_TRUSTED_RATING = 500


@runtime_checkable
class Factored(Protocol):
    """A predictor whose grid is a matrix product, which makes many lists quicker."""

    def grid_factors(self, users: Array, items: Array) -> tuple[Array, Array]:
        """Two matrices with a row per user and per item, whose product is the grid."""


class Lists(NamedTuple):
    """Two users x n matrices, the best first. A short list ends in -1, with a score of -inf."""

    best: Array
    scores: Array

    @classmethod
    def empty(cls, users: int, n: int) -> "Lists":
        return cls(np.full((users, n), -1, np.int32), np.full((users, n), -np.inf))

    def take(self, rows: Array | slice) -> "Lists":
        return Lists(self.best[rows], self.scores[rows])

    def put(self, rows: Array | slice, lists: "Lists") -> None:
        self.best[rows], self.scores[rows] = lists


def top_n(predictor: Predictor, users: Array, seen: SparseRows, candidates: Array, n: int) -> Lists:
    """The `n` best candidates for each user. Among equal scores, the earlier one comes first.

    `seen` has a row of items to leave out for each of `users`.
    """
    lists = Lists.empty(len(users), n)
    if not len(users) or not len(candidates) or not n:
        return lists
    last_item = max(int(candidates.max()), int(seen.indices.max(initial=0)))
    column_of = np.full(last_item + 1, -1, np.int32)
    column_of[candidates] = np.arange(len(candidates))

    def seen_cells(part: slice) -> tuple[Array, Array]:
        own = seen.take(np.arange(part.start, part.stop))
        column = column_of[own.indices]
        return own.rows[column >= 0], column[column >= 0]

    if len(users) >= _MANY_USERS and n <= _LONG_LIST and isinstance(predictor, Factored):
        left, right = predictor.grid_factors(users, candidates)
        longest = np.maximum.reduceat(_lengths(right), np.arange(0, len(right), _TILE_ITEMS))
        for part in chunks(len(users), _TILE_USERS):
            lists.put(part, _best_of_product(left[part], right, longest, *seen_cells(part), n))
    else:
        for part in chunks(len(users), _CELLS // len(candidates) + 1):
            grid = _padded(predictor.predict_grid(users[part], candidates))
            grid[seen_cells(part)] = -np.inf
            lists.put(part, _best_of_grid(grid, n, np.full(len(grid), -np.inf)))
    found = lists.best >= 0
    lists.best[found] = candidates[lists.best[found]]
    return lists


def top_n_in_tiers(
    predictor: Predictor, users: Array, seen: SparseRows, tiers: list[Array], n: int
) -> Lists:
    """`top_n` of the first tier of candidates. Later tiers fill the lists that stay short."""
    lists = top_n(predictor, users, seen, tiers[0], n)
    for tier in tiers[1:]:
        short = np.flatnonzero(lists.best[:, -1] < 0)
        more = top_n(predictor, users[short], seen.take(short), tier, n)
        both = _joined(lists.take(short), more)
        lists.put(short, _first(both, both.best < 0, n))
    return lists


def _best_of_product(
    left: Array, right: Array, longest: Array, seen_row: Array, seen_column: Array, n: int
) -> Lists:
    """The best columns of `left @ right.T`, a tile of columns at a time.

    No score exceeds the product of two lengths, and `longest` has each tile's greatest. So a user
    skips a tile that cannot improve their list, as most tiles of rare items cannot.
    """
    lists = Lists.empty(len(left), n)
    lengths = _lengths(left) * _ROUNDING
    seen_tile = seen_column // _TILE_ITEMS
    for tile, columns in enumerate(chunks(len(right), _TILE_ITEMS)):
        hopeful = lengths * longest[tile] > lists.scores[:, -1]
        rows = np.flatnonzero(hopeful)
        if not len(rows):
            continue
        grid = _padded(left[rows] @ right[columns].T)
        grid_row = np.cumsum(hopeful) - 1
        here = np.flatnonzero(seen_tile == tile)
        here = here[hopeful[seen_row[here]]]
        grid[grid_row[seen_row[here]], seen_column[here] - columns.start] = -np.inf
        more = _best_of_grid(grid, n, lists.scores[rows, -1])
        more.best[more.best >= 0] += columns.start
        improved = more.best[:, 0] >= 0
        both = _joined(lists.take(rows[improved]), more.take(improved))
        lists.put(rows[improved], _first(both, -both.scores, n))
    return lists


def _best_of_grid(grid: Array, n: int, floor: Array) -> Lists:
    """The best columns of each row that score above its `floor`. This spoils the padded `grid`.

    One pass finds each block's maximum. After that, each pick reads only the winning block again.
    """
    lists = Lists.empty(len(grid), n)
    if n > _LONG_LIST:
        columns = np.argsort(-grid, axis=1, kind="stable")[:, :n]
        scores = np.take_along_axis(grid, columns, axis=1)
        kept = np.nonzero(scores > floor[:, None])
        lists.best[kept], lists.scores[kept] = columns[kept], scores[kept]
        return lists
    blocks = grid.reshape(len(grid), -1, _BLOCK)
    places = blocks.argmax(axis=2)  # NumPy's argmax is quicker than its max
    maxima = np.take_along_axis(blocks, places[:, :, None], axis=2)[:, :, 0]
    rows = np.arange(len(grid))
    for rank in range(n):
        block = maxima[rows].argmax(axis=1)
        above = maxima[rows, block] > floor[rows]
        rows, block = rows[above], block[above]
        if not len(rows):
            break
        place = places[rows, block]
        lists.best[rows, rank] = block * _BLOCK + place
        lists.scores[rows, rank] = maxima[rows, block]
        blocks[rows, block, place] = -np.inf
        place = places[rows, block] = blocks[rows, block].argmax(axis=1)
        maxima[rows, block] = blocks[rows, block, place]
    return lists


def _padded(grid: Array) -> Array:
    """The scores as floats that may be overwritten, widened with -inf to whole blocks."""
    rows, width = grid.shape
    dtype = np.result_type(grid, np.float32)
    if width % _BLOCK == 0:
        return np.require(grid, dtype, ["C", "W"])
    padded = np.empty((rows, width + -width % _BLOCK), dtype)
    padded[:, :width] = grid
    padded[:, width:] = -np.inf
    return padded


def _lengths(factors: Array) -> Array:
    lengths: Array = np.sqrt(np.einsum("ij,ij->i", factors, factors))
    return lengths


def _joined(first: Lists, second: Lists) -> Lists:
    return Lists(np.hstack([first.best, second.best]), np.hstack([first.scores, second.scores]))


def _first(lists: Lists, key: Array, n: int) -> Lists:
    """Each list's `n` entries with the lowest `key`. Ties keep their order."""
    order = np.argsort(key, axis=1, kind="stable")[:, :n]
    rows = np.arange(len(order))[:, None]
    return Lists(lists.best[rows, order], lists.scores[rows, order])


def items_by_user(ratings: Ratings) -> SparseRows:
    """The items that each user of `ratings` has rated."""
    width = len(ratings.items)
    cells = ratings.user.astype(np.min_scalar_type(max(len(ratings.users), 2) * width + 2**16))
    cells *= width
    np.add(cells, ratings.item, out=cells, casting="unsafe", dtype=cells.dtype)
    cells.sort()
    cells %= width
    return SparseRows.from_counts(ratings.user_counts, cells.astype(np.min_scalar_type(width)))


def by_popularity(item_counts: Array) -> Array:
    """Item codes, the most rated first."""
    return np.argsort(-item_counts, kind="stable").astype(np.int32)


def usual_minimum(item_counts: Array, users: int) -> int:
    """How many ratings an item needs before its score is trusted at the top of a list.

    It is lowered until the items that qualify hold at least half of all the ratings.
    """
    counts = np.sort(item_counts)
    median = counts[np.searchsorted(np.cumsum(counts), counts.sum() / 2)]
    return int(min(max(_TRUSTED_RATINGS, users // _USERS_PER_TRUSTED_RATING), median))
