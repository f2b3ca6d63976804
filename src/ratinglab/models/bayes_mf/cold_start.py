"""What a fit learns for users and items that it has not seen."""

from dataclasses import replace

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.ratings import Ratings
from ratinglab.models.bayes_mf.attributes import AttributeFeatures, fit_attribute_weights
from ratinglab.models.bayes_mf.chain import ChainData
from ratinglab.models.bayes_mf.features import Embedding
from ratinglab.scoring.factor_arrays import effect_and_factors
from ratinglab.scoring.fold_in import Ridge
from ratinglab.scoring.posterior.posterior import Posterior
from ratinglab.scoring.posterior.unknown_ids import with_unknown_effects
from ratinglab.scoring.posterior.variance import NOISE, PredictiveVariance
from ratinglab.scoring.side_information import AttributeWeights, FactWeights

# All set by hand.
_INFLATION = 2.0  # of a new user's prior variance: users vary more than their posterior means do
_JITTER = 0.02  # of each column's mean square: keeps that prior invertible with few users
_IMPLICIT_SHRINKAGE = 40  # users, in the regression on what they rated
_FACT_SHRINKAGE = 10  # items, in the regression on genres and decades
_MAX_FACTS = 256  # the commonest


def with_cold_start(
    posterior: Posterior, data: ChainData, random: np.random.Generator
) -> Posterior:
    """The posterior, able to fold in new users, and to score new items and unknown ids."""
    ratings = data.ratings
    users = np.column_stack(effect_and_factors(posterior.user_effect, posterior.user_factors))
    items = np.column_stack(effect_and_factors(posterior.item_effect, posterior.item_factors))
    # Attributes come first, and the other regressions take what they leave.
    of_users, users = _take_out(data.user_attributes, users, ratings.user_counts, random)
    of_items, items = _take_out(data.item_attributes, items, ratings.item_counts, random)
    prior = _new_user_prior(users, ratings, data.user_embedding, posterior.variance)
    new_items = _fact_weights(items, ratings)
    if of_items is not None:
        no_facts = FactWeights((), np.zeros((0, items.shape[1]), np.float32))
        new_items = replace(new_items or no_facts, attributes=of_items)
    posterior = replace(
        posterior, new_users=replace(prior, attributes=of_users), new_items=new_items
    )
    return with_unknown_effects(posterior, ratings)


def _take_out(
    features: AttributeFeatures | None, rows: Array, counts: Array, random: np.random.Generator
) -> tuple[AttributeWeights | None, Array]:
    """The regression of the rows on any attributes, and what it leaves of them."""
    if features is None:
        return None, rows
    found = fit_attribute_weights(features, rows, counts, random)
    return found, (rows - features.matrix @ found.weights - found.intercept).astype(np.float32)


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
    return Ridge(
        prior_mean=mean - embedding.offset @ slopes,
        penalty=variance.typical_noise * np.linalg.inv(covariance),
        item_weight=1 / variance.items[:-1, NOISE],
        implicit=(embedding.loadings @ slopes).astype(np.float32),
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
