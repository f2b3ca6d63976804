"""Adding new rows to a posterior, as a Kalman filter would.

In a linear Gaussian model, new rows move the posterior mean by what the same model fits to their
innovations (each score less its prediction), with an innovation of 0 on every old row. So what the
sampler found stays, and updates chain. The users move first, with the items fixed; then the items.
"""

from dataclasses import replace

import numpy as np

from ratinglab.arrays import CHUNK, Array, order_in_time
from ratinglab.data.ratings import Ratings
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.scoring.factor_arrays import effect_and_factors, padded
from ratinglab.scoring.fold_in import Ridge
from ratinglab.scoring.posterior.drift import Drift
from ratinglab.scoring.posterior.posterior import Posterior
from ratinglab.scoring.posterior.smoother import Smoother
from ratinglab.scoring.posterior.timelines import group_into_knots
from ratinglab.scoring.posterior.unknown_ids import with_unknown_effects
from ratinglab.scoring.posterior.variance import POSTERIOR
from ratinglab.scoring.terms import Terms
from ratinglab.scoring.update import has_new_rows, move_items, with_new_ids

# Of backfitting between a user's paths and factors. On early cuts of MovieLens 1M, a second round
# added 3% to the gain, and two more 1%.
_ROUNDS = 3
_FIXED = 1e12  # a penalty that keeps a coefficient at its prior mean


