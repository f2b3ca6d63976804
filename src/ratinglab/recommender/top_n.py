"""Each user's best unseen items, in bounded memory. NumPy only, so there is nothing to compile."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from math import isqrt
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ratinglab.arrays import Array, chunks
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.scoring.base import Predictor
from ratinglab.scoring.ranking.base import CatalogueScorer

_CELLS = 1 << 22  # scores that one thread holds at once
# The sizes below were the quickest for 64 factors and 10,000 to 40,000 items.
_MANY_USERS = 32  # from here on, scoring tile by tile repays its preparation
_TILE_USERS, _TILE_ITEMS = 1024, 2048  # a tile of scores stays in the processor's cache
_BLOCK_PER_ROOT = 6  # one maximum stands for a block of this many scores per root of all
_LONG_LIST = 200  # beyond this, sorting is quicker than taking the maximum again and again
_ROUNDING = 1.001  # how far a float32 product may exceed its bound


@runtime_checkable
class Factored(Protocol):
    """A predictor whose grid is a matrix product, which makes many lists quicker."""

    def grid_factors(self, users: Array, items: Array) -> tuple[Array, Array]:
        """Two matrices with a row per user and per item, whose product is the grid."""


@runtime_checkable
class Bounded(Protocol):
    """A predictor that finds many known users' lists without computing all of its grid."""

    def best_items(
        self, users: Array, items: Array, seen: tuple[Array, Array], n: int
    ) -> tuple[Array, Array]:
        """The `TopN` of the grid's columns, without the cells at the rows and columns `seen`."""


class TopN(NamedTuple):
    """Two users x n matrices, the best first. A short list ends in -1, with a score of -inf."""

    best: Array
    scores: Array

    @classmethod
    def empty(cls, users: int, n: int) -> "TopN":
        return cls(np.full((users, n), -1, np.int32), np.full((users, n), -np.inf))

    def take(self, rows: Array) -> "TopN":
        return TopN(self.best[rows], self.scores[rows])

    def put(self, rows: Array, lists: "TopN") -> None:
        self.best[rows], self.scores[rows] = lists


def top_n(predictor: Predictor, users: Array, seen: SparseRows, candidates: Array, n: int) -> TopN:
    """The `n` best candidates for each user. Among equal scores, the earlier one comes first.

    `seen` has a row of items to leave out for each of `users`.
    """
    if not len(users) or not len(candidates) or not n:
        return TopN.empty(len(users), n)
    last_item = max(int(candidates.max()), int(seen.indices.max(initial=0)))
    column_of = np.full(last_item + 1, -1, np.int32)
    column_of[candidates] = np.arange(len(candidates))

    def seen_cells(part: slice) -> tuple[Array, Array]:
        indptr = seen.indptr[part.start : part.stop + 1]
        row = np.repeat(np.arange(len(indptr) - 1, dtype=np.int32), np.diff(indptr))
        column = column_of.take(seen.indices[indptr[0] : indptr[-1]])
        return row[column >= 0], column[column >= 0]

    def by_tiles(part: slice) -> TopN:
        return _best_of_product(left[part], right, longest, *seen_cells(part), n)

    def by_grid(part: slice) -> TopN:
        grid = predictor.predict_grid(users[part], candidates)
        grid = np.require(grid, np.result_type(grid, np.float32), ["C", "W"])
        grid[seen_cells(part)] = -np.inf
        return _best_of_grid(grid, n, np.full(len(grid), -np.inf))

    parts = chunks(len(users), _CELLS // len(candidates) + 1)
    many_short_lists = len(users) >= _MANY_USERS and n <= _LONG_LIST
    if many_short_lists and isinstance(predictor, Bounded):
        if (users < 0).any():
            return _with_unknown_users(predictor, users, seen, candidates, n)
        found = [
            TopN(*predictor.best_items(users, candidates, seen_cells(slice(0, len(users))), n))
        ]
    elif many_short_lists and isinstance(predictor, Factored):
        left, right = predictor.grid_factors(users, candidates)
        longest = np.maximum.reduceat(_lengths(right), np.arange(0, len(right), _TILE_ITEMS))
        found = _on_blas_threads(by_tiles, chunks(len(users), _TILE_USERS))
    elif isinstance(predictor, CatalogueScorer):
        found = _on_blas_threads(by_grid, parts)
    else:  # it may have threads of its own, or not be safe in ours
        found = [by_grid(part) for part in parts]
    columns, scores = (np.concatenate(tables) for tables in zip(*found, strict=True))
    return TopN(np.where(columns >= 0, candidates[columns], -1).astype(np.int32), scores)


def top_n_in_tiers(
    predictor: Predictor, users: Array, seen: SparseRows, tiers: list[Array], n: int
) -> TopN:
    """`top_n` of the first tier of candidates. Later tiers fill the lists that stay short."""
    lists = top_n(predictor, users, seen, tiers[0], n)
    for tier in tiers[1:]:
        short = np.flatnonzero(lists.best[:, -1] < 0)
        if not len(short):
            break
        more = top_n(predictor, users[short], seen.take(short), tier, n)
        both = _joined(lists.take(short), more)
        lists.put(short, _first(both, both.best < 0, n))
    return lists


def _with_unknown_users(
    predictor: Predictor, users: Array, seen: SparseRows, candidates: Array, n: int
) -> TopN:
    """`top_n`, with the unknown users in groups so small that they take the grid."""
    unknown, lists = np.flatnonzero(users < 0), TopN.empty(len(users), n)
    groups = [unknown[part] for part in chunks(len(unknown), _MANY_USERS - 1)]
    for rows in (np.flatnonzero(users >= 0), *groups):
        lists.put(rows, top_n(predictor, users[rows], seen.take(rows), candidates, n))
    return lists


def _on_blas_threads(work: Callable[[slice], TopN], parts: list[slice]) -> list[TopN]:
    """`work(part)` for each part, on as many threads as BLAS may use. BLAS meanwhile uses one."""
    if len(parts) == 1:
        return [work(parts[0])]
    threads = max((library["num_threads"] for library in _blas().info()), default=1)
    with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, parts))


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _best_of_product(
    left: Array, right: Array, longest: Array, seen_row: Array, seen_column: Array, n: int
) -> TopN:
    """The best columns of `left @ right.T`, a tile of columns at a time.

    No score exceeds the product of two lengths, and `longest` has each tile's greatest. So a user
    skips a tile that cannot improve their list, as most tiles of rare items cannot.
    """
    lists = TopN.empty(len(left), n)
    lengths = _lengths(left) * _ROUNDING
    seen_tile = seen_column // _TILE_ITEMS
    for tile, columns in enumerate(chunks(len(right), _TILE_ITEMS)):
        may_improve = lengths * longest[tile] > lists.scores[:, -1]
        rows = np.flatnonzero(may_improve)
        if not len(rows):
            continue
        grid = left[rows] @ right[columns].T
        grid_row = np.cumsum(may_improve) - 1
        here = np.flatnonzero(seen_tile == tile)
        here = here[may_improve[seen_row[here]]]
        grid[grid_row[seen_row[here]], seen_column[here] - columns.start] = -np.inf
        more = _best_of_grid(grid, n, lists.scores[rows, -1])
        more.best[more.best >= 0] += columns.start
        improved = more.best[:, 0] >= 0
        both = _joined(lists.take(rows[improved]), more.take(improved))
        lists.put(rows[improved], _first(both, -both.scores, n))
    return lists


