"""Titles, genres and years become a `Catalogue`: from a movies file, or from the ratings' rows."""

import logging
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from ratinglab.data.catalogue import Catalogue
from ratinglab.data.ids import Ids
from ratinglab.errors import RatinglabError
from ratinglab.io import files
from ratinglab.io.columns import MOVIES, Columns
from ratinglab.io.tables import Batch, open_table
from ratinglab.io.values import Rows, as_text

_FACTS = MOVIES.optional
_YEAR_IN_TITLE = (
    r"(?s)^.*\((\d{4})(?:[-\x{2013}] ?(?:\d{4})?)?\).*$"  # the last; a series has a span
)
_ENOUGH = (
    0.8  # a file beside the ratings that lists fewer of the rated items is taken for another's
)
# MovieLens 100K has a flag for each genre, from the sixth column on.
_FLAGS = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy "
    "Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)

_log = logging.getLogger(__name__)


def from_items(source: files.File | pd.DataFrame, rated: Ids) -> Catalogue:
    """The catalogue that the user named."""
    catalogue, listed = _matched(_read(source), rated)
    label = "the frame" if isinstance(source, pd.DataFrame) else source
    if not listed:
        raise RatinglabError(
            f"{label} lists none of the rated items, such as {rated.text[0].as_py()!r}"
        )
    if listed < _ENOUGH * len(rated):
        _log.warning(f"{label} lists only {listed:,} of the {len(rated):,} rated items")
    return catalogue


def from_beside(ratings: files.File, rated: Ids) -> Catalogue | None:
    """The catalogue in the ratings' folder. Nobody asked for it, so doubts are said aloud."""
    if (file := files.movies_beside(ratings)) is None:
        return None
    try:
        catalogue, listed = _matched(_read(file), rated)
    except RatinglabError as error:
        _log.warning(f"Going on without titles and genres. {error}")
        return None
    share = f"lists {listed:,} of the {len(rated):,} rated items"
    if listed < _ENOUGH * len(rated):
        _log.warning(f"Going on without titles and genres. {file} {share}; items= would use it")
        return None
    if listed < len(rated) or not files.is_layout(ratings, file):
        _log.warning(f"Titles and genres come from {file}, which {share}; items= names another")
    return catalogue


def from_ids(rated: Ids) -> Catalogue | None:
    """The catalogue of items whose ids are titles with years, such as `Toy Story (1995)`."""
    titles = rated.text.to_pandas()
    if titles.str.match(_YEAR_IN_TITLE).mean() < 0.5:
        return None
    return _catalogue(pd.DataFrame({"item": titles, "title": titles}))


def years(text: pd.Series) -> pd.Series:
    """The year in `1995`, `1995.0` or `1995-10-30`; 0 for anything else."""
    year = text.str.replace(r"[.,]0+$|-\d\d-\d\d.*", "", regex=True)
    return year.where(year.str.fullmatch(r"[0-9]{4}"), "0").astype(np.int16)


def genres(text: pd.Series) -> pd.Series:
    """Lists of genres with bars between them, where they have commas or semicolons instead."""
    codes, lists = pd.factorize(text)
    parts = (
        listed.split("|") if "|" in listed else re.split("[,;]", listed)
        for listed in lists.tolist()
    )
    barred = pd.array(["|".join(map(str.strip, names)) for names in parts], "str")
    return pd.Series(barred[codes], text.index)


class RowFacts:
    """Gathers the title, genres and year columns of a ratings file, one row per item."""

    def __init__(self) -> None:
        self._roles: list[str] | None = None
        self._parts: list[pd.DataFrame] = []

    def add(self, batch: Batch, rows: Rows) -> None:
        """Note the facts of this batch's items."""
        roles = [r for r in _FACTS if r in batch.values] if self._roles is None else self._roles
        if not roles or not len(rows.rating):
            return
        item = rows.ids["item"]
        frame = pd.DataFrame(
            {role: as_text(batch.values[role].filter(rows.kept)) for role in roles}
        )
        codes = item.indices.to_numpy()
        if self._roles is None:
            # The title of a review, or the year of a rating, differs between an item's rows.
            again = pd.Series(codes).duplicated(keep=False)
            varies = frame[again].replace("", None).groupby(codes[again]).nunique() > 1
            self._roles = [role for role in roles if not varies[role].mean() > 0.1]
        frame = frame[self._roles].assign(item=item.dictionary_decode().to_pandas())
        self._parts.append(_fullest(frame))
        if sum(map(len, self._parts)) > 4 * len(self._parts[0]):
            self._parts = [_fullest(pd.concat(self._parts))]

    def catalogue(self) -> Catalogue | None:
        """None if the rows hold no facts of items."""
        return _catalogue(_fullest(pd.concat(self._parts))) if self._roles else None


