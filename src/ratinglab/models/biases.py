"""Movie, user and month effects, each the mean of what the ones before it leave."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from ratinglab.arrays import Array, chunks, sum_by
from ratinglab.data.months import Months
from ratinglab.data.ratings import Ratings
from ratinglab.models.base import FitLog, Model
from ratinglab.models.needs import need_timestamps
from ratinglab.scoring.fold_in import Ridge
from ratinglab.scoring.terms import Periods, Terms
from ratinglab.settings.keys import Between, key

_BINS = 40  # of the logged histograms


class Effects(Model):
    """A model that starts from movie and user effects."""

    shrinkage: float = key(
        0.0,
        "Added to each effect's count of ratings, which shrinks it; 0 gives the plain means",
        search=Between(0.3, 30.0, log=True),
        ge=0,
        le=1e9,
    )


class Biases(Effects):
    """Movie and user effects.

    prediction = mu + b_i + b_u
    b_i = sum(r - mu) / (n_i + shrinkage), over the movie's ratings
    b_u = sum(r - mu - b_i) / (n_u + shrinkage), over the user's ratings
    """

    name = "biases"

    effects: Literal["movie", "movie_user"] = key("movie_user", "The effects to fit")

    def fit(self, train: Ratings, log: FitLog) -> Terms:
        terms, _ = fit_effects(train, self.shrinkage, users=self.effects == "movie_user")
        log.tables["effects"] = _histograms(movie=terms.item_effect, user=terms.user_effect)
        return terms


class TimeBias(Effects):
    """Movie, user and month effects.

    prediction = mu + b_i + b_u + b_t, with b_i and b_u as in `biases`
    b_t = sum(r - mu - b_i - b_u) / (n_t + shrinkage), over the month's ratings

    A rating's month is the nearest first of a month, in UTC. A month without training ratings
    has no effect.
    """

    name = "time_bias"

    def check(self, ratings: Ratings) -> None:
        need_timestamps(self.name, ratings)

    def fit(self, train: Ratings, log: FitLog) -> Terms:
        timestamps = need_timestamps(self.name, train)
        months = Months.covering(timestamps)
        terms, residual = fit_effects(train, self.shrinkage)
        month = months.codes(timestamps)
        counts = sum_by(month, len(months.names))
        effect = _subtract_means(residual, month, counts, self.shrinkage)
        seen = counts > 0
        log.tables["effects"] = _histograms(
            movie=terms.item_effect, user=terms.user_effect, month=effect[seen]
        )
        log.tables["month_effects"] = pd.DataFrame(
            {"month": months.names.astype(str), "ratings": counts, "effect": effect}
        )[seen]
        return replace(terms, time_terms=(Periods(months.edges, np.pad(effect, 1)),))


def fit_effects(train: Ratings, shrinkage: float, *, users: bool = True) -> tuple[Terms, Array]:
    """The mean with movie and user effects, and what they leave of each rating."""
    residual = train.rating - np.float32(train.mean)
    terms = Terms(
        train.mean, item_effect=_subtract_means(residual, train.item, train.item_counts, shrinkage)
    )
    if users:
        effect = _subtract_means(residual, train.user, train.user_counts, shrinkage)
        terms = replace(terms, user_effect=effect, new_users=Ridge.shrunken_mean(shrinkage))
    return terms, residual


def _subtract_means(residual: Array, codes: Array, counts: Array, shrinkage: float) -> Array:
    """Each group's shrunken mean, which is subtracted from `residual` in place."""
    effect: Array = sum_by(codes, len(counts), residual) / np.maximum(counts + shrinkage, 1)
    for rows in chunks(len(codes)):
        residual[rows] -= effect.take(codes[rows])
    return effect


def _histograms(**effects: Array | None) -> pd.DataFrame:
    tables = []
    for name, values in effects.items():
        if values is not None:
            counts, ends = np.histogram(values.round(12), _BINS)
            columns = {"effect": name, "low": ends[:-1], "high": ends[1:], "count": counts}
            tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)
