"""Load and split once: the data that a run, an experiment or a worker works from."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import pandas as pd

from ratinglab.data.ratings import Ratings
from ratinglab.data.sources import load_ratings, read_holdout
from ratinglab.data.splits import Cutter, Split, fold, split
from ratinglab.errors import RatinglabError
from ratinglab.options import DataKeys, SourceKeys
from ratinglab.progress import say, timed

Source: TypeAlias = Ratings | pd.DataFrame | None  # None: as the key `data` says
_DROPPED = {
    "repeated": "earlier ratings of a pair that was rated again",
    "empty": "rows without a rating",
    "holdout": "ratings of pairs that are in the holdout file",
}


@dataclass(frozen=True, eq=False)
class Plan:
    """One split, or the ratings to cut into folds. Workers derive the cuts that they need."""

    source: Split | Ratings
    folds: int = 0
    seed: int = 1
    data_digest: str = ""
    metrics: dict[str, float] = field(default_factory=dict)
    _latest: dict[str, tuple[int, Split]] = field(default_factory=dict, repr=False)

    @property
    def name(self) -> str:
        """The data's name."""
        return self._fitted_on.name

    @cached_property
    def split_digest(self) -> str:
        """Equal for two plans only if they fit on, and score, the same rows."""
        if isinstance(self.source, Split):
            return self.source.digest()
        return f"{self.data_digest}-{self.folds}-{self.seed}"

    @cached_property
    def facts_digest(self) -> str:
        """Equal for two plans whose items have the same titles, genres and years."""
        return self._fitted_on.facts.digest()

    @property
    def _fitted_on(self) -> Ratings:
        return self.source.train if isinstance(self.source, Split) else self.source

    def split(self, number: int = 0) -> Split:
        """The split, or fold `number`."""
        source = self.source
        if isinstance(source, Split):
            return source
        return self._kept("fold", number, lambda: fold(source, number, self.folds, self.seed))

    def inner(self, number: int = 0) -> Split:
        """The cut of that split's `train` on which searches score. Its hold-out is `inner`."""

        def cut() -> Split:
            outer = self.split(number)
            rest, held = outer.cutter.cut(outer.train)
            return Split(rest, {"inner": held}, outer.cutter)

        return self._kept("inner", number, cut)

    def forget_inner(self) -> None:
        """Free the inner cut's memory."""
        self._latest.pop("inner", None)

    def without_cuts(self) -> "Plan":
        """The same plan, as small as it gets, to send to workers."""
        return replace(self, _latest={})

    def _kept(self, kind: str, number: int, make: Callable[[], Split]) -> Split:
        kept = self._latest.get(kind)
        if kept is None or kept[0] != number:
            kept = self._latest[kind] = number, make()
        return kept[1]


def load(keys: SourceKeys, given: Source, metrics: dict[str, float]) -> Ratings:
    """The ratings that the keys name, unless they are `given`."""
    if isinstance(given, Ratings) and (keys.items or keys.columns):
        raise RatinglabError("these ratings are loaded: pass items and columns to load_ratings")
    with timed(metrics, "load"):
        if not isinstance(given, Ratings):
            source = keys.data if given is None else given
            given = load_ratings(source, columns=keys.columns or "", items=keys.items or "")
    say("%r", given)
    _count_dropped(given, metrics)
    return given


def make_plan(keys: DataKeys, seed: int, given: Source = None, *, hold_out: bool = True) -> Plan:
    """Load the ratings and split them; without `hold_out`, all of them are `train`."""
    metrics: dict[str, float] = {}
    ratings = load(keys, given, metrics)
    metrics["data_rows"] = len(ratings)
    cutter = Cutter(keys.split, seed, keys.given)
    if not hold_out:
        return Plan(Split(ratings.compact(), {}, cutter))
    if keys.folds:
        return Plan(ratings, keys.folds, seed, ratings.digest, metrics)
    with timed(metrics, "split"):
        columns = keys.holdout_columns or keys.columns or ""
        own = read_holdout(keys.holdout, columns=columns) if keys.holdout else None
        parts = split(ratings, cutter, own)
    _count_dropped(parts.train, metrics)
    if own is not None:
        _count_dropped(own, metrics, "validation_")
    sizes = [f"{name} {len(held.ratings):,}" for name, held in parts.holdouts.items()]
    say("split=%s: train %s, %s", keys.split, f"{len(parts.train):,}", ", ".join(sizes))
    if keys.split == "users":
        too_few = metrics["users_with_too_few"] = sum(h.too_few for h in parts.holdouts.values())
        say("%d drawn users have at most %d ratings, and were not held out", too_few, keys.given)
    return Plan(parts, 0, seed, ratings.digest, metrics)


def _count_dropped(ratings: Ratings, metrics: dict[str, float], prefix: str = "") -> None:
    for reason, count in ratings.dropped.items():
        if (name := f"{prefix}dropped_{reason}_rows") not in metrics:
            metrics[name] = count
            say("%s: left out %s %s", ratings.name, f"{count:,}", _DROPPED.get(reason, reason))
