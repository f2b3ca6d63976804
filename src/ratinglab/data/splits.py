"""Cutting ratings into a part to fit on and parts to score."""

import hashlib
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from ratinglab.arrays import Array, ranges, sum_by
from ratinglab.data import caret
from ratinglab.data.ratings import Ratings, concatenate
from ratinglab.data.recoding import also_in, spelt_like
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.errors import RatinglabError

SplitKind = Literal["random", "latest", "time", "users"]
SHARE = 0.1  # of the rows, or of the users, that one cut holds out


@dataclass(frozen=True, eq=False)
class Holdout:
    """Ratings that are only ever scored."""

    ratings: Ratings
    revealed: Ratings | None = None  # other ratings of the same users, to fold them in with
    too_few: int = 0  # drawn users who stayed in the rest, having no more than `given` ratings

    def rows(self) -> list[Ratings]:
        """Everything that this hold-out took from the data."""
        return [self.ratings] if self.revealed is None else [self.ratings, self.revealed]


@dataclass(frozen=True)
class Splitter:
    """One kind of cut. Twice it gives the split; a third time, on `train`, the inner cut."""

    kind: SplitKind = "random"
    seed: int = 1
    given: int = 20

    def cut(self, ratings: Ratings) -> tuple[Ratings, Holdout]:
        """The rest, which knows only its own ids, and the hold-out."""
        rest, held = self.rows(ratings)
        return ratings.take(rest).compact(), held

    def rows(self, ratings: Ratings, among: Array | None = None) -> tuple[Array, Holdout]:
        """Cut the rows numbered `among` (default: all). The rest comes as row numbers."""
        among = np.arange(len(ratings), dtype=np.int32) if among is None else among
        cuts = {
            "random": self._random,
            "latest": self._latest,
            "time": self._time,
            "users": self._users,
        }
        rest, held = cuts[self.kind](ratings, among)
        if len(rest) < 2 or not len(held.ratings):
            raise RatinglabError(f"{ratings.name}: {self._too_few(len(among))}")
        return rest, held

    def _too_few(self, rows: int) -> str:
        need = {
            "random": "a held-out rating needs its user and its item among the other ratings",
            "latest": "a user needs two ratings for one of them to be held out",
            "time": "both the earlier and the later part need ratings",
            "users": f"a held-out user needs more than given={self.given} ratings",
        }
        return f"too few ratings to split ({rows:,}, split={self.kind}): {need[self.kind]}"

    def _random(self, ratings: Ratings, among: Array) -> tuple[Array, Holdout]:
        drawn = caret.partition(ratings.rating[among], SHARE, self.seed)
        rest, held = among[~drawn], among[drawn]
        seen = np.ones(len(held), bool)
        for codes, ids in ((ratings.user, ratings.users), (ratings.item, ratings.items)):
            seen &= sum_by(codes[rest], len(ids))[codes[held]] > 0
        return np.concatenate([rest, held[~seen]]), Holdout(ratings.take(held[seen]))

    def _latest(self, ratings: Ratings, among: Array) -> tuple[Array, Holdout]:
        user = ratings.user[among]
        counts = sum_by(user, len(ratings.users))
        # A tenth, rounded up so that short histories are scored too. One row always stays.
        wanted = np.minimum(np.ceil(SHARE * counts).astype(np.int64), counts - 1).clip(0)
        late, tied = _around_cut(user, self._timestamps(ratings)[among], counts, wanted)
        # Ties in time are drawn, since a file's order often follows the item ids.
        order = np.arange(len(among), dtype=np.int32)
        np.random.default_rng([self.seed, len(among)]).shuffle(order)
        order = order[tied[order]]
        ties = SparseRows.group(user[order], len(counts), order)
        wanted -= sum_by(user[late], len(counts))
        late[ties.indices[ranges(ties.indptr[1:] - wanted, wanted)]] = True
        return among[~late], Holdout(ratings.take(among[late]))

    def _timestamps(self, ratings: Ratings) -> Array:
        if ratings.timestamp is None:
            raise RatinglabError(f"split={self.kind} needs timestamps, and {ratings.name} has none")
        return ratings.timestamp

    def _time(self, ratings: Ratings, among: Array) -> tuple[Array, Holdout]:
        times = self._timestamps(ratings)[among]
        keep = len(among) - int(np.ceil(SHARE * len(among)))
        first = np.partition(times, keep)[keep]
        late = times > first
        # Rows at the boundary's very time are drawn, since a file's order often follows the users.
        tied = np.random.default_rng(self.seed).permutation(np.flatnonzero(times == first))
        if len(tied) == len(among):
            raise RatinglabError(f"split=time needs several times, and {ratings.name} has one")
        late[tied[: len(among) - keep - late.sum()]] = True
        return among[~late], Holdout(ratings.take(among[late]))

    def _users(self, ratings: Ratings, among: Array) -> tuple[Array, Holdout]:
        user = ratings.user[among]
        counts = sum_by(user, len(ratings.users))
        present = np.flatnonzero(counts)
        random = np.random.default_rng([self.seed, len(present)])
        drawn = random.permutation(present)[: int(np.ceil(SHARE * len(present)))]
        is_held = np.zeros(len(counts), bool)
        is_held[drawn] = counts[drawn] > self.given
        held = random.permutation(among[is_held[user]])
        shown = pd.Series(held).groupby(ratings.user[held]).cumcount().to_numpy() < self.given
        scored, revealed = (ratings.take(np.sort(held[part])) for part in (~shown, shown))
        return among[~is_held[user]], Holdout(scored, revealed, len(drawn) - int(is_held.sum()))


