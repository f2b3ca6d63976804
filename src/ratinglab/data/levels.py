"""The levels of a rating scale, for tables that have a row per rating."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ratinglab.arrays import Array, chunks

_MAX_LEVELS = 21  # 0 to 10 in half points; a finer scale is binned
_BINS = 10
_CACHED = 1 << 15  # ratings that stay in the processor's cache for all the comparisons


@dataclass(frozen=True, eq=False)
class Levels:
    """The distinct ratings or, where they are many, the middles of equal bins."""

    values: Array

    @classmethod
    def of(cls, parts: Iterable[Array]) -> "Levels":
        """The levels that cover all these ratings."""
        values = np.unique(np.concatenate([np.unique(part) for part in parts])).astype(np.float64)
        if len(values) > _MAX_LEVELS:
            values = np.linspace(values[0], values[-1], 2 * _BINS + 1)[1::2]
        return cls(values)

    def __len__(self) -> int:
        return len(self.values)

    def codes(self, ratings: Array) -> Array:
        """The nearest level to each rating."""
        edges = (self.values[1:] + self.values[:-1]) / 2
        codes = np.zeros(len(ratings), np.int8)
        for rows in chunks(len(ratings), _CACHED):
            exact = ratings[rows].astype(np.float64)
            for edge in edges:  # so few that a binary search, with its branches, is slower
                codes[rows] += (exact >= edge).view(np.int8)
        return codes
