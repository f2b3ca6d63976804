"""Surprise's four k-NN estimators, by user or by item, run by Surprise or by our kernel."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.ratings import Pairs, Ratings
from ratinglab.data.splits import Holdout, Split
from ratinglab.errors import RatinglabError
from ratinglab.memory import free_memory, require_memory
from ratinglab.models.base import FitLog, Model
from ratinglab.models.needs import SURPRISE_BYTES_PER_RATING
from ratinglab.scoring.neighbours import Neighbours, group_ratings
from ratinglab.scoring.stars import Stars
from ratinglab.scoring.surprise_baseline import fit_baseline
from ratinglab.settings.keys import Between, Space, key

_ESTIMATORS = {
    "basic": "KNNBasic",
    "means": "KNNWithMeans",
    "zscore": "KNNWithZScore",
    "baseline": "KNNBaseline",
}
_MATRICES = {"msd": 3, "cosine": 5, "pearson": 7, "pearson_baseline": 5}  # that Surprise holds
# `auto` takes Surprise within two seconds, at about 50 ns a step, and half a gigabyte.
_SURPRISE_STEPS, _SURPRISE_BYTES = 4e7, 5e8
_STEPS_PER_RATING = 50  # the rough cost of handing Surprise a rating, in such steps
_NATIVE_STEPS_PER_HOUR = 1.5e12  # co-ratings that one core of the kernel adds up
_MOST_HOURS = 1  # of one core, that `auto` spends on the hold-outs
_NATIVE_BYTES_PER_RATING = 60  # the ratings, their compared values both ways round, temporaries


class _Knn(Model):
    by_user: ClassVar[bool]
    imports = ("ratinglab.kernels.neighbour_lists",)

    variant: Literal["basic", "means", "zscore", "baseline"] = key(
        "baseline", "How the neighbours' ratings are standardised"
    )
    similarity: Literal["msd", "cosine", "pearson", "pearson_baseline"] = key(
        "pearson_baseline", "The similarity, as Surprise defines it"
    )
    k: int = key(
        40,
        "The most neighbours that vote",
        search=Between(10, 200, log=True),
        ge=1,
        le=10**9,
    )
    min_k: int = key(1, "With fewer neighbours than this, none votes", ge=1, le=10**9)
    min_support: int = key(
        1,
        "With fewer ratings in common than this, the similarity is 0",
        search=Between(1, 20, log=True),
        ge=1,
        le=10**9,
    )
    shrinkage: float = key(
        100.0,
        "Scales pearson_baseline by (n - 1) / (n - 1 + shrinkage), with n ratings in common",
        search=Between(10.0, 2000.0, log=True),
        ge=0,
        le=1e9,
    )
    engine: Literal["auto", "surprise", "native"] = key(
        "auto", "Who computes; auto is Surprise while that is quick and small. Same predictions"
    )

    def search_space(self) -> dict[str, Space]:
        space = super().search_space()
        if self.similarity != "pearson_baseline":
            space.pop("shrinkage", None)
        return space

    def check(self, ratings: Ratings) -> None:
        if self.min_k > self.k and "k" in self.model_fields_set:
            raise RatinglabError(f"min_k={self.min_k} is above k={self.k}: nobody would vote")
        if self.engine == "surprise":
            what = f"{self.name} with engine=surprise"
            require_memory(self._surprise_bytes(ratings), what, "use engine=native")
        require_memory(_NATIVE_BYTES_PER_RATING * len(ratings), self.name, "use mf")

    def check_time(self, split: Split) -> None:
        if self.engine != "auto":
            return
        hours = sum(self._scoring_steps(split.train, held) for held in split.holdouts.values())
        hours /= _NATIVE_STEPS_PER_HOUR
        if hours > _MOST_HOURS:
            side, count = "users" if self.by_user else "items", len(self._counts(split.train)[0])
            raise RatinglabError(
                f"{self.name} would compare {count:,} {side} with each other for about {hours:.1f} "
                "hours of one core: use mf, or engine=native to run it anyway"
            )

    def imports_for(self, train: Ratings) -> tuple[str, ...]:
        return (*self.imports, "surprise") if self._engine(train) == "surprise" else self.imports

    def fit(self, train: Ratings, log: FitLog) -> Neighbours:
        self.check(train)
        stars = Stars.of(*train.scale)
        starred = replace(train, rating=stars.from_ratings(train.rating))
        fitted = Neighbours(
            by_user=self.by_user,
            variant=self.variant,
            measure=self.similarity,
            k=self.k,
            min_k=self.min_k,
            min_support=self.min_support,
            shrinkage=self.shrinkage,
            stars=stars,
            rated=group_ratings(starred, by_user=not self.by_user),
            baseline=fit_baseline(starred, self.variant, self.similarity),
        )
        fitted.runtime.threads = self.threads
        if self._engine(train) == "surprise":
            fitted.runtime.surprise = self._fit_surprise(train, starred.rating)
        log.chosen["engine"] = "surprise" if fitted.runtime.surprise else "native"
        return fitted

    def _engine(self, train: Ratings) -> str:
        if self.engine != "auto":
            return self.engine
        cells = len(self._counts(train)[0]) ** 2
        steps = self._co_ratings(train) + cells + _STEPS_PER_RATING * len(train)
        fits = self._surprise_bytes(train) <= min(_SURPRISE_BYTES, free_memory())
        return "surprise" if steps <= _SURPRISE_STEPS and fits else "native"

    def _co_ratings(self, train: Ratings) -> float:
        """The steps of all rows of similarities."""
        return float(np.square(self._counts(train)[1], dtype=np.float64).sum())

    def _scoring_steps(self, train: Ratings, held: Holdout) -> float:
        """Each user or item in the hold-out needs its row of similarities."""
        asking = np.count_nonzero(self._counts(held.ratings)[0])
        return self._co_ratings(train) * int(asking) / len(self._counts(train)[0])

    def _counts(self, ratings: Ratings) -> tuple[Array, Array]:
        """The counts of the side that is compared, and of the other."""
        if self.by_user:
            return ratings.user_counts, ratings.item_counts
        return ratings.item_counts, ratings.user_counts

    def _surprise_bytes(self, ratings: Ratings) -> int:
        matrices = 8 * _MATRICES[self.similarity] * len(self._counts(ratings)[0]) ** 2
        return matrices + SURPRISE_BYTES_PER_RATING * len(ratings)

    def _fit_surprise(self, train: Ratings, stars: Array) -> Callable[[Pairs], Array] | None:
        import surprise

        from ratinglab.models import surprise_data

        options = {
            "name": self.similarity,
            "user_based": self.by_user,
            "min_support": self.min_support,
            "shrinkage": self.shrinkage,
        }
        estimator = getattr(surprise, _ESTIMATORS[self.variant])
        algorithm = estimator(self.k, self.min_k, sim_options=options, verbose=False)
        try:
            algorithm.fit(surprise_data.Trainset(train, stars))
        except ZeroDivisionError:  # where all shared ratings equal their baselines
            if self.engine == "auto":
                return None
            raise RatinglabError(
                f"Surprise's {self.similarity} divides by zero on {train.name}: use engine=native"
            ) from None
        return partial(surprise_data.predict, algorithm)


class KnnUser(_Knn):
    """Nearest neighbours among users.

    prediction = c_u + s_u * sum(sim(u, v) * (r_vi - c_v) / s_v) / sum(sim(u, v))

    The sums run over the k users v most like u who rated the item, if sim(u, v) > 0. The centre c
    is 0 (basic), the user's mean (means, zscore) or mu + b_u + b_i (baseline). The scale s is
    the user's standard deviation (zscore) or 1. Without neighbours the prediction is c_u, or mu
    (basic). A rating scale unlike 1-5 is mapped onto 1-5 and back.
    """

    name = "knn_user"
    by_user = True


class KnnItem(_Knn):
    """Nearest neighbours among items.

    prediction = c_i + s_i * sum(sim(i, j) * (r_uj - c_j) / s_j) / sum(sim(i, j))

    The sums run over the k items j most like i that the user rated, if sim(i, j) > 0. The centre
    c and the scale s are as in `knn_user`, with items in the place of users.
    """

    name = "knn_item"
    by_user = False
