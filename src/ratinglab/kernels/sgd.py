"""Stochastic gradient descent for biased matrix factorization, on all cores and repeatable.

Whichever thread takes which block of the grid, every row and column meets its ratings in one
fixed order: hence the same result at any thread count.
"""

from typing import Any, NamedTuple

import numpy as np

from ratinglab.arrays import Array, chunks
from ratinglab.kernels import in_threads, inlined, kernel, thread_count
from ratinglab.kernels.grid import BATCH, RUN, Grid
from ratinglab.kernels.scattered import mix_rows
from ratinglab.kernels.vectors import aligned_rows, dot, dots, mix, prefetch, swap_if

AHEAD = 24  # rows between fetching one and using it
EFFECT_STEP_RATIO = np.float32(0.3)  # an effect's step, as a share of the factors' step
_INITIAL_SQUARES = 320  # AdaGrad's accumulator: keeps a rarely rated row's first steps small
_INITIAL_RANGE = 0.03  # of the factors
# The columns of `Parameters.state`. DECAY is what regularization leaves of a value at each step.
EFFECT, SQUARES, STEP, DECAY, EFFECT_DECAY, PENALTY, EFFECT_PENALTY = range(7)
_COPIED = 1 << 10  # rows that a thread copies at once
_STATE_WIDTH = 8  # so that two rows fill a cache line


class Parameters(NamedTuple):
    """What is learnt of the grid's rows, or of its columns."""

    factors: Array
    state: Array  # each one's effect, and its step size and penalties

    def take(self, rows: Array, factors: int, threads: int) -> tuple[Array, Array]:
        """Copies of these rows' effects, and of their factors without the padding."""
        copied = np.empty((len(rows), factors), np.float32)

        def copy(part: slice) -> None:
            copied[part] = self.factors[rows[part], :factors]

        in_threads(copy, chunks(len(rows), _COPIED), threads)
        return self.state[rows, EFFECT], copied


def initialise(
    counts: Array, factors: int, penalty: Array, effect_penalty: Array, random: np.random.Generator
) -> Parameters:
    """Small random factors. The arrays have a value per row; the penalties are per rating."""
    matrix = aligned_rows(len(counts), factors)
    state = np.zeros((len(counts), _STATE_WIDTH), np.float32)
    random.random(dtype=np.float32, out=matrix)
    matrix -= 0.5
    matrix *= _INITIAL_RANGE
    matrix[:, factors:] = 0  # the padding, which descent leaves at zero
    state[:, SQUARES] = _INITIAL_SQUARES + counts / 2
    state[:, PENALTY], state[:, EFFECT_PENALTY] = penalty, effect_penalty
    return Parameters(matrix, state)


def run_epoch(
    grid: Grid, rows: Parameters, columns: Parameters, epoch: int, rate: float, threads: int
) -> float:
    """Pass over the ratings once, updating both sides. Returns the mean squared error."""
    for side in (rows, columns):
        set_steps(side.state, np.float32(rate))
    progress = np.zeros(2 * grid.stripes + 1, np.int64)
    losses = np.zeros(grid.stripes**2)
    # A waiting thread spins, so more threads than cores or than stripes would be in the way.
    count = min(thread_count(threads), thread_count(0), grid.stripes)

    def work(thread: int) -> None:
        _work(
            grid.entries,
            grid.indptr,
            grid.stripes,
            grid.has_runs,
            epoch,
            progress,
            losses,
            *rows,
            *columns,
        )

    in_threads(work, range(count), count)
    return float(losses.sum()) / len(grid.entries)


@kernel
def set_steps(state: Array, rate: np.float32) -> None:
    """AdaGrad with one accumulator per row: a row's step shrinks as its squared errors add up."""
    one = np.float32(1)
    for row in range(len(state)):
        step = state[row, STEP] = rate / np.sqrt(state[row, SQUARES])
        state[row, DECAY] = one / (one + step * state[row, PENALTY])
        state[row, EFFECT_DECAY] = one / (
            one + step * EFFECT_STEP_RATIO * state[row, EFFECT_PENALTY]
        )


@kernel
def _work(
    entries: Array,
    indptr: Array,
    stripes: int,
    has_runs: bool,
    epoch: int,
    progress: Array,
    losses: Array,
    row_factors: Array,
    row_state: Array,
    column_factors: Array,
    column_state: Array,
) -> None:
    """Take the next block whenever its two stripes have finished the diagonal before it."""
    # `progress` counts the finished blocks of each row stripe, then of each column stripe, and
    # then the blocks that have been taken. Swapping -1 for -1 is an atomic read.
    next_ticket = 2 * stripes
    while True:
        ticket = swap_if(progress, next_ticket, -1, -1)
        if ticket == stripes * stripes:
            return
        diagonal, a = divmod(ticket, stripes)
        b = (a + diagonal) % stripes
        if (
            swap_if(progress, a, -1, -1) == diagonal
            and swap_if(progress, stripes + b, -1, -1) == diagonal
            and swap_if(progress, next_ticket, ticket, ticket + 1) == ticket
        ):
            block = entries[indptr[a * stripes + b] : indptr[a * stripes + b + 1]]
            losses[ticket] = descend(
                block, has_runs, epoch, row_factors, row_state, column_factors, column_state
            )
            swap_if(progress, a, diagonal, diagonal + 1)
            swap_if(progress, stripes + b, diagonal, diagonal + 1)


