"""What users pass to a fitted model becomes coded rows."""

from typing import Any

import numpy as np
import pandas as pd

from ratinglab.arrays import Array
from ratinglab.data.catalogue import Catalogue
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Pairs
from ratinglab.errors import RatinglabError
from ratinglab.io.times import to_seconds
from ratinglab.recommender.scorer import Scorer


def read_query(pairs: pd.DataFrame, scorer: Scorer) -> tuple[Pairs, Ids, Ids, Catalogue | None]:
    """The pairs to score, the id tables of their codes, and any facts that come with them."""
    (users, user), (items, item) = encode(pairs, "user"), encode(pairs, "item")
    times = to_seconds(pairs["timestamp"]) if "timestamp" in pairs else None
    return Pairs(user, item, times), users, items, _facts(scorer.catalogue, pairs, items, item)


def column(frame: Any, name: str) -> Any:
    """A column that must be there."""
    if name not in frame:
        raise RatinglabError(f"the column {name} is missing")
    return frame[name]


def encode(frame: Any, name: str = "user") -> tuple[Ids, Array]:
    """The ids in a column, and each row's code."""
    ids, codes = Ids.encode(column(frame, name))
    if (codes < 0).any():
        raise RatinglabError(f"row {np.argmax(codes < 0) + 1} has no {name}")
    return ids, codes


def _facts(
    catalogue: Catalogue | None, pairs: pd.DataFrame, items: Ids, item: Array
) -> Catalogue | None:
    """The catalogue of the asked items, completed from the `genres` and `year` columns."""
    if "genres" not in pairs and "year" not in pairs:
        return None
    facts = (catalogue or Catalogue.blank(items)).of(items, loosely=True)
    if "genres" in pairs:
        genres = pairs["genres"].astype(object).fillna("").astype(str).to_numpy(object)
        facts.genres[item[genres != ""]] = genres[genres != ""]
    if "year" in pairs:
        year = pd.to_numeric(pairs["year"].astype(object).fillna(0), errors="coerce").to_numpy(
            float
        )
        for bad in pairs["year"][~((year >= 0) & (year < 10_000))][:1]:
            raise RatinglabError(f"column year: {bad!r} is not a year")
        facts.year[item[year > 0]] = year[year > 0]
    return facts
