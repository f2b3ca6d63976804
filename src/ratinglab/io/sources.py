"""The ways in: names, paths and frames become ratings. `keys` are `ReadKeys`."""

import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from ratinglab.data.catalogue import Catalogue
from ratinglab.data.ratings import Ratings
from ratinglab.data.time_format import ANY_TIMES, TimeFormat
from ratinglab.errors import RatinglabError
from ratinglab.io import checks, download, files, matrix, values
from ratinglab.io import columns as kinds
from ratinglab.io import items as described
from ratinglab.io.collect import collect
from ratinglab.io.columns import Columns, Kind, number_columns
from ratinglab.io.formats import file_table
from ratinglab.io.frames import as_frame, as_matrix, frame_table
from ratinglab.io.tables import Table, listed
from ratinglab.settings.reading import ReadKeys

Source: TypeAlias = Any  # a data name, a path, or a frame: pandas', or any that speaks Arrow

NAMES = ("sample", *download.MD5)
_KINDS = {"auto": kinds.DATA, "ratings": kinds.RATINGS, "clicks": kinds.CLICKS}

_log = logging.getLogger(__name__)


def load_ratings(source: Source, *, items: Source = "", users: Source = "", **keys: Any) -> Ratings:
    """The ratings or clicks in a named data set, zip, folder, file or frame.

    `items` and `users` are files or frames that describe them. The keys are `columns`, `feedback`,
    `layout`, `unrated`, `scale` and `encoding`, as for the commands.
    """
    reading, found = ReadKeys(**_given(keys)), locate(source)
    ratings, table = _read(source, found, reading, ANY_TIMES)
    if not ratings.clicks:
        checks.refuse_ambiguous(ratings, table, reading)
        if len(ratings) == 1:
            raise RatinglabError(f"{table.label}: too few ratings (1), so nothing can be learnt")
        if ratings.scale[0] == ratings.scale[1]:
            raise RatinglabError(
                f"{table.label}: all ratings are equal ({ratings.scale[0]:g}), so there is "
                "nothing to learn: pass feedback=clicks if they are clicks"
            )
    ratings = _with_files(ratings, items, users, reading, check_overlap=True)
    has_titles = ratings.catalogue is not None and ratings.catalogue.title.any()
    if not _is_given(items) and not has_titles and not isinstance(found, pd.DataFrame):
        ratings = _with_items_beside(ratings, found, reading)
    if ratings.catalogue is None and (catalogue := described.from_ids(ratings.items)):
        return _with_catalogue(ratings, catalogue)
    return ratings


def read_holdout(source: Source, data: Ratings, **keys: Any) -> Ratings:
    """Rows that are only scored, read as `data` was. They may all be equal."""
    reading = _like(keys, data.clicks)
    ratings, table = _read(source, locate(source), reading, data.time_format, data.weighted)
    if not data.clicks and (ratings.scale[0] < data.scale[0] or ratings.scale[1] > data.scale[1]):
        checks.refuse_ambiguous(ratings, table, reading)
    return replace(ratings, catalogue=None, row_facts=None)


def read_update(
    source: Source,
    *,
    clicks: bool,
    model_scale: tuple[float, float],
    time_format: TimeFormat = ANY_TIMES,
    weighted: bool = False,
    items: Source = "",
    users: Source = "",
    **keys: Any,
) -> Ratings:
    """New rows for a model, read as its data was. One is enough, but none may be off its scale.

    Repeated clicks stay apart, as the model may have some of them. All the rows may be unrated.
    """
    reading = _like(keys, clicks)
    weighted = weighted or keys.get("feedback") == "clicks"
    ratings, table = _read(source, locate(source), reading, time_format, weighted, is_update=True)
    if not clicks and not reading.scale:
        checks.refuse_off_scale(ratings, table, reading, model_scale)
    ratings = _with_files(ratings, items, users, reading, check_overlap=False)
    return replace(ratings, row_facts=None)


def locate(source: Source, what: str = "ratings") -> files.File | pd.DataFrame:
    """The frame, or the file that a name or a path stands for."""
    if not isinstance(source, str | Path):
        return as_frame(source)
    if source == "sample":
        source = Path(__file__).with_name("sample")
    elif source in NAMES:
        source = download.fetch(str(source))
    elif isinstance(source, str) and not {"/", "."} & set(source) and not Path(source).exists():
        raise RatinglabError(f"{source!r} is no file, folder or data name ({', '.join(NAMES)})")
    return files.find_table(source, what)


def open_table(
    found: files.File | pd.DataFrame, kind: Kind, keys: ReadKeys, *, may_be_empty: bool = False
) -> tuple[Table, Columns]:
    """The table with its columns' roles, and what the user said of them."""
    columns = Columns.parse(kind, keys.columns)
    is_frame = isinstance(found, pd.DataFrame)
    if is_frame:
        table = frame_table(as_matrix(found) if keys.is_matrix else found)
    else:
        table = file_table(found, columns, keys)
    if not table.names:
        if may_be_empty:
            return table, columns
        raise RatinglabError(f"{table.label} is empty")
    if keys.is_matrix:
        table = matrix.melted(table, columns, keys, first_row=0 if is_frame else 1)
        columns = replace(columns, asked={})
    elif keys.layout == "auto" and kind in _KINDS.values():
        matrix.refuse_matrix(table, columns)
    return replace(table, roles=columns.roles(table)), columns


