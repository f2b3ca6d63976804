"""Two steps on the graph of users and items: from an item, by its users, to their other items."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.stored import stored
from ratinglab.linalg.item_ridge import Interactions
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.item_matrix import ItemMatrix
from ratinglab.scoring.ranking.signals.base import (
    Corpus,
    Signal,
    damped,
    expected_histories,
    relative,
)

_NEIGHBOURS = 200


@stored("graph_signal")
@dataclass(frozen=True, eq=False)
class Graph(Signal):
    """Co-occurrence, divided by the user's degree and the roots of both items' degrees."""

    weights: ItemMatrix
    rarity: Array

    @classmethod
    def fit(cls, corpus: Corpus) -> Self:
        histories = corpus.histories
        edges = histories.positive(histories.chosen * histories.rows.counts[histories.user] ** -0.5)
        rarity, items = damped(histories.item_counts, 0.5), np.arange(histories.n_items)
        columns, values = Interactions(edges, len(items)).nearest(
            items, _NEIGHBOURS, rarity, corpus.threads
        )
        return cls(ItemMatrix.of_largest(columns, values * rarity[:, None]), rarity)

    def scores(self, histories: Histories) -> dict[str, Array]:
        rare = histories.chosen * self.rarity[histories.rows.indices]
        return {
            "graph": self.weights.scores(histories, histories.chosen),
            "graph_rare": self.weights.scores(histories, rare),
        }

    def candidate_features(self, histories: Histories, candidates: Array) -> dict[str, Array]:
        expected = expected_histories(histories, candidates)
        further = self.weights.scores(expected, expected.preference)
        return {"graph_further": relative(further, candidates)}