@kernel
def descend(
    entries: Array, has_runs: bool, epoch: int, p: Array, p_state: Array, q: Array, q_state: Array
) -> float:
    """One step per rating, in order. Returns the sum of squared errors before the steps."""
    errors = np.empty(BATCH, np.float32)
    whole = len(entries) - len(entries) % BATCH
    loss, fetched = 0.0, 0
    for start in range(0, whole, BATCH):
        # Rows come in rising order, tile by tile: fetch those of the tiles ahead from memory.
        row: Any = np.int64(entries[np.uint64(start)]["row"])
        fetched = max(fetched, row)
        for _ in range(2):  # two at most, which spreads a tile's fetches out
            if fetched < min(row + AHEAD, len(p)):
                prefetch(p, fetched)
                fetched += 1
        first, second = _run(entries, start, epoch), _run(entries, start + RUN, epoch)
        if has_runs and _is_one_row(first) and _is_one_row(second):
            first_errors = _run_errors(first, p, p_state, q, q_state)
            second_errors = _run_errors(second, p, p_state, q, q_state)
            following = min(start + BATCH, whole - BATCH)
            ahead = _run(entries, following, 0)
            loss += _run_step(first, first_errors, ahead, p, p_state, q, q_state)
            ahead = _run(entries, following + RUN, 0)
            loss += _run_step(second, second_errors, ahead, p, p_state, q, q_state)
            continue
        for n in range(BATCH):
            errors[n] = _error(entries[np.uint64(start + n)], p, p_state, q, q_state)
        for n in range(BATCH):
            loss += _step(entries[np.uint64(start + n)], errors[n], p, p_state, q, q_state)
    for n in range(whole, len(entries)):
        error = _error(entries[n], p, p_state, q, q_state)
        loss += _step(entries[n], error, p, p_state, q, q_state)
    return loss


@inlined
def _error(entry: Any, p: Array, p_state: Array, q: Array, q_state: Array) -> Any:
    u, i = entry["row"], entry["column"]
    return entry["value"] - p_state[u, EFFECT] - q_state[i, EFFECT] - dot(p, u, q, i)


@inlined
def _step(entry: Any, error: Any, p: Array, p_state: Array, q: Array, q_state: Array) -> Any:
    u, i = entry["row"], entry["column"]
    square = error * error
    p_move = _step_state(p_state, u, error, square, p_state[u, EFFECT_DECAY])
    q_move = _step_state(q_state, i, error, square, q_state[i, EFFECT_DECAY])
    mix(p, u, q, i, p_state[u, DECAY], p_move, q_state[i, DECAY], q_move)
    return square


@inlined
def _step_state(state: Array, row: Any, error: Any, square: Any, effect_decay: Any) -> Any:
    """Update a row's effect and accumulator. Returns how far its factors move."""
    move = state[row, STEP] * error
    state[row, EFFECT] = state[row, EFFECT] * effect_decay + move * EFFECT_STEP_RATIO
    state[row, SQUARES] += square
    return move


@inlined
def _run(entries: Array, start: int, turn: int) -> Any:
    """The `RUN` entries from `start`, rotated. They are spelt out, so as to stay in registers."""
    return (
        entries[np.uint64(start + turn % RUN)],
        entries[np.uint64(start + (turn + 1) % RUN)],
        entries[np.uint64(start + (turn + 2) % RUN)],
        entries[np.uint64(start + (turn + 3) % RUN)],
    )


@inlined
def _is_one_row(run: Any) -> bool:
    a, b, c, d = run
    return bool((a["row"] == b["row"]) & (a["row"] == c["row"]) & (a["row"] == d["row"]))


@inlined
def _columns(run: Any) -> Any:
    a, b, c, d = run
    return a["column"], b["column"], c["column"], d["column"]


@inlined
def _run_errors(run: Any, p: Array, p_state: Array, q: Array, q_state: Array) -> Any:
    a, b, c, d = run
    effect, products = p_state[a["row"], EFFECT], dots(p, a["row"], q, _columns(run))
    return (
        a["value"] - effect - q_state[a["column"], EFFECT] - products[0],
        b["value"] - effect - q_state[b["column"], EFFECT] - products[1],
        c["value"] - effect - q_state[c["column"], EFFECT] - products[2],
        d["value"] - effect - q_state[d["column"], EFFECT] - products[3],
    )


@inlined
def _run_step(
    run: Any, errors: Any, ahead: Any, p: Array, p_state: Array, q: Array, q_state: Array
) -> Any:
    """`_step` for a run: the row takes the sum of its steps at once.

    Only the first column's factors decay, by four steps' worth, which saves a fifth of the
    multiplications. Each column is first in every fourth epoch.
    """
    u, columns, (w, x, y, z) = run[0]["row"], _columns(run), errors
    step, squares = p_state[u, STEP], (w * w + x * x) + (y * y + z * z)
    _step_state(p_state, u, (w + x) + (y + z), squares, _fourth_power(p_state[u, EFFECT_DECAY]))
    moves = (
        (step * w, _step_column(q_state, columns[0], w)),
        (step * x, _step_column(q_state, columns[1], x)),
        (step * y, _step_column(q_state, columns[2], y)),
        (step * z, _step_column(q_state, columns[3], z)),
    )
    decays = _fourth_power(p_state[u, DECAY]), _fourth_power(q_state[columns[0], DECAY])
    mix_rows(p, u, q, columns, decays, moves, _columns(ahead))
    return squares


@inlined
def _step_column(state: Array, column: Any, error: Any) -> Any:
    return _step_state(state, column, error, error * error, state[column, EFFECT_DECAY])


@inlined
def _fourth_power(value: Any) -> Any:
    return (value * value) * (value * value)