def _around_cut(user: Array, times: Array, counts: Array, wanted: Array) -> tuple[Array, Array]:
    """Which rows come after the first of their user's `wanted` last ones, and which tie with it."""
    if len(times) and np.ptp(times) >= 2**32:
        times = np.unique(times, return_inverse=True)[1]
    keys = times - (times.min() if len(times) else 0)
    del times
    keys += np.left_shift(user, 32, dtype=np.int64)
    cut = np.full(len(counts), np.iinfo(np.int64).max)
    cut[wanted > 0] = np.sort(keys)[(np.cumsum(counts) - wanted)[wanted > 0]]
    keys -= cut[user]
    return keys > 0, keys == 0


@dataclass(frozen=True, eq=False)
class Split:
    """`train` to fit on, and named hold-outs to score."""

    train: Ratings
    holdouts: dict[str, Holdout]
    splitter: Splitter

    def digest(self) -> str:
        """A fingerprint of which ratings are where."""
        parts = [self.train, *(rows for held in self.holdouts.values() for rows in held.rows())]
        return hashlib.sha256("".join(part.digest for part in parts).encode()).hexdigest()[:16]

    def absorbing(self, *names: str) -> "Split":
        """This split with the named hold-outs moved into `train`."""
        moved = [rows for name in names for rows in self.holdouts[name].rows()]
        left = {name: held for name, held in self.holdouts.items() if name not in names}
        train = concatenate([self.train, *moved]).compact()
        whole = [rows.catalogue for rows in moved if rows.row_facts is not None]
        if whole and not left:  # nothing is held out any more, so every row's facts may be used
            train = replace(train, catalogue=whole[0])
        return replace(self, train=train, holdouts=left)


def split(ratings: Ratings, splitter: Splitter, own: Ratings | None = None) -> Split:
    """Cut off `validation`, unless the user brings their `own`, and then `test`."""
    if own is None:
        rest, validation = splitter.rows(ratings)
    else:
        own = spelt_like(own, ratings.users, ratings.items)
        shared = also_in(ratings, own)
        rest, validation = np.flatnonzero(~shared).astype(np.int32), Holdout(own)
        if not len(rest):
            raise RatinglabError(f"holdout {own.name} holds every pair of {ratings.name}")
        if shared.any():
            ratings = replace(ratings, dropped={**ratings.dropped, "holdout": int(shared.sum())})
    rest, test = splitter.rows(ratings, rest)
    return Split(_train(ratings, rest), {"test": test, "validation": validation}, splitter)


def fold(ratings: Ratings, number: int, count: int, seed: int) -> Split:
    """One of `count` splits whose hold-outs, all named `cv`, cover each row once."""
    if len(ratings) < 2 * count:
        raise RatinglabError(f"{ratings.name}: too few ratings ({len(ratings)}) for folds={count}")
    numbers = np.resize(np.arange(count, dtype=np.int16), len(ratings))
    np.random.default_rng(seed).shuffle(numbers)
    held = Holdout(ratings.take(numbers == number))
    return Split(_train(ratings, numbers != number), {"cv": held}, Splitter("random", seed))


def draw_ids(counts: Array, ratings: float, random: np.random.Generator) -> Array:
    """Marks users or items, drawn at random until their `counts` add up to so many ratings."""
    order = random.permutation(len(counts))
    drawn = np.zeros(len(counts), bool)
    drawn[order] = np.cumsum(counts[order]) - counts[order] < ratings
    return drawn


def _train(ratings: Ratings, rows: Array) -> Ratings:
    """These rows, knowing nothing that only the other rows say of the items."""
    train = replace(ratings, row_facts=None).take(rows).compact()
    if ratings.row_facts is None:
        return train
    return replace(train, catalogue=ratings.catalogue_of_rows(rows))
