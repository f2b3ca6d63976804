"""What a data set looks like, as a few figures and small tables."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ratinglab.arrays import Array, chunks, is_sorted, sum_by
from ratinglab.data.levels import Levels
from ratinglab.data.months import Months
from ratinglab.data.ratings import Ratings
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.linalg.spectrum import spectrum, spectrum_bytes
from ratinglab.memory import free_memory

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ERAS = ("1970s or earlier", "1980s", "1990s", "2000s", "2010s or later")
_SINGULAR_VALUES = 100
_TOLERANCE = 1e-3  # gives the values to six digits or more, and the vectors are not used
_MAX_GENRES = 40


@dataclass
class Exploration:
    """Figures and tables by name, and a sentence for each part that could not be made."""

    metrics: dict[str, float] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)


def explore(ratings: Ratings) -> Exploration:
    """Everything that the two studies show of their data, and ratings per user and per item."""
    ratings = ratings.compact()
    if spectrum_bytes(ratings, _SINGULAR_VALUES) > free_memory():
        found = _counted(ratings)
        found.skipped.append("singular values: they do not fit in the free memory")
        return found
    with ThreadPoolExecutor(1) as beside:
        counted = beside.submit(_counted, ratings)
        values, _ = spectrum(_tall_matrix(ratings), _SINGULAR_VALUES, seed=1, tolerance=_TOLERANCE)
    found = counted.result()
    found.tables["singular_values"] = pd.DataFrame(
        {"rank": np.arange(1, len(values) + 1), "singular_value": values}
    )
    return found


def _counted(ratings: Ratings) -> Exploration:
    """All that takes only counts and sums."""
    found = Exploration(_sizes(ratings))
    levels, by_item = _levels(ratings)
    counts = by_item.sum(axis=0)
    found.tables["rating_shares"] = pd.DataFrame(
        {"rating": levels, "ratings": counts, "share": counts / len(ratings)}
    )
    found.tables["activity"] = pd.concat(
        [_activity("user", ratings.user_counts), _activity("item", ratings.item_counts)],
        ignore_index=True,
    )
    if names := ratings.facts.fact_names("genre", "first_genre"):
        found.tables["genres"] = _genres(ratings, names)
    else:
        found.skipped.append(f"genres: {ratings.name} has no genres")
    if not ratings.facts.year.any():
        found.skipped.append(f"decades and release eras: {ratings.name} has no release years")
    else:
        found.tables["decades"] = _decades(ratings.facts.year, levels, by_item)
    if ratings.timestamp is None:
        found.skipped.append(f"ratings over time: {ratings.name} has no timestamps")
    else:
        found.tables["eras"] = _eras(ratings, ratings.timestamp)
    return found


def _tall_matrix(ratings: Ratings) -> "csr_array":
    """The ratings by their longer side. `Ratings.matrix` would also sort and widen them."""
    from scipy.sparse import csr_array

    sides = [(ratings.user, len(ratings.users)), (ratings.item, len(ratings.items))]
    (row, n_rows), (column, n_columns) = sorted(sides, key=lambda side: -side[1])
    if is_sorted(row):
        counts = ratings.user_counts if row is ratings.user else ratings.item_counts
        rows = SparseRows.from_counts(counts, column, ratings.rating)
    else:
        rows = SparseRows.group(row, n_rows, column, ratings.rating)
    return csr_array((rows.data, rows.indices, rows.indptr.astype(np.int32)), (n_rows, n_columns))


def _sizes(ratings: Ratings) -> dict[str, float]:
    users, items = len(ratings.users), len(ratings.items)
    lowest, highest = ratings.scale
    return {
        "ratings": len(ratings),
        "users": users,
        "items": items,
        "sparsity": 1 - len(ratings) / (users * items),
        "mean_rating": ratings.mean,
        "rating_sd": ratings.deviation if lowest < highest else 0.0,
        "lowest_rating": lowest,
        "highest_rating": highest,
        "median_ratings_per_user": float(np.median(ratings.user_counts)),
        "median_ratings_per_item": float(np.median(ratings.item_counts)),
    }


def _levels(ratings: Ratings) -> tuple[Array, Array]:
    """The ratings' values, or the middles of their bins, and an items x levels table of counts."""
    levels = Levels.of([ratings.rating])
    counts = np.zeros(len(ratings.items) * len(levels), np.int64)
    for rows in chunks(len(ratings)):
        level = levels.codes(ratings.rating[rows])
        counts += sum_by(ratings.item[rows] * np.int64(len(levels)) + level, len(counts))
    return levels.values.astype(np.float32), counts.reshape(-1, len(levels))


def _activity(kind: str, counts: Array) -> pd.DataFrame:
    """How many users or items have at least so many ratings, at about 200 steps."""
    ordered = np.sort(counts)
    steps = np.unique(np.geomspace(ordered[0], ordered[-1], 200).round().astype(np.int64))
    at_least = len(ordered) - np.searchsorted(ordered, steps)
    return pd.DataFrame({"kind": kind, "ratings": steps, "with_at_least": at_least})


def _genres(ratings: Ratings, names: list[str]) -> pd.DataFrame:
    """The genres with most ratings, counting a movie under each of its genres and its first."""
    sums = sum_by(ratings.item, len(ratings.items), ratings.rating)
    per_item = np.column_stack([np.ones(len(sums)), ratings.item_counts, sums])
    totals = pd.DataFrame(
        ratings.facts.indicators(names).T @ per_item,
        pd.MultiIndex.from_tuples([name.split("=", 1) for name in names]),
        ["movies", "ratings", "sum"],
    )
    listed = totals.loc["genre"]
    first = totals.loc["first_genre"].reindex(listed.index, fill_value=0)
    table = listed.join(first.add_suffix("_as_first")).drop(columns=["sum", "sum_as_first"])
    table = table.astype(np.int64).assign(mean_rating=listed["sum"] / listed["ratings"])
    return table.nlargest(_MAX_GENRES, "ratings").reset_index(names="genre")


def _decades(year: Array, levels: Array, by_item: Array) -> pd.DataFrame:
    dated = year != 0
    counts = pd.DataFrame(by_item[dated], columns=levels).groupby(year[dated] // 10 * 10).sum()
    return counts.rename_axis(index="decade", columns="rating").stack().reset_index(name="ratings")


def _eras(ratings: Ratings, timestamps: Array) -> pd.DataFrame:
    """The mean rating in each month, by the movies' release era."""
    months, year = Months.covering(timestamps), ratings.facts.year
    era = np.where(year != 0, np.digitize(year, [1980, 1990, 2000, 2010]), len(ERAS))
    cell = (era * len(months.names)).astype(np.int32)[ratings.item] + months.codes(timestamps)
    names = [*ERAS, "Year unknown" if year.any() else "All items"]
    index = pd.MultiIndex.from_product([names, months.names.astype(str)], names=["era", "month"])
    counts, sums = sum_by(cell, len(index)), sum_by(cell, len(index), ratings.rating)
    table = pd.DataFrame({"ratings": counts, "mean_rating": sums / np.maximum(counts, 1)}, index)
    return table[counts > 0].reset_index()
