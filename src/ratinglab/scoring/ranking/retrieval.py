"""The first stage of `ranker`: a fixed sum of signals picks candidates, and describes them."""

from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.ratings import Ratings
from ratinglab.data.stored import stored
from ratinglab.linalg.item_ridge import BATCH_BYTES
from ratinglab.scoring.ranking.features import Features, ItemStatistics
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.signals.base import Corpus, Signal
from ratinglab.scoring.ranking.signals.factors import factor_rank

S = TypeVar("S", bound=Signal)

USERS_AT_ONCE = 64  # fills the vector instructions, while every signal's scores stay small

# Each signal is first divided by its spread for the user. These weights only have to bring the
# right items among the candidates, which they did on inner cuts of nine data sets.
SIMPLE_SUM = {
    "ease": 1.0,
    "ease_sharp": 0.3,
    "factors": 0.3,
    "graph_rare": 0.3,
    "similar_users": 0.3,
    "sessions": 0.3,
    "sessions_recent": 0.5,
    "context": 0.5,
    "context_short": 0.5,
    "after_some": 0.5,
    "next_to_few": 0.4,
    "popular_then": 0.3,
}
# These have a scale of their own, on which attributes that tell nothing stay near 0.
_UNSCALED = {"content": 1.0, "demographics": 0.5}
_POPULARITY = 0.01  # enough to order the items that no signal reaches
_TINY = np.float32(1e-12)
# While the signals are fitted. The sessions' windows are the peak, measured at 120 a row.
_ROW_BYTES, _ITEM_BYTES, _USER_FACTOR_BYTES = 140, 30_000, 8


def retrieval_bytes(ratings: Ratings) -> int:
    """The memory that fitting the signals takes."""
    users, items = len(ratings.users), len(ratings.items)
    factors = _USER_FACTOR_BYTES * users * factor_rank(items)
    return _ROW_BYTES * len(ratings) + _ITEM_BYTES * items + factors + BATCH_BYTES


@dataclass(frozen=True, eq=False)
class Shortlist:
    """What the first stage finds for a few users."""

    simple_sum: Array  # users x items; a user's own items are at their lowest
    candidates: Array  # users x candidates, the best first
    unseen: Array  # for each candidate; false only where the user has had nearly all items
    features: Features


@stored("retrieval")
@dataclass(frozen=True, eq=False)
class Retrieval:
    """The fitted signals and the items' statistics."""

    signals: tuple[Signal, ...]
    statistics: ItemStatistics
    n_candidates: int

    def update(self, corpus: Corpus) -> Self:
        """This stage for a corpus that has grown."""
        signals = tuple(signal.update(corpus) for signal in self.signals)
        return replace(self, signals=signals, statistics=ItemStatistics.of(corpus.histories))

    def signal(self, kind: type[S]) -> S | None:
        """The signal of this kind, if the data allowed one."""
        return next((signal for signal in self.signals if isinstance(signal, kind)), None)

    def shortlist(self, histories: Histories) -> Shortlist:
        """Each history's candidates, from the whole catalogue."""
        from ratinglab.kernels.ranker import add_scaled, unseen_spread

        rows = histories.rows
        scores = {k: v for signal in self.signals for k, v in signal.scores(histories).items()}
        total = np.tile(_POPULARITY * self.statistics.columns["count"], (len(rows), 1))
        spreads = {}
        for name, matrix in scores.items():
            spreads[name] = unseen_spread(matrix, rows.indptr, rows.indices) + _TINY
            if name in SIMPLE_SUM:
                add_scaled(matrix, SIMPLE_SUM[name] / spreads[name], total)
            elif name in _UNSCALED:
                total += _UNSCALED[name] * matrix
        total[histories.user, rows.indices] = total.min(axis=1)[histories.user] - 1
        candidates = _largest(total, min(self.n_candidates, histories.n_items))

        cells = candidates + histories.n_items * np.arange(len(rows))[:, None]
        raw = {f"{name}_raw": matrix.take(cells) for name, matrix in scores.items()}
        # The inverse hyperbolic sine is a logarithm that takes zero and negative scores as well.
        smooth = {"simple_sum": np.arcsinh(total.take(cells))} | {
            name: np.arcsinh(raw[f"{name}_raw"] / spreads[name][:, None]) for name in scores
        }
        for signal in self.signals:
            smooth |= signal.candidate_features(histories, candidates)
        described = self.statistics.features(histories, candidates)
        features = Features(smooth | described.smooth, raw | described.other)
        unseen = np.arange(candidates.shape[1]) < (histories.n_items - rows.counts)[:, None]
        return Shortlist(total, candidates, unseen, features)


def _largest(scores: Array, count: int) -> Array:
    """The columns of each row's largest scores, the best first."""
    columns = np.argpartition(scores, -count, axis=1)[:, -count:]
    order = np.lexsort((columns, -np.take_along_axis(scores, columns, axis=1)))
    return np.take_along_axis(columns, order, axis=1)
