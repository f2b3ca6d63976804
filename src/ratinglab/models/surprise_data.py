"""Ratings as Surprise wants them, and its answers as arrays."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ratinglab.arrays import Array
from ratinglab.data.ratings import Pairs, Ratings

BYTES_PER_RATING = 260  # two tuples, their numbers, and the lists that they are made from


def trainset(train: Ratings, stars: Array) -> Any:
    """What `Dataset.build_full_trainset` makes of these rows, with our codes as the raw ids."""
    from surprise import Trainset

    (user, users), (item, items) = pd.factorize(train.user), pd.factorize(train.item)
    inner = [{raw: n for n, raw in enumerate(codes.tolist())} for codes in (users, items)]
    by_user, by_item = _lists(user, item, stars), _lists(item, user, stars)
    scale = float(stars.min()), float(stars.max())
    return Trainset(by_user, by_item, len(users), len(items), len(train), scale, *inner)


def inner_ids(codes: Array) -> Array:
    """The row of Surprise's arrays for each code."""
    return np.argsort(pd.unique(codes))


def on_each_pass(data: Any, report: Callable[[], None]) -> None:
    """Call `report` whenever an algorithm has been through all the ratings of a trainset."""
    all_ratings, _ = data.all_ratings, data.global_mean  # the mean takes a pass, and is kept

    def reported() -> Iterator[Any]:
        report()
        yield from ()

    data.all_ratings = lambda: chain(all_ratings(), reported())


@dataclass(frozen=True)
class Scorer:
    """A fitted Surprise algorithm's own unclipped predictions."""

    algorithm: Any

    def __call__(self, pairs: Pairs) -> Array:
        asked = zip(pairs.user.tolist(), pairs.item.tolist(), strict=True)
        return np.array([self.algorithm.predict(*pair, clip=False).est for pair in asked], float)


class _Stoppable(dict[int, list[tuple[int, float]]]):
    def items(self) -> Any:
        # Python sees Ctrl-C only in Python code, so Surprise's compiled loops must pass some.
        for owner in self:
            yield owner, self[owner]


def _lists(owners: Array, members: Array, stars: Array) -> _Stoppable:
    groups = np.split(np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners))[:-1])
    return _Stoppable(
        (owner, list(zip(members[rows].tolist(), stars[rows].tolist(), strict=True)))
        for owner, rows in enumerate(groups)
    )
