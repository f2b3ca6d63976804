"""From the average of a chain to the terms that are saved."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ratinglab.arrays import CHUNK, Array, sum_by
from ratinglab.data.ratings import Ratings
from ratinglab.models.bayes_mf.average import Average
from ratinglab.models.bayes_mf.chain import USER_SCALES
from ratinglab.models.bayes_mf.features import Embedding
from ratinglab.models.bayes_mf.paths import as_periods
from ratinglab.models.bayes_mf.side import Side
from ratinglab.scoring.fold_in import Ridge
from ratinglab.scoring.posterior.drift import Drift
from ratinglab.scoring.posterior.posterior import Posterior, Spread
from ratinglab.scoring.terms import FactWeights, TimeTerm

_GAUSSIAN_REACH = 1.2816  # 80% of a Gaussian lies within this many standard deviations
_UNSHRINK = 2.0  # users vary more than their posterior means do
_SLOPE_RIDGE = 40  # users' worth of shrinkage in the prior of a new user
_FEW_RATERS = 20  # ratings' worth of shrinkage in `_stranger_effects`
_FACTS = 256  # the commonest, that score a new item


def summarise(average: Average) -> Posterior:
    """The posterior mean as a sum of terms, on the scale of the ratings."""
    average.settle()
    chain, ratings = average.chain, average.chain.layout.ratings
    unit = ratings.deviation / average.draws
    user_effect, item_effect = ((effect * unit).astype(np.float32) for effect in average.effects)
    user_factors, item_factors = (factors * unit**0.5 for factors in average.factors)
    drifts: list[TimeTerm] = []
    if chain.users.paths is not None and chain.items.paths is not None:
        users, items = (p.drift(ratings.deviation) for p in (chain.users.paths, chain.items.paths))
        user_effect += users.usual
        item_effect += items.usual
        drifts = [users, as_periods(items)]
    return Posterior(
        ratings.mean + average.mean * unit,
        user_effect,
        item_effect,
        user_factors,
        item_factors,
        tuple(drifts),
        spread=_spread(average),
        reach=_GAUSSIAN_REACH,
        link=chain.link,
    )


def _spread(average: Average) -> Spread:
    chain, square = average.chain, average.chain.layout.ratings.deviation**2
    users, items = chain.users, chain.items
    of_users, of_items = (noise / average.draws for noise in average.noises)
    level = float(of_users.mean())
    curve = _doubt(users, items, (2.0 ** np.arange(12) - 1) / level)
    user_doubt = _doubt(users, items, np.append(users.counts / of_users, 0))
    item_doubt = _doubt(items, users, np.append(items.counts / of_items / level, 0))
    return Spread(
        np.column_stack([np.append(of_users, level), user_doubt]).astype(np.float32) * square,
        np.column_stack([np.append(of_items, 1), item_doubt * square]).astype(np.float32),
        curve * square,
        2 * users.noise_shape,
    )


def _doubt(side: Side, other: Side, evidence: Array) -> Array:
    """The variance left in an owner's terms, given the summed precision of its ratings."""
    free = np.flatnonzero(side.prior.precision)
    sizes = np.einsum("i,ij,ij->j", other.counts / other.counts.sum(), other.values, other.values)
    doubt = np.zeros(len(evidence))
    for size, precision in zip(sizes[free], side.prior.precision[free], strict=True):
        doubt += size / (precision + evidence * size)
    # With no rating there are no features either, and the whole population is possible.
    doubt[evidence == 0] = sizes[free] @ side.values.var(axis=0)[free]
    if side.paths is not None:
        wander = np.square(side.paths.amplitude).sum(axis=0).mean()
        doubt += wander * np.where(evidence == 0, 1, 0.5)
    return doubt


