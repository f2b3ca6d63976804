"""Adding new rows to a sum of terms, without a retrain."""

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.ratings import Ratings
from ratinglab.scoring.factor_arrays import effect_and_factors, padded
from ratinglab.scoring.fold_in import Ridge

if TYPE_CHECKING:
    from ratinglab.scoring.terms import Terms

T = TypeVar("T", bound="Terms")

_NOISE = 0.8  # in deviations of the ratings: about what these models leave on MovieLens


def one_blas_thread() -> AbstractContextManager[object]:
    """An update solves thousands of small systems, on which threads mostly wait for each other."""
    from threadpoolctl import threadpool_limits

    limit: AbstractContextManager[object] = threadpool_limits(1, "blas")
    return limit


def update_terms(terms: T, ratings: Ratings, new: Array) -> T:
    """The users of the new rows are folded in again, and then their items move."""
    terms = with_new_ids(terms, ratings)
    terms = _fold_in_again(terms, ratings.take(has_new_rows(ratings.user, new)))
    added = ratings.take(new)
    innovations = added.rating - terms.total(added)
    if terms.item_effect is not None or terms.item_factors is not None:
        return move_items(terms, ratings, new, innovations, _NOISE * ratings.deviation)
    return replace(terms, mean=terms.mean + float(innovations.sum()) / len(ratings))


def with_new_ids(terms: T, ratings: Ratings) -> T:
    """Copies of the terms with a row for each new id: what its facts say of an item, or zeros."""
    n_users, n_items = len(ratings.users), len(ratings.items)
    if terms.item_effect is not None and ratings.catalogue is not None:
        new_items = ratings.items.take(np.arange(len(terms.item_effect), n_items))
        terms = terms.with_items(ratings.catalogue.of(new_items)) or terms

    def pad(array: Array | None, length: int) -> Array | None:
        return None if array is None else padded(array, length)

    return replace(
        terms,
        user_effect=pad(terms.user_effect, n_users),
        item_effect=pad(terms.item_effect, n_items),
        user_factors=pad(terms.user_factors, n_users),
        item_factors=pad(terms.item_factors, n_items),
    )


def move_items(terms: T, ratings: Ratings, new: Array, innovations: Array, noise: float) -> T:
    """Move the items by a ridge regression of the new rows' `innovations` on their users.

    The old rows take part with an innovation of 0, so an item moves less the more it has of them.
    """
    effect, factors = effect_and_factors(terms.item_effect, terms.item_factors)
    targets = np.zeros(len(ratings))
    targets[new] = innovations
    rows = has_new_rows(ratings.item, new)
    swapped = replace(
        ratings, user=ratings.item, item=ratings.user, users=ratings.items, items=ratings.users
    )
    user_factors = terms.user_factors
    if user_factors is None or not factors.size:
        user_factors = np.zeros((len(ratings.users), 0))
    ridge = Ridge.from_population(effect, factors[:, : user_factors.shape[1]], noise)
    no_change = np.zeros((len(effect), len(ridge.prior_mean)))
    change = ridge.posterior_means(swapped.take(rows), targets[rows], user_factors, no_change)
    terms = replace(terms, item_effect=effect + change[:, 0])
    if not user_factors.size:
        return terms
    return replace(terms, item_factors=(factors + change[:, 1:]).astype(factors.dtype))


def has_new_rows(codes: Array, new: Array) -> Array:
    """For each row, whether its user or item, whose code this is, has a new row."""
    touched = np.zeros(codes.max() + 1, bool)
    touched[codes[new]] = True
    return touched.take(codes)


def _fold_in_again(terms: T, histories: Ratings) -> T:
    folded = terms.fold_in(histories)
    if folded is None:
        return terms
    touched = histories.user_counts > 0
    effect, factors = effect_and_factors(terms.user_effect, terms.user_factors)
    new_effect, new_factors = effect_and_factors(folded.user_effect, folded.user_factors)
    terms = replace(terms, user_effect=np.where(touched, new_effect, effect))
    if not new_factors.size:
        return terms
    return replace(terms, user_factors=np.where(touched[:, None], new_factors, factors))
