"""Users' and items' effects as they wander through time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ratinglab.arrays import Array, chunks, look_up
from ratinglab.data.stored import stored
from ratinglab.scoring.terms import TimeTerm

_FAR = np.float32(1e18)  # seconds to a knot that does not exist


def correlation(seconds: Array, scale: float) -> Array:
    """How alike a path is at two times this far apart: exp(-seconds / scale), short of 1."""
    alike: Array = np.exp(np.clip(seconds * np.float32(-1 / scale), -20, -1e-6, dtype=np.float32))
    return alike


@stored("drift")
@dataclass(frozen=True, eq=False)
class Drift(TimeTerm):
    """A sum of Ornstein-Uhlenbeck paths per user, known at the times of their ratings (knots).

    Between two knots a path is bridged, and away from them it fades to 0. The effect is the sum
    less the user's `usual` sum, so a pair without a timestamp gets the usual.
    """

    scales: tuple[float, ...]  # seconds
    counts: Array  # knots per user
    origin: int
    times: Array  # seconds since `origin`, user by user, rising
    values: Array  # int8, scales x knots
    unit: float  # of `values`
    usual: Array  # per user

    @cached_property
    def _span(self) -> int:
        return int(self.times.max()) + 2

    @cached_property
    def _keys(self) -> Array:
        keys: Array = np.repeat(np.arange(len(self.counts)) * self._span, self.counts)
        return np.add(keys, self.times, out=keys, dtype=np.int64, casting="unsafe")

    def effect(self, user: Array, item: Array, timestamp: Array) -> Array:
        # User by user, the search and the reads stay in the processor's cache.
        packed = np.sort(user.astype(np.int64) << 32 | np.arange(len(user)))
        effect = np.empty(len(user), np.float32)
        for part in chunks(len(user), 1 << 14):
            rows = packed[part] & 0xFFFFFFFF
            effect[rows] = self._at(packed[part] >> 32, timestamp.take(rows) - self.origin)
        centred: Array = effect * self.unit - look_up(self.usual, user)
        return centred

    def _at(self, user: Array, time: Array) -> Array:
        first = user * self._span
        low, high = np.searchsorted(self._keys, [first[0], first[-1] + self._span])
        wanted = first + time.clip(-1, self._span - 1)
        after = low + np.searchsorted(self._keys[low:high], wanted, side="right")
        knots, gaps = (after - 1, after), []
        for knot, sign in zip(knots, (1, -1), strict=True):
            at = self._keys.take(knot, mode="clip") - first
            gap = (sign * (time - at)).astype(np.float32)
            own = (at >= 0) & (at < self._span) & (knot >= low) & (knot < high)
            gaps.append(np.where(own, gap, _FAR))
        total = np.zeros(len(after), np.float32)
        for scale, values in zip(self.scales, self.values, strict=True):
            left, right = (correlation(gap, scale) for gap in gaps)
            bridged = left * (1 - right * right) * values.take(knots[0], mode="clip")
            bridged += right * (1 - left * left) * values.take(knots[1], mode="clip")
            total += bridged / (1 - np.square(left * right))
        total *= np.minimum(gaps[0], gaps[1]) < _FAR
        return total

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
