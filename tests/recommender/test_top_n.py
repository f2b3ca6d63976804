from dataclasses import dataclass

import numpy as np
import pytest

from ratinglab.data.sparse_rows import SparseRows
from ratinglab.recommender.top_n import top_n, top_n_in_tiers
from ratinglab.scoring.base import Predictor
from ratinglab.scoring.ranking.base import CatalogueScorer


@dataclass
class Product(Predictor):
    left: np.ndarray
    right: np.ndarray

    def predict(self, pairs):
        return (self.left[pairs.user] * self.right[pairs.item]).sum(axis=1)

    def predict_grid(self, users, items):
        return self.left[users] @ self.right[items].T


class FactoredProduct(Product):
    def grid_factors(self, users, items):
        return self.left[users], self.right[items]


class WholeRows(Product, CatalogueScorer):
    n_items = property(lambda self: len(self.right))
    predict_grid = CatalogueScorer.predict_grid

    def scores(self, users):
        return self.left[users] @ self.right.T


def case(kind, users, items, seed):
    """Small whole factors, so that sums are exact and ties are many. Later items are shorter."""
    random = np.random.default_rng(seed)
    left = random.integers(-3, 4, (users, 3))
    right = random.integers(-9, 10, (items, 3)) // np.linspace(1, 6, items)[:, None]
    left[0] = 0
    had = random.random((users, items)) < random.choice([0, 0.1, 0.999, 1], (users, 1))
    seen = SparseRows.from_counts(had.sum(axis=1), np.nonzero(had)[1].astype(np.uint16))
    return kind(left.astype(np.float32), right.astype(np.float32)), had, seen, random


def by_sorting(predictor, user, had, tiers, n):
    scores, listed = predictor.right @ predictor.left[user], []
    for tier in tiers:
        unseen = tier[~had[tier]]
        listed += unseen[np.argsort(-scores[unseen], kind="stable")][:n].tolist()
    missing = n - len(listed[:n])
    return listed[:n] + [-1] * missing, scores[listed[:n]].tolist() + [-np.inf] * missing


@pytest.mark.parametrize("kind", [Product, FactoredProduct, WholeRows])
@pytest.mark.parametrize(
    ("users", "items", "n"),
    [(1, 1, 1), (3, 7, 10), (40, 256, 5), (40, 700, 300), (60, 9000, 10), (1100, 4200, 3)],
)
def test_lists_are_those_of_a_stable_sort(kind, users, items, n):
    predictor, had, seen, random = case(kind, users, items, seed=items)
    everything, codes = np.arange(items, dtype=np.int32), random.permutation(users)
    shuffled = random.permutation(everything)
    for tiers in (
        [everything],
        [shuffled[: items // 2]],
        np.split(shuffled, [0, 2, items // 2 + 2]),
    ):
        best, scores = top_n_in_tiers(predictor, codes, seen, tiers, n)
        expected = [by_sorting(predictor, codes[row], had[row], tiers, n) for row in range(users)]
        assert list(zip(best.tolist(), scores.tolist(), strict=True)) == expected


def test_whole_scores_in_a_grid_that_cannot_be_written_to():
    class Counts(Product):
        def predict_grid(self, users, items):
            return np.broadcast_to(items % 100, (len(users), len(items)))

    seen = SparseRows.from_counts(np.array([1, 0]), np.array([99]))
    best, _ = top_n(Counts(None, None), np.arange(2), seen, np.arange(256), 3)
    assert best.tolist() == [[199, 98, 198], [99, 199, 98]]
