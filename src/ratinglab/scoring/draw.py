"""Predictions drawn at random, yet the same whenever a pair is asked for again."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ratinglab.arrays import Array, chunks, look_up
from ratinglab.data.ratings import NO_TIME, Pairs, Ratings
from ratinglab.data.stored import stored
from ratinglab.scoring.base import NEWCOMER, Predictor

_CELLS = 1 << 16  # hashed at once, so that they stay in the processor's cache
_MAX_VALUES = 1000  # a finer scale is drawn from as many quantiles
_FEW_EDGES = 32  # up to here, comparing with each is quicker than a search


@stored("draw")
@dataclass(frozen=True, eq=False)
class Draw(Predictor):
    """One of `values`, picked by a hash of the seed and the pair."""

    values: Array
    edges: Array  # uint64: `values[j]` is drawn for hashes from `edges[j - 1]` to `edges[j]`
    seed: int
    user_keys: Array | None = None  # uint64, hashed in place of the codes of folded-in users

    @classmethod
    def of(cls, ratings: Ratings, seed: int) -> Self:
        """Draws with the frequencies of these ratings."""
        values, shares = frequencies(ratings)
        return cls(values, (np.cumsum(shares)[:-1] * 2.0**64).astype(np.uint64), seed)

    def predict(self, pairs: Pairs) -> Array:
        state = self._state(pairs.user) + pairs.item.astype(np.uint64)
        if pairs.timestamp is not None:
            # Unknown ids share one code, so only their times tell such pairs apart.
            timed = ((pairs.user < 0) | (pairs.item < 0)) & (pairs.timestamp != NO_TIME)
            state[timed] += _mix(pairs.timestamp[timed].astype(np.uint64))
        return self._pick(state)

    def predict_grid(self, users: Array, items: Array) -> Array:
        grid = np.empty((len(users), len(items)), self.values.dtype)
        by_user, by_item = self._state(users)[:, None], items.astype(np.uint64)
        for rows in chunks(len(users), _CELLS // max(len(items), 1) + 1):
            grid[rows] = self._pick(by_user[rows] + by_item)
        return grid

    def fold_in(self, ratings: Ratings) -> Self:
        # Their codes depend on who else is folded in, and their ids do not.
        ids = ratings.users.text.to_numpy(zero_copy_only=False)
        keys = pd.util.hash_array(ids)
        keys[ids == NEWCOMER] = 0  # the key that models of format 1 drew a newcomer's list with
        return replace(self, user_keys=keys)

    def contributions(self, history: Ratings, items: Array) -> None:
        return None

    def terms(self, pairs: Pairs) -> dict[str, Array]:
        return {"draw": self.predict(pairs)}

    def update(self, ratings: Ratings, new: Array) -> Self:
        return self.of(ratings, self.seed)

    def _state(self, users: Array) -> Array:
        keys = users.astype(np.uint64) if self.user_keys is None else look_up(self.user_keys, users)
        return _mix(keys + _mix(np.array([self.seed], np.uint64)))

    def _pick(self, state: Array) -> Array:
        hashed = _mix(state)
        if len(self.edges) > _FEW_EDGES:
            return self.values.take(np.searchsorted(self.edges, hashed, side="right"))
        level = np.zeros(hashed.shape, np.uint8)
        for edge in self.edges:  # several times quicker than a search, whose branches are random
            level += hashed >= edge
        return self.values.take(level)


def frequencies(ratings: Ratings) -> tuple[Array, Array]:
    """The values to draw, and the share of each."""
    values, counts = np.unique(ratings.rating, return_counts=True)
    if len(values) > _MAX_VALUES:
        ranks = (np.arange(_MAX_VALUES) + 0.5) * len(ratings) / _MAX_VALUES
        quantiles = values[np.searchsorted(np.cumsum(counts), ranks)]
        values, counts = np.unique(quantiles, return_counts=True)
    return values, counts / counts.sum()


def _mix(state: Array) -> Array:
    """SplitMix64's output for each state."""
    mixed = (state + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed
