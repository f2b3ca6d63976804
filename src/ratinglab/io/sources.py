"""The ways in: names, paths and frames become ratings, pairs or one person's own ratings."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from ratinglab.arrays import CHUNK, chunks
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import NO_TIME, Ratings
from ratinglab.errors import RatinglabError
from ratinglab.io import download, files, movies
from ratinglab.io.collect import collect
from ratinglab.io.columns import CLICKS, EITHER, OWN, OWN_CLICKS, PAIRS, RATINGS, Columns
from ratinglab.io.tables import Table, open_table
from ratinglab.io.times import Spelling
from ratinglab.io.values import as_text, check, survey_times

Source: TypeAlias = str | Path | pd.DataFrame

NAMES = ("sample", *download.MD5)
_KINDS = {"auto": EITHER, "ratings": RATINGS, "clicks": CLICKS}


def load_ratings(
    source: Source, *, columns: str = "", items: Source = "", feedback: str = "auto"
) -> Ratings:
    """The ratings in a named data set, zip, folder, file or frame, with what is known of the items.

    `columns` is like `user=reviewer,item=2,timestamp=none`. `items` is a movies file or frame.
    """
    wanted = Columns.parse(_KINDS[feedback], columns)
    listing = None if isinstance(items, str) and not items else _locate(items, is_movies=True)
    found = _locate(source)
    table = open_table(found, wanted)
    ratings = _ratings(table, source)
    if (rating := ratings.scale[0]) == ratings.scale[1] and not ratings.clicks:
        cause = (
            "too few ratings (1)" if len(ratings) == 1 else f"all ratings are equal ({rating:g})"
        )
        raise RatinglabError(f"{table.label}: {cause}, so there is nothing to learn")
    catalogue = ratings.catalogue
    if listing is not None:
        catalogue = movies.from_items(listing, ratings.items)
    elif not isinstance(found, pd.DataFrame) and not (catalogue and catalogue.title.any()):
        catalogue = movies.from_beside(found, ratings.items) or catalogue
    return replace(ratings, catalogue=catalogue or movies.from_ids(ratings.items))


def read_holdout(source: Source, *, columns: str = "", feedback: str = "auto") -> Ratings:
    """Ratings that are only scored: they have no catalogue, and may all be equal."""
    table = open_table(_locate(source), Columns.parse(_KINDS[feedback], columns))
    return replace(_ratings(table, source), catalogue=None)


def read_pairs(
    source: str | Path, *, columns: str = "", batch_rows: int = 1_000_000
) -> Iterator[pd.DataFrame]:
    """The pairs to score, in the file's order, in frames of at most `batch_rows` rows.

    The columns are `user`, `item` and, where the file has them, `timestamp` (Int64 seconds),
    `genres` ("" if unknown) and `year` (0 if unknown).
    """
    table = open_table(_locate(source), Columns.parse(PAIRS, columns))
    table, spelling = survey_times(table)
    count = 0
    for batch in table.batches():
        rows = check(batch, spelling)
        frame = pd.DataFrame({role: _as_given(ids) for role, ids in rows.ids.items()})
        if rows.timestamp is not None:
            frame["timestamp"] = pd.arrays.IntegerArray(rows.timestamp, rows.timestamp == NO_TIME)
        for role, convert in (("genres", movies.genres), ("year", movies.years)):
            if role in batch.values:
                frame[role] = convert(as_text(batch.values[role].filter(rows.kept)))
        count += len(frame)
        for part in chunks(len(frame), batch_rows):
            yield frame.iloc[part].reset_index(drop=True)
    if not count:
        raise RatinglabError(f"{table.label} has no pairs")


def read_own_ratings(source: Source, *, columns: str = "", feedback: str = "auto") -> pd.DataFrame:
    """One person's ratings, as the columns `item` (an id or a title, as text) and `rating`."""
    table = open_table(
        _locate(source), Columns.parse(OWN_CLICKS if feedback == "clicks" else OWN, columns)
    )
    parts, users = [], set()
    for batch in table.batches():
        values = dict(batch.values)
        if "user" in values:
            users |= set(as_text(values.pop("user").unique())) - {""}
        if len(users) > 1:
            first, second = sorted(users)[:2]
            raise RatinglabError(
                f"{table.label} has ratings by several users, such as {first!r} and {second!r}: "
                "it should hold one person's"
            )
        if "title" in values:
            item, title = as_text(values["item"]), as_text(values["title"])
            has_ids = table.positions["item"] != table.positions["title"]
            # The quotes keep a film called 300 from being taken for the item with that id.
            title = title.mask(title.str.fullmatch(r"[0-9.]+"), '"' + title + '"')
            values["item"] = pa.array(item.where((item != "") & has_ids, title), pa.string())
        rows = check(replace(batch, values=values), Spelling())
        ids, codes = Ids.encode(_as_given(rows.ids["item"]))
        parts.append(
            pd.DataFrame(
                {"item": ids.decode(codes).to_pandas(), "rating": np.nan_to_num(rows.rating, nan=1)}
            )
        )
    if not sum(map(len, parts)):
        raise RatinglabError(f"{table.label} has no ratings")
    return pd.concat(parts).drop_duplicates("item", keep="last", ignore_index=True)


