"""The nearest-neighbours form: the training ratings, and a rule for weighting them.

As in the kernel, `x` is the side that is compared and `y` is the other side.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np

from ratinglab.arrays import Array, look_up, sum_by
from ratinglab.data.ratings import Pairs, Ratings
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored
from ratinglab.scoring.base import Predictor
from ratinglab.scoring.stars import Stars
from ratinglab.scoring.terms import Terms

T = TypeVar("T")

SIMILARITIES = ("msd", "cosine", "pearson", "pearson_baseline")  # in the kernel's order
_PART = 3e7  # steps in one kernel call: a twentieth of a second or so
_MAX_CELLS = 1 << 23  # similarities held at once to rank items for a few users


@dataclass
class Session:
    """What belongs to the process that scores, and is not saved."""

    threads: int = 0
    scorer: Callable[[Pairs], Array] | None = None  # scores pairs in the kernel's place, in stars


@stored("neighbours")
@dataclass(frozen=True, eq=False)
class Neighbours(Predictor):
    """centre[x] + spread[x] * the weighted mean of the neighbours' standardised ratings."""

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
    session: Session = field(init=False, default_factory=Session)

    def predict(self, pairs: Pairs) -> Array:
        if self.session.scorer:
            return self.stars.to_ratings(self.session.scorer(pairs))
        x, y = self._turn(pairs.user, pairs.item)
        known = np.flatnonzero((x >= 0) & (y >= 0))
        known = known[np.argsort(x[known], kind="stable")]
        xs, begins, counts = np.unique(x[known], return_index=True, return_counts=True)
        votes = np.full(len(pairs), np.nan)
        votes[known] = self._votes(xs, begins, begins + counts, y[known])
        return self._finish(votes, x, y, self._baseline.total(pairs))

    def predict_grid(self, users: Array, items: Array) -> Array:
        x, y = self._turn(users, items)
        xs, ys = x[x >= 0], y[y >= 0]
        found = None if self.by_user else self._votes_of_few(xs, ys)
        if found is None:
            found = self._votes(xs, np.zeros(len(xs), np.int64), np.full(len(xs), len(ys)), ys)
        votes = np.full((len(x), len(y)), np.nan)
        votes[np.ix_(x >= 0, y >= 0)] = found.reshape(len(xs), len(ys))
        baseline = self._baseline.predict_grid(users, items)
        if self.by_user:
            return self._finish(votes, x[:, None], y[None, :], baseline)
        return self._finish(np.ascontiguousarray(votes.T), x[None, :], y[:, None], baseline)

    def fold_in(self, ratings: Ratings) -> Self:
        starred = replace(ratings, rating=self.stars.from_ratings(ratings.rating))
        lists = SparseRows.group(ratings.user, len(ratings.users), ratings.item, starred.rating)
        folded = replace(self, newcomers=lists, newcomer_baseline=self.baseline.fold_in(starred))
        folded.session.threads = self.session.threads
        vars(folded)["_index"] = self._index  # shared, so that each newcomer is quick
        return folded

    def similarity(self, item: int) -> Array:
        from ratinglab.kernels.neighbours import similarity_rows

        by_user, by_item = self._turn(self._index.side.own, self._index.others)
        row = np.zeros((1, len(by_item)))
        similarity_rows(np.array([item], np.int32), by_item.arrays, by_user.arrays, self._rule, row)
        return row.ravel()

    def _turn(self, of_users: T, of_items: T) -> tuple[T, T]:
        return (of_users, of_items) if self.by_user else (of_items, of_users)

    @property
    def _baseline(self) -> Terms:
        return self.newcomer_baseline or self.baseline

    def _effects(self, terms: Terms) -> tuple[Array, Array]:
        assert terms.user_effect is not None and terms.item_effect is not None
        return self._turn(terms.user_effect, terms.item_effect)

    @cached_property
    def _index(self) -> "_Index":
        x_effect, y_effect = self._effects(self.baseline)
        others = self._compared(self.rated, y_effect, x_effect)
        moments = self._moments(self.rated.indices, self.rated.values, x_effect)
        return _Index(others, self._side(others.transposed(len(x_effect)), *moments))

    @cached_property
    def _asking(self) -> "_Side":
        """The xs that queries name: the training ones, unless they are folded-in users."""
        if self.newcomers is None or not self.by_user:
            return self._index.side
        new, (x_effect, y_effect) = self.newcomers, self._effects(self._baseline)
        moments = self._moments(new.rows, new.values, x_effect)
        return self._side(self._compared(new, x_effect, y_effect), *moments)

    @property
    def _pool(self) -> SparseRows:
        return self.rated if self.by_user or self.newcomers is None else self.newcomers

    def _side(self, own: SparseRows, centre: Array, spread: Array) -> "_Side":
        steps = np.append(0, np.cumsum(self.rated.counts[own.indices]))
        return _Side(own, centre, spread, np.diff(steps[own.indptr]))

    def _compared(self, lists: SparseRows, owner_effect: Array, member_effect: Array) -> SparseRows:
        """The values that the similarity compares."""
        values = lists.values.astype(np.float64)
        if self.measure == "pearson_baseline":
            values -= np.repeat(self.baseline.mean + owner_effect, lists.counts)
            values -= member_effect[lists.indices]
        return replace(lists, data=values)

    def _moments(self, x: Array, stars: Array, effect: Array) -> tuple[Array, Array]:
        """Each x's centre and spread under this variant."""
        count, mean = len(effect), self.baseline.mean
        if self.variant in ("basic", "baseline"):
            centre = mean + effect if self.variant == "baseline" else np.zeros(count)
            return centre, np.ones(count)
        counts = sum_by(x, count)
        centre = np.where(counts, sum_by(x, count, stars) / np.maximum(counts, 1), mean)
        if self.variant == "means":
            return centre, np.ones(count)
        spread = np.sqrt(sum_by(x, count, np.square(stars - centre[x])) / np.maximum(counts, 1))
        if not spread.all():
            spread[spread == 0] = self.rated.values.std(dtype=np.float64) or 1.0
        return centre, spread

    @property
    def _rule(self) -> tuple[int, int, float]:
        support = max(self.min_support, 2 if self.measure == "pearson_baseline" else 1)
        return SIMILARITIES.index(self.measure), support, float(self.shrinkage)

    def _votes(self, xs: Array, begins: Array, ends: Array, ys: Array) -> Array:
        """The vote for each `xs[j]` with each of `ys[begins[j] : ends[j]]`, in turn."""
        from ratinglab.kernels.neighbours import estimate

        index, asking, pool = self._index, self._asking, self._pool
        xs, ys = xs.astype(np.int32), ys.astype(np.int32)
        lists = asking.own.arrays, index.others.arrays, pool.arrays
        vote = self.k, self.min_k, index.side.centre, index.side.spread
        places = np.append(0, np.cumsum(ends - begins))
        votes = np.empty(places[-1])

        def work(part: slice) -> None:
            asked, out = (begins[part], ends[part], ys), votes[places[part.start] :]
            estimate(xs[part], asked, *lists, self._rule, vote, asking is index.side, out)

        voters = np.append(0, np.cumsum(3 * pool.counts[ys] + 30))
        self._share(work, asking.steps[xs] + voters[ends] - voters[begins])
        return votes

    def _votes_of_few(self, items: Array, users: Array) -> Array | None:
        """Similarity is symmetric, so the rows of what a few users rated serve for all items."""
        from ratinglab.kernels.neighbours import estimate_from, similarity_rows

        index, side, pool = self._index, self._index.side, self._pool
        counts = pool.counts[users]
        if counts.sum() > len(items) // 2 or counts.max(initial=0) * len(side.own) > _MAX_CELLS:
            return None
        votes = np.empty((len(users), len(items)))
        for user, count, out in zip(users, counts, votes, strict=True):
            entries = slice(pool.indptr[user], pool.indptr[user + 1])
            rated, rows = pool.indices[entries], np.zeros((count, len(side.own)))

            def work(part: slice, rated: Array = rated, rows: Array = rows) -> None:
                lists = side.own.arrays, index.others.arrays
                similarity_rows(rated[part], *lists, self._rule, rows[part])

            self._share(work, side.steps[rated])
            vote = self.k, self.min_k, side.centre[rated], side.spread[rated]
            voters = np.arange(count, dtype=np.int32)
            estimate_from(
                np.ascontiguousarray(rows.T[items]), voters, pool.values[entries], vote, out
            )
        return votes.T

    def _share(self, work: Callable[[slice], Any], steps: Array) -> None:
        """Run `work` over parts of about equal cost, on the threads."""
        from ratinglab.kernels import in_threads

        cuts = np.flatnonzero(np.diff(np.cumsum(steps) // _PART)) + 1
        parts = [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(steps)])]
        in_threads(work, parts, self.session.threads if len(parts) > 1 else 1)

    def _finish(self, votes: Array, x: Array, y: Array, baseline: Array) -> Array:
        """Ratings from votes, with Surprise's fallbacks where there is no vote."""
        centre, spread = (
            look_up(table, x.ravel()).reshape(x.shape)
            for table in (self._asking.centre, self._asking.spread)
        )
        fallback: Array | float = self.baseline.mean
        if self.variant == "baseline":
            fallback = baseline
        elif self.variant != "basic":
            fallback = np.where((x >= 0) & (y >= 0), centre, fallback)
        return self.stars.to_ratings(np.where(np.isnan(votes), fallback, centre + spread * votes))


@dataclass(frozen=True, eq=False)
class _Side:
    own: SparseRows  # what the similarity compares, by x
    centre: Array
    spread: Array
    steps: Array  # the cost of each x's row of similarities


@dataclass(frozen=True, eq=False)
class _Index:
    others: SparseRows  # what the similarity compares, by y
    side: _Side
