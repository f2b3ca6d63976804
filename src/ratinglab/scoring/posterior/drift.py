"""Users' and items' effects as they wander through time."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ratinglab.arrays import Array, chunks, look_up, stable_order
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored
from ratinglab.scoring.terms import TimeTerm, padded

_NO_KNOT = np.float32(1e18)  # the distance in seconds to a knot that does not exist
_BATCH = 1 << 14  # pairs whose temporaries fit the processor's cache


def correlation(seconds: Array, scale: float) -> Array:
    """How alike a path is at two times this far apart: exp(-seconds / scale), short of 1."""
    alike: Array = np.exp(np.clip(seconds * np.float32(-1 / scale), -20, -1e-6, dtype=np.float32))
    return alike


def quantise(values: Array) -> tuple[Array, float]:
    """The values as int8, and their unit."""
    unit = max(float(np.abs(values).max()), 1e-30) / 127
    return np.rint(values / unit).astype(np.int8), unit


def group_into_knots(times: SparseRows) -> tuple[SparseRows, Array]:
    """From each owner's rising times: its distinct ones, and the indptr of their ratings."""
    starts_knot = np.diff(times.indices, prepend=times.indices[0]) != 0
    starts_knot[times.indptr[:-1]] = True
    rating_indptr = np.append(np.flatnonzero(starts_knot), len(times.indices))
    knots = SparseRows(np.searchsorted(rating_indptr, times.indptr), times.indices[starts_knot])
    return knots, rating_indptr


def since_origin(knots: SparseRows) -> tuple[int, SparseRows]:
    """The earliest time, and the knots in seconds since then, in four bytes if they fit."""
    origin = int(knots.indices.min())
    times = knots.indices - origin
    return origin, SparseRows(
        knots.indptr, times.astype(np.uint32) if times.max() < 2**32 else times
    )


@stored("drift")
@dataclass(frozen=True, eq=False)
class Drift(TimeTerm):
    """A sum of Ornstein-Uhlenbeck paths per user, known at the times of their ratings (knots).

    Between two knots a path is bridged, and away from them it fades to 0. The effect is the sum
    less its mean over the user's knots, so a pair without a timestamp gets that mean.
    """

    scales: tuple[float, ...]  # of each path, in seconds
    origin: int
    knots: SparseRows  # each user's times, rising, in seconds since `origin`
    values: Array  # int8, scales x knots
    unit: float  # of `values`
    means: Array  # per user
    amplitudes: tuple[float, ...] = ()  # each path's prior standard deviation, for updates

    def effect(self, user: Array, item: Array, timestamp: Array) -> Array:
        # User by user, the search and the reads stay in the processor's cache.
        order = stable_order(user)
        effect = np.empty(len(user), np.float32)
        for batch in chunks(len(user), _BATCH):
            rows = order[batch]
            effect[rows] = sum(self.paths_at(user.take(rows), timestamp.take(rows)))
        known = np.where(user < len(self.means), user, -1)
        centred: Array = effect * self.unit - look_up(self.means, known)
        return centred

    def paths_at(self, user: Array, timestamp: Array) -> list[Array]:
        """Each scale's path at these times, in `unit`. The users must rise."""
        time, first_key = timestamp - self.origin, user.astype(np.int64) * self._span
        low, high = np.searchsorted(self._keys, [first_key[0], first_key[-1] + self._span])
        key = first_key + time.clip(-1, self._span - 1)
        after = low + np.searchsorted(self._keys[low:high], key, side="right")
        before = after - 1

        def distance(knot: Array) -> Array:
            knot_time = self._keys.take(knot, mode="clip") - first_key
            own = (knot_time >= 0) & (knot_time < self._span) & (knot >= low) & (knot < high)
            return np.where(own, np.abs(time - knot_time).astype(np.float32), _NO_KNOT)

        since, until = distance(before), distance(after)
        has_knots = np.minimum(since, until) < _NO_KNOT
        paths = []
        for scale, values in zip(self.scales, self.values, strict=True):
            left, right = correlation(since, scale), correlation(until, scale)
            bridge = left * (1 - right * right) * values.take(before, mode="clip")
            bridge += right * (1 - left * left) * values.take(after, mode="clip")
            paths.append(bridge / (1 - np.square(left * right)) * has_knots)
        return paths

    def moved(self, users: Array, knots: SparseRows, change: Array, n_users: int) -> "Drift":
        """With these rising users at new `knots`, where their paths change by knots x scales."""
        paths = (
            np.column_stack(self.paths_at(users[knots.rows], knots.indices)) + change / self.unit
        )
        paths = paths.clip(-127, 127)
        means = padded(self.means, n_users)
        sums = np.add.reduceat(paths.sum(axis=1), knots.indptr[:-1])
        means[users] = sums / knots.counts * self.unit
        times = self.knots.indices.astype(np.int64) + self.origin
        table = SparseRows(self.knots.indptr, times, self.values.T)
        table = table.with_rows(users, replace(knots, data=np.rint(paths).astype(np.int8)), n_users)
        origin, knots = since_origin(table)
        return replace(self, origin=origin, knots=knots, values=table.values.T.copy(), means=means)

    def for_new_users(self) -> None:
        return None

    @cached_property
    def _span(self) -> int:
        return int(self.knots.indices.max()) + 2

    @cached_property
    def _keys(self) -> Array:
        """user x span + time for each knot: one sorted array in which to search for both."""
        keys: Array = np.repeat(np.arange(len(self.knots)) * self._span, self.knots.counts)
        return np.add(keys, self.knots.indices, out=keys, dtype=np.int64, casting="unsafe")


@stored("item_periods")
@dataclass(frozen=True, eq=False)
class ItemPeriods(TimeTerm):
    """An effect per item and period of `step` seconds. The first period begins at `origin`."""

    origin: int
    step: int
    values: Array  # int8, items x periods
    unit: float  # of `values`

    def effect(self, user: Array, item: Array, timestamp: Array) -> Array:
        items, periods = self.values.shape
        period = (timestamp - self.origin) // self.step
        known = (item >= 0) & (item < items) & (period >= 0) & (period < periods)
        found = self.values.take(item * np.int64(periods) + period, mode="clip")
        effect: Array = found * known * np.float32(self.unit)
        return effect
