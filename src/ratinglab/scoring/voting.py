"""The work of k-NN, in stars: similarities and votes, shared out among the threads.

As in Surprise and in the kernels, `x` is the side that is compared and `y` is the other side.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from math import ceil
from threading import get_ident
from typing import TYPE_CHECKING

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.scoring.stars import Stars

if TYPE_CHECKING:  # models of other forms load without Numba
    from ratinglab.kernels.neighbour_lists import Ys
    from ratinglab.kernels.neighbours import Vote
    from ratinglab.kernels.similarities import Measure

# These share out the work, and change no result. A step is one co-rating, added to a pair's sums.
_PART = 3e7  # steps in one kernel call: a twentieth of a second or so, so that Ctrl-C is prompt
_LIST_PARTS = 2  # such parts that a call for lists takes, as it first makes its tables
_VOTER_STEPS, _VOTE_STEPS = 1, 30  # the rough cost of each possible voter, and of each vote
_MAX_CELLS = 1 << 23  # similarities held at once to rank items for a few users: 64 MB
# These trade the cost of the lists' bounds against their tightness. Timings chose them.
_FEW = 0.25  # times k: the ratings of a y that lie above its cap
_SPARE_SHARE = 0.25  # of k: votes that are added up beyond the guess of those needed


@dataclass(frozen=True, eq=False)
class Profiles:
    """What is known of each x."""

    compared: SparseRows  # the values that the similarity compares
    centre: Array
    scale: Array
    steps: Array  # the cost of its row of similarities


@dataclass(frozen=True, eq=False)
class Voting:
    """A vote is the weighted mean of the neighbours' standardised ratings; NaN if too few."""

    trained: Profiles  # the xs that vote
    by_y: SparseRows  # their compared values, transposed
    queried: Profiles  # the xs that queries name: the same, unless they are folded-in users
    voters: SparseRows  # for each y that queries name, the xs that may vote, with their ratings
    measure: "Measure"
    k: int
    min_k: int
    threads: int
    _last_ys: dict[tuple[bytes, int], "Ys"] = field(init=False, default_factory=dict)

    def votes(self, xs: Array, begins: Array, ends: Array, ys: Array) -> Array:
        """The vote for each `xs[j]` with each of `ys[begins[j] : ends[j]]`, in turn."""
        from ratinglab.kernels.neighbours import estimate

        xs, ys = xs.astype(np.int32), ys.astype(np.int32)
        first_vote = np.append(0, np.cumsum(ends - begins))
        votes = np.empty(first_vote[-1])

        def work(part: slice) -> None:
            estimate(
                xs=xs[part],
                queries=(begins[part], ends[part], ys),
                by_x=self.queried.compared.arrays,
                by_y=self.by_y.arrays,
                voters=self.voters.arrays,
                measure=self.measure,
                vote=self._vote(),
                trained=self.queried is self.trained,
                out=votes[first_vote[part.start] :],
            )

        so_far = np.append(0, np.cumsum(_VOTER_STEPS * self.voters.counts[ys] + _VOTE_STEPS))
        self._in_parts(work, self.queried.steps[xs] + so_far[ends] - so_far[begins])
        return votes

    def grid(self, xs: Array, ys: Array) -> Array:
        """The vote for each x with each y."""
        if self._have_few_voters(ys, len(xs)):
            return self._grid_from_voters(xs, ys)
        votes = self.votes(xs, np.zeros(len(xs), np.int64), np.full(len(xs), len(ys)), ys)
        return votes.reshape(len(xs), len(ys))

    def lists(
        self,
        codes: tuple[Array, Array],
        fallbacks: tuple[Array, Array],
        excluded: tuple[Array, Array],
        stars: Stars,
        *,
        by_user: bool,
        n: int,
    ) -> tuple[Array, Array]:
        """Each user's `n` best items, as positions in their `codes`, and the predictions.

        Each pair of arrays is of the xs and of the ys. `excluded` has the cells to leave out.
        """
        from ratinglab.kernels import in_threads
        from ratinglab.kernels.neighbour_lists import Xs, fill_lists

        x, y = (side.astype(np.int32) for side in codes)
        ys = self._ys(y, fallbacks[1], n if by_user else len(y))
        left_out = SparseRows.group(excluded[0], len(x), np.argsort(ys.places)[excluded[1]])
        centre, scale = self.queried.centre[x], self.queried.scale[x]
        xs = Xs(x, centre, scale, fallbacks[0], (left_out.indptr, left_out.indices))
        best_first = np.argsort(-centre, kind="stable")  # after good items, few others get in
        shape = len(x if by_user else y), n
        # Each thread has lists of its own, since an item may enter any user's.
        found = defaultdict[int, tuple[Array, Array]](
            lambda: (np.full(shape, -1, np.int32), np.full(shape, -np.inf))
        )

        def work(part: slice) -> None:
            fill_lists(
                part=best_first[part],
                xs=xs,
                ys=ys,
                tables=(self.queried.compared.arrays, self.by_y.arrays, self.voters.arrays),
                measure=self.measure,
                vote=self._vote(),
                trained=self.queried is self.trained,
                stars=(float(stars.offset), float(stars.unit)),
                by_user=by_user,
                lists=found[get_ident()],
            )

        steps = (
            self.queried.steps[x[best_first]]
            + np.minimum(ys.voters, self.k).sum()
            + len(self.trained.steps)
        )
        in_threads(work, _parts(steps / _LIST_PARTS), self.threads)
        best, scores = map(np.hstack, zip(*found.values(), strict=True))
        order = np.lexsort((best, -scores), axis=1)[:, :n]
        return np.take_along_axis(best, order, 1), np.take_along_axis(scores, order, 1)

    def _ys(self, codes: Array, fallback: Array, wanted: int) -> "Ys":
        """These ys, of which each x wants the `wanted` best. Batches of xs ask for the same."""
        key = codes.tobytes(), wanted
        if (ys := self._last_ys.get(key)) is None:
            self._last_ys.clear()
            ys = self._last_ys[key] = self._described(codes, fallback, wanted)
        return ys

    def _described(self, codes: Array, fallback: Array, wanted: int) -> "Ys":
        from ratinglab.kernels.neighbour_lists import Ys, describe
        from ratinglab.kernels.tallies import Packed, pack

        voters, trained = self.voters.take(codes), self.trained
        ratings = voters.values - trained.centre[voters.indices]
        ratings /= trained.scale[voters.indices]
        few = ceil(_FEW * self.k)
        mean, highest, cap, excess = describe(voters.indptr, ratings, few)
        pace = voters.counts / _share_needed(mean, cap + excess / few, wanted)
        places = np.argsort(pace, kind="stable")
        voters = replace(voters, data=ratings).take(places)
        entries, mask, unit = pack(voters.rows, voters.values)
        by_x = SparseRows.group(voters.indices, len(trained.centre), entries)
        return Ys(
            codes=codes[places],
            places=places,
            fallback=fallback[places],
            voters=voters.counts,
            pace=pace[places],
            highest=highest[places],
            cap=cap[places],
            excess=excess[places],
            rated=Packed(by_x.indptr, by_x.indices, mask, unit),
        )

    def _vote(self, xs: Array | slice = slice(None)) -> "Vote":
        return self.k, self.min_k, self.trained.centre[xs], self.trained.scale[xs]

    def _have_few_voters(self, ys: Array, n_xs: int) -> bool:
        """Whether the voters on these ys need far fewer rows of similarities than `n_xs` do."""
        counts = self.voters.counts[ys]
        cells = counts.max(initial=0) * len(self.trained.compared)
        is_few = counts.sum() <= n_xs // 2 and cells <= _MAX_CELLS
        return bool(is_few) and self.queried is self.trained

    def _grid_from_voters(self, xs: Array, ys: Array) -> Array:
        """Similarity is symmetric, so the rows of what a user has rated serve for all items."""
        from ratinglab.kernels.neighbours import estimate_from

        votes = np.empty((len(ys), len(xs)))
        for y, out in zip(ys, votes, strict=True):
            entries = slice(self.voters.indptr[y], self.voters.indptr[y + 1])
            voters = self.voters.indices[entries]
            rows = np.zeros((len(voters), len(self.trained.compared)))
            self._in_parts(partial(self._fill_rows, voters, rows), self.trained.steps[voters])
            by_x = np.ascontiguousarray(rows.T[xs])
            estimate_from(by_x, self.voters.values[entries], self._vote(voters), out)
        return votes.T

    def _fill_rows(self, xs: Array, rows: Array, part: slice) -> None:
        from ratinglab.kernels.similarities import similarity_rows

        by_x = self.trained.compared
        similarity_rows(xs[part], by_x.arrays, self.by_y.arrays, self.measure, rows[part])

    def _in_parts(self, work: Callable[[slice], None], steps: Array) -> None:
        from ratinglab.kernels import in_threads

        parts = _parts(steps)
        in_threads(work, parts, self.threads if len(parts) > 1 else 1)


def _share_needed(mean: Array, high: Array, wanted: int) -> Array:
    """A guess of the share of each y's votes that shows it not to be among the `wanted` best.

    The votes so far should be near its mean rating, and the rest can hardly be above `high`.
    """
    bar = np.sort(mean)[-wanted:].min()
    share: Array = _SPARE_SHARE + (high - bar) / np.maximum(high - mean, 1e-9)
    return share.clip(_SPARE_SHARE, 1)


def _parts(steps: Array) -> list[slice]:
    """Consecutive parts of about equal cost."""
    cuts = np.flatnonzero(np.diff(np.cumsum(steps) // _PART)) + 1
    return [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(steps)])]
