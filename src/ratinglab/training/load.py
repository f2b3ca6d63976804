"""Loading a run's files, and saying what was read."""

from typing import TypeAlias

import pandas as pd

from ratinglab.data.ratings import Ratings
from ratinglab.errors import RatinglabError
from ratinglab.io.sources import load_ratings, read_holdout
from ratinglab.progress import say, timed
from ratinglab.settings.options import DataKeys
from ratinglab.settings.reading import SourceKeys

InMemory: TypeAlias = Ratings | pd.DataFrame | None  # None: read what the key `data` names
_DROPPED = {
    "repeated": "earlier ratings of a pair that was rated again",
    "empty": "rows without a rating",
    "holdout": "ratings of pairs that are in the holdout file",
}


def load(keys: SourceKeys, given: InMemory, metrics: dict[str, float]) -> Ratings:
    """The ratings that the keys name, unless they are `given`."""
    if isinstance(given, Ratings) and (keys.items or keys.columns):
        raise RatinglabError("these ratings are loaded: pass items and columns to load_ratings")
    with timed(metrics, "load"):
        if not isinstance(given, Ratings):
            source = keys.data if given is None else given
            given = load_ratings(source, items=keys.items or "", **keys.reading())
    say("%s", "; ".join([repr(given), *given.notes]))
    count_dropped(given, metrics)
    return given


def load_holdout(keys: DataKeys, ratings: Ratings) -> Ratings | None:
    """The user's own hold-out for these ratings, if the keys name one."""
    if keys.holdout is None:
        return None
    columns = keys.holdout_columns or keys.columns or ""
    feedback = "clicks" if ratings.clicks else "ratings"
    return read_holdout(keys.holdout, columns=columns, feedback=feedback)


def count_dropped(ratings: Ratings, metrics: dict[str, float], prefix: str = "") -> None:
    """Say how many rows were left out, and add each count to `metrics` once."""
    for reason, count in ratings.dropped.items():
        if (name := f"{prefix}dropped_{reason}_rows") not in metrics:
            metrics[name] = count
            say("%s: left out %s %s", ratings.name, f"{count:,}", _DROPPED.get(reason, reason))
