"""Ratings that come with a request: a newcomer's own, or those of several users."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ratinglab.arrays import Array
from ratinglab.data.catalogue import parse_year
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import NO_TIME, Ratings
from ratinglab.data.time_format import ANY_TIMES, TimeFormat
from ratinglab.errors import RatinglabError, warn
from ratinglab.io import values
from ratinglab.io.collect import merge_repeats
from ratinglab.io.columns import OWN, OWN_CLICKS
from ratinglab.io.sources import locate, open_table
from ratinglab.io.tables import Batch, id_text
from ratinglab.recommender.titles import Finder
from ratinglab.scoring.base import NEWCOMER
from ratinglab.settings.reading import ReadKeys

_SLACK = 0.25  # of the scale, at either end: the training ratings need not reach its ends
_NAMED = 20  # unmatched items in a message


def own_ratings(
    given: Any,
    finder: Finder,
    *,
    clicks: bool,
    model_scale: tuple[float, float],
    time_format: TimeFormat = ANY_TIMES,
    now: int = 0,
    required: bool = True,
    **keys: Any,
) -> Ratings:
    """From {id or title: rating}, a list of items, a frame or a file, under the model's item codes.

    `keys` are `ReadKeys`. What is left out is warned of. Rows without a rating go into `unrated`.
    Where only some of a user's rows have a time, the others are from `now`. If `required`, rows
    without a user column must hold something to use.
    """
    reading = ReadKeys(**keys)
    rows = _read(_as_source(given, clicks), clicks, time_format, reading)
    rating = _weights(rows) if clicks else _on_model_scale(rows, reading, model_scale)
    item = _match(rows, finder)
    is_rated = ~np.isnan(rating)
    unmatched = np.flatnonzero(is_rated & (item < 0))
    missed = "; ".join(finder.why_not(rows["name"][n], rows["year"][n]) for n in unmatched[:_NAMED])
    if len(unmatched) > _NAMED:
        missed += f"; and {len(unmatched) - _NAMED:,} more"
    if required and (rows["user"] == NEWCOMER).all() and not (is_rated & (item >= 0)).any():
        raise RatinglabError(f"no rating matches an item of the model: {missed or 'none is given'}")
    if missed:
        warn(f"left out, matching no single item: {missed}")

    users, user = Ids.encode(pa.array(rows["user"], pa.string()))
    columns: dict[str, Any] = {"user": user, "item": item, "rating": rating}
    times = rows["timestamp"]
    if (times != NO_TIME).any():
        timed = np.bincount(user, times != NO_TIME) > 0
        columns["timestamp"] = np.where((times == NO_TIME) & timed[user], now, times)
    columns = {role: column[is_rated & (item >= 0)] for role, column in columns.items()}
    merge_repeats(columns, clicks)
    tables: dict[str, Any] = {"users": users, "items": finder.items}
    unrated = Ratings(user, item, rating=rating, **tables).take(~is_rated & (item >= 0))
    return Ratings(**columns, **tables, clicks=clicks, unrated=unrated if len(unrated) else None)


def rescaled(rating: Array, stated: tuple[float, float], scale: tuple[float, float]) -> Array:
    """Ratings on the `stated` scale, mapped onto a model's."""
    low, high = stated
    return (scale[0] + (rating - low) / (high - low) * (scale[1] - scale[0])).astype(np.float32)


def _as_source(given: Any, clicks: bool) -> Any:
    """A path or a frame."""
    if isinstance(given, str | Path | pd.DataFrame):
        return given
    if isinstance(given, Mapping | pd.Series):
        names, ratings = [name for name, _ in given.items()], [r for _, r in given.items()]
        if ratings and all(map(pd.api.types.is_list_like, ratings)):
            return given  # columns
        return pd.DataFrame({"item": names, "rating": ratings}, dtype=object)
    if hasattr(given, "__arrow_c_stream__") or not pd.api.types.is_list_like(given):
        return given
    given = list(given)
    if given and pd.api.types.is_list_like(given[0]):
        return given  # rows
    if not clicks:
        raise RatinglabError("this model was fitted on ratings: give {id or title: rating}")
    return pd.DataFrame({"item": given}, dtype=object)


def _read(source: Any, clicks: bool, known: TimeFormat, keys: ReadKeys) -> dict[str, Array]:
    """The columns `user`, `id`, `title`, `name` (either), `year`, `rating` and `timestamp`."""
    found = locate(source)
    table, columns = open_table(found, OWN_CLICKS if clicks else OWN, keys)
    is_file = not isinstance(found, pd.DataFrame)
    time_format = known
    if is_file:
        table, surveyed = values.survey_times(table, columns.time_format, known)
        time_format = replace(surveyed, unit=known.unit)
    has_ids = table.roles["item"] != table.roles.get("title")
    parts = [_columns(batch, has_ids, is_file, time_format, keys) for batch in table.batches()]
    if not sum(len(part["name"]) for part in parts):
        raise RatinglabError(f"{table.label} has no ratings")
    return {role: np.concatenate([part[role] for part in parts]) for role in parts[0]}


