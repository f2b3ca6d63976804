"""What the ratings that a user gave just before and after say of a prediction.

People repeat themselves within a sitting, and the pages that they rate are often sorted. So a
rating lies closer to those around it than drift alone would have it.
"""

from dataclasses import dataclass, replace

import numpy as np

from ratinglab.arrays import Array, chunks, order_in_time, stable_order
from ratinglab.data.ratings import NO_TIME, Pairs, Ratings
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored
from ratinglab.scoring.posterior.timelines import bisect, own_entries, since_origin

# These and the features did best on inner cuts of four MovieLens sets. Stored models rest on them.
_WINDOW = 16  # ratings on each side
_RUN, _SITTING = 200, 3000  # seconds over which a rating's weight falls by 1/e
_STEPS = 240  # from the lowest rating to the highest; whole and half stars fall on a step
FEATURES = 6
_BATCH = 1 << 11  # pairs whose temporaries fit the processor's cache


@stored("sittings")
@dataclass(frozen=True, eq=False)
class Sittings:
    """A regression on features that are all 0 for a pair with no rating near it in time."""

    origin: int
    ratings: SparseRows  # by user: rising seconds since `origin`, and steps above `scale[0]`
    scale: tuple[float, float]
    coefficients: Array

    @classmethod
    def of(cls, ratings: Ratings, scale: tuple[float, float], coefficients: Array) -> "Sittings":
        """From ratings that go by user, and then by time."""
        assert ratings.timestamp is not None
        steps = np.rint((ratings.rating - scale[0]) / _step(scale)).clip(0, _STEPS).astype(np.uint8)
        table = SparseRows.from_counts(ratings.user_counts, ratings.timestamp, steps)
        return cls(*since_origin(table), scale, coefficients)

    def renewed(self, histories: Ratings) -> "Sittings":
        """With these ratings in place of the old, for the users who have rows in `histories`."""
        if histories.timestamp is None:
            return self
        users = np.flatnonzero(histories.user_counts)
        histories = histories.take(order_in_time(histories.user, histories.timestamp))
        theirs = self.of(histories, self.scale, self.coefficients)._timestamped().take(users)
        origin, table = since_origin(
            self._timestamped().with_rows(users, theirs, len(histories.users))
        )
        return replace(self, origin=origin, ratings=table)

    def _timestamped(self) -> SparseRows:
        return replace(self.ratings, indices=self.ratings.indices.astype(np.int64) + self.origin)

    def features(self, pairs: Pairs, prediction: Array, deviation: Array, drift: Array) -> Array:
        """A row per pair, given its prediction so far, that one's deviation and its time terms."""
        assert pairs.timestamp is not None
        features = np.zeros((len(pairs), FEATURES), np.float32)
        timed = np.flatnonzero(pairs.timestamp != NO_TIME)
        timed = timed.take(stable_order(pairs.user.take(timed)))  # so that reads stay in the cache
        for batch in chunks(len(timed), _BATCH):
            rows = timed[batch]
            seconds, ratings = self._around(pairs.user[rows], pairs.timestamp[rows])
            features[rows] = _features(
                seconds, ratings, prediction[rows], deviation[rows], drift[rows], self.scale
            )
        return features

    def _around(self, user: Array, timestamp: Array) -> tuple[Array, Array]:
        """A column per pair: the seconds to the user's nearest ratings, and their values."""
        times, time = self.ratings.indices, timestamp - self.origin
        first, stop = own_entries(self.ratings, user)
        middle = (bisect(times, first, stop, time - 1) + bisect(times, first, stop, time)) // 2
        entries = middle + np.arange(-_WINDOW, _WINDOW)[:, None]
        seconds = np.abs((times.take(entries, mode="clip") - time).astype(np.float32))
        seconds[(entries < first) | (entries >= stop)] = np.inf
        steps = self.ratings.values.take(entries, mode="clip")
        return seconds, self.scale[0] + steps * np.float32(_step(self.scale))


def _step(scale: tuple[float, float]) -> float:
    return (scale[1] - scale[0]) / _STEPS or 1.0


def _features(
    seconds: Array,
    ratings: Array,
    prediction: Array,
    deviation: Array,
    drift: Array,
    scale: tuple[float, float],
) -> Array:
    low, high = scale
    prediction = prediction.clip(low, high).astype(np.float32)
    differences = ratings - prediction
    in_run, in_sitting = _fading(seconds / _RUN), _fading(seconds / _SITTING)
    plausible = _fading(np.square(differences / deviation) / 2)

    def pull(weights: Array, shrinkage: float) -> Array:
        mean: Array = (weights * differences).sum(axis=0) / (weights.sum(axis=0) + shrinkage)
        return mean

    presence = in_sitting.sum(axis=0) / (in_sitting.sum(axis=0) + 1)
    from_ends = _fading(2 * (prediction - low) / deviation)
    from_ends -= _fading(2 * (high - prediction) / deviation)
    later = in_run[_WINDOW:].sum(axis=0) - in_run[:_WINDOW].sum(axis=0)
    return np.column_stack(
        [
            pull(in_sitting, 3),  # to the sitting's mean,
            pull(in_run * plausible, 1),  # to ratings that this one could well repeat,
            pull(in_sitting * plausible * plausible, 3),  # and to the very nearest of those
            presence * drift,  # which the pulls would count again
            presence * deviation * from_ends,  # there is less room near the ends of the scale
            deviation * later / (in_run.sum(axis=0) + 3),  # favourites come first in a run
        ]
    )


def _fading(distance: Array) -> Array:
    """exp(-distance), less the tail: that ends in exact zeros, and in no slow denormal numbers."""
    faded: Array = np.exp(-np.minimum(distance, 20)) - np.exp(np.float32(-20))
    return faded
