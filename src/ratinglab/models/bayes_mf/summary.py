"""From the average of a chain to the terms that are saved."""

import numpy as np
import pandas as pd

from ratinglab.arrays import Array, chunks
from ratinglab.data.ratings import Ratings
from ratinglab.models.bayes_mf.average import Average
from ratinglab.models.bayes_mf.chain import USER_SCALES
from ratinglab.models.bayes_mf.paths import as_periods
from ratinglab.models.bayes_mf.side import Side
from ratinglab.scoring.posterior.drift import Drift
from ratinglab.scoring.posterior.posterior import Posterior
from ratinglab.scoring.posterior.variance import NOISE, PredictiveVariance
from ratinglab.scoring.terms import TimeTerm

SAMPLE = 50_000  # ratings that measure a deviation to a fraction of a percent
_GAUSSIAN_HALF_WIDTH = 1.2816  # 80% of a Gaussian lies within this many standard deviations
_COUNTS = 2.0 ** np.arange(12) - 1  # of ratings, for which a new user's variance is tabulated
_CACHED = 1 << 12  # owners whose temporaries fit the processor's cache
_DRIFT_LEFT = 0.5  # the share of a path's variance that ratings leave unexplained; set by hand


def summarise(average: Average) -> Posterior:
    """The posterior mean as a sum of terms, on the scale of the ratings."""
    average.flush()
    chain, ratings = average.chain, average.chain.data.ratings
    unit = ratings.deviation / average.draws
    user_effect = (average.users.effect * unit).astype(np.float32)
    item_effect = (average.items.effect * unit).astype(np.float32)
    time_terms: tuple[TimeTerm, ...] = ()
    if chain.users.paths is not None and chain.items.paths is not None:
        user_drift = chain.users.paths.average(ratings.deviation)
        item_drift = chain.items.paths.average(ratings.deviation)
        user_effect += user_drift.means
        item_effect += item_drift.means
        time_terms = user_drift, as_periods(item_drift)
    return Posterior(
        mean=ratings.mean + average.mean * unit,
        user_effect=user_effect,
        item_effect=item_effect,
        user_factors=average.users.factors[:, : average.used] * unit**0.5,
        item_factors=average.items.factors[:, : average.used] * unit**0.5,
        time_terms=time_terms,
        variance=_predictive_variance(average),
        half_width=_GAUSSIAN_HALF_WIDTH,
        link=chain.link,
    )


def _predictive_variance(average: Average) -> PredictiveVariance:
    users, items = average.chain.users, average.chain.items
    unit = average.chain.data.ratings.deviation**2
    user_noise = average.users.noise_variance / average.draws
    item_noise = average.items.noise_variance / average.draws
    mean_noise = float(user_noise.mean())
    # Each table ends in a row for unknown ids, which have the mean noise and no ratings.
    of_users = _posterior_variance(users, items, np.append(users.counts / user_noise, 0))
    of_items = _posterior_variance(
        items, users, np.append(items.counts / item_noise / mean_noise, 0)
    )
    user_noise, item_noise = np.append(user_noise, mean_noise), np.append(item_noise, 1)
    return PredictiveVariance(
        users=np.column_stack([user_noise, of_users]).astype(np.float32) * unit,
        items=np.column_stack([item_noise, of_items * unit]).astype(np.float32),
        by_count=_posterior_variance(users, items, _COUNTS / mean_noise) * unit,
        noise_shrinkage=2 * users.noise_shape,
    )


def _posterior_variance(side: Side, other: Side, information: Array) -> Array:
    """The variance left in an owner's terms, given the summed precision of its ratings."""
    free = np.flatnonzero(side.prior.free)
    shares = (other.counts / other.counts.sum()).astype(np.float32)
    parts = [shares[part] @ np.square(other.values[part]) for part in chunks(len(shares), _CACHED)]
    mean_squares, variance = np.sum(parts, axis=0)[free], np.empty(len(information))
    for part in chunks(len(information), _CACHED):
        from_ratings = mean_squares[:, None] * information[part].astype(np.float32)
        variance[part] = mean_squares @ (1 / (side.prior.precision[free, None] + from_ratings))
    # With no rating there are no features either, and the whole population is possible.
    population = side.values[:: len(side.values) // SAMPLE + 1].var(axis=0)
    variance[information == 0] = mean_squares @ population[free]
    if side.paths is not None:
        drift = np.square(side.paths.amplitudes).sum(axis=1).mean()
        variance += drift * np.where(information == 0, 1, _DRIFT_LEFT)
    return variance


def evenly_spaced(ratings: Ratings) -> Ratings:
    """At most `SAMPLE` of the ratings."""
    return ratings.take(slice(None, None, len(ratings) // SAMPLE + 1))


def effect_sizes(posterior: Posterior, ratings: Ratings) -> pd.DataFrame:
    """The standard deviation of each term over these ratings."""
    rows = evenly_spaced(ratings)
    terms = posterior.terms(rows)
    sizes = {name: terms[name].std() for name in ("user", "item", "factors")}
    for term in posterior.time_terms:
        assert rows.timestamp is not None
        if isinstance(term, Drift):
            paths = term.paths_at(rows.user, rows.timestamp)
            for name, path in zip(USER_SCALES, paths, strict=True):
                sizes[f"user drift: {name}"] = path.std() * term.unit
        else:
            sizes["item drift"] = term.effect(rows.user, rows.item, rows.timestamp).std()
    for name in ("residual neighbours", "sitting"):
        if name in terms:
            sizes[name] = terms[name].std()
    sizes["noise"] = np.sqrt(posterior.variance.users[rows.user, NOISE].mean())
    return pd.DataFrame({"effect": list(sizes), "deviation": np.array(list(sizes.values()), float)})
