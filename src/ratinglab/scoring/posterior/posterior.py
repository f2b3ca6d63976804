"""The sum of terms that `bayes_mf` leaves, which also knows how unsure it is."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ratinglab.arrays import Array, chunks
from ratinglab.data.ratings import Pairs, Ratings
from ratinglab.data.stored import stored
from ratinglab.scoring.posterior.ordinal import Ordinal
from ratinglab.scoring.posterior.residual_neighbours import ResidualNeighbours
from ratinglab.scoring.posterior.variance import PredictiveVariance
from ratinglab.scoring.terms import Terms

_EM_STEPS = 4  # in folding in behind a link; set by hand


@stored("posterior")
@dataclass(frozen=True, eq=False, kw_only=True)
class Posterior(Terms):
    """A score, the sum of the terms and of the residual neighbours, which `link` makes a rating."""

    variance: PredictiveVariance
    half_width: float  # of the 80% interval, in standard deviations
    residual_neighbours: ResidualNeighbours | None = None
    link: Ordinal | None = None  # None: the score is the rating
    # What an unknown user adds to each item's score, and an unknown item to each user's. Both end
    # in a 0, for the codes that they do not cover.
    unknown_user_effect: Array | None = None
    unknown_item_effect: Array | None = None

    def predict(self, pairs: Pairs) -> Array:
        score = self.total(pairs)
        if self.residual_neighbours is not None:
            score += self.residual_neighbours.effect(pairs)
        return self._rating(score, pairs.user, pairs.item)

    def predict_grid(self, users: Array, items: Array) -> Array:
        score = super().predict_grid(users, items)
        if self.residual_neighbours is not None:
            score += self.residual_neighbours.grid(users, items)
        return self._rating(score, users[:, None], items)

    def _rating(self, score: Array, user: Array, item: Array) -> Array:
        _add_where(user < 0, self.unknown_user_effect, item, score)
        _add_where(item < 0, self.unknown_item_effect, user, score)
        if self.link is None:
            return score
        return self.link.expected_rating(score, self.variance.deviation(user, item))

    def interval(self, pairs: Pairs, prediction: Array) -> tuple[Array, Array]:
        half = self.half_width * self.deviation(pairs, prediction)
        return prediction - half, prediction + half

    def deviation(self, pairs: Pairs, prediction: Array) -> Array:
        """How far ratings stray from these predictions, up to a common factor."""
        deviation = self.variance.deviation(pairs.user, pairs.item)
        if self.link is not None:  # near an end of the scale, ratings have less room
            low, high = self.link.levels[[0, -1]]
            room = (prediction - low) * (high - prediction) / (high - low) ** 2
            deviation = deviation * 2 * np.sqrt(room.clip(1e-4))
        return deviation

    def residuals(self, ratings: Ratings) -> Array:
        """What the terms, without the residual neighbours, leave of each rating's score."""
        residuals = np.empty(len(ratings), np.float32)
        for rows in chunks(len(ratings)):
            part = ratings.take(rows)
            total = self.total(part)
            residuals[rows] = self.latent_scores(part, total) - total
        return residuals

    def latent_scores(self, ratings: Ratings, total: Array) -> Array:
        """The expected score behind each rating, where the terms add up to `total`."""
        if self.link is None:
            return ratings.rating
        deviation = self.variance.deviation(ratings.user, ratings.item)
        return self.link.expected_score(ratings.rating, total, deviation)

    def fold_in(self, ratings: Ratings) -> Self | None:
        unknown = replace(ratings, user=np.full_like(ratings.user, -1))
        total = self.total(unknown)
        # Behind a link the scores are latent: take their expectation, fit, and take it again.
        for _ in range(1 if self.link is None else _EM_STEPS):
            scores = self.latent_scores(unknown, total)
            folded = super().fold_in(replace(ratings, rating=scores))
            if folded is None:
                return None
            total = folded.total(ratings)
        assert folded is not None
        residuals = scores - total
        neighbours = self.residual_neighbours
        if neighbours is not None:
            neighbours = neighbours.of_new_users(ratings, residuals)
        # Expected scores lie closer to the fit than real ones, and would understate the noise.
        variance = self.variance.of_new_users(ratings, residuals if self.link is None else None)
        return replace(
            folded, residual_neighbours=neighbours, variance=variance, unknown_item_effect=None
        )


def _add_where(unknown: Array, effect: Array | None, codes: Array, score: Array) -> None:
    """Add `effect[codes]` to `score` where `unknown`. The arrays broadcast."""
    if effect is not None and unknown.any():
        score += unknown * effect.take(np.minimum(codes, len(effect) - 1))
