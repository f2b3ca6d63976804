"""The form that most models end in: a sum of looked-up effects and a product of factors."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ratinglab.arrays import Array, chunks, look_up
from ratinglab.data.catalogue import Catalogue
from ratinglab.data.ratings import NO_TIME, Pairs, Ratings
from ratinglab.data.stored import stored
from ratinglab.scoring.base import Predictor

_CACHED = 1 << 16  # factors gathered at once, so that they stay in the processor's cache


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


class FoldIn(ABC):
    """A way to find new users' terms while the items' terms stay fixed."""

    @abstractmethod
    def solve(self, ratings: Ratings, residual: Array, item_factors: Array) -> Array:
        """A row per user: the effect, then the factors. `residual` is what the rest leaves."""


@stored("fact_weights")
@dataclass(frozen=True, eq=False)
class FactWeights:
    """An unrated item's terms, as the sum of a row for each of its facts."""

    names: tuple[str, ...]  # as in `Catalogue.facts`
    weights: Array  # a row per name: the effect, then the factors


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
    new_users: FoldIn | None = None
    new_items: FactWeights | None = None

    def predict(self, pairs: Pairs) -> Array:
        return self.total(pairs)

    def total(self, pairs: Pairs) -> Array:
        """The sum of the terms for each pair."""
        total = np.full(len(pairs), self.mean, np.float64)
        if self.user_effect is not None:
            total += look_up(self.user_effect, pairs.user)
        if self.item_effect is not None:
            total += look_up(self.item_effect, pairs.item)
        if self.user_factors is not None and self.item_factors is not None:
            for rows in chunks(len(pairs), _CACHED // max(self.item_factors.shape[1], 1) + 1):
                total[rows] += np.einsum(
                    "ij,ij->i",
                    look_up(self.user_factors, pairs.user[rows]),
                    look_up(self.item_factors, pairs.item[rows]),
                )
        if self.time_terms and pairs.timestamp is not None:
            timed = pairs.timestamp != NO_TIME
            columns = pairs.user[timed], pairs.item[timed], pairs.timestamp[timed]
            total[timed] += sum(term.effect(*columns) for term in self.time_terms)
        return total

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
        if self.new_users is None:
            return None
        kept = (term.for_new_users() for term in self.time_terms)
        rest = replace(
            self, user_effect=None, user_factors=None, time_terms=tuple(t for t in kept if t)
        )
        factors = self.item_factors
        solved = self.new_users.solve(
            ratings,
            ratings.rating - rest.total(ratings),
            np.zeros((len(ratings.items), 0)) if factors is None else factors,
        )
        user_factors = None if factors is None else solved[:, 1:].astype(factors.dtype)
        return replace(rest, user_effect=solved[:, 0], user_factors=user_factors)

    def with_items(self, new: Catalogue) -> Self | None:
        if self.new_items is None or self.item_effect is None:
            return None
        rows = new.indicators(self.new_items.names) @ self.new_items.weights
        factors = self.item_factors
        if factors is not None:
            factors = np.concatenate([factors, rows[:, 1:]], dtype=factors.dtype)
        effect = np.concatenate([self.item_effect, rows[:, 0]])
        return replace(self, item_effect=effect, item_factors=factors)

    def similarity(self, item: int) -> Array | None:
        if self.item_factors is None:
            return None
        # Centring removes what all items share, which in non-negative factors is most of it.
        factors = self.item_factors - self.item_factors.mean(axis=0)
        lengths = np.linalg.norm(factors, axis=1).clip(1e-15)
        cosines: Array = factors @ factors[item] / (lengths * lengths[item])
        return cosines


def _columns(parts: list[Array]) -> Array:
    return np.concatenate([p if p.ndim == 2 else p[:, None] for p in parts], 1, dtype=np.float32)
