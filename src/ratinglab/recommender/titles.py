"""Finding items by id or by title, as people type them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.ids import Ids

_YEAR = re.compile(r"\s*\((\d{4})\)\s*$")
_ARTICLES = "the|a|an|le|la|les|el|il|der|die|das"
_ARTICLE = re.compile(rf"^({_ARTICLES})\s+|^l'|,\s*({_ARTICLES}|l')\s*$")


class Finder:
    """Matches "the matrix" to "Matrix, The (1999)", unless several items fit equally."""

    def __init__(self, items: Ids, titles: Sequence[str]) -> None:
        self.items, self._titles = items, titles

    def find(self, names: Sequence[object]) -> Array:
        """The item code for each id or title; -1 where none fits, or more than one."""
        codes = self.by_id(list(names))
        for row in np.flatnonzero(codes < 0).tolist():
            codes[row] = self.by_title(str(names[row]))
        return codes

    def by_id(self, names: Any) -> Array:
        """The item code for each id, or -1."""
        table, position = Ids.encode(names)
        codes: Array = np.append(self.items.find(table, loosely=True), np.int32(-1))[position]
        return codes

    def by_title(self, title: str, year: int = 0) -> int:
        """The code of the one item of this title and, if one is given, of this year; or -1."""
        fits = self.fits(title, year)
        return fits[0] if len(fits) == 1 else -1

    def fits(self, title: str, year: int = 0) -> list[int]:
        """The codes of all items of this title, except those that are of another year."""
        exact, whole, *_ = _spellings(title.strip())
        if not year or _YEAR.search(title):
            return self._index.get(exact) or self._index.get(whole) or []
        undated = [c for c in self._index.get(whole, []) if not _YEAR.search(self._titles[c])]
        return self._index.get(f"{whole} {year}") or undated

    def has_title(self, code: int) -> bool:
        """Whether the item has a name apart from its id."""
        return self._titles[code] not in ("", self.items.text[code].as_py())

    def is_called(self, code: int, title: str) -> bool:
        """Whether this is the item's title, whatever the year."""
        return bool(set(_spellings(title)) & set(_spellings(self._titles[code])) - {""})

    def why_not(self, name: object, year: int = 0) -> str:
        """Why no code was found for this name."""
        fits = " or ".join(self._titles[code] for code in self.fits(str(name))[:3])
        if year:
            return f"{name} of {year} (there is {fits})" if fits else f"{name} of {year}"
        return f"{name} (could be {fits})" if fits else str(name)

    @cached_property
    def _index(self) -> dict[str, list[int]]:
        index = defaultdict(list)
        for code, title in enumerate(self._titles):
            for spelling in dict.fromkeys(_spellings(title)):
                index[spelling].append(code)
        index.pop("", None)
        return dict(index)


def _spellings(title: str) -> list[str]:
    """The title itself; then its names without case, accents or article, with and without year."""
    year = _YEAR.search(title)
    name = _YEAR.sub("", title)
    names = [_plain(name)]
    if "(" in name[1:]:  # such as "Seven (a.k.a. Se7en)"
        names += [_plain(part) for part in re.split(r"\((?:a\.k\.a\.)?|\)", name) if part.strip()]
    dated = [f"{plain} {year[1]}" for plain in names] if year else []
    return [f"={title}", *dated, *names]


def _plain(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name.strip().casefold()).replace("&", "and")
    return re.sub(r"[\W_]", "", _ARTICLE.sub("", letters))
