"""The form that most models end in: a sum of looked-up effects and a product of factors."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ratinglab.arrays import Array, chunks, look_up
from ratinglab.data.catalogue import Catalogue
from ratinglab.data.ratings import NO_TIME, Pairs, Ratings
from ratinglab.data.stored import stored
from ratinglab.scoring.base import Predictor
from ratinglab.scoring.factor_arrays import CACHED_FLOATS, cosines, effect_and_factors
from ratinglab.scoring.fold_in import FoldIn, Ridge, design_rows
from ratinglab.scoring.side_information import FactWeights
from ratinglab.scoring.update import one_blas_thread, update_terms

# In the default fold-in, the noise's variance as a multiple of that of the users' terms. Of 1,
# 2 and 4, it did best overall for biases, mf and both SVDs on inner cuts of MovieLens 100K and 1M.
_NOISE_RATIO = 2.0


class TimeTerm(ABC):
    """An effect that depends on when a rating is given."""

    @abstractmethod
    def effect(self, user: Array, item: Array, timestamp: Array) -> Array:
        """The effect on each pair; 0 for an id or a time that it does not know."""

    def for_new_users(self) -> "TimeTerm | None":
        """What still applies when the user codes mean other people."""
        return self


@stored("periods")
@dataclass(frozen=True, eq=False)
class Periods(TimeTerm):
    """One effect for everybody per period. `values[j]` holds from `edges[j - 1]` to `edges[j]`."""

    edges: Array
    values: Array  # one more than edges: the first and the last period are open-ended

    def effect(self, user: Array, item: Array, timestamp: Array) -> Array:
        return self.values.take(np.searchsorted(self.edges, timestamp, side="right"))


@stored("terms")
@dataclass(frozen=True, eq=False)
class Terms(Predictor):
    """mean + user_effect[u] + item_effect[i] + user_factors[u] . item_factors[i] + time terms.

    A term that is None, or whose user, item or time is unknown, adds nothing.
    """

    mean: float
    user_effect: Array | None = None
    item_effect: Array | None = None
    user_factors: Array | None = None
    item_factors: Array | None = None
    time_terms: tuple[TimeTerm, ...] = ()
    new_users: FoldIn | None = None  # by default, a ridge regression: they resemble the others
    new_items: FactWeights | None = None

    def predict(self, pairs: Pairs) -> Array:
        return self.total(pairs)

    def total(self, pairs: Pairs) -> Array:
        """The sum of the terms for each pair."""
        total = np.full(len(pairs), self.mean, np.float64)
        for _, term in self._each_term(pairs):
            total += term
        return total

    def terms(self, pairs: Pairs) -> dict[str, Array]:
        return {"mean": np.full(len(pairs), self.mean, np.float64), **dict(self._each_term(pairs))}

    def _each_term(self, pairs: Pairs) -> Iterator[tuple[str, Array]]:
        if self.user_effect is not None:
            yield "user", look_up(self.user_effect, pairs.user)
        if self.item_effect is not None:
            yield "item", look_up(self.item_effect, pairs.item)
        if self.user_factors is not None and self.item_factors is not None:
            yield "factors", _products(self.user_factors, self.item_factors, pairs)
        if self.time_terms:
            time = np.zeros(len(pairs))
            if pairs.timestamp is not None:
                timed = pairs.timestamp != NO_TIME
                columns = pairs.user[timed], pairs.item[timed], pairs.timestamp[timed]
                time[timed] = sum(term.effect(*columns) for term in self.time_terms)
            yield "time", time

    def predict_grid(self, users: Array, items: Array) -> Array:
        # Effects ride along as two more factors, so that one product writes the whole grid.
        by_user = self.total(Pairs(users, np.full_like(users, -1)))
        by_item = self.total(Pairs(np.full_like(items, -1), items)) - self.mean
        left, right = [by_user, np.ones(len(users))], [np.ones(len(items)), by_item]
        if self.user_factors is not None and self.item_factors is not None:
            left.append(look_up(self.user_factors, users))
            right.append(look_up(self.item_factors, items))
        grid: Array = _columns(left) @ _columns(right).T
        return grid

    def fold_in(self, ratings: Ratings) -> Self | None:
        if self._fold_in is None:
            return None
        rest, factors = self.without_users(), self._paired_factors(len(ratings.items))
        rows = self._fold_in.solve(ratings, ratings.rating - rest.total(ratings), factors)
        user_factors = None if self.user_factors is None else rows[:, 1:].astype(factors.dtype)
        return replace(
            rest, user_effect=rows[:, 0], user_factors=user_factors, new_users=self._fold_in
        )

    def without_users(self) -> Self:
        """The terms that stay fixed when users are folded in."""
        kept = (term.for_new_users() for term in self.time_terms)
        time_terms = tuple(term for term in kept if term is not None)
        return replace(self, user_effect=None, user_factors=None, time_terms=time_terms)

    @cached_property
    def _fold_in(self) -> FoldIn | None:
        if self.new_users is not None:
            return self.new_users
        if self.user_effect is None and self.user_factors is None:
            return None
        effect, factors = effect_and_factors(self.user_effect, self.user_factors)
        variance = effect.var()
        if self.item_factors is not None and factors.size:
            covariance = np.atleast_2d(np.cov(factors, rowvar=False, bias=True))
            variance += np.vecdot(self.item_factors @ covariance, self.item_factors).mean()
        return Ridge.from_population(effect, factors, np.sqrt(_NOISE_RATIO * variance) or 1.0)

    def _paired_factors(self, n_items: int) -> Array:
        """The items' factors; none where the users have none."""
        if self.user_factors is None or self.item_factors is None:
            return np.zeros((n_items, 0))
        return self.item_factors

    def contributions(self, history: Ratings, items: Array) -> Array | None:
        folded = self.fold_in(history)
        if folded is None:
            return None
        pairs = Pairs(np.zeros_like(items), items)
        if len(history) > 1:
            without = self._predict_without_each(history, items)
        else:
            without = (self.fold_in(history.take(slice(0))) or self).predict(pairs)
        contributions: Array = folded.predict(pairs)[:, None] - np.atleast_2d(without).T
        return contributions[:, : len(history)]

    def _predict_without_each(self, history: Ratings, items: Array) -> Array:
        """A history x items matrix: the predictions with each rating left out of the fold-in."""
        assert self._fold_in is not None
        rest, factors = self.without_users(), self._paired_factors(len(history.items))
        rows = self._fold_in.leave_one_out(history, history.rating - rest.total(history), factors)
        fixed = rest.total(Pairs(np.full_like(items, -1), items))
        predictions: Array = fixed + rows @ design_rows(factors, items).T
        return predictions

    def with_items(self, new: Catalogue) -> Self | None:
        if self.new_items is None or self.item_effect is None:
            return None
        rows, factors = self.new_items.rows(new), self.item_factors
        if factors is not None:
            factors = np.concatenate([factors, rows[:, 1:]], dtype=factors.dtype)
        effect = np.concatenate([self.item_effect, rows[:, 0]])
        return replace(self, item_effect=effect, item_factors=factors)

    def update(self, ratings: Ratings, new: Array) -> "Terms":
        with one_blas_thread():
            return update_terms(self, ratings, new)

    def similarity(self, item: int) -> Array | None:
        if self.item_factors is None:
            return None
        # Centring removes what all items share, which in non-negative factors is most of it.
        return cosines(self.item_factors - self.item_factors.mean(axis=0), item)


def _products(user_factors: Array, item_factors: Array, pairs: Pairs) -> Array:
    products = np.zeros(len(pairs), np.result_type(user_factors, item_factors))
    if not user_factors.size or not item_factors.size:
        return products
    for rows in chunks(len(pairs), CACHED_FLOATS // item_factors.shape[1] + 1):
        left, right = user_factors.take(pairs.user[rows], 0), item_factors.take(pairs.item[rows], 0)
        np.einsum("ij,ij->i", left, right, out=products[rows])
    products[(pairs.user < 0) | (pairs.item < 0)] = 0
    return products


def _columns(parts: list[Array]) -> Array:
    return np.concatenate([p if p.ndim == 2 else p[:, None] for p in parts], 1, dtype=np.float32)
