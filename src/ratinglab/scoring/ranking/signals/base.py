"""What a signal is, and what it is fitted with."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.scoring.ranking.feature_rows import FeatureRows
from ratinglab.scoring.ranking.histories import Histories

_EXPECTED = 5 / (5 + np.arange(50, dtype=np.float32))  # the weight of each of the best candidates


@dataclass(frozen=True, eq=False)
class Corpus:
    """What signals are fitted on, and how."""

    histories: Histories
    item_features: FeatureRows | None
    user_features: FeatureRows | None
    sequential: bool  # lists are for what comes next, and not for gaps anywhere in a history
    seed: int
    threads: int


class Signal(ABC):
    """One view of what goes with a history. It gives a few named scores."""

    @classmethod
    @abstractmethod
    def fit(cls, corpus: Corpus) -> Self:
        """The signal of this corpus."""

    @abstractmethod
    def scores(self, histories: Histories) -> dict[str, Array]:
        """New float32 users x items matrices. A row never depends on the other histories."""

    def candidate_features(self, histories: Histories, candidates: Array) -> dict[str, Array]:
        """Further users x candidates matrices, which would cost too much for all items."""
        return {}

    def update(self, corpus: Corpus) -> Self:
        """This signal for a corpus that has grown. Most are quick enough to fit again."""
        return self.fit(corpus)


def damped(counts: Array, power: float) -> Array:
    """counts^-power, as if each item had a few more rows: a rare item's weight stays bounded."""
    return ((counts + 3.0) ** -power).astype(np.float32)


def sample_of(histories: Histories, entries: int) -> Histories:
    """All histories, or evenly spaced ones that hold about this many entries."""
    share = entries / len(histories.rows.indices)
    if share >= 1:
        return histories
    count = int(np.ceil(share * len(histories)))
    return histories.take(np.linspace(0, len(histories) - 1, count).astype(np.int32))


def expected_histories(histories: Histories, candidates: Array) -> Histories:
    """The best candidates as if they had been chosen. Scoring them reaches one step further."""
    best = candidates[:, : len(_EXPECTED)].astype(np.int32)
    weights = np.tile(_EXPECTED[: best.shape[1]], len(best))
    rows = SparseRows(np.arange(len(best) + 1) * best.shape[1], best.ravel(), weights)
    return Histories(rows, histories.scale, histories.n_items)


def relative(scores: Array, candidates: Array) -> Array:
    """The candidates' scores, on a logarithmic scale that is the same for every user."""
    picked = np.take_along_axis(scores, candidates, axis=1)
    scaled: Array = np.arcsinh(picked / np.abs(picked).mean(axis=1, keepdims=True).clip(1e-12))
    return scaled
