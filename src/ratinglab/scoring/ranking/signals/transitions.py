"""What follows an item in other histories, and what comes before it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ratinglab.arrays import Array, chunks
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.item_matrix import ItemMatrix
from ratinglab.scoring.ranking.signals.base import Corpus, Signal, damped

_SOON = 0.85 ** np.arange(20, dtype=np.float32)  # the weight of each lag, from 1 on
_AT_ONCE = np.array([1, 0.4, 0.2], np.float32)
_FOLLOWERS = 300  # kept per item
_ROWS = 512  # items in one piece of a thread's work


@stored("transition_signal")
@dataclass(frozen=True, eq=False)
class Transitions(Signal):
    """Counts of pairs in order, divided by the roots of both items' counts.

    An item that tends to come before a user's latest ones is one that they have passed over.
    """

    after: ItemMatrix
    next: ItemMatrix
    before: ItemMatrix

    @classmethod
    def fit(cls, corpus: Corpus) -> Self:
        histories, threads = corpus.histories, corpus.threads
        items, scale = histories.rows.indices, damped(histories.item_counts, 0.5)
        positions = np.arange(len(items), dtype=np.int32)
        later = SparseRows.group(items, len(scale), positions, histories.age)
        # The same places in the reversed histories.
        lengths = histories.rows.counts.astype(np.int32)[histories.user[later.indices]]
        earlier = SparseRows(
            later.indptr, len(items) - 1 - later.indices, lengths - 1 - later.values
        )
        return cls(
            _followers(items, later, _SOON, scale, threads),
            _followers(items, later, _AT_ONCE, scale, threads),
            _followers(items[::-1].copy(), earlier, _SOON, scale, threads),
        )

    def scores(self, histories: Histories) -> dict[str, Array]:
        last, few, some, many = map(histories.recent, (0.1, 0.5, 0.8, 0.95))
        return {
            "next_to_last": self.next.scores(histories, last),
            "next_to_few": self.next.scores(histories, few),
            "after_few": self.after.scores(histories, few),
            "after_some": self.after.scores(histories, some),
            "after_many": self.after.scores(histories, many),
            "before_few": self.before.scores(histories, few),
            "before_some": self.before.scores(histories, some),
        }


def _followers(
    items: Array, places: SparseRows, lag_weights: Array, scale: Array, threads: int
) -> ItemMatrix:
    from ratinglab.kernels import in_threads
    from ratinglab.kernels.sequences import count_followers

    shape = len(scale), _FOLLOWERS
    columns, values = np.zeros(shape, np.int32), np.zeros(shape, np.float32)

    def work(rows: slice) -> None:
        count_followers(
            items, places.arrays, rows.start, lag_weights, scale, columns[rows], values[rows]
        )

    in_threads(work, chunks(len(scale), _ROWS), threads)
    values *= scale[:, None]
    return ItemMatrix.of_largest(columns, values)