def update_posterior(posterior: Posterior, ratings: Ratings, new: Array) -> Posterior:
    """See `Predictor.update`."""
    if not posterior.time_terms:
        ratings = replace(ratings, timestamp=None)
    posterior = _with_new_ids(posterior, ratings)
    theirs = has_new_rows(ratings.user, new)
    histories, is_new = ratings.take(theirs), new[theirs]
    batch = (np.cumsum(histories.user_counts) // CHUNK)[histories.user]  # bounds the memory
    for number in np.unique(batch):
        rows = batch == number
        posterior = _move_users(posterior, histories.take(rows), is_new[rows])
    innovations = posterior.residuals(ratings.take(new))
    noise = np.sqrt(posterior.variance.typical_noise)
    posterior = move_items(posterior, ratings, new, innovations, noise)
    posterior = _with_residuals(posterior, histories, is_new)
    if posterior.sittings is not None:
        posterior = replace(posterior, sittings=posterior.sittings.renewed(histories))
    return with_unknown_effects(_with_item_variances(posterior, ratings, new), ratings)


def _with_new_ids(posterior: Posterior, ratings: Ratings) -> Posterior:
    n_users, n_items = len(ratings.users), len(ratings.items)
    prior, neighbours = posterior.user_prior, posterior.residual_neighbours
    assert prior.item_weight is not None and prior.implicit is not None
    return replace(
        with_new_ids(posterior, ratings),
        new_users=replace(
            prior,
            item_weight=padded(prior.item_weight, n_items, 1),
            implicit=padded(prior.implicit, n_items),
        ),
        variance=posterior.variance.padded(n_users, n_items),
        residual_neighbours=None if neighbours is None else neighbours.padded(n_items),
    )


def _move_users(posterior: Posterior, histories: Ratings, new: Array) -> Posterior:
    """Move the effects, factors and paths of the users of `histories`, which has all their rows."""
    drift = next((term for term in posterior.time_terms if isinstance(term, Drift)), None)
    if drift is None or histories.timestamp is None:
        drift, times = None, np.zeros(len(histories), np.int64)
    else:
        times = histories.timestamp
    order = order_in_time(histories.user, times)
    histories, new = histories.take(order), new[order]
    users = np.flatnonzero(histories.user_counts)
    by_user = SparseRows.from_counts(histories.user_counts[users], times[order])

    # Whoever has no old rows starts from nothing, even if the new rows replaced some.
    kept = histories.take(~new).user_counts > 0
    kept |= histories.user_counts == 0
    effect, factors = effect_and_factors(posterior.user_effect, posterior.user_factors)
    effect, factors = effect * kept, factors * kept[:, None]
    posterior = replace(posterior, user_effect=effect, user_factors=factors)

    change, knots, paths = _user_changes(posterior, drift, histories, new, by_user)
    effect[users] += change[:, 0]
    factors[users] += change[:, 1:]
    if drift is None:
        return posterior
    moved = drift.moved(users, knots, paths, len(effect))
    effect += moved.means - padded(drift.means, len(effect))  # an effect includes the paths' mean
    time_terms = tuple(moved if term is drift else term for term in posterior.time_terms)
    return replace(posterior, time_terms=time_terms)


def _user_changes(
    posterior: Posterior, drift: Drift | None, histories: Ratings, new: Array, times: SparseRows
) -> tuple[Array, SparseRows, Array]:
    """For the users who have ratings: the change of their rows, their knots, and of their paths."""
    prior, noise = posterior.user_prior, posterior.variance.typical_noise
    assert prior.item_weight is not None and posterior.item_factors is not None
    added = histories.take(new)
    predicted = posterior.total(added)
    users = histories.users.take(np.flatnonzero(histories.user_counts))
    histories = replace(histories, user=times.rows, users=users)
    # What a user has rated sets their prior mean, so that moves too.
    old = histories.take(~new)
    shift = prior.prior_means(histories) - prior.prior_means(old) * (old.user_counts > 0)[:, None]

    # A slow path is much like an effect, and backfitting would take long to tell the two apart.
    # So the effect is fitted with the paths, as one that never changes.
    scales, amplitudes = [np.inf], [np.sqrt(noise / prior.penalty[0, 0])]
    if drift is not None:
        scales, amplitudes = [*scales, *drift.scales], [*amplitudes, *drift.amplitudes]
    knots, rows_by_knot = group_into_knots(times)
    weight = prior.item_weight[histories.item] / noise
    smoother = Smoother(knots, np.add.reduceat(weight, rows_by_knot[:-1]), scales, amplitudes)
    factors_alone = _with_fixed_effect(prior)

    def fitted_by(rows: Array) -> Array:
        factors = rows[:, 1:].astype(np.float32)
        return Terms(0.0, rows[:, 0], None, factors, posterior.item_factors).total(histories)

    innovation, by_paths = np.zeros(len(histories)), np.zeros(len(histories))
    by_row = fitted_by(shift)
    for _ in range(_ROUNDS):
        # Behind a link, the expected scores move with the fit.
        scores = posterior.latent_scores(added, predicted + (by_row + by_paths)[new])
        innovation[new] = scores - predicted
        paths = smoother(np.add.reduceat(weight * (innovation - by_row), rows_by_knot[:-1]))
        by_paths = paths.sum(axis=1).repeat(np.diff(rows_by_knot))
        change = factors_alone.posterior_means(
            histories, innovation - by_paths, posterior.item_factors, shift
        )
        by_row = fitted_by(change)
    change[:, 0] += paths[knots.indptr[:-1], 0]
    return change, knots, paths[:, 1:]


def _with_fixed_effect(prior: Ridge) -> Ridge:
    penalty = prior.penalty.copy()
    penalty[0, 0] *= _FIXED
    return replace(prior, penalty=penalty)


def _with_residuals(posterior: Posterior, histories: Ratings, new: Array) -> Posterior:
    """Renew what rests on these users' residuals: the residual neighbours, and their variance."""
    residuals, variance = posterior.residuals(histories), posterior.variance
    users = np.flatnonzero(histories.user_counts)
    estimate = variance.of_new_users(histories, residuals if posterior.link is None else None).users
    # The sampler's own estimate is the better one until a user's rows have doubled.
    doubled = users[2 * histories.take(new).user_counts[users] >= histories.user_counts[users]]
    of_users = variance.users.copy()
    of_users[doubled] = estimate[doubled]
    of_users[users, POSTERIOR] = np.minimum(of_users, estimate)[users, POSTERIOR]
    neighbours = posterior.residual_neighbours
    return replace(
        posterior,
        variance=replace(variance, users=of_users),
        residual_neighbours=neighbours and neighbours.renewed(histories, residuals),
    )


def _with_item_variances(posterior: Posterior, ratings: Ratings, new: Array) -> Posterior:
    """An item with new rows is as well known as those that had as many before."""
    old_counts, items = ratings.take(~new).item_counts, posterior.variance.items.copy()
    counts, group = np.unique(np.append(old_counts, 0), return_inverse=True)
    by_count = np.bincount(group, items[:, POSTERIOR]) / np.bincount(group)
    touched = np.flatnonzero(ratings.item_counts > old_counts)
    expected = np.interp(ratings.item_counts[touched], counts, by_count)
    items[touched, POSTERIOR] = np.minimum(items[touched, POSTERIOR], expected)
    return replace(posterior, variance=replace(posterior.variance, items=items))
