"""Loading a run's files, and saying what was read."""

from typing import TypeAlias

import numpy as np

from ratinglab.data.ratings import Ratings
from ratinglab.data.splits import Split
from ratinglab.errors import RatinglabError
from ratinglab.io.sources import Source, load_ratings, read_holdout
from ratinglab.io.times import EARLY
from ratinglab.progress import logger, say, timed
from ratinglab.settings.options import DataKeys
from ratinglab.settings.reading import SourceKeys

InMemory: TypeAlias = Ratings | Source | None  # None: read what the key `data` names
_DROPPED = {
    "repeated": "earlier ratings of a pair that was rated again",
    "merged": "repeats of a pair, whose weights were added up",
    "empty": "rows without a rating",
    "unrated": "rows that are marked as unrated",
    "weightless": "clicks with the weight 0",
    "off_scale": "ratings outside the scale",
    "holdout": "ratings of pairs that are in the holdout file",
}
_FEW_ROWS = 100  # an RMSE from fewer has a standard error above 7% of its value


def load(keys: SourceKeys, given: InMemory, metrics: dict[str, float]) -> Ratings:
    """The ratings that the keys name, unless they are `given`."""
    reading = keys.reading() | keys.model_dump(include={"items", "users"}, exclude_none=True)
    if isinstance(given, Ratings) and reading:
        raise RatinglabError(f"these ratings are loaded: pass {', '.join(reading)} to load_ratings")
    with timed(metrics, "load"):
        if not isinstance(given, Ratings):
            given = load_ratings(keys.data if given is None else given, **reading)
    describe(given)
    count_dropped(given, metrics)
    return given


def load_holdout(keys: DataKeys, ratings: Ratings) -> Ratings | None:
    """The user's own hold-out for these ratings, if the keys name one."""
    if keys.holdout is None:
        return None
    reading = keys.reading() | {"columns": keys.holdout_columns or keys.columns}
    return read_holdout(keys.holdout, ratings, **reading)


def describe(ratings: Ratings) -> None:
    """Say what was read: its size, the range of its ratings and dates, and the reader's notes."""
    parts = [repr(ratings)]
    if not ratings.clicks or ratings.weighted:
        what = "weights" if ratings.clicks else "ratings"
        parts.append(f"{what} from {ratings.scale[0]:g} to {ratings.scale[1]:g}")
    if ratings.timestamp is not None:
        first, last = ratings.timestamp.min(), ratings.timestamp.max()
        if last < EARLY:
            parts.append(f"times from {first:,} to {last:,}")
        else:
            days = np.array([first, last], "datetime64[s]").astype("datetime64[D]")
            parts.append(f"dates from {days[0]} to {days[1]}")
    summary = ", ".join(parts)
    say("%s", f"{summary}; {ratings.notes[0]}" if ratings.notes else summary)
    for note in ratings.notes[1:]:
        say("%s: %s", ratings.name, note)


def count_dropped(ratings: Ratings, metrics: dict[str, float], prefix: str = "") -> None:
    """Say how many rows were left out, and add each count to `metrics` once."""
    for reason, count in ratings.dropped.items():
        if (name := f"{prefix}dropped_{reason}_rows") not in metrics:
            metrics[name] = count
            verb = "merged" if reason == "merged" else "left out"
            say("%s: %s %s %s", ratings.name, verb, f"{count:,}", _DROPPED.get(reason, reason))


def warn_if_small(split: Split) -> None:
    """Say so where a hold-out has too few rows for its scores to mean anything."""
    sizes = {name: len(held.ratings) for name, held in split.holdouts.items()}
    if small := [f"{name} has {size}" for name, size in sizes.items() if size < _FEW_ROWS]:
        logger.warning(
            "Too few rows are held out for the scores to mean much (%s): folds=5 scores every row",
            ", ".join(small),
        )
