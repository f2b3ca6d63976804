"""The sum of terms that `bayes_mf` leaves, which also knows how unsure it is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from ratinglab.arrays import Array, chunks, look_up
from ratinglab.data.attributes import Attributes
from ratinglab.data.ratings import Pairs, Ratings
from ratinglab.data.stored import stored
from ratinglab.scoring.factor_arrays import effect_and_factors, padded
from ratinglab.scoring.fold_in import Ridge, design_rows
from ratinglab.scoring.posterior.ordinal import Ordinal
from ratinglab.scoring.posterior.residual_neighbours import ResidualNeighbours
from ratinglab.scoring.posterior.sittings import Sittings
from ratinglab.scoring.posterior.variance import PredictiveVariance
from ratinglab.scoring.terms import Terms

_EM_STEPS = 4  # in folding in behind a link; set by hand
# Behind a link, leaving out each of n ratings costs n^2. Past this n it would take over a twentieth
# of a second, so the other ratings keep their latent scores.
_LONG_HISTORY = 400


@stored("posterior")
@dataclass(frozen=True, eq=False, kw_only=True)
class Posterior(Terms):
    """The terms and the residual neighbours add up to a score, which `link` makes a rating.

    The user's other ratings of the same sitting then move that a little.
    """

    variance: PredictiveVariance
    half_width: float  # of the 80% interval, in standard deviations
    residual_neighbours: ResidualNeighbours | None = None
    link: Ordinal | None = None  # None: the score is the rating
    # What an unknown user adds to each item's score, and an unknown item to each user's. Both end
    # in a 0, for the codes that they do not cover.
    unknown_user_effect: Array | None = None
    unknown_item_effect: Array | None = None
    # Marks the users who have only attributes, which add to what an unknown user gets.
    without_ratings: Array | None = None
    sittings: Sittings | None = None

    def predict(self, pairs: Pairs) -> Array:
        terms = self._score_terms(pairs)
        prediction = self._rating(reduce(np.add, terms.values()), pairs.user, pairs.item)
        moved: Array = prediction + self._sitting(pairs, prediction, terms)
        return moved

    def terms(self, pairs: Pairs) -> dict[str, Array]:
        terms = self._score_terms(pairs)
        score = reduce(np.add, terms.values())
        prediction = self._rating(score, pairs.user, pairs.item)
        if self.sittings is not None:
            terms["sitting"] = self._sitting(pairs, prediction, terms)
        if self.link is not None:
            terms["link"] = prediction - score
        return terms

    def predict_grid(self, users: Array, items: Array) -> Array:
        score = super().predict_grid(users, items)
        if self.residual_neighbours is not None:
            score += self.residual_neighbours.grid(users, items)
        for _, effect in self._unknown_effects(users[:, None], items):
            score += effect
        return self._rating(score, users[:, None], items)

    def without_users(self) -> Self:
        return replace(super().without_users(), sittings=None)

    def _score_terms(self, pairs: Pairs) -> dict[str, Array]:
        terms = super().terms(pairs)
        for name, effect in self._unknown_effects(pairs.user, pairs.item):
            terms[name] = terms.get(name, 0) + effect
        if self.residual_neighbours is not None:
            terms["residual neighbours"] = self.residual_neighbours.effect(pairs)
        return terms

    def _rating(self, score: Array, user: Array, item: Array) -> Array:
        if self.link is None:
            return score
        return self.link.expected_rating(score, self.variance.deviation(user, item))

    def _sitting(self, pairs: Pairs, prediction: Array, terms: dict[str, Array]) -> Array:
        if self.sittings is None or pairs.timestamp is None:
            return np.zeros(len(pairs))
        deviation = self.variance.deviation(pairs.user, pairs.item)
        features = self.sittings.features(pairs, prediction, deviation, terms["time"])
        effect: Array = features @ self.sittings.coefficients
        return effect

    def _unknown_effects(self, user: Array, item: Array) -> Iterator[tuple[str, Array]]:
        """What stands in for the user's and the item's term where unknown. The codes broadcast."""
        unknown_user, unknown_item = user < 0, item < 0
        if self.without_ratings is not None:
            unknown_user = unknown_user | look_up(self.without_ratings, user)
        if self.unknown_user_effect is not None and unknown_user.any():
            yield "user", unknown_user * _or_last(self.unknown_user_effect, item)
        if self.unknown_item_effect is not None and unknown_item.any():
            yield "item", unknown_item * _or_last(self.unknown_item_effect, user)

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

    @property
    def user_prior(self) -> Ridge:
        """The prior of a new user's row."""
        assert isinstance(self.new_users, Ridge)
        return self.new_users

    def fold_in(self, ratings: Ratings) -> Self:
        scores, folded = self._fold_in_scores(ratings)
        residuals = scores - folded.total(ratings)
        neighbours = self.residual_neighbours
        if neighbours is not None:
            neighbours = neighbours.of_new_users(ratings, residuals)
        # Expected scores lie closer to the fit than real ones, and would understate the noise.
        variance = self.variance.of_new_users(ratings, residuals if self.link is None else None)
        folded = replace(
            folded, residual_neighbours=neighbours, variance=variance, unknown_item_effect=None
        )
        attributes = self.user_prior.attributes
        if attributes is None:
            return folded
        # Users without rows are scored as `with_users` scores them.
        without = ratings.user_counts == 0
        users = ratings.users.take(np.flatnonzero(without))
        rows = attributes.rows((ratings.user_attributes or Attributes(users, {})).of(users))
        effect, factors = effect_and_factors(folded.user_effect, folded.user_factors)
        effect[without], factors[without] = rows[:, 0], rows[:, 1:]
        return replace(folded, without_ratings=without)

    def _fold_in_scores(self, ratings: Ratings) -> tuple[Array, Self]:
        """The scores behind the ratings, and the terms that are fitted to them."""
        unknown = replace(ratings, user=np.full_like(ratings.user, -1))
        # Behind a link the scores are latent: take their expectation, fit, and take it again.
        fitted, pairs = self, unknown
        for _ in range(self._em_steps):
            scores = self.latent_scores(unknown, fitted.total(pairs))
            fitted, pairs = super().fold_in(replace(ratings, rating=scores)) or self, ratings
        return scores, fitted

    @property
    def _em_steps(self) -> int:
        return 1 if self.link is None else _EM_STEPS

    def _predict_without_each(self, history: Ratings, items: Array) -> Array:
        # `fold_in`, for all the shorter histories at once: each has a row in these matrices.
        assert self.item_factors is not None
        rest, design = self.without_users(), design_rows(self.item_factors, history.item)
        fixed = rest.total(history)
        unknown = replace(history, user=np.full_like(history.user, -1))
        long = len(history) > _LONG_HISTORY
        scores = self._fold_in_scores(history)[0] if long else self.latent_scores(unknown, fixed)
        rows = self.user_prior.leave_one_out(history, scores - fixed, self.item_factors)
        for _ in range(0 if long else self._em_steps - 1):
            scores = self.latent_scores(unknown, fixed + rows @ design.T)
            rows = self.user_prior.leave_one_out(history, scores - fixed, self.item_factors)
        score = rest.total(Pairs(np.full_like(items, -1), items))
        score = score + rows @ design_rows(self.item_factors, items).T
        if self.residual_neighbours is not None:
            weights = self.residual_neighbours.weights_on(history.item, items)
            near = np.flatnonzero(weights.any(axis=1))
            residuals = scores[..., near] - fixed[near] - rows @ design[near].T
            residuals[near, np.arange(len(near))] = 0  # the rating that is left out
            score += self.residual_neighbours.effect_of(residuals, weights[near])
        if self.link is None:
            return np.asarray(score)
        variance = self.variance.of_new_users(history.take(slice(1, None)), None)
        return self.link.expected_rating(score, variance.deviation(history.user[:1], items))

    def with_users(self, new: Attributes) -> Self | None:
        if self.user_prior.attributes is None:
            return None
        rows = self.user_prior.attributes.rows(new)
        effect, factors = effect_and_factors(self.user_effect, self.user_factors)
        n_users = len(effect) + len(rows)
        without = (
            np.zeros(len(effect), bool) if self.without_ratings is None else self.without_ratings
        )
        return replace(
            self,
            user_effect=np.concatenate([effect, rows[:, 0]], dtype=effect.dtype),
            user_factors=np.concatenate([factors, rows[:, 1:]], dtype=factors.dtype),
            variance=self.variance.padded(n_users, len(self.variance.items) - 1),
            without_ratings=padded(without, n_users, True),
        )

    def update(self, ratings: Ratings, new: Array) -> "Posterior":
        from ratinglab.scoring.posterior.update import update_posterior
        from ratinglab.scoring.update import one_blas_thread

        with one_blas_thread():
            return update_posterior(self, ratings, new)


def _or_last(table: Array, codes: Array) -> Array:
    """`table[codes]`, with the last entry for a code beyond it."""
    found: Array = table.take(np.minimum(codes, len(table) - 1))
    return found
