"""What everybody chose at the times when the user was choosing."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ratinglab.arrays import Array, sum_by
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.item_matrix import sparse_product, summed_rows
from ratinglab.scoring.ranking.signals.base import Signal

_DECAY = 0.7


@stored("period_signal")
@dataclass(frozen=True, eq=False)
class PeriodPopularity(Signal):
    """Each item's share of the preferences in periods that hold equally many rows.

    A history without timestamps is taken to be from the last period.
    """

    name: str
    edges: Array  # the time at which each period but the first starts
    shares: SparseRows  # periods x items
    sequential: bool

    @classmethod
    def of(cls, histories: Histories, name: str, periods: int, sequential: bool) -> Self:
        assert histories.timestamp is not None
        times = np.sort(histories.timestamp)
        edges = times[np.arange(1, periods) * len(times) // periods]
        period = np.searchsorted(edges, histories.timestamp, "right").astype(np.int32)
        likes = histories.preference.clip(0)
        shares = likes / sum_by(period, periods, likes).clip(1)[period]
        table = summed_rows(period, histories.rows.indices, shares, (periods, histories.n_items))
        return cls(name, edges, table, sequential)

    def update(self, histories: Histories) -> Self:
        return self.of(histories, self.name, len(self.shares), self.sequential)

    def scores(self, histories: Histories) -> dict[str, Array]:
        period = np.full(len(histories.user), len(self.edges), np.int32)
        if histories.timestamp is not None:
            period[:] = np.searchsorted(self.edges, histories.timestamp, "right")
        weights = histories.recent(_DECAY) if self.sequential else histories.chosen
        weights = (
            weights / sum_by(histories.user, len(histories), weights).clip(1e-9)[histories.user]
        )
        query = summed_rows(histories.user, period, weights, (len(histories), len(self.shares)))
        return {self.name: sparse_product(query, self.shares, histories.n_items)}