def _read(
    source: Source,
    found: files.File | pd.DataFrame,
    keys: ReadKeys,
    known: TimeFormat,
    weighted: bool = True,
    is_update: bool = False,
) -> tuple[Ratings, Table]:
    table, columns = open_table(found, _KINDS[keys.feedback], keys)
    clicks = keys.feedback == "clicks" or "rating" not in table.roles
    notes: list[str] = []
    if clicks:
        table, notes = _with_weights(table, columns, keys.feedback == "clicks" and weighted)
    table, time_format = values.survey_times(table, columns.time_format, known)
    ratings = collect(table, time_format, keys, clicks, is_update=is_update)
    if len(ratings) and not clicks and "rating" not in columns.asked and not keys.is_matrix:
        checks.refuse_swapped(ratings, table)
    name = "frame" if isinstance(found, pd.DataFrame) else Path(source).absolute().name
    ratings = replace(
        ratings,
        name=name.removesuffix(".zip"),
        weighted=clicks and "rating" in table.roles,
        notes=(*notes, *table.notes),
        catalogue=ratings.catalogue_of_rows(),
    )
    return ratings, table


def _with_weights(table: Table, columns: Columns, wanted: bool) -> tuple[Table, list[str]]:
    """The table of clicks, with or without its column of weights, and a note that says which."""
    roles = dict(table.roles)
    if not wanted and "rating" not in columns.asked:
        roles.pop("rating", None)
    unused = [n for n in number_columns(table) if n not in roles.values()]
    unused = [n for n in unused if kinds.plain(table.names[n]) not in kinds.UNNAMED]
    amounts = [n for n in unused if not re.search(r"(?i)id$", table.names[n])]
    if wanted and len(amounts) == 1 and "rating" not in {*roles, *columns.asked}:
        roles["rating"] = amounts[0]
        unused.remove(amounts[0])
    note = "read as clicks, without weights"
    if "rating" in roles:
        weight = table.names[roles["rating"]] or f"column {roles['rating'] + 1}"
        note = f"read as clicks, weighted by {weight!r}"
    if unused:
        note += (
            f"; the numbers in {listed([table.names[n] for n in unused])} are unused: "
            "columns=rating=NAME reads them as ratings or, with feedback=clicks, as weights"
        )
    return replace(table, roles=roles), [note]


def _with_files(
    ratings: Ratings, items: Source, users: Source, keys: ReadKeys, *, check_overlap: bool
) -> Ratings:
    """The ratings with what the files that the user named say of their items and users."""
    keys = ReadKeys(encoding=keys.encoding)
    if _is_given(items):
        table, _ = open_table(locate(items, "items"), kinds.ITEMS, keys)
        catalogue, notes = described.read_catalogue(table, ratings.items, further=True)
        if check_overlap:
            described.require_overlap(table.label, catalogue.ids, ratings.items, "item")
        ratings = _with_catalogue(ratings, catalogue, *table.notes, *notes)
    if _is_given(users):
        table, _ = open_table(locate(users, "users"), kinds.USERS, keys)
        attributes, notes = described.read_user_attributes(table, ratings.users)
        if check_overlap and attributes:
            described.require_overlap(table.label, attributes.ids, ratings.users, "user")
        notes = [*ratings.notes, *table.notes, *notes]
        ratings = replace(ratings, user_attributes=attributes, notes=tuple(notes))
    return ratings


def _with_items_beside(ratings: Ratings, found: files.File, keys: ReadKeys) -> Ratings:
    """Nobody asked for the items file in the ratings' folder, so doubts are said aloud."""
    if (file := files.items_beside(found)) is None:
        return ratings
    try:
        table, _ = open_table(file, kinds.ITEMS, ReadKeys(encoding=keys.encoding))
        catalogue, _ = described.read_catalogue(table, ratings.items, further=False)
    except RatinglabError as error:
        _log.warning(f"Going on without titles and genres. {error}")
        return ratings
    count, rated = int((catalogue.ids.find(ratings.items) >= 0).sum()), len(ratings.items)
    share = f"lists {count:,} of the {rated:,} rated items"
    if count < described.ENOUGH * rated:
        _log.warning(f"Going on without titles and genres. {file} {share}; items= would use it")
        return ratings
    if count < rated or not files.go_together(found, file):
        _log.warning(f"Titles and genres come from {file}, which {share}; items= names another")
    return _with_catalogue(ratings, catalogue, *table.notes)


def _with_catalogue(ratings: Ratings, catalogue: Catalogue, *notes: str) -> Ratings:
    return replace(ratings, catalogue=catalogue, row_facts=None, notes=(*ratings.notes, *notes))


def _like(keys: dict[str, Any], clicks: bool) -> ReadKeys:
    """The keys for more rows of the same kind of feedback."""
    feedback = "clicks" if clicks else "ratings"
    if keys.get("feedback", "auto") not in ("auto", feedback):
        raise RatinglabError(f"feedback={keys['feedback']}: the model's data were {feedback}")
    return ReadKeys(**_given(keys)).with_values(feedback=feedback)


def _given(keys: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in keys.items() if _is_given(value)}


def _is_given(value: Any) -> bool:
    return value is not None and not (isinstance(value, str) and not value)
