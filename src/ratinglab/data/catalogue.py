"""What is known of items apart from their ratings: titles, genres and release years."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ratinglab.arrays import Array
from ratinglab.data.attributes import Attributes
from ratinglab.data.ids import Ids
from ratinglab.data.stored import stored

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FACTS = ("title", "genres", "year")
# The last year in parentheses. A series has a span.
YEAR_IN_TITLE = r"(?s)^.*\((\d{4})(?:[-\x{2013}] ?(?:\d{4})?)?\).*$"
_YEAR = re.compile(r"(?:\d\d?[-/. ]\w+[-/. ])?([0-9]{4})(?:[.,]0+|-\d\d-\d\d.*)?")
_MAY_VARY = 0.1  # of the items, through slips, in a column that is a fact of the item


@stored("catalogue")
@dataclass(frozen=True, eq=False)
class Catalogue:
    """One row per id. It may list items that nobody rated, and miss some that were rated."""

    ids: Ids
    title: Array  # str objects; "" where unknown
    genres: Array  # str objects such as "Action|Comedy", in the file's order; "" where unknown
    year: Array  # int16; 0 where unknown
    attributes: Attributes | None = None  # any further columns, for the same ids

    @classmethod
    def blank(cls, ids: Ids) -> "Catalogue":
        """A catalogue that knows nothing of these ids."""
        nothing = np.full(len(ids), "", object)
        return cls(ids, nothing, nothing, np.zeros(len(ids), np.int16))

    @classmethod
    def from_text(cls, ids: Ids, frame: pd.DataFrame) -> "Catalogue":
        """From a row for each id, with any of the columns `title`, `genres` and `year` as text."""
        title, genres, year = (frame.get(role, pd.Series("", frame.index, "str")) for role in FACTS)
        title, genres = title.mask(title == "NA", ""), genres.mask(genres == "NA", "")  # from R
        dated = title.str.match(YEAR_IN_TITLE)
        year = year.mask(dated, title.str.replace(YEAR_IN_TITLE, r"\1", regex=True))
        year = year.map(parse_year).astype(np.int16)
        with_year = title + " (" + year.astype("str") + ")"
        title = title.mask(~dated & (title != "") & (year > 0), with_year)
        return cls(
            ids, title.to_numpy(object), genres.map(parse_tags).to_numpy(object), year.to_numpy()
        )

    def updated(self, newer: "Catalogue") -> "Catalogue":
        """The rows of both. A value that `newer` knows wins."""
        ids = self.ids.extended(newer.ids)
        old, new = self.of(ids), newer.of(ids)
        attributes = old.attributes or new.attributes
        if old.attributes and new.attributes:
            attributes = old.attributes.updated(new.attributes)
        return Catalogue(
            ids,
            np.where(new.title != "", new.title, old.title),
            np.where(new.genres != "", new.genres, old.genres),
            np.where(new.year > 0, new.year, old.year),
            attributes,
        )

    def of(self, ids: Ids, *, loosely: bool = False) -> "Catalogue":
        """The rows for `ids`, in their order; blank for an id that is not listed."""
        rows = self.ids.find(ids, loosely=loosely)
        return Catalogue(
            ids,
            np.append(self.title, "")[rows],
            np.append(self.genres, "")[rows],
            np.append(self.year, np.int16(0))[rows],
            None if self.attributes is None else self.attributes.of(ids, loosely=loosely),
        )

    def digest(self) -> str:
        """A fingerprint of what models can learn from."""
        text = "\0".join([*self.title, *self.genres]).encode()
        more = self.attributes.digest().encode() if self.attributes else b""
        return hashlib.sha256(text + self.year.tobytes() + more).hexdigest()[:16]

    @cached_property
    def facts(self) -> list[list[str]]:
        """Each item's facts by name: `genre=G`, `first_genre=G`, `decade=1990`, `year=1995`."""
        return list(map(cache(_facts), self.genres, self.year.tolist()))

    def fact_names(self, *kinds: str) -> list[str]:
        """The facts of these kinds (such as `genre`) that some item has, sorted."""
        names = {fact for facts in self.facts for fact in facts}
        return sorted(name for name in names if name.partition("=")[0] in kinds)

    def indicators(self, names: Sequence[str]) -> "csr_array":
        """A sparse items x names matrix with a 1 where the item has that fact."""
        from scipy.sparse import csr_array

        column = {name: position for position, name in enumerate(names)}
        rows = [[column[fact] for fact in facts if fact in column] for facts in self.facts]
        columns = np.array([position for row in rows for position in row], np.int64)
        starts = np.cumsum([0, *map(len, rows)])
        return csr_array((np.ones(len(columns)), columns, starts), shape=(len(rows), len(names)))


def parse_year(text: str) -> int:
    """The year in `1995`, `1995.0`, `1995-10-30` or `30/10/1995`; 0 for anything else."""
    found = _YEAR.fullmatch(text)
    return int(found[1]) if found else 0


def parse_tags(text: str) -> str:
    """A list with bars between its parts, where it has commas or semicolons instead."""
    if re.fullmatch(r"""\[\s*(['"].*['"])?\s*\]""", text):  # as Python and JSON write a list
        return "|".join(name for _, name in re.findall(r"""(['"])(.*?)\1""", text))
    parts = text.split("|") if "|" in text else re.split("[,;]", text)
    return "|".join(part.strip() for part in parts)


def varies(item: Array, values: pd.Series) -> bool:
    """Whether a column of categories differs between an item's rows, as a review's title does."""
    filled = (values != "").to_numpy()
    item, codes = item[filled], values.cat.codes.to_numpy()[filled]
    one = np.zeros(item.max(initial=0) + 1, codes.dtype)
    one[item] = codes
    differing = len(np.unique(item[one[item] != codes]))
    return bool(differing > _MAY_VARY * (np.bincount(item) > 1).sum())


def _facts(genres: str, year: int) -> list[str]:
    listed = [genre for genre in dict.fromkeys(map(str.strip, genres.split("|"))) if genre]
    facts = [f"genre={genre}" for genre in listed]
    if listed:
        facts.append(f"first_genre={listed[0]}")
    if year:
        facts += [f"decade={year // 10 * 10}", f"year={year}"]
    return facts
