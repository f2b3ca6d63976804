"""What the blend knows of a candidate beside its signals: the item, the user, and their match."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ratinglab.arrays import Array, look_up
from ratinglab.data.stored import stored
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.popularity import DAY

_SHRINKAGE = 5  # rows at the overall mean that each item's means start with
_DECAY = 0.7  # of a user's recent means
_NEW = 0.1  # the share of the rows, the last in time, that tells an item's trend


@dataclass(frozen=True, eq=False)
class Features:
    """Named users x candidates matrices. A feature of the user alone is a single column."""

    smooth: dict[str, Array]  # fit for a weighted sum, and for trees
    other: dict[str, Array]  # for trees alone

    def stacked(self) -> Array:
        """users x candidates x features, with the smooth ones first."""
        columns = np.broadcast_arrays(*self.smooth.values(), *self.other.values())
        return np.stack(columns, axis=-1, dtype=np.float32)


@stored("item_statistics")
@dataclass(frozen=True, eq=False)
class ItemStatistics:
    """A few numbers for each item, from the training histories."""

    columns: dict[str, Array]
    first_time: Array | None = None
    now: int = 0  # the time of the last row

    @classmethod
    def of(cls, histories: Histories) -> Self:
        lengths = histories.rows.counts.astype(np.float32)[histories.user]
        columns = {
            "count": np.log1p(histories.item_counts, dtype=np.float32),
            "preference": histories.item_means(histories.preference, _SHRINKAGE),
            "audience": histories.item_means(np.log(lengths), _SHRINKAGE),
        }
        times = histories.timestamp
        if times is None:
            return cls(columns)
        columns["earliness"] = histories.item_means(histories.age / lengths, _SHRINKAGE)
        columns["trend"] = histories.item_means(times > np.quantile(times, 1 - _NEW), _SHRINKAGE)
        first_time = np.full(histories.n_items, times.max())
        np.minimum.at(first_time, histories.rows.indices, times)
        return cls(columns, first_time, int(times.max()))

    def features(self, histories: Histories, candidates: Array) -> Features:
        """The features of each history's row of `candidates`."""
        timed = self.first_time is not None
        recency = np.float32(_DECAY) ** histories.age.clip(max=100).astype(np.float32)
        smooth, other = {}, {"user_count": np.log1p(histories.rows.counts)[:, None]}
        for name, column in self.columns.items():
            own, had = column[candidates], column[histories.rows.indices]
            smooth[f"item_{name}"] = own
            other[f"item_{name}_against_history"] = own - histories.user_means(had)[:, None]
            if timed:
                recent = histories.user_means(had, recency)[:, None]
                other[f"item_{name}_against_recent"] = own - recent
        other["user_preference"] = histories.user_means(histories.preference)[:, None]
        if self.first_time is not None:
            last, second, sixth = (self._time_back(histories, steps) for steps in (0, 1, 5))
            smooth["item_age"] = np.arcsinh((last - self.first_time[candidates]) / DAY)
            recent = histories.user_means(histories.preference, recency)
            other["user_recent_preference"] = recent[:, None]
            other["user_absence"] = self.now - last
            other["user_last_gap"], other["user_pace"] = last - second, last - sixth
        return Features(smooth, other)

    def _time_back(self, histories: Histories, steps: int) -> Array:
        """A column of each user's time so many entries before their last; without times, now."""
        if histories.timestamp is None:
            return np.full((len(histories), 1), self.now)
        rows = histories.rows
        entry = np.maximum(rows.indptr[1:] - 1 - steps, rows.indptr[:-1])
        return look_up(histories.timestamp, np.where(rows.counts > 0, entry, -1))[:, None]
