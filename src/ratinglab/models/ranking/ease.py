"""EASE: a ridge regression of each item on the others (Steck, 2019)."""

import numpy as np
import pandas as pd

from ratinglab.data.ratings import Ratings
from ratinglab.linalg.item_ridge import BATCH_BYTES
from ratinglab.memory import require_memory
from ratinglab.models.base import FitLog, RankingModel, trials_key
from ratinglab.models.ranking.labels import item_labels
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.item_regression import Form, ItemRegression, choose_form
from ratinglab.scoring.ranking.item_weights import ItemWeights
from ratinglab.settings.keys import Between, key

_LISTED = 15  # items in the logged table


class Ease(RankingModel):
    """score = x_u B, where x_u holds the user's preferences and B is a matrix of item weights

    B minimises sum_u w_u |x_u - x_u B|^2 + sum_i ridge_i |B_i|^2 with diag(B) = 0, where a user
    with n rows has w_u proportional to n^-user_discount, and ridge_i = regularization +
    popularity_regularization sum_u w_u x_ui^2. Preferences are those of `popular`. Dislikes are
    left out of the fit, and count against an item's neighbours in a list.

    B is exact if it fits in max_weights, as a matrix or as one factor per user. Otherwise each item
    is regressed on its nearest neighbours by cosine.
    """

    name = "ease"
    imports = ("ratinglab.kernels.item_weights", "scipy.linalg", "scipy.sparse")

    trials: int = trials_key(10)
    regularization: float = key(
        200.0, "Penalty on the weights", search=Between(10.0, 2000.0, log=True), gt=0, le=1e9
    )
    popularity_regularization: float = key(
        1.0,
        "Further penalty on an item's weights, per row of the item",
        search=Between(0.1, 4.0, log=True),
        ge=0.001,  # keeps the matrix that is inverted far from singular, at any size
        le=1e6,
    )
    user_discount: float = key(
        0.5, "A user with n rows weighs n^-user_discount", search=Between(0.0, 1.0), ge=0, le=2
    )
    max_weights: int = key(
        40_000_000, "The most numbers, of 4 bytes each, that exact weights may take", ge=0
    )
    neighbours: int = key(100, "Weights per item, where they are not exact", ge=1, le=2000)

    def check(self, ratings: Ratings) -> None:
        users, items = len(ratings.users), len(ratings.items)
        weights = {
            "dense": 4 * items**2,
            "factored": 4 * users * (items + 3 * users),
            "sparse": BATCH_BYTES + 40 * items * self.neighbours,
        }
        needed = 60 * len(ratings) + weights[self._form(ratings)]
        require_memory(needed, "ease", "lower max_weights or neighbours")

    def fit(self, train: Ratings, log: FitLog) -> ItemWeights:
        histories = Histories.of(train)
        regression = ItemRegression(
            self.regularization, self.popularity_regularization, self.user_discount, self.neighbours
        )
        log.chosen["weights"] = form = self._form(train)
        weights = regression.fit(histories, histories.preference, form, self.threads)
        predictor = ItemWeights.of(histories, weights)
        log.tables["strongest_weights"] = _strongest_weights(train, predictor)
        return predictor

    def _form(self, ratings: Ratings) -> Form:
        return choose_form(len(ratings.users), len(ratings.items), self.max_weights)


def _strongest_weights(train: Ratings, predictor: ItemWeights) -> pd.DataFrame:
    """For each of the most popular items, the item whose score it raises most."""
    popular = np.argsort(-predictor.prior, kind="stable")[:_LISTED]
    rows = predictor.weights.rows(popular, predictor.n_items)
    return pd.DataFrame(
        {
            "item": item_labels(train, popular),
            "raises": item_labels(train, rows.argmax(axis=1)),
            "weight": rows.max(axis=1),
        }
    )