def _fullest(frame: pd.DataFrame) -> pd.DataFrame:
    """Each item's first value in each column that is not empty."""
    return frame.replace("", None).groupby("item", sort=False).first().fillna("").reset_index()


def _read(source: files.File | pd.DataFrame) -> Catalogue:
    table = open_table(source, Columns.parse(MOVIES))
    flags = []
    if table.width == 24 and not isinstance(source, pd.DataFrame) and ".item" in source.name:
        flags = _FLAGS.split()
        table = replace(
            table, positions={"item": 0, "title": 1} | {name: 5 + n for n, name in enumerate(flags)}
        )
    parts = []
    for batch in table.batches():
        part = pd.DataFrame({role: as_text(values) for role, values in batch.values.items()})
        filled = (part != "").any(axis=1)
        batch.refuse((filled & (part["item"] == "")).to_numpy(), "item", "id is missing")
        parts.append(part.assign(item=batch.values["item"].to_pandas())[filled])
    if not sum(map(len, parts)):
        raise RatinglabError(f"{table.label} lists no items")
    frame = pd.concat(parts, ignore_index=True)
    if flags:
        frame["genres"] = [
            "|".join(np.compress(row, flags)) for row in (frame[flags] == "1").to_numpy()
        ]
    if "title" in frame and frame["title"].str.fullmatch(r"[\d.]+").mean() > 0.9:
        raise RatinglabError(f"{table.label} is no movies file: its titles are numbers")
    if not any(role in frame for role in _FACTS):
        raise RatinglabError(f"{table.label} has no column called title, genres or year")
    return _catalogue(frame)


def _catalogue(frame: pd.DataFrame) -> Catalogue:
    ids, codes = Ids.encode(frame["item"])
    frame = frame.iloc[np.unique(codes, return_index=True)[1]].reset_index(drop=True)
    title, listed, year = (frame.get(role, pd.Series("", frame.index, "str")) for role in _FACTS)
    title, listed = title.mask(title == "NA", ""), listed.mask(listed == "NA", "")  # from R
    dated = title.str.match(_YEAR_IN_TITLE)
    year = years(year.mask(dated, title.str.replace(_YEAR_IN_TITLE, r"\1", regex=True)))
    title = title.mask(~dated & (title != "") & (year > 0), title + " (" + year.astype("str") + ")")
    return Catalogue(ids, title.to_numpy(object), genres(listed).to_numpy(object), year.to_numpy())


def _matched(catalogue: Catalogue, rated: Ids) -> tuple[Catalogue, int]:
    """The catalogue under the ratings' spelling of ids, and how many rated items it lists."""
    exact = catalogue.ids.find(rated)
    if exact.min() >= 0:
        return catalogue, len(rated)
    # A spreadsheet may have dropped the leading zeros in either file.
    rows, back = catalogue.ids.find(rated, loosely=True), rated.find(catalogue.ids, loosely=True)
    found = np.flatnonzero(back >= 0)
    rows[back[found]] = np.where(rows[back[found]] < 0, found, rows[back[found]])
    respelled = (exact < 0) & (rows >= 0) & ~np.isin(rows, exact)
    spelling = catalogue.ids.text.to_numpy(zero_copy_only=False)
    spelling[rows[respelled]] = rated.text.filter(respelled).to_pylist()
    ids, codes = Ids.encode(spelling)
    order = np.argsort(codes)
    catalogue = Catalogue(
        ids, catalogue.title[order], catalogue.genres[order], catalogue.year[order]
    )
    return catalogue, int((ids.find(rated) >= 0).sum())