def _columns(
    batch: Batch, has_ids: bool, is_file: bool, time_format: TimeFormat, keys: ReadKeys
) -> dict[str, Array]:
    count = len(batch.values["item"])
    ids, title = _text(batch, "item" if has_ids else None), _text(batch, "title")
    name = np.where(title != "", title, ids)
    rating = np.ones(count, np.float32)
    if "rating" in batch.values:
        rating = values.ratings(batch, keys.marks)
        rating[values.is_marked(rating, keys.marks)] = np.nan
        batch.refuse((name == "") & ~np.isnan(rating), "item", "id is missing")
    user = np.full(count, NEWCOMER, object)
    if "user" in batch.values and (named := _text(batch, "user")).any():
        batch.refuse((named == "") & (name != ""), "user", "id is missing")
        user = named
    year = np.zeros(count, np.int16)
    if "year" in batch.values:
        year = values.parsed(batch.values["year"], parse_year, np.int16)
    timestamp = np.full(count, NO_TIME)
    if "timestamp" in batch.values:
        try:
            timestamp = values.seconds(batch, name != "", time_format, timed=False)
        except RatinglabError as error:
            if not is_file:
                raise
            warn(f"going on without times: {error}")  # an export's dates are a side issue
    found = {"user": user, "id": ids, "title": title, "name": name, "year": year}
    found |= {"rating": rating, "timestamp": timestamp}
    return {role: column[name != ""] for role, column in found.items()}


def _text(batch: Batch, role: str | None) -> Array:
    """A column as text; "" where a value, or the whole column, is missing."""
    if role not in batch.values:
        return np.full(len(batch.values["item"]), "", object)
    column = batch.values[role]
    if role != "title":
        values.refuse_rounded(batch, role, column.dictionary_encode())
    text: Array = id_text(column).to_numpy(zero_copy_only=False)
    return text


def _match(rows: dict[str, Array], finder: Finder) -> Array:
    """Each row's item code, or -1. A wrong item is worse than none."""
    codes = finder.by_id(pa.array(rows["id"], pa.string()))
    titled = np.flatnonzero((rows["title"] != "") & (codes >= 0)).tolist()
    titled = [n for n in titled if finder.has_title(codes[n])]
    wrong = [n for n in titled if not finder.is_called(codes[n], rows["title"][n])]
    if len(wrong) > len(titled) / 2:
        warn("the ids contradict the titles, so they are another site's: using the titles")
        codes[:] = -1
    for n in wrong:  # a title that the model does not know may just be a translation
        if finder.fits(rows["title"][n]):
            codes[n] = -1
    for n in np.flatnonzero(codes < 0).tolist():
        codes[n] = finder.by_title(rows["name"][n], rows["year"][n])
    return codes


def _weights(rows: dict[str, Array]) -> Array:
    """An item without a weight was had once. One with the weight 0 is only kept out of lists."""
    weight = rows["rating"]
    if (weight < 0).any():
        raise RatinglabError(f"{rows['name'][(weight < 0).argmax()]}: a weight cannot be negative")
    return np.where(weight == 0, np.nan, np.nan_to_num(weight, nan=1)).astype(np.float32)


def _on_model_scale(rows: dict[str, Array], keys: ReadKeys, scale: tuple[float, float]) -> Array:
    """The ratings, mapped from the scale that the user stated; NaN where there is none."""
    rating = rows["rating"].copy()
    low, high = keys.bounds or scale
    if low > 0 and keys.unrated != "none" and (zeros := rating == 0).any():
        warn(f"left out {zeros.sum():,} ratings of 0, which is off the scale and means unrated")
        rating[zeros] = np.nan
    if keys.bounds:
        if (outside := (rating < low) | (rating > high)).any():
            warn(f"left out {outside.sum():,} ratings outside scale={keys.scale}")
            rating[outside] = np.nan
        return rescaled(rating, keys.bounds, scale)
    slack = _SLACK * (high - low)
    if (outside := (rating < low - slack) | (rating > high + slack)).any():
        row = outside.argmax()
        raise RatinglabError(
            f"{rows['name'][row]}: the rating {rating[row]:g} is not on the model's scale, "
            f"{low:g} to {high:g}: state your own, such as scale=1:10"
        )
    return rating
