"""Ratings as Surprise wants them, and its answers as arrays.

Surprise has no callbacks, and its compiled loops never look for Ctrl-C. The two classes here get
both from how it reads its ratings, which it does not promise: tests/models/test_surprise_data.py
fails if that changes.
"""

from collections.abc import Callable, Iterator
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd
import surprise

from ratinglab.arrays import Array
from ratinglab.data.ratings import Pairs, Ratings
from ratinglab.data.sparse_rows import SparseRows


class Trainset(surprise.Trainset):  # type: ignore[misc]
    """What `Dataset.build_full_trainset` makes of these rows, with our codes as the raw ids."""

    def __init__(
        self, train: Ratings, stars: Array, after_epoch: Callable[[], None] | None = None
    ) -> None:
        (user, users), (item, items) = pd.factorize(train.user), pd.factorize(train.item)
        super().__init__(
            ur=_Interruptible.of(SparseRows.group(user, len(users), item, stars)),
            ir=_Interruptible.of(SparseRows.group(item, len(items), user, stars)),
            n_users=len(users),
            n_items=len(items),
            n_ratings=len(train),
            rating_scale=(float(stars.min()), float(stars.max())),
            raw2inner_id_users={raw: inner for inner, raw in enumerate(users.tolist())},
            raw2inner_id_items={raw: inner for inner, raw in enumerate(items.tolist())},
        )
        self._after_epoch: Callable[[], None] | None = None
        self.mean: float = self.global_mean  # takes a pass, which is no epoch, and is then kept
        self._after_epoch = after_epoch

    def all_ratings(self) -> Iterator[tuple[int, int, float]]:
        """The factorizations go through these once per epoch."""
        return chain(super().all_ratings(), self._end_of_epoch())

    def _end_of_epoch(self) -> Iterator[Any]:
        if self._after_epoch is not None:
            self._after_epoch()
        yield from ()


class _Interruptible(dict[int, list[tuple[int, float]]]):
    """Each id's ratings. Python sees Ctrl-C only in Python code, so `items` runs some."""

    @classmethod
    def of(cls, rows: SparseRows) -> "_Interruptible":
        entries = list(zip(rows.indices.tolist(), rows.values.tolist(), strict=True))
        return cls(enumerate(entries[first:last] for first, last in pairwise(rows.indptr.tolist())))

    def items(self) -> Any:
        for inner_id in self:
            yield inner_id, self[inner_id]


def inner_ids(codes: Array) -> Array:
    """The row of Surprise's arrays for each code."""
    return np.argsort(pd.unique(codes))


def predict(algorithm: Any, pairs: Pairs) -> Array:
    """A fitted algorithm's own unclipped predictions."""
    asked = zip(pairs.user.tolist(), pairs.item.tolist(), strict=True)
    return np.array([algorithm.predict(*pair, clip=False).est for pair in asked], float)
