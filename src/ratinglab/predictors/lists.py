"""Ratings grouped by user or by item."""

from dataclasses import dataclass

import numpy as np

from ratinglab.arrays import Array, sum_by


@dataclass(frozen=True, eq=False)
class Lists:
    """Owner `j` has `members[starts[j] : starts[j + 1]]`, each with a value."""

    starts: Array  # int64
    members: Array  # int32
    values: Array

    @classmethod
    def group(cls, owners: Array, count: int, members: Array, values: Array) -> "Lists":
        """The rows of each of `count` owners, in their order."""
        from ratinglab.kernels.grouping import group

        counts = sum_by(owners, count)
        members = members.astype(np.int32, copy=False)
        starts = np.append(0, np.cumsum(counts))
        return cls(starts, group(owners, counts, members), group(owners, counts, values))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def counts(self) -> Array:
        """The length of each list."""
        return np.diff(self.starts)

    @property
    def owners(self) -> Array:
        """The owner of each entry."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.counts)

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        """The form that kernels take."""
        return self.starts, self.members, self.values

    def transposed(self, count: int) -> "Lists":
        """The same entries, grouped by each of the `count` members."""
        return Lists.group(self.members, count, self.owners, self.values)
