"""What a signal is, and what it is fitted with."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from ratinglab.arrays import Array
from ratinglab.scoring.ranking.histories import Histories


@dataclass(frozen=True)
class Setting:
    """What a signal's fit needs beside the histories."""

    sequential: bool  # lists are for what comes next, and not for gaps anywhere in a history
    seed: int
    threads: int


class Signal(ABC):
    """One view of what goes with a history. It gives a few named scores."""

    @abstractmethod
    def scores(self, histories: Histories) -> dict[str, Array]:
        """New float32 users x items matrices. A row never depends on the other histories."""

    def update(self, histories: Histories) -> Self:
        """This signal for training histories that have grown. By default, it learns nothing."""
        return self


def damped(counts: Array, power: float) -> Array:
    """counts^-power, as if each item had a few more rows: a rare item's weight stays bounded."""
    return ((counts + 3.0) ** -power).astype(np.float32)


def of_entries(table: Array, histories: Histories) -> Array:
    """Each entry's value in a table by item; 0 for an item that came after the table."""
    items = histories.rows.indices
    values: Array = table.take(items, mode="clip") * (items < len(table))
    return values


def sample_of(histories: Histories, entries: int) -> Histories:
    """All histories, or evenly spaced ones that hold about this many entries."""
    share = entries / len(histories.rows.indices)
    if share >= 1:
        return histories
    count = int(np.ceil(share * len(histories)))
    return histories.take(np.linspace(0, len(histories) - 1, count).astype(np.int32))
