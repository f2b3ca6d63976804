"""Finding items by id or by title, as people type them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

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
        """The item code for each id or title; negative where none fits, or more than one."""
        table, position = Ids.encode(list(names))
        codes = self.items.find(table, loosely=True)
        missing = np.flatnonzero(codes < 0)
        codes[missing] = [self._by_title(name) for name in table.decode(missing).to_pylist()]
        found: Array = np.append(codes, np.int32(-1))[position]
        return found

    def why_not(self, name: object) -> str:
        """Why `find` gave no code for this name."""
        fits = [self._titles[code] for code in self._fits(str(name))]
        return f"{name} (could be {' or '.join(fits[:3])})" if fits else str(name)

    def _by_title(self, name: str) -> int:
        fits = self._fits(name)
        return fits[0] if len(fits) == 1 else -1

    def _fits(self, name: str) -> list[int]:
        exact, whole, *_ = _spellings(name)
        return self._index.get(exact) or self._index.get(whole) or []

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
