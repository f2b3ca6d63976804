"""What everybody chose at the times when the user was choosing."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ratinglab.arrays import Array, sum_by
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.signals.base import Corpus, Signal
from ratinglab.scoring.ranking.sparse import nonzero_rows, sparse_product

_PERIODS, _PERIODS_PER_ERA = 192, 12
_DECAY = 0.7


@stored("period_signal")
@dataclass(frozen=True, eq=False)
class PeriodPopularity(Signal):
    """Each item's share of the preferences in periods of equally many rows, and in longer eras.

    A history without timestamps is taken to be from the last period.
    """

    edges: Array  # the time at which each period but the first starts
    by_period: SparseRows
    by_era: SparseRows
    sequential: bool

    @classmethod
    def fit(cls, corpus: Corpus) -> Self:
        histories = corpus.histories
        assert histories.timestamp is not None
        times = np.sort(histories.timestamp)
        edges = times[np.arange(1, _PERIODS) * len(times) // _PERIODS]
        period, likes = _periods(edges, histories), histories.preference.clip(0)
        by_period, by_era = (
            _shares(span, histories.rows.indices, likes, (_PERIODS, histories.n_items))
            for span in (period, period // _PERIODS_PER_ERA)
        )
        return cls(edges, by_period, by_era, corpus.sequential)

    def scores(self, histories: Histories) -> dict[str, Array]:
        weights = histories.recent(_DECAY) if self.sequential else histories.chosen

        def popularity(span: Array, table: SparseRows) -> Array:
            query = _shares(histories.user, span, weights, (len(histories), _PERIODS))
            return sparse_product(query, table, histories.n_items)

        period = _periods(self.edges, histories)
        return {
            "popular_then": popularity(period, self.by_period),
            "popular_in_era": popularity(period // _PERIODS_PER_ERA, self.by_era),
        }


def _periods(edges: Array, histories: Histories) -> Array:
    if histories.timestamp is None:
        return np.full(len(histories.user), len(edges), np.int32)
    return np.searchsorted(edges, histories.timestamp, "right").astype(np.int32)


def _shares(rows: Array, columns: Array, weights: Array, shape: tuple[int, int]) -> SparseRows:
    """The weights added up by cell, as shares of their row."""
    cells = rows.astype(np.int64) * shape[1] + columns
    totals = sum_by(cells, shape[0] * shape[1], weights).reshape(shape)
    totals /= totals.sum(axis=1, keepdims=True).clip(1e-9)
    return nonzero_rows(totals)
