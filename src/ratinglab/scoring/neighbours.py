"""The nearest-neighbours form: the training ratings, and a rule for weighting them.

As in Surprise and in the kernel, `x` is the side that is compared and `y` is the other side.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np

from ratinglab.arrays import Array, look_up, stable_order, sum_by
from ratinglab.data.ratings import Pairs, Ratings
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored
from ratinglab.scoring.base import Predictor
from ratinglab.scoring.leave_out import falls_without
from ratinglab.scoring.stars import Stars
from ratinglab.scoring.surprise_baseline import fit_baseline
from ratinglab.scoring.terms import Terms
from ratinglab.scoring.voting import Profiles, Voting

T = TypeVar("T")

SIMILARITIES = ("msd", "cosine", "pearson", "pearson_baseline")  # in the kernel's order
_VOTE_NANOSECONDS = 3  # the rough cost of one neighbour's rating in a list
_LONG_HISTORY = 100  # rows from which it pays to find the voters before explaining a score


@dataclass
class Runtime:
    """What belongs to the process that scores, and is not saved."""

    threads: int = 0
    surprise: Callable[[Pairs], Array] | None = None  # predicts stars, in the kernel's place
    voting: Voting | None = None  # among the training users, built on first use


@stored("neighbours")
@dataclass(frozen=True, eq=False)
class Neighbours(Predictor):
    """centre[x] + scale[x] * the weighted mean of the neighbours' standardised ratings."""

    requirements = ("numba",)

    by_user: bool
    variant: str
    measure: str  # of similarity
    k: int
    min_k: int
    min_support: int
    shrinkage: float
    stars: Stars
    rated: SparseRows  # the training ratings of each y, in stars
    baseline: Terms  # in stars, with both effects
    newcomers: SparseRows | None = None  # each folded-in user's ratings
    newcomer_baseline: Terms | None = None
    runtime: Runtime = field(init=False, default_factory=Runtime)

    def predict(self, pairs: Pairs) -> Array:
        if self.runtime.surprise:
            return self.stars.to_ratings(self.runtime.surprise(pairs))
        x, y = self._as_x_y(pairs.user, pairs.item)
        known = np.flatnonzero((x >= 0) & (y >= 0))
        known = known[stable_order(x[known])]
        xs, begins, counts = np.unique(x[known], return_index=True, return_counts=True)
        votes = np.full(len(pairs), np.nan)
        votes[known] = self._voting.votes(xs, begins, begins + counts, y[known])
        return self._ratings(votes, pairs.user, pairs.item)

    def predict_grid(self, users: Array, items: Array) -> Array:
        x, y = self._as_x_y(users, items)
        votes = np.full((len(x), len(y)), np.nan)
        votes[np.ix_(x >= 0, y >= 0)] = self._voting.grid(x[x >= 0], y[y >= 0])
        votes = votes if self.by_user else np.ascontiguousarray(votes.T)
        return self._ratings(votes, users[:, None], items[None, :])

    def best_items(
        self, users: Array, items: Array, seen: tuple[Array, Array], n: int
    ) -> tuple[Array, Array]:
        """The `n` best of each row of the grid, without its `seen` cells. All ids are known."""
        return self._voting.lists(
            self._as_x_y(users, items),
            self._as_x_y(*self._fallbacks(users, items)),
            self._as_x_y(*seen),
            self.stars,
            by_user=self.by_user,
            n=n,
        )

    def fold_in(self, ratings: Ratings) -> Self:
        starred = replace(ratings, rating=self.stars.from_ratings(ratings.rating))
        folded = replace(
            self,
            newcomers=group_ratings(starred, by_user=True),
            newcomer_baseline=self.baseline.fold_in(starred),
        )
        folded.runtime.threads = self.runtime.threads
        folded.runtime.voting = self._trained  # shared, so that each newcomer is quick
        return folded

    def update(self, ratings: Ratings, new: Array) -> Self:
        # There is nothing to train: the result is that of a fit on all the ratings.
        starred = replace(ratings, rating=self.stars.from_ratings(ratings.rating))
        updated = replace(
            self,
            rated=group_ratings(starred, by_user=not self.by_user),
            baseline=fit_baseline(starred, self.variant, self.measure),
        )
        updated.runtime.threads = self.runtime.threads
        return updated

    def contributions(self, history: Ratings, items: Array) -> Array | None:
        rows = np.arange(len(history))
        if not self.by_user and len(history) > _LONG_HISTORY:
            # Only an item's voters change its vote. Without any, the user's effect may stand in.
            near = np.array([self.similarity(item)[history.item] for item in items])
            if ((near > 0).sum(axis=1) >= self.min_k).all():
                rows = np.unique(np.argsort(-near, axis=1, kind="stable")[:, : self.k])
        return falls_without(self.fold_in, history, rows, items)

    def terms(self, pairs: Pairs) -> dict[str, Array]:
        baseline = self._ratings(np.full(len(pairs), np.nan), pairs.user, pairs.item)
        return {"baseline": baseline, "neighbours": self.predict(pairs) - baseline}

    def similarity(self, item: int) -> Array:
        from ratinglab.kernels.similarities import similarity_rows

        by_user, by_item = self._as_x_y(self._trained.trained.compared, self._trained.by_y)
        row = np.zeros((1, len(by_item)))
        items = np.array([item], np.int32)
        similarity_rows(items, by_item.arrays, by_user.arrays, self._measure, row)
        return row.ravel()

    def list_cost(self, n_items: int) -> float:
        steps = np.square(self.rated.counts, dtype=np.float64).sum()
        # By user, a list needs a row of similarities. By item, all lists share the rows.
        own_row = steps / len(self._effects(self.baseline)[0]) if self.by_user else 0
        voters = min(self.k, len(self.rated.indices) / len(self.rated))
        return float(_VOTE_NANOSECONDS * (own_row + n_items * voters))

    def _as_x_y(self, of_users: T, of_items: T) -> tuple[T, T]:
        return (of_users, of_items) if self.by_user else (of_items, of_users)

    @property
    def _baseline(self) -> Terms:
        return self.newcomer_baseline or self.baseline

    def _effects(self, terms: Terms) -> tuple[Array, Array]:
        assert terms.user_effect is not None and terms.item_effect is not None
        return self._as_x_y(terms.user_effect, terms.item_effect)

    @property
    def _trained(self) -> Voting:
        if self.runtime.voting is None:
            x_effect, y_effect = self._effects(self.baseline)
            by_x = self._compared(self.rated, y_effect, x_effect).transposed(len(x_effect))
            profiles = self._profiles(by_x, self.rated.indices, self.rated.values, x_effect)
            self.runtime.voting = Voting(
                trained=profiles,
                by_y=by_x.transposed(len(y_effect)),
                queried=profiles,
                voters=self.rated,
                measure=self._measure,
                k=self.k,
                min_k=self.min_k,
                threads=self.runtime.threads,
            )
        return self.runtime.voting

    @cached_property
    def _voting(self) -> Voting:
        """For the users that queries name: the training ones, or those who were folded in."""
        if self.newcomers is None:
            return self._trained
        if not self.by_user:
            return replace(self._trained, voters=self.newcomers)
        x_effect, y_effect = self._effects(self._baseline)
        by_x = self._compared(self.newcomers, x_effect, y_effect)
        queried = self._profiles(by_x, self.newcomers.rows, self.newcomers.values, x_effect)
        return replace(self._trained, queried=queried)

    def _profiles(self, by_x: SparseRows, x: Array, stars: Array, effect: Array) -> Profiles:
        so_far = np.append(0, np.cumsum(self.rated.counts[by_x.indices]))
        return Profiles(by_x, *self._moments(x, stars, effect), np.diff(so_far[by_x.indptr]))

    def _compared(self, ratings: SparseRows, row_effect: Array, column_effect: Array) -> SparseRows:
        """The values that the similarity compares."""
        values = ratings.values.astype(np.float64)
        if self.measure == "pearson_baseline":
            values -= np.repeat(self.baseline.mean + row_effect, ratings.counts)
            values -= column_effect[ratings.indices]
        return replace(ratings, data=values)

    def _moments(self, x: Array, stars: Array, effect: Array) -> tuple[Array, Array]:
        """Each x's centre and scale under this variant."""
        count, mean = len(effect), self.baseline.mean
        if self.variant == "basic":
            return np.zeros(count), np.ones(count)
        if self.variant == "baseline":
            return mean + effect, np.ones(count)
        counts = sum_by(x, count)
        centre = np.where(counts, sum_by(x, count, stars) / np.maximum(counts, 1), mean)
        if self.variant == "means":
            return centre, np.ones(count)
        scale = np.sqrt(sum_by(x, count, np.square(stars - centre[x])) / np.maximum(counts, 1))
        if not scale.all():
            scale[scale == 0] = self.rated.values.std(dtype=np.float64) or 1.0
        return centre, scale

    @property
    def _measure(self) -> tuple[int, int, float]:
        support = max(self.min_support, 2 if self.measure == "pearson_baseline" else 1)
        return SIMILARITIES.index(self.measure), support, float(self.shrinkage)

    def _fallbacks(self, users: Array, items: Array) -> tuple[Array, Array]:
        """Surprise's estimate without a vote, as the sum of a user's and an item's part."""
        mean = self.baseline.mean
        if self.variant == "baseline":
            user_effect, item_effect = self._as_x_y(*self._effects(self._baseline))
            return mean + _look_up(user_effect, users), _look_up(item_effect, items)
        x, y = self._as_x_y(users, items)
        if self.variant == "basic":
            return self._as_x_y(np.full(x.shape, mean), np.zeros(y.shape))
        return self._as_x_y(_look_up(self._voting.queried.centre, x), np.zeros(y.shape))

    def _ratings(self, votes: Array, users: Array, items: Array) -> Array:
        """Ratings from the votes for these users and items, which broadcast to their shape."""
        x, queried = self._as_x_y(users, items)[0], self._voting.queried
        fallback = np.add(*self._fallbacks(users, items))
        if self.variant != "baseline":
            fallback = np.where((users >= 0) & (items >= 0), fallback, self.baseline.mean)
        estimate = _look_up(queried.centre, x) + _look_up(queried.scale, x) * votes
        return self.stars.to_ratings(np.where(np.isnan(votes), fallback, estimate))


def _look_up(table: Array, codes: Array) -> Array:
    return look_up(table, codes.ravel()).reshape(codes.shape).astype(np.float64, copy=False)


def group_ratings(ratings: Ratings, *, by_user: bool) -> SparseRows:
    """Each user's items, or each item's users, with the ratings as data."""
    if by_user:
        return SparseRows.group(ratings.user, len(ratings.users), ratings.item, ratings.rating)
    return SparseRows.group(ratings.item, len(ratings.items), ratings.user, ratings.rating)
