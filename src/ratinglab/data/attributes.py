"""Further columns that describe users or items: categories, lists of tags and numbers."""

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
