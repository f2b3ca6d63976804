import numpy as np

from ratinglab.data.ratings import Pairs
from ratinglab.scoring.posterior.residual_neighbours import ItemNeighbours, ResidualNeighbours
from tests.synthetic import make_ratings


def test_pairs_and_grid_equal_a_dense_product():
    ratings, random = make_ratings(users=300, items=30, density=0.3), np.random.default_rng(0)
    ratings = ratings.take(random.permutation(len(ratings)))
    residuals = random.integers(-100, 100, len(ratings)) / 32
    nearest = ItemNeighbours(
        random.integers(30, size=(30, 4), dtype=np.uint8), random.random((30, 4), "f")
    )
    term = ResidualNeighbours.of(nearest, ratings, residuals, 1 / 32)

    dense = np.zeros((301, 30))  # the last row is the unknown user's
    dense[ratings.user, ratings.item] = residuals
    expected = np.pad((dense[:, nearest.items] * nearest.weights).sum(axis=2), [(0, 0), (0, 2)])
    users, items = np.arange(-1, 300, dtype=np.int32), np.arange(-1, 31, dtype=np.int32)
    pairs = Pairs(random.choice(users, 20_000), random.choice(items, 20_000))
    np.testing.assert_allclose(term.effect(pairs), expected[pairs.user, pairs.item], atol=1e-5)
    np.testing.assert_allclose(term.grid(users, items), expected[users][:, items], atol=1e-5)
