"""The rows that the blend learns from: a query's candidates, with their features and gains."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from ratinglab.arrays import Array, chunks
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.retrieval import USERS_AT_ONCE, Retrieval

# Past the first candidates, one miss in a few stands for them all. That halves the time to learn.
_ALL_KEPT, _ONE_IN = 20, 4


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows that go query by query. Every query has a hit among its candidates."""

    names: list[str]
    n_smooth: int  # the first features, which suit a weighted sum
    features: Array
    gain: Array  # 0 for a miss
    weight: Array  # how many candidates the row stands for
    sizes: Array  # rows per query
    user: Array  # of each query

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        """The queries of all parts."""
        columns = ("features", "gain", "weight", "sizes", "user")
        arrays = (np.concatenate([getattr(part, name) for part in parts]) for name in columns)
        return cls(parts[0].names, parts[0].n_smooth, *arrays)

    def take(self, queries: Array) -> "Examples":
        """The queries that are marked."""
        rows = np.repeat(queries, self.sizes)
        by_row = self.features[rows], self.gain[rows], self.weight[rows]
        return Examples(self.names, self.n_smooth, *by_row, self.sizes[queries], self.user[queries])

    def centred(self) -> Array:
        """The smooth features, less their mean in each query."""
        smooth = self.features[:, : self.n_smooth]
        means = np.add.reduceat(smooth, self._starts) / self.sizes[:, None].astype(np.float32)
        centred: Array = smooth - np.repeat(means, self.sizes, axis=0)
        return centred

    def _per_query(self, values: Array, reduce: np.ufunc = np.add) -> Array:
        """The sum, or another reduction, over each row's query."""
        return np.repeat(reduce.reduceat(values, self._starts), self.sizes)

    def loss(self, logits: Array) -> tuple[float, Array, Array]:
        """The softmax cross-entropy of all queries, and its two derivatives by each logit."""
        shifted = logits - self._per_query(logits, np.maximum)
        odds = self.weight * np.exp(shifted)
        total = self._per_query(odds)
        loss = (self._target * (np.log(total) - shifted)).sum(dtype=np.float64)
        chance = odds / total
        return float(loss), self._mass * chance - self._target, self._mass * chance * (1 - chance)

    @property
    def total_target(self) -> float:
        """What a mean loss is divided by."""
        return float(self._target.sum(dtype=np.float64))

    @cached_property
    def _starts(self) -> Array:
        starts: Array = np.cumsum(self.sizes) - self.sizes
        return starts

    @cached_property
    def _target(self) -> Array:
        # Metrics weigh all users alike, but a user with many hits tells more: the root is between.
        target: Array = self.gain / np.sqrt(self._per_query(self.gain))
        return target

    @cached_property
    def _mass(self) -> Array:
        return self._per_query(self._target)


def examples_of(
    retrieval: Retrieval,
    histories: Histories,
    relevant: SparseRows,
    users: Array,
    seed: int,
    threads: int,
) -> list[Examples]:
    """These users' examples, in parts."""
    from ratinglab.kernels import in_threads

    def work(part: slice) -> Examples:
        some = users[part]
        found = retrieval.shortlist(histories.take(some))
        own, gains = relevant.take(some), np.zeros_like(found.simple_sum)
        gains[own.rows, own.indices] = own.values
        gain = np.take_along_axis(gains, found.candidates, axis=1)
        sampled = (gain == 0) & (np.arange(gain.shape[1]) >= _ALL_KEPT)
        drawn = np.random.default_rng([seed, part.start]).integers(_ONE_IN, size=gain.shape) == 0
        has_hit = gain.sum(axis=1) > 0
        kept = (drawn | ~sampled) & has_hit[:, None] & found.unseen
        features = found.features
        return Examples(
            [*features.smooth, *features.other],
            len(features.smooth),
            features.stacked()[kept],
            gain[kept],
            np.where(sampled[kept], np.float32(_ONE_IN), np.float32(1)),
            kept.sum(axis=1)[has_hit],
            some[has_hit],
        )

    with threadpool_limits(1, "blas"):
        return in_threads(work, chunks(len(users), USERS_AT_ONCE), threads)
