"""Calendar months, as lubridate's `round_date` has them: the nearest first of a month, in UTC."""

from dataclasses import dataclass

import numpy as np

from ratinglab.arrays import Array, chunks
from ratinglab.errors import RatinglabError

_HALF_DAY = 43_200  # the middle of a month is at noon or at midnight
_MAX_YEARS = 10_000


@dataclass(frozen=True, eq=False)
class Months:
    """Consecutive months. Month `j` is the nearest from `edges[j]` until `edges[j + 1]`."""

    names: Array  # datetime64[M]
    edges: Array  # seconds since 1970

    @classmethod
    def covering(cls, timestamps: Array) -> "Months":
        """Months that cover these times, with perhaps an empty one at either end."""
        span = np.array([timestamps.min(), timestamps.max()], "datetime64[s]")
        first, last = span.astype("datetime64[M]").astype(np.int64)
        if last - first > 12 * _MAX_YEARS:
            raise RatinglabError(f"the timestamps span over {_MAX_YEARS:,} years: check their unit")
        months = np.arange(first - 1, last + 3).astype("datetime64[M]")
        starts = months.astype("datetime64[s]").astype(np.int64)
        return cls(months[1:-1], starts[:-1] + np.diff(starts) // 2)

    def codes(self, timestamps: Array) -> Array:
        """The month of each time, which must be covered. A tie goes to the later month."""
        month_of = np.repeat(np.arange(len(self.names)), np.diff(self.edges) // _HALF_DAY)
        codes = np.empty(len(timestamps), np.min_scalar_type(len(self.names)))
        for rows in chunks(len(timestamps)):
            codes[rows] = month_of[(timestamps[rows] - self.edges[0]) // _HALF_DAY]
        return codes