def _best_of_grid(grid: Array, n: int, floor: Array) -> TopN:
    """The best columns of each row that score above its `floor`. This spoils `grid`.

    One pass finds each block's maximum. After that, each pick reads only the winning block again.
    """
    lists = TopN.empty(len(grid), n)
    if n > _LONG_LIST or len(grid) == 1:
        columns = _sorted_head(grid, n)
        scores = np.take_along_axis(grid, columns, axis=1)
        kept = np.nonzero(scores > floor[:, None])
        lists.best[kept], lists.scores[kept] = columns[kept], scores[kept]
        return lists
    width = grid.shape[1]
    size = min(width, _BLOCK_PER_ROOT * isqrt(width))
    maxima = np.maximum.reduceat(grid, np.arange(0, width, size), axis=1)
    windows = sliding_window_view(grid, size, axis=1)
    overlap = -width % size  # the last block's window starts this far into the block before it
    rows = np.arange(len(grid))
    for rank in range(n):
        block = maxima[rows].argmax(axis=1)
        score = maxima[rows, block]
        above = score > floor[rows]
        if not above.any():
            break
        rows, block, score = rows[above], block[above], score[above]
        start = np.minimum(block * size, width - size)
        cells, each = windows[rows, start], np.arange(len(rows))
        cells[start < block * size, :overlap] = -np.inf
        place = cells.argmax(axis=1)
        lists.best[rows, rank], lists.scores[rows, rank] = start + place, score
        grid[rows, start + place] = cells[each, place] = -np.inf
        maxima[rows, block] = cells[each, cells.argmax(axis=1)]  # quicker than `max`
    return lists


def _sorted_head(grid: Array, n: int) -> Array:
    """Each row's `n` best columns, by sorting only the scores that reach its nth best."""
    n = min(n, grid.shape[1])
    nth_best = np.partition(grid, -n, axis=1)[:, -n]
    columns = np.empty((len(grid), n), np.intp)
    for row, (scores, least) in enumerate(zip(grid, nth_best, strict=True)):
        reaching = np.flatnonzero(scores >= least)
        columns[row] = reaching[np.argsort(-scores[reaching], kind="stable")[:n]]
    return columns


def _lengths(factors: Array) -> Array:
    lengths: Array = np.sqrt(np.einsum("ij,ij->i", factors, factors))
    return lengths


def _joined(first: TopN, second: TopN) -> TopN:
    return TopN(np.hstack([first.best, second.best]), np.hstack([first.scores, second.scores]))


def _first(lists: TopN, key: Array, n: int) -> TopN:
    """Each list's `n` entries with the lowest `key`. Ties keep their order."""
    order = np.argsort(key, axis=1, kind="stable")[:, :n]
    rows = np.arange(len(order))[:, None]
    return TopN(lists.best[rows, order], lists.scores[rows, order])
