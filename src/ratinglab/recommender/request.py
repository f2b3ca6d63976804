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
from ratinglab.data.recoding import spelt_like
from ratinglab.errors import RatinglabError
from ratinglab.io.pairs import read_ids
from ratinglab.recommender.inputs import encode
from ratinglab.scoring.base import NEWCOMER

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


def check_length(n: int) -> None:
    """Refuse what cannot be the length of a list."""
    if not isinstance(n, int | np.integer) or n < 1:
        raise RatinglabError(f"n={n}: should be a whole number, at least 1")


def match_users(names: pa.Array | None, given: Ratings, known: Ids) -> tuple[pa.Array, Ratings]:
    """The users to list for, by default those of the `given` rows, and the rows under their ids."""
    if given.users.text.to_pylist() == [NEWCOMER]:
        if names is not None and len(names) != 1:
            raise RatinglabError("for several users, ratings needs the column user")
        if names is not None:
            given = _as_one_user(given, names)
        elif known.find(given.users)[0] >= 0:  # a real user has that id
            given = _as_one_user(given, user_ids(f"({NEWCOMER})"))
    names = given.users.text if names is None else names
    given = spelt_like(given, known, given.items)
    _require_named(given, names, known)
    return names, given


def _as_one_user(ratings: Ratings, name: pa.Array) -> Ratings:
    """One user's rows under another id."""
    unrated = None if ratings.unrated is None else _as_one_user(ratings.unrated, name)
    return replace(ratings, users=Ids(name), unrated=unrated)


def _require_named(ratings: Ratings, names: pa.Array, known: Ids) -> None:
    """Refuse rows of users for whom no list is asked, since they would have no effect."""
    asked, _ = Ids.distinct(names)[0].spelt_like(known)
    others = ratings.users.decode(np.flatnonzero(asked.find(ratings.users) < 0))
    if len(others):
        raise RatinglabError(f"ratings has rows of user {others[0]}, whom user does not name")


def _is_file(text: str) -> bool:
    with suppress(OSError):  # many ids are too long for a file's name
        return text.lower().endswith(_FILE_ENDINGS) or Path(text).expanduser().is_file()
    return False
