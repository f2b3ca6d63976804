"""Helpers on effects and factors, which have a row per user or per item."""

import numpy as np

from ratinglab.arrays import Array

CACHED_FLOATS = 1 << 16  # factors gathered at once, so that they stay in the processor's cache


def effect_and_factors(effect: Array | None, factors: Array | None) -> tuple[Array, Array]:
    """One side's terms, of which one may be missing: then effects of 0, or no factors."""
    if effect is None:
        assert factors is not None
        return np.zeros(len(factors)), factors
    if factors is None:
        return effect, np.zeros((len(effect), 0))
    return effect, factors


def padded(array: Array, length: int, fill: Array | float = 0) -> Array:
    """A copy, with rows of `fill` appended up to this length."""
    added = np.broadcast_to(fill, (length - len(array), *array.shape[1:]))
    return np.concatenate([array, added.astype(array.dtype)])


def cosines(factors: Array, row: int) -> Array:
    """The cosine of each row with this one."""
    lengths = np.linalg.norm(factors, axis=1).clip(1e-15)
    found: Array = factors @ factors[row] / (lengths * lengths[row])
    return found