def _locate(source: Source, *, is_movies: bool = False) -> files.File | pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    if source in NAMES:
        source = (
            Path(__file__).with_name("sample")
            if source == "sample"
            else download.fetch(str(source))
        )
    elif isinstance(source, str) and not {"/", "."} & set(source) and not Path(source).exists():
        raise RatinglabError(f"{source!r} is no file, folder or data name ({', '.join(NAMES)})")
    return files.find_table(source, movies=is_movies)


def _ratings(table: Table, source: Source) -> Ratings:
    name = "frame" if isinstance(source, pd.DataFrame) else Path(source).absolute().name
    clicks = table.columns.kind is CLICKS or "rating" not in table.positions
    ratings = collect(table, name.removesuffix(".zip"), clicks)
    if clicks:
        notes = [
            f"the number column {name!r} is unused"
            for n, (name, value) in enumerate(table.first.items())
            if name and n not in table.positions.values() and value.replace(".", "").isdecimal()
        ]
        return replace(ratings, notes=tuple(notes))
    if "rating" not in table.columns.asked and (sign := _sign_of_swap(ratings)):
        raise RatinglabError(
            f"{table.label}: the columns look swapped, as {sign}. Column "
            f"{table.positions['rating'] + 1} was taken for the rating: name the right one with "
            "columns=rating=NAME or columns=rating=POSITION"
        )
    return ratings


def _sign_of_swap(ratings: Ratings) -> str:
    """Why the ratings look like ids or times, and another column like ratings; else ""."""
    low, high = ratings.scale
    if low >= 1e8:
        return f"ratings such as {low:.0f} look like timestamps"
    levels = pd.unique(ratings.rating[:CHUNK])
    if len(levels) <= 11 or (levels % 1).any():
        return ""
    others = {"user ids": ratings.users.text, "item ids": ratings.items.text}
    if ratings.timestamp is not None:
        others["timestamps"] = pa.array(pd.unique(ratings.timestamp[:CHUNK]))
    # A scale of 0 to 100 for a handful of items is real, so a further sign is needed.
    odd = high > 100 or ratings.dropped.get("repeated", 0) > len(ratings) / 10
    for role, distinct in others.items():
        if 1 < len(distinct) <= 101:
            text = as_text(distinct)
            is_scale = text.str.fullmatch(r"[0-9]([.,][0-9]+)?|10").all()
            if is_scale and (odd or role == "timestamps" or not text.str.isdecimal().all()):
                return f"the {role} look like ratings, and the ratings run up to {high:.0f}"
    return ""


def _as_given(ids: pa.DictionaryArray) -> pd.Series:
    values = ids.dictionary_decode()
    return as_text(values) if pa.types.is_string(values.type) else values.to_pandas()
