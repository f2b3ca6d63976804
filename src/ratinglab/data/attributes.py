"""Further columns that describe users or items: categories, lists of tags and numbers."""

import hashlib
from dataclasses import dataclass

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.ids import Ids
from ratinglab.data.stored import stored


@stored("attributes")
@dataclass(frozen=True, eq=False)
class Attributes:
    """One row per id. It may list ids that have no ratings, and miss some that have."""

    ids: Ids
    # Numbers are float32, with NaN where unknown. The rest are str objects such as "red" or
    # "red|wool", with "" where unknown.
    columns: dict[str, Array]

    def of(self, ids: Ids, *, loosely: bool = False) -> "Attributes":
        """The rows for `ids`, in their order; unknown values for an id that is not listed."""
        rows = self.ids.find(ids, loosely=loosely)
        columns = {
            name: np.append(values, "" if values.dtype == object else np.float32("nan"))[rows]
            for name, values in self.columns.items()
        }
        return Attributes(ids, columns)

    def updated(self, newer: "Attributes") -> "Attributes":
        """The rows and columns of both. A value that `newer` knows wins."""
        ids = self.ids.extended(newer.ids)
        old, new = self.of(ids).columns, newer.of(ids).columns
        for name in old.keys() & new.keys():
            if old[name].dtype != new[name].dtype:  # a few values of a category may all be numbers
                old[name], new[name] = as_categories(old[name]), as_categories(new[name])
            new[name] = np.where(_is_known(new[name]), new[name], old[name])
        return Attributes(ids, old | new)

    @property
    def described(self) -> Array:
        """Whether each row has a known value."""
        known = np.zeros(len(self.ids), bool)
        for values in self.columns.values():
            known |= _is_known(values)
        return known

    def digest(self) -> str:
        """A fingerprint of the columns."""
        digest = hashlib.sha256()
        for name, values in sorted(self.columns.items()):
            content = "\0".join(values).encode() if values.dtype == object else values.tobytes()
            digest.update(name.encode() + content)
        return digest.hexdigest()[:16]


def _is_known(values: Array) -> Array:
    known: Array = values != "" if values.dtype == object else ~np.isnan(values)
    return known


def as_categories(values: Array) -> Array:
    """A column as text, with numbers as a file would spell them."""
    if values.dtype == object:
        return values
    text = ["" if np.isnan(n) else np.format_float_positional(n, trim="-") for n in values]
    return np.array(text, object)
