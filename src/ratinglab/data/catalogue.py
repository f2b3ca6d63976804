"""What is known of items apart from their ratings: titles, genres and release years."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.attributes import Attributes
from ratinglab.data.ids import Ids
from ratinglab.data.stored import stored

if TYPE_CHECKING:
    from scipy.sparse import csr_array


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

    def of(self, ids: Ids, *, loosely: bool = False) -> "Catalogue":
        """The rows for `ids`, in their order; blank for an id that is not listed."""
        rows = self.ids.find(ids, loosely=loosely)
        return Catalogue(
            ids,
            np.append(self.title, "")[rows],
            np.append(self.genres, "")[rows],
            np.append(self.year, np.int16(0))[rows],
            self.attributes and self.attributes.of(ids, loosely=loosely),
        )

    def digest(self) -> str:
        """A fingerprint of what models can learn from."""
        text = "\0".join([*self.title, *self.genres]).encode()
        return hashlib.sha256(text + self.year.tobytes()).hexdigest()[:16]

    def facts(self) -> list[list[str]]:
        """Each item's facts by name: `genre=G`, `first_genre=G`, `decade=1990`, `year=1995`."""
        return [_facts(*row) for row in zip(self.genres, self.year.tolist(), strict=True)]

    def fact_names(self, *kinds: str) -> list[str]:
        """The facts of these kinds (such as `genre`) that some item has, sorted."""
        names = {fact for facts in self.facts() for fact in facts}
        return sorted(name for name in names if name.partition("=")[0] in kinds)

    def indicators(self, names: Sequence[str]) -> "csr_array":
        """A sparse items x names matrix with a 1 where the item has that fact."""
        from scipy.sparse import csr_array

        column = {name: position for position, name in enumerate(names)}
        rows = [[column[fact] for fact in facts if fact in column] for facts in self.facts()]
        columns = np.array([position for row in rows for position in row], np.int64)
        starts = np.cumsum([0, *map(len, rows)])
        return csr_array((np.ones(len(columns)), columns, starts), shape=(len(rows), len(names)))


def _facts(genres: str, year: int) -> list[str]:
    listed = [genre for genre in dict.fromkeys(map(str.strip, genres.split("|"))) if genre]
    facts = [f"genre={genre}" for genre in listed]
    if listed:
        facts.append(f"first_genre={listed[0]}")
    if year:
        facts += [f"decade={year // 10 * 10}", f"year={year}"]
    return facts
