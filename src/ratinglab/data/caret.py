"""R's `set.seed(seed, sample.kind = "Rounding")` and caret's `createDataPartition`, row for row."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ratinglab.arrays import Array

_COMPILE_FROM = 400_000  # fewer draws than this take less time than starting Numba


def partition(ratings: Array, share: float, seed: int) -> Array:
    """Whether each row is drawn: `share` of each stratum between the ratings' quartiles."""
    generator = _generator(seed)
    # Sorting is quicker than selecting here, since ratings are full of ties.
    ordered = np.sort(ratings)
    positions = np.linspace(0, len(ratings) - 1, 5)
    below, above = ordered[positions.astype(int)], ordered[np.ceil(positions).astype(int)]
    del ordered
    edges = np.unique(below + (positions % 1) * (above.astype(np.float64) - below))
    stratum = np.zeros(len(ratings), np.int8)
    for edge in edges[1:-1]:
        stratum += ratings > edge
    draw: Callable[..., Any] = _draw
    if len(ratings) * share >= _COMPILE_FROM:
        from ratinglab.kernels import kernel

        draw = kernel(_draw)
    drawn = np.zeros(len(ratings), bool)
    for level in range(max(len(edges) - 1, 1)):
        rows = np.flatnonzero(stratum == level)
        uniform = generator.random_raw(int(np.ceil(share * len(rows)))) * 2.0**-32
        slots = ((len(rows) - np.arange(len(uniform))) * uniform).astype(np.int64)
        draw(rows, slots, drawn)
    return drawn


def _generator(seed: int) -> np.random.MT19937:
    states = [seed]
    for _ in range(675):
        states.append((69069 * states[-1] + 1) % 2**32)
    generator = np.random.MT19937()
    key = np.array(states[-624:], np.uint32)
    generator.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": 624}}
    return generator


def _draw(rows: Array, slots: Array, drawn: Array) -> None:
    left = len(rows)
    for slot in slots:
        left -= 1
        drawn[rows[slot]] = True
        rows[slot] = rows[left]
