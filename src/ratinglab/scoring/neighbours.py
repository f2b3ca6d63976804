"""The nearest-neighbours form: the training ratings, and a rule for weighting them.

As in Surprise and in the kernel, `x` is the side that is compared and `y` is the other side.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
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

T = TypeVar("T")

SIMILARITIES = ("msd", "cosine", "pearson", "pearson_baseline")  # in the kernel's order
# These share out the work, and change no result. A step is one co-rating, added to a pair's sums.
_PART = 3e7  # steps in one kernel call: a twentieth of a second or so, so that Ctrl-C is prompt
_VOTER_STEPS, _VOTE_STEPS = 3, 30  # the rough cost of each possible voter, and of each vote
_STEP_NANOSECONDS = 2  # the same twentieth of a second, per step
_MAX_CELLS = 1 << 23  # similarities held at once to rank items for a few users: 64 MB
_LONG_HISTORY = 100  # rows from which it pays to find the voters before explaining a score


@dataclass(frozen=True, eq=False)
class _Profiles:
    """What is known of each x."""

    compared: SparseRows  # the values that the similarity compares
    centre: Array
    scale: Array
    steps: Array  # the cost of its row of similarities


@dataclass(frozen=True, eq=False)
class _Index:
    """The training ratings, ready for the kernel."""

    profiles: _Profiles
    by_y: SparseRows  # the profiles' compared values, transposed


@dataclass
class Runtime:
    """What belongs to the process that scores, and is not saved."""

    threads: int = 0
    surprise: Callable[[Pairs], Array] | None = None  # predicts stars, in the kernel's place
    index: _Index | None = None  # built on first use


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
        votes[known] = self._votes(xs, begins, begins + counts, y[known])
        return self._ratings(votes, x, y, self._baseline.total(pairs))

    def predict_grid(self, users: Array, items: Array) -> Array:
        x, y = self._as_x_y(users, items)
        xs, ys = x[x >= 0], y[y >= 0]
        if not self.by_user and self._have_rated_little(ys, len(xs)):
            found = self._votes_from_histories(xs, ys)
        else:
            found = self._votes(xs, np.zeros(len(xs), np.int64), np.full(len(xs), len(ys)), ys)
        votes = np.full((len(x), len(y)), np.nan)
        votes[np.ix_(x >= 0, y >= 0)] = found.reshape(len(xs), len(ys))
        baseline = self._baseline.predict_grid(users, items)
        if self.by_user:
            return self._ratings(votes, x[:, None], y[None, :], baseline)
        return self._ratings(np.ascontiguousarray(votes.T), x[None, :], y[:, None], baseline)

    def fold_in(self, ratings: Ratings) -> Self:
        starred = replace(ratings, rating=self.stars.from_ratings(ratings.rating))
        folded = replace(
            self,
            newcomers=group_ratings(starred, by_user=True),
            newcomer_baseline=self.baseline.fold_in(starred),
        )
        folded.runtime.threads = self.runtime.threads
        folded.runtime.index = self._index  # shared, so that each newcomer is quick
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
        x, y = self._as_x_y(pairs.user, pairs.item)
        no_votes = np.full(len(pairs), np.nan)
        baseline = self._ratings(no_votes, x, y, self._baseline.total(pairs))
        return {"baseline": baseline, "neighbours": self.predict(pairs) - baseline}

    def similarity(self, item: int) -> Array:
        from ratinglab.kernels.neighbours import similarity_rows

        by_user, by_item = self._index.profiles.compared, self._index.by_y
        if not self.by_user:
            by_user, by_item = by_item, by_user
        row = np.zeros((1, len(by_item)))
        items = np.array([item], np.int32)
        similarity_rows(items, by_item.arrays, by_user.arrays, self._measure, row)
        return row.ravel()

    def list_cost(self, n_items: int) -> float:
        ratings = len(self.rated.indices)
        # By user, all who rated an item may vote on it; by item, all that the user has rated.
        voters = ratings / len(self.rated)
        return float(_STEP_NANOSECONDS * n_items * (_VOTER_STEPS * voters + _VOTE_STEPS))

    def _as_x_y(self, of_users: T, of_items: T) -> tuple[T, T]:
        return (of_users, of_items) if self.by_user else (of_items, of_users)

    @property
    def _baseline(self) -> Terms:
        return self.newcomer_baseline or self.baseline

    def _effects(self, terms: Terms) -> tuple[Array, Array]:
        assert terms.user_effect is not None and terms.item_effect is not None
        return self._as_x_y(terms.user_effect, terms.item_effect)

    @property
    def _index(self) -> _Index:
        if self.runtime.index is None:
            x_effect, y_effect = self._effects(self.baseline)
            by_y = self._compared(self.rated, y_effect, x_effect)
            by_x = by_y.transposed(len(x_effect))
            centre, scale = self._moments(self.rated.indices, self.rated.values, x_effect)
            self.runtime.index = _Index(_Profiles(by_x, centre, scale, self._steps(by_x)), by_y)
        return self.runtime.index

    @cached_property
    def _queried(self) -> _Profiles:
        """The xs that queries name: the training ones, unless they are folded-in users."""
        if self.newcomers is None or not self.by_user:
            return self._index.profiles
        x_effect, y_effect = self._effects(self._baseline)
        by_x = self._compared(self.newcomers, x_effect, y_effect)
        centre, scale = self._moments(self.newcomers.rows, self.newcomers.values, x_effect)
        return _Profiles(by_x, centre, scale, self._steps(by_x))

    @property
    def _voters(self) -> SparseRows:
        """For each y that queries name, the xs that may vote, with their ratings."""
        return self.rated if self.by_user or self.newcomers is None else self.newcomers

    def _steps(self, by_x: SparseRows) -> Array:
        so_far = np.append(0, np.cumsum(self.rated.counts[by_x.indices]))
        return np.diff(so_far[by_x.indptr])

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

    def _votes(self, xs: Array, begins: Array, ends: Array, ys: Array) -> Array:
        """The vote for each `xs[j]` with each of `ys[begins[j] : ends[j]]`, in turn."""
        from ratinglab.kernels.neighbours import estimate

        index, queried, voters = self._index, self._queried, self._voters
        xs, ys = xs.astype(np.int32), ys.astype(np.int32)
        first_vote = np.append(0, np.cumsum(ends - begins))
        votes = np.empty(first_vote[-1])

        def work(part: slice) -> None:
            estimate(
                xs=xs[part],
                queries=(begins[part], ends[part], ys),
                by_x=queried.compared.arrays,
                by_y=index.by_y.arrays,
                voters=voters.arrays,
                measure=self._measure,
                vote=(self.k, self.min_k, index.profiles.centre, index.profiles.scale),
                trained=queried is index.profiles,
                out=votes[first_vote[part.start] :],
            )

        so_far = np.append(0, np.cumsum(_VOTER_STEPS * voters.counts[ys] + _VOTE_STEPS))
        self._in_parts(work, queried.steps[xs] + so_far[ends] - so_far[begins])
        return votes

    def _have_rated_little(self, users: Array, n_items: int) -> bool:
        """Whether these users' items need far fewer rows of similarities than `n_items` do."""
        counts = self._voters.counts[users]
        cells = counts.max(initial=0) * len(self._index.profiles.compared)
        return bool(counts.sum() <= n_items // 2 and cells <= _MAX_CELLS)

    def _votes_from_histories(self, items: Array, users: Array) -> Array:
        """Similarity is symmetric, so the rows of what a user has rated serve for all items."""
        from ratinglab.kernels.neighbours import estimate_from

        profiles, histories = self._index.profiles, self._voters
        votes = np.empty((len(users), len(items)))
        for user, out in zip(users, votes, strict=True):
            entries = slice(histories.indptr[user], histories.indptr[user + 1])
            rated = histories.indices[entries]
            rows = np.zeros((len(rated), len(profiles.compared)))
            self._in_parts(partial(self._fill_similarities, rated, rows), profiles.steps[rated])
            vote = self.k, self.min_k, profiles.centre[rated], profiles.scale[rated]
            estimate_from(np.ascontiguousarray(rows.T[items]), histories.values[entries], vote, out)
        return votes.T

    def _fill_similarities(self, xs: Array, rows: Array, part: slice) -> None:
        from ratinglab.kernels.neighbours import similarity_rows

        by_x, by_y = self._index.profiles.compared, self._index.by_y
        similarity_rows(xs[part], by_x.arrays, by_y.arrays, self._measure, rows[part])

    def _in_parts(self, work: Callable[[slice], None], steps: Array) -> None:
        """Run `work` over parts of about equal cost, on the threads."""
        from ratinglab.kernels import in_threads

        cuts = np.flatnonzero(np.diff(np.cumsum(steps) // _PART)) + 1
        parts = [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(steps)])]
        in_threads(work, parts, self.runtime.threads if len(parts) > 1 else 1)

    def _ratings(self, votes: Array, x: Array, y: Array, baseline: Array) -> Array:
        """Ratings from votes, with Surprise's fallbacks where there is no vote."""
        centre = look_up(self._queried.centre, x.ravel()).reshape(x.shape)
        scale = look_up(self._queried.scale, x.ravel()).reshape(x.shape)
        fallback: Array | float = self.baseline.mean
        if self.variant == "baseline":
            fallback = baseline
        elif self.variant != "basic":
            fallback = np.where((x >= 0) & (y >= 0), centre, fallback)
        return self.stars.to_ratings(np.where(np.isnan(votes), fallback, centre + scale * votes))


def group_ratings(ratings: Ratings, *, by_user: bool) -> SparseRows:
    """Each user's items, or each item's users, with the ratings as data."""
    if by_user:
        return SparseRows.group(ratings.user, len(ratings.users), ratings.item, ratings.rating)
    return SparseRows.group(ratings.item, len(ratings.items), ratings.user, ratings.rating)
