"""The users, items and rows that a call of `recommend` names."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Ratings
from ratinglab.errors import RatinglabError
from ratinglab.io.pairs import read_ids
from ratinglab.recommender.inputs import encode

# Text with one of these endings is a file, even a missing one, and never an id.
_FILE_ENDINGS = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".parquet", ".xlsx", ".gz", ".zip")


def split_ids(text: str, known: Ids) -> list[str]:
    """Ids with commas between them, unless the whole text is an id."""
    if known.find(Ids.encode([text])[0]).max(initial=-1) >= 0:
        return [text]
    return [part for part in text.split(",") if part.strip()]


def item_ids(key: str, value: Any, known: Ids) -> Ids | None:
    """The ids that `only` or `exclude` names: a list, text with commas, a frame or a file."""
    if value is None:
        return None
    if isinstance(value, Path | pd.DataFrame) or (isinstance(value, str) and _is_file(value)):
        return read_ids(value)
    if isinstance(value, str):
        value = split_ids(value, known)
    return encode({key: list(value) if pd.api.types.is_list_like(value) else [value]}, key)[0]


def user_ids(user: Any) -> pa.Array:
    """One id or several, as text, in their order."""
    users, codes = encode({"user": user if pd.api.types.is_list_like(user) else [user]})
    return users.decode(codes)


def as_one_user(ratings: Ratings, name: pa.Array) -> Ratings:
    """One user's rows under another id."""
    unrated = None if ratings.unrated is None else as_one_user(ratings.unrated, name)
    return replace(ratings, users=Ids(name), unrated=unrated)


def require_named(ratings: Ratings, names: pa.Array, known: Ids) -> None:
    """Refuse rows of users for whom no list is asked, since they would have no effect."""
    asked, _ = Ids.distinct(names)[0].spelt_like(known)
    others = ratings.users.decode(np.flatnonzero(asked.find(ratings.users) < 0))
    if len(others):
        raise RatinglabError(f"ratings has rows of user {others[0]}, whom user does not name")


def _is_file(text: str) -> bool:
    with suppress(OSError):  # many ids are too long for a file's name
        return text.lower().endswith(_FILE_ENDINGS) or Path(text).expanduser().is_file()
    return False
