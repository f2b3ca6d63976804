"""A user's or an item's effect as it wanders through time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ratinglab.arrays import Array, chunks
from ratinglab.predictors.terms import TimeTerm

_FAR = np.float32(1e18)  # seconds to a knot that does not exist


def correlation(seconds: Array, scale: float) -> Array:
    """How alike a path is at two times this far apart: exp(-seconds / scale), short of 1."""
    alike: Array = np.exp(np.clip(seconds * np.float32(-1 / scale), -20, -1e-6, dtype=np.float32))
    return alike


@dataclass(frozen=True, eq=False)
class Drift(TimeTerm):
    """A sum of Ornstein-Uhlenbeck paths per owner, known at the times of its ratings (knots).

    Between two knots a path is bridged, and away from them it fades to 0.
    """

    owner: Literal["user", "item"]
    scales: tuple[float, ...]  # seconds
    counts: Array  # knots per owner
    origin: int
    times: Array  # seconds since `origin`, owner by owner, rising
    values: Array  # int8, scales x knots
    unit: float  # of `values`

    @cached_property
    def _span(self) -> int:
        return int(self.times.max()) + 2

    @cached_property
    def _keys(self) -> Array:
        keys: Array = np.repeat(np.arange(len(self.counts)) * self._span, self.counts)
        return np.add(keys, self.times, out=keys, dtype=np.int64, casting="unsafe")

    def effect(self, user: Array, item: Array, timestamp: Array) -> Array:
        time = timestamp - self.origin
        first = (user if self.owner == "user" else item).astype(np.int64) * self._span
        wanted = first + time.clip(-1, self._span - 1)
        order = np.argsort(wanted)  # in order, the search and the reads stay in the cache
        effect = np.empty(len(order), np.float32)
        for part in chunks(len(order), 1 << 15):
            rows = order[part]
            after = np.searchsorted(self._keys, wanted.take(rows), side="right")
            effect[rows] = self._between(after, first.take(rows), time.take(rows))
        return effect * self.unit

    def _between(self, after: Array, first: Array, time: Array) -> Array:
        gaps = []
        for knot, sign in ((after - 1, 1), (after, -1)):
            at = self._keys.take(knot, mode="clip") - first
            gap = (sign * (time - at)).astype(np.float32)
            own = (at >= 0) & (at < self._span) & (knot >= 0) & (knot < len(self.times))
            gaps.append(np.where(own, gap, _FAR))
        total = np.zeros(len(after), np.float32)
        for scale, values in zip(self.scales, self.values, strict=True):
            left, right = (correlation(gap, scale) for gap in gaps)
            bridged = left * (1 - right * right) * values.take(after - 1, mode="clip")
            bridged += right * (1 - left * left) * values.take(after, mode="clip")
            total += bridged / (1 - np.square(left * right))
        return np.where(np.minimum(*gaps) < _FAR, total, 0)

    def for_new_users(self) -> "Drift | None":
        return self if self.owner == "item" else None
