"""Users' and items' effects as they wander through time."""

from dataclasses import dataclass, replace

import numpy as np

from ratinglab.arrays import Array, chunks, look_up, stable_order
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored
from ratinglab.scoring.factor_arrays import padded
from ratinglab.scoring.posterior.timelines import bisect, own_entries, since_origin
from ratinglab.scoring.terms import TimeTerm

_NO_KNOT = np.float32(1e18)  # the distance in seconds to a knot that does not exist
_BATCH = 1 << 14  # pairs whose temporaries fit the processor's cache


def correlation(seconds: Array, scale: float) -> Array:
    """How alike a path is at two times this far apart: exp(-seconds / scale), short of 1."""
    alike: Array = np.exp(np.clip(seconds * np.float32(-1 / scale), -20, -1e-6, dtype=np.float32))
    return alike


def quantise(values: Array) -> tuple[Array, float]:
    """The values as int8, and their unit."""
    unit = max(float(values.max()), -float(values.min()), 1e-30) / 127
    flat, rounded = values.ravel(), np.empty(values.size, np.int8)
    for part in chunks(values.size):
        rounded[part] = np.rint(flat[part] / unit)
    return rounded.reshape(values.shape), unit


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
        """Each scale's path at these times, in `unit`."""
        time = timestamp - self.origin
        first, stop = own_entries(self.knots, user)
        after = bisect(self.knots.indices, first, stop, time)
        before = after - 1

        def distance(knot: Array) -> Array:
            seconds = np.abs(time - self.knots.indices.take(knot, mode="clip")).astype(np.float32)
            return np.where((knot >= first) & (knot < stop), seconds, _NO_KNOT)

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
        origin, knots = since_origin(replace(table, data=None))
        return replace(self, origin=origin, knots=knots, values=table.values.T.copy(), means=means)

    def for_new_users(self) -> None:
        return None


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
