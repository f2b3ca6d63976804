"""Laying ratings out for parallel descent.

The ratings are cut into a square grid of blocks. Blocks on one diagonal share no row and no
column, so threads can work on them at once. The grid does not depend on the number of threads.
"""

from math import ceil
from typing import NamedTuple

import numpy as np

from ratinglab.arrays import Array, chunks
from ratinglab.kernels import in_threads, kernel

TILE = 8  # rows whose ratings are shuffled together, and whose factors then stay in cache
BATCH = 8  # errors found before their steps are taken, so that the processor overlaps them
RUN = 4  # ratings of one row that take their step together, which reads and writes it once
_RUNS_FROM = 1_000_000  # ratings; with fewer, a fit is over in a moment anyway
# A block holds about _BLOCK_SIDE^2 ratings. More stripes can busy more threads, and fewer make
# longer stays with each row.
_BLOCK_SIDE, _MIN_STRIPES, _MAX_STRIPES = 280, 8, 32
_PARTS = 8  # of the work of laying out; it changes no result
_PLACE, _CELL = 0, 1  # the columns of the tables `rows` and `columns`
ENTRY = np.dtype([("row", np.uint32), ("column", np.uint32), ("value", np.float32)])


class Grid(NamedTuple):
    """Standardised ratings in the order of the descent."""

    entries: Array
    indptr: Array  # where block (a, b) starts, at a * stripes + b
    stripes: int
    has_runs: bool  # where they can, batches consist of runs
    row_place: Array  # each code's row in the factor matrix
    column_place: Array


def arrange(
    row: Array,
    column: Array,
    rating: Array,
    *,
    shape: tuple[int, int],
    mean: float,
    deviation: float,
    random: np.random.Generator,
    threads: int,
) -> Grid:
    """Lay the ratings out, by a counting sort. The side with more ids should be the rows."""
    stripes = int(np.clip(np.sqrt(len(rating)) // _BLOCK_SIDE, _MIN_STRIPES, _MAX_STRIPES))
    row_place, column_place = (random.permutation(size).astype(np.uint32) for size in shape)
    # A cell is one tile of one block. Its number is the sum of a row's and a column's part.
    height = ceil(shape[0] / stripes)
    tiles = ceil(height / TILE)
    cells = stripes * stripes * tiles
    row_cell = row_place // height * stripes * tiles + row_place % height // TILE
    column_cell = (column_place.astype(np.int64) * stripes // shape[1] * tiles).astype(np.uint32)
    rows = np.column_stack([row_place, row_cell])
    columns = np.column_stack([column_place, column_cell])
    parts = chunks(len(rating), ceil(len(rating) / _PARTS))
    entries = np.empty(len(rating), ENTRY)

    def count(part: slice) -> Array:
        return _count(row[part], column[part], rows, columns, cells)

    counts = np.array(in_threads(count, parts, threads))
    ends = np.cumsum(counts.T).reshape(cells, len(parts)).T
    slots = np.ascontiguousarray(ends - counts)  # where each part's share of each cell begins

    def place(number: int) -> None:
        part, free = parts[number], slots[number]
        _place(row[part], column[part], rating[part], rows, columns, mean, deviation, free, entries)

    in_threads(place, range(len(parts)), threads)
    edges = np.append(0, ends[-1])
    seed = int(random.integers(2**62))
    has_runs = len(rating) >= _RUNS_FROM
    jobs = [edges[part.start : part.stop + 1] for part in chunks(cells, stripes * tiles)]
    in_threads(lambda job: _order_blocks(entries, job, tiles, seed, has_runs), jobs, threads)
    return Grid(entries, edges[::tiles].copy(), stripes, has_runs, row_place, column_place)


@kernel
def _count(row: Array, column: Array, rows: Array, columns: Array, cells: int) -> Array:
    counts = np.zeros(cells, np.int64)
    for n in range(len(row)):
        counts[rows[np.uint32(row[n]), _CELL] + columns[np.uint32(column[n]), _CELL]] += 1
    return counts


@kernel
def _place(
    row: Array,
    column: Array,
    rating: Array,
    rows: Array,
    columns: Array,
    mean: float,
    deviation: float,
    slots: Array,
    entries: Array,
) -> None:
    for n in range(len(row)):
        u, i = np.uint32(row[n]), np.uint32(column[n])
        cell = rows[u, _CELL] + columns[i, _CELL]
        entry = entries[slots[cell]]
        slots[cell] += 1
        entry["row"], entry["column"] = rows[u, _PLACE], columns[i, _PLACE]
        entry["value"] = (rating[n] - mean) / deviation


@kernel
def _order_blocks(entries: Array, edges: Array, tiles: int, seed: int, has_runs: bool) -> None:
    for first in range(0, len(edges) - 1, tiles):
        _shuffle(entries, edges[first : first + tiles + 1], seed)
        if has_runs:
            _form_runs(entries, edges[first : first + tiles + 1])


@kernel
def _shuffle(entries: Array, edges: Array, seed: int) -> None:
    """Fisher-Yates within each cell, from a generator of its own: Knuth's 64-bit LCG."""
    for cell in range(len(edges) - 1):
        start = edges[cell]
        state = np.uint64(seed + start) * np.uint64(0x9E3779B97F4A7C15)
        for last in range(1, edges[cell + 1] - start):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            pick = ((state >> np.uint64(32)) * np.uint64(last + 1)) >> np.uint64(32)
            a, b = entries[start + last], entries[start + np.int64(pick)]
            a["row"], b["row"] = b["row"], a["row"]
            a["column"], b["column"] = b["column"], a["column"]
            a["value"], b["value"] = b["value"], a["value"]


@kernel
def _form_runs(entries: Array, edges: Array) -> None:
    """Reorder one block, cell by cell, into batches of runs and batches of what is left over."""
    # Entries wait as their positions in `given`: by row until they make a run, and then in one of
    # two queues until they make a batch.
    given, out = entries[edges[0] : edges[-1]].copy(), edges[0]
    waiting, counts = np.empty((TILE, RUN), np.int64), np.zeros(TILE, np.int64)
    runs, rest = np.empty(len(given) + RUN, np.int64), np.empty(len(given), np.int64)
    n_runs = n_rest = runs_out = rest_out = 0
    for cell in range(len(edges) - 1):
        for n in range(edges[cell] - edges[0], edges[cell + 1] - edges[0]):
            row = given[n]["row"] % TILE
            waiting[row, counts[row] % RUN] = n
            counts[row] += 1
            for place in range(RUN):  # without a branch: an unfinished run is written over
                runs[n_runs + place] = waiting[row, place]
            n_runs += RUN * (counts[row] % RUN == 0)
        for place in range(RUN - 1):
            for row in range(TILE):
                if place < counts[row] % RUN:
                    rest[n_rest] = waiting[row, place]
                    n_rest += 1
        counts[:] = 0
        is_last = cell == len(edges) - 2
        runs_end = n_runs if is_last else n_runs - n_runs % BATCH
        rest_end = n_rest if is_last else n_rest - n_rest % BATCH
        for queue in runs[runs_out:runs_end], rest[rest_out:rest_end]:
            for n in queue:
                entries[out] = given[n]
                out += 1
        runs_out, rest_out = runs_end, rest_end