def with_newcomers(terms: Posterior, ratings: Ratings, embedding: Embedding) -> Posterior:
    """The terms, able to fold in new users and to score new items from their facts."""
    users = _rows(terms.user_effect, terms.user_factors)
    # The embedding's columns are orthogonal, so each has a regression of its own.
    scores = embedding.scores
    sizes = np.einsum("ij,ij->j", scores, scores, dtype=np.float64)
    slopes = scores.T @ users / (sizes + _SLOPE_RIDGE * sizes.sum() / len(users))[:, None]
    mean = users.mean(axis=0, dtype=np.float64)
    errors = users - mean.astype(np.float32) - scores @ slopes.astype(np.float32)
    errors *= np.sqrt(ratings.user_counts / len(ratings))[:, None]
    variances = _UNSHRINK * (errors.T @ errors).astype(np.float64)
    # A little more in each direction keeps this invertible with fewer users than factors.
    variances += np.diag(0.02 * np.square(users).mean(axis=0) + 1e-9 * terms.spread.users[-1, 0])
    noise = (
        terms.spread.users[-1, 0] + terms.spread.items[:-1, 1].mean() + terms.spread.doubt_curve[-1]
    )
    implicit = (embedding.loadings @ slopes).astype(np.float32)
    new_users = Ridge(
        mean - embedding.offset @ slopes,
        noise * np.linalg.inv(variances),
        1 / terms.spread.items[:-1, 0],
        implicit,
    )
    return replace(
        terms,
        new_users=new_users,
        new_items=_fact_weights(terms, ratings),
        strangers=_stranger_effects(
            terms, ratings.take(slice(None, None, len(ratings) // CHUNK + 1))
        ),
    )


def _rows(effect: Array | None, factors: Array | None) -> Array:
    assert effect is not None and factors is not None
    return np.column_stack([effect, factors])


def _stranger_effects(terms: Posterior, rows: Ratings) -> tuple[Array, Array]:
    """People choose what they rate, so an item's unknown rater resembles its known ones."""
    total, nobody = terms.total(rows), np.full_like(rows.user, -1)
    weight = np.ones(len(rows))
    if rows.timestamp is not None:  # and the later ones most
        weight = 2 * pd.Series(rows.timestamp).rank(pct=True).to_numpy()
    effects = []
    for unknown, codes, ids in (
        (replace(rows, user=nobody), rows.item, rows.items),
        (replace(rows, item=nobody), rows.user, rows.users),
    ):
        lost = total - terms.total(unknown)
        sums, mass = (sum_by(codes, len(ids), values) for values in (lost * weight, weight))
        effects.append(np.append(sums / (mass + _FEW_RATERS), 0).astype(np.float32))
    return effects[0], effects[1]


def _fact_weights(terms: Posterior, ratings: Ratings) -> FactWeights | None:
    names = ratings.facts.fact_names("genre", "decade") if ratings.catalogue else []
    if not names:
        return None
    design = ratings.facts.indicators(names)
    common = np.sort(np.argsort(-design.sum(axis=0))[:_FACTS])
    design, items = design[:, common], _rows(terms.item_effect, terms.item_factors)
    weighted = design.T * np.sqrt(ratings.item_counts / ratings.item_counts.mean())
    gram = (weighted @ design).toarray() + 10 * np.eye(len(common))
    weights = np.linalg.solve(gram, weighted @ items).astype(np.float32)
    return FactWeights(tuple(names[column] for column in common), weights)


def effect_sizes(terms: Posterior, rows: Ratings) -> pd.DataFrame:
    """The standard deviation of each term over these ratings."""
    nothing = Posterior(0.0, spread=terms.spread, reach=terms.reach)
    parts = {
        "user": replace(nothing, user_effect=terms.user_effect),
        "item": replace(nothing, item_effect=terms.item_effect),
        "factors": replace(
            nothing, user_factors=terms.user_factors, item_factors=terms.item_factors
        ),
    }
    for term in terms.time_terms:
        if isinstance(term, Drift):
            for name, scale, values in zip(USER_SCALES, term.scales, term.values, strict=True):
                alone = replace(term, scales=(scale,), values=values[None], usual=0 * term.usual)
                parts[f"user drift: {name}"] = replace(nothing, time_terms=(alone,))
        else:
            parts["item drift"] = replace(nothing, time_terms=(term,))
    if terms.kindred is not None:
        parts["kindred items"] = replace(nothing, kindred=terms.kindred)
    sizes = {name: part.predict(rows).std() for name, part in parts.items()}
    sizes["noise"] = np.sqrt(terms.spread.users[rows.user, 0].mean())
    return pd.DataFrame({"effect": list(sizes), "deviation": np.array(list(sizes.values()), float)})
