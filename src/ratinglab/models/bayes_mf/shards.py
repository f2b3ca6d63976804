"""The parts of a sweep that threads take, and their random numbers."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ratinglab.arrays import Array

OWNER_COST = 50  # an owner takes a sweep about as long as this many ratings do
# Set by hand. The shards decide who gets which random numbers, so other sizes give other draws.
_SHARD_RATINGS = 150_000  # the work that a thread takes at once
_SERIES = 1 << 20  # normal numbers that are drawn ahead


@dataclass(frozen=True, eq=False)
class Shard:
    """Consecutive owners, with random numbers of their own: threads cannot change the result."""

    owners: slice
    rows: slice  # their ratings
    indptr: Array  # groups those rows, counted from 0, by owner
    random: np.random.Generator
    series: Array  # of standard normal numbers, which all shards share

    def normals(self, count: int) -> Array:
        """Independent standard normal numbers, for reading only.

        Fresh ones would take a fifth of a sweep, so they are a random stretch of the series.
        """
        if 2 * count > len(self.series):
            return self.random.standard_normal(count, np.float32)
        start = self.random.integers(len(self.series) - count)
        return self.series[start : start + count]


def make_shards(indptr: Array, random: np.random.Generator) -> list[Shard]:
    """Shards of about equal work; an even number of them, which two threads share evenly."""
    work = indptr + OWNER_COST * np.arange(len(indptr))
    count = 2 * (work[-1] // (2 * _SHARD_RATINGS) + 1)
    cuts = np.unique(np.searchsorted(work, np.linspace(0, work[-1], count + 1))).tolist()
    series = random.standard_normal(min(_SERIES, 16 * work[-1]), np.float32)
    return [
        Shard(
            owners=slice(first, last),
            rows=slice(indptr[first], indptr[last]),
            indptr=indptr[first : last + 1] - indptr[first],
            random=stream,
            series=series,
        )
        for (first, last), stream in zip(pairwise(cuts), random.spawn(len(cuts) - 1), strict=True)
    ]
