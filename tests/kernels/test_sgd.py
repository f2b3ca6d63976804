from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratinglab.kernels import grid as layout
from ratinglab.kernels import sgd
from ratinglab.kernels.grid import BATCH, RUN, arrange
from ratinglab.kernels.vectors import aligned_rows


def make_grid(rows, columns, count, seed, threads=2, runs=False):
    random = np.random.default_rng(seed)
    pairs = random.choice(rows * columns, min(count, rows * columns), replace=False)
    row, column = np.divmod(pairs.astype(np.int32), columns)
    rating = random.normal(3, 2, len(pairs)).astype(np.float32)
    keys = {"mean": 3.0, "deviation": 2.0, "random": random, "threads": threads}
    with patch.object(layout, "_RUNS_FROM", 0 if runs else count + 1):
        grid = arrange(row, column, rating, shape=(rows, columns), **keys)
    return grid, row, column, rating


def twin_epoch(grid, rows, columns, epoch, rate):
    """The same descent in plain NumPy: diagonal by diagonal, block by block."""
    for _, state in (rows, columns):
        step = state[:, sgd.STEP] = rate / np.sqrt(state[:, sgd.SQUARES])
        state[:, sgd.DECAY] = 1 / (1 + step * state[:, sgd.PENALTY])
        state[:, sgd.EFFECT_DECAY] = 1 / (
            1 + step * sgd.EFFECT_STEP_RATIO * state[:, sgd.EFFECT_PENALTY]
        )
    (p, p_state), (q, q_state), squares = rows, columns, []
    for diagonal, a in np.ndindex(grid.stripes, grid.stripes):
        at = a * grid.stripes + (a + diagonal) % grid.stripes
        block = grid.entries[grid.indptr[at] : grid.indptr[at + 1]].tolist()
        while block:
            size = BATCH if len(block) >= BATCH else 1
            batch, block = block[:size], block[size:]
            errors = [r - p_state[u, 0] - q_state[i, 0] - p[u] @ q[i] for u, i, r in batch]
            squares += [error**2 for error in errors]
            together = RUN if grid.has_runs and in_runs([u for u, _, _ in batch]) else 1
            for first in range(0, size, together):
                run, u = slice(first, first + together), batch[first][0]
                met = []
                for n, ((_, i, _), error) in enumerate(zip(batch[run], errors[run], strict=True)):
                    met.append(q[i].copy())
                    decays = together if n == epoch % together else 0
                    twin_step(q[i], q_state[i], [error], [p[u]], decays)
                twin_step(p[u], p_state[u], errors[run], met, together)
    return np.mean(squares)


def twin_step(own, state, errors, others, decays):
    moves = state[sgd.STEP] * np.array(errors)
    own[:] = state[sgd.DECAY] ** decays * own + moves @ others
    state[sgd.EFFECT] *= state[sgd.EFFECT_DECAY] ** len(errors)
    state[sgd.EFFECT] += moves.sum() * sgd.EFFECT_STEP_RATIO
    state[sgd.SQUARES] += np.square(errors).sum()


def in_runs(rows):
    return len(rows) == BATCH and len(set(rows[:RUN])) == len(set(rows[RUN:])) == 1


@pytest.mark.parametrize(("factors", "runs"), [(5, False), (32, True), (70, False), (70, True)])
def test_epochs_match_the_numpy_twin(factors, runs):
    shape = (30, 300) if runs else (300, 40)
    grid, *_ = make_grid(*shape, 2000, seed=factors, runs=runs)
    random = np.random.default_rng(0)
    sides = [
        sgd.initialise(np.ones(n), factors, random.random(n), random.random(n), random)
        for n in shape
    ]
    for side in sides:
        side.factors[:] *= 20  # large enough for the products to matter
    twins = [[array.astype(float) for array in side] for side in sides]
    for epoch, rate in enumerate((1.0, 0.7), 1):
        assert sgd.run_epoch(grid, *sides, epoch, rate, 2) == pytest.approx(
            twin_epoch(grid, *twins, epoch, rate), 1e-5
        )
    for side, twin in zip(sides, twins, strict=True):
        np.testing.assert_allclose(side.factors, twin[0], atol=1e-5)
        np.testing.assert_allclose(side.state, twin[1], rtol=1e-4, atol=1e-5)
        assert not side.factors[:, factors:].any()


def test_most_ratings_of_busy_rows_go_in_runs():
    grid, *_ = make_grid(200, 500, 40_000, seed=0, runs=True)
    blocks = np.split(grid.entries["row"], grid.indptr[1:-1])
    found = [in_runs(rows[n : n + BATCH]) for rows in blocks for n in range(0, len(rows), BATCH)]
    assert np.mean(found) > 0.9


@given(
    st.integers(1, 700), st.integers(1, 90), st.integers(1, 3000), st.integers(0, 99), st.booleans()
)
def test_the_grid_holds_each_rating_once_in_blocks_apart(rows, columns, count, seed, runs):
    grid, row, column, rating = make_grid(rows, columns, count, seed, runs=runs)
    values = ((rating.astype(float) - 3) / 2).astype(np.float32)
    placed = grid.row_place[row].tolist(), grid.column_place[column].tolist(), values.tolist()
    assert sorted(grid.entries.tolist()) == sorted(zip(*placed, strict=True))
    stripes = np.divmod(np.repeat(np.arange(grid.stripes**2), np.diff(grid.indptr)), grid.stripes)
    for side, stripe in zip(("row", "column"), stripes, strict=True):
        ids = grid.entries[side]
        assert len(set(zip(ids, stripe, strict=True))) == len(set(ids))
    assert np.array_equal(grid.entries, make_grid(rows, columns, count, seed, 1, runs)[0].entries)


@pytest.mark.parametrize(("columns", "width"), [(1, 16), (16, 16), (17, 32)])
def test_rows_start_on_cache_lines(columns, width):
    matrix = aligned_rows(7, columns)
    assert matrix.shape == (7, width)
    assert matrix.ctypes.data % 64 == 0
