"""The few ratings of somebody who was not in the training data."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Ratings
from ratinglab.errors import RatinglabError, RatinglabWarning
from ratinglab.recommender.titles import Finder


def newcomer_ratings(
    given: Mapping[Any, float], finder: Finder, scale: tuple[float, float]
) -> Ratings:
    """One user's ratings, from {id or title: rating}. Names that match no item are warned of."""
    names = list(given)
    values = pd.to_numeric(np.array(list(given.values()), object), errors="coerce")
    low, high = scale
    slack = (high - low) / 4  # the training ratings need not reach the ends of their scale
    for name, value in zip(names, values, strict=True):
        if not low - slack <= value <= high + slack:
            raise RatinglabError(
                f"{name}: the rating {given[name]} is not on the model's scale, {low:g} to {high:g}"
            )
    codes = finder.find(names)
    missed = "; ".join(finder.why_not(names[row]) for row in np.flatnonzero(codes < 0))
    if not (codes >= 0).any():
        raise RatinglabError(f"no rating matches an item of the model: {missed or 'none is given'}")
    if missed:
        warnings.warn(f"left out, matching no single item: {missed}", RatinglabWarning, 3)
    latest = dict(zip(codes[codes >= 0], values[codes >= 0], strict=True))
    return Ratings(
        np.zeros(len(latest), np.int32),
        np.array(list(latest), np.int32),
        rating=np.array(list(latest.values()), np.float32),
        users=Ids(pa.array(["new"], pa.large_string())),
        items=finder.items,
    )
