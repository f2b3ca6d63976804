"""Surprise's factorizations, fitted by Surprise and kept as a sum of terms."""

from collections.abc import Callable
from itertools import count
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from ratinglab.data.ratings import Ratings
from ratinglab.data.splits import Split
from ratinglab.errors import RatinglabError
from ratinglab.memory import require_memory
from ratinglab.models.base import FitLog, Model, trials_key
from ratinglab.models.needs import SURPRISE_BYTES_PER_RATING
from ratinglab.scoring.fold_in import Ridge
from ratinglab.scoring.stars import Stars
from ratinglab.scoring.terms import Terms
from ratinglab.settings.keys import Between, Space, key

# The noise assumed in folding in, as a share of the ratings' standard deviation. It is low for SGD,
# whose fitted users vary less than real ones, and so make too tight a prior.
_NOISE = {"svd": 0.6, "svdpp": 0.6, "nmf": 0.9}
_HUGE = 1e6  # a factor that only divergence gives
_MOST_SEARCHED = 40_000_000  # ratings, on which the default search takes about an hour

# Where Surprise's defaults and our search ranges differ from those of `svd`.
_DEFAULTS: dict[str, dict[str, float]] = {
    "svdpp": {"factors": 20, "learning_rate": 0.007},
    "nmf": {"factors": 15, "epochs": 50, "regularization": 0.06},
}
_SPACES: dict[str, dict[str, Space]] = {
    # An epoch of SVD++ costs the squares of the users' counts, so its trials stay small.
    "svdpp": {"factors": Between(4, 20, log=True), "epochs": Between(5, 20)},
    "nmf": {"factors": Between(5, 60, log=True), "epochs": Between(30, 100, step=2)},
}


class Svd(Model):
    """Surprise's SVD, SVD++ or NMF, fitted by Surprise.

    svd:    prediction = mu + b_u + b_i + q_i . p_u
    svdpp:  prediction = mu + b_u + b_i + q_i . (p_u + sum(y_j) / sqrt(n_u)), over the user's items
    nmf:    prediction = q_i . p_u, with no negative factor; mu if an id is unknown

    Without a search, the settings are Surprise's defaults for the algorithm. A scale unlike 1-5
    is mapped onto 1-5 and back.
    """

    name = "svd"
    imports = ("surprise",)
    capacity_keys = ("factors", "epochs", "learning_rate")
    penalty_keys = ("regularization",)

    algorithm: Literal["svd", "svdpp", "nmf"] = key(
        "svd", "Surprise's algorithm; svdpp takes over ten times as long as svd"
    )
    factors: int = key(
        100,
        "Factors; unsearched, svdpp takes 20 and nmf 15",
        search=Between(20, 160, log=True),
        ge=1,
        le=10_000,
    )
    epochs: int = key(
        20,
        "Passes over the ratings; unsearched, nmf takes 50",
        search=Between(20, 50),
        ge=1,
        le=100_000,
    )
    learning_rate: float = key(
        0.005,
        "SGD's step, which nmf lacks; unsearched, svdpp takes 0.007",
        search=Between(0.004, 0.03, log=True),
        gt=0,
        le=10,
    )
    regularization: float = key(
        0.02,
        "L2 penalty; unsearched, nmf takes 0.06",
        search=Between(0.02, 0.25, log=True),
        ge=0,
        le=1000,
    )
    trials: int = trials_key(20)

    @model_validator(mode="wrap")
    @classmethod
    def _with_defaults(cls, given: dict[str, Any], validate: Callable[[Any], Self]) -> Self:
        """Fill in the algorithm's own defaults. They count as unset, so a search may vary them."""
        model = validate(_DEFAULTS.get(str(given.get("algorithm")), {}) | given)
        model.model_fields_set.intersection_update(given)
        return model

    def search_space(self) -> dict[str, Space]:
        space, own = super().search_space(), _SPACES.get(self.algorithm, {})
        if self.algorithm == "nmf":
            space.pop("learning_rate", None)
        return {name: (own | self.ranges).get(name, usual) for name, usual in space.items()}

    def check(self, ratings: Ratings) -> None:
        factors = 32 * self.factors * (len(ratings.users) + len(ratings.items))
        needed = SURPRISE_BYTES_PER_RATING * len(ratings) + factors
        require_memory(needed, f"svd, in Surprise, with factors={self.factors}", "use mf")

    def check_time(self, split: Split) -> None:
        searches_by_default = "trials" not in self.model_fields_set and self.search_space()
        if searches_by_default and len(split.train) > _MOST_SEARCHED:
            raise RatinglabError(
                f"svd would search for hours on {len(split.train):,} ratings, as Surprise uses one "
                "core: use mf, or set trials to run it anyway"
            )

    def fit(self, train: Ratings, log: FitLog) -> Terms:
        from ratinglab.models.surprise_data import Trainset

        self.check(train)
        stars, epochs = Stars.of(*train.scale), count(1)
        data = Trainset(
            train,
            stars.from_ratings(train.rating),
            after_epoch=lambda: log.step(next(epochs), self.epochs),
        )
        fitted = self._algorithm().fit(data)
        if not all(np.abs(part).max() < _HUGE for part in (fitted.pu, fitted.qi)):
            raise RatinglabError(f"svd diverged at learning_rate={self.learning_rate:g}: lower it")
        return self._as_terms(fitted, train, stars)

    def _algorithm(self) -> Any:
        import surprise

        shared = {"n_factors": self.factors, "n_epochs": self.epochs, "random_state": self.seed}
        if self.algorithm == "nmf":
            return surprise.NMF(reg_pu=self.regularization, reg_qi=self.regularization, **shared)
        sgd = {"lr_all": self.learning_rate, "reg_all": self.regularization, **shared}
        if self.algorithm == "svdpp":
            return surprise.SVDpp(cache_ratings=True, **sgd)
        return surprise.SVD(**sgd)

    def _as_terms(self, fitted: Any, train: Ratings, stars: Stars) -> Terms:
        from ratinglab.models.surprise_data import inner_ids

        users, items = inner_ids(train.user), inner_ids(train.item)
        mean, of_users, of_items = fitted.trainset.mean, fitted.pu[users], fitted.qi[items]
        if self.algorithm == "svdpp":
            rated = train.matrix(np.ones(len(train)))
            of_users += rated @ fitted.yj[items] / np.sqrt(train.user_counts)[:, None]
        if self.algorithm == "nmf":
            # One more factor takes the mean back out wherever both ids are known.
            of_users = np.column_stack([of_users, np.ones(len(users))])
            of_items = np.column_stack([of_items, np.full(len(items), -mean)])
        user_effect, item_effect = stars.unit * fitted.bu[users], stars.unit * fitted.bi[items]
        user_factors, noise = stars.unit * of_users, _NOISE[self.algorithm] * train.deviation
        return Terms(
            mean=float(stars.to_ratings(mean)),
            user_effect=user_effect,
            item_effect=item_effect,
            user_factors=user_factors.astype(np.float32),
            item_factors=of_items.astype(np.float32),
            new_users=Ridge.from_population(user_effect, user_factors, noise),
        )
