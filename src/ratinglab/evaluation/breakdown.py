"""Where the errors are: by true rating, and by how much was known of the user and the item."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ratinglab.arrays import Array, chunks, sum_by

_MOST_LEVELS = 21  # more distinct ratings than this are binned
_COUNT_EDGES = np.array([0, 1, 3, 10, 30, 100, 300, 1000, 3000, 10_000])


def by_rating(ratings: Mapping[str, Array], tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Per part and true rating: its share and, for the parts in `tables`, the RMSE and the bias."""
    levels, edges = _levels(list(ratings.values()))
    frames = []
    for part, values in ratings.items():
        level = np.empty(len(values), np.int8)
        for rows in chunks(len(values)):
            level[rows] = np.searchsorted(edges, values[rows])
        frame = _errors(level, len(levels), tables.get(part))
        frame.insert(0, "part", part)
        frame.insert(1, "rating", levels)
        frames.append(frame.assign(share=frame["rows"] / len(values)))
    return pd.concat(frames, ignore_index=True).query("rows > 0")


def by_count(table: pd.DataFrame) -> pd.DataFrame:
    """The RMSE per side (`user`, `item`) and band of training ratings."""
    highs = [*(_COUNT_EDGES[1:] - 1), None]
    labels = [
        f"{low}+" if high is None else f"{low}" if low == high else f"{low}-{high}"
        for low, high in zip(_COUNT_EDGES, highs, strict=True)
    ]
    frames = []
    for side in ("user", "item"):
        band = np.searchsorted(_COUNT_EDGES, table[f"{side}_ratings"], side="right") - 1
        frame = _errors(band, len(labels), table)
        frames.append(frame.assign(side=side, at_least=_COUNT_EDGES, band=labels))
    return pd.concat(frames, ignore_index=True).query("rows > 0")


def _errors(group: Array, groups: int, table: pd.DataFrame | None) -> pd.DataFrame:
    frame = pd.DataFrame({"rows": sum_by(group, groups)})
    if table is not None:
        errors = table["prediction"].to_numpy() - table["rating"].to_numpy()
        frame["rmse"] = np.sqrt(sum_by(group, groups, errors**2) / frame["rows"])
        frame["bias"] = sum_by(group, groups, errors) / frame["rows"]
    return frame


def _levels(parts: list[Array]) -> tuple[Array, Array]:
    """The rating levels, or the middles of ten bins, and the edges between them."""
    levels = np.unique(np.concatenate([pd.unique(values) for values in parts])).astype(float)
    if len(levels) > _MOST_LEVELS:
        levels = np.linspace(levels[0], levels[-1], 21)[1::2]
    return levels.round(6), (levels[1:] + levels[:-1]) / 2
