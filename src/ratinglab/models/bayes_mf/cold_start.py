"""What a fit learns for users and items that it has not seen."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ratinglab.arrays import CHUNK, Array, sum_by
from ratinglab.data.ratings import Ratings
from ratinglab.models.bayes_mf.chain import ChainData
from ratinglab.models.bayes_mf.features import Embedding
from ratinglab.scoring.fold_in import Ridge
from ratinglab.scoring.posterior.posterior import Posterior
from ratinglab.scoring.posterior.variance import NOISE, POSTERIOR, PredictiveVariance
from ratinglab.scoring.terms import FactWeights

# All set by hand.
_INFLATION = 2.0  # of a new user's prior variance: users vary more than their posterior means do
_JITTER = 0.02  # of each column's mean square: keeps that prior invertible with few users
_IMPLICIT_SHRINKAGE = 40  # users, in the regression on what they rated
_UNKNOWN_SHRINKAGE = 20  # ratings, in the effect of an unknown user or item
_FACT_SHRINKAGE = 10  # items, in the regression on genres and decades
_MAX_FACTS = 256  # the commonest


def with_cold_start(posterior: Posterior, data: ChainData) -> Posterior:
    """The posterior, able to fold in new users, and to score new items and unknown ids."""
    ratings = data.ratings
    users = _rows(posterior.user_effect, posterior.user_factors)
    items = _rows(posterior.item_effect, posterior.item_factors)
    sample = ratings.take(slice(None, None, len(ratings) // CHUNK + 1))
    unknown_user_effect, unknown_item_effect = _unknown_effects(posterior, sample)
    return replace(
        posterior,
        new_users=_new_user_prior(users, ratings, data.user_embedding, posterior.variance),
        new_items=_fact_weights(items, ratings),
        unknown_user_effect=unknown_user_effect,
        unknown_item_effect=unknown_item_effect,
    )


def _rows(effect: Array | None, factors: Array | None) -> Array:
    assert effect is not None and factors is not None
    return np.column_stack([effect, factors])


def _new_user_prior(
    users: Array, ratings: Ratings, embedding: Embedding, variance: PredictiveVariance
) -> Ridge:
    """The prior of a user's row: a regression of the fitted rows on what each user rated."""
    # The embedding's columns are orthogonal, so each has a regression of its own.
    scores = embedding.scores
    squares = np.einsum("ij,ij->j", scores, scores, dtype=np.float64)
    shrunk = squares + _IMPLICIT_SHRINKAGE * squares.sum() / len(users)
    slopes = scores.T @ users / shrunk[:, None]
    mean = users.mean(axis=0, dtype=np.float64)
    errors = users - mean.astype(np.float32) - scores @ slopes.astype(np.float32)
    errors *= np.sqrt(ratings.user_counts / len(ratings))[:, None]
    user_noise = variance.users[-1, NOISE]
    covariance = _INFLATION * (errors.T @ errors).astype(np.float64)
    covariance += np.diag(_JITTER * np.square(users).mean(axis=0) + 1e-9 * user_noise)
    noise = user_noise + variance.items[:-1, POSTERIOR].mean() + variance.by_count[-1]
    return Ridge(
        prior_mean=mean - embedding.offset @ slopes,
        penalty=noise * np.linalg.inv(covariance),
        item_weight=1 / variance.items[:-1, NOISE],
        implicit=(embedding.loadings @ slopes).astype(np.float32),
    )


def _unknown_effects(posterior: Posterior, ratings: Ratings) -> tuple[Array, Array]:
    """People choose what they rate, so an item's unknown rater resembles its known ones."""
    total, unknown = posterior.total(ratings), np.full_like(ratings.user, -1)
    weight = np.ones(len(ratings))
    if ratings.timestamp is not None:  # and the later ones most
        weight = 2 * pd.Series(ratings.timestamp).rank(pct=True).to_numpy()

    def mean_loss(masked: Ratings, codes: Array, length: int) -> Array:
        sums = sum_by(codes, length, (total - posterior.total(masked)) * weight)
        means = sums / (sum_by(codes, length, weight) + _UNKNOWN_SHRINKAGE)
        return np.append(means, 0).astype(np.float32)

    return (
        mean_loss(replace(ratings, user=unknown), ratings.item, len(ratings.items)),
        mean_loss(replace(ratings, item=unknown), ratings.user, len(ratings.users)),
    )


def _fact_weights(items: Array, ratings: Ratings) -> FactWeights | None:
    """A ridge regression of the items' rows on their genres and decades."""
    names = ratings.facts.fact_names("genre", "decade") if ratings.catalogue else []
    if not names:
        return None
    design = ratings.facts.indicators(names)
    common = np.sort(np.argsort(-design.sum(axis=0))[:_MAX_FACTS])
    design = design[:, common]
    weighted = design.T * np.sqrt(ratings.item_counts / ratings.item_counts.mean())
    gram = (weighted @ design).toarray() + _FACT_SHRINKAGE * np.eye(len(common))
    weights = np.linalg.solve(gram, weighted @ items).astype(np.float32)
    return FactWeights(tuple(names[column] for column in common), weights)
