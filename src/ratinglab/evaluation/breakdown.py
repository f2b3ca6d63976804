"""Where the errors are: by true rating, and by how much was known of the user and the item."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pandas as pd

from ratinglab.arrays import Array, sum_by
from ratinglab.data.levels import Levels
from ratinglab.evaluation.metrics import errors

_COUNT_EDGES = np.array([0, 1, 3, 10, 30, 100, 300, 1000, 3000, 10_000])


def by_rating(ratings: Mapping[str, Array], tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Per part and true rating: its share and, for the parts in `tables`, the RMSE and the bias."""
    levels = Levels.of(ratings.values())
    frames = []
    for part, values in ratings.items():
        frame = _errors(levels.codes(values), len(levels), tables.get(part))
        frame.insert(0, "part", part)
        frame.insert(1, "rating", levels.values.round(6))
        frames.append(frame.assign(share=frame["rows"] / len(values)))
    return pd.concat(frames, ignore_index=True).query("rows > 0")


def by_count(table: pd.DataFrame) -> pd.DataFrame:
    """The RMSE per side (`user`, `item`) and band of training ratings."""
    labels = [_band(low, above) for low, above in pairwise(_COUNT_EDGES)]
    labels.append(f"{_COUNT_EDGES[-1]}+")
    frames = []
    for side in ("user", "item"):
        band = np.searchsorted(_COUNT_EDGES, table[f"{side}_ratings"], side="right") - 1
        frame = _errors(band, len(labels), table)
        frames.append(frame.assign(side=side, at_least=_COUNT_EDGES, band=labels))
    return pd.concat(frames, ignore_index=True).query("rows > 0")


def _band(low: int, above: int) -> str:
    return str(low) if above == low + 1 else f"{low}-{above - 1}"


def _errors(group: Array, groups: int, table: pd.DataFrame | None) -> pd.DataFrame:
    frame = pd.DataFrame({"rows": sum_by(group, groups)})
    if table is not None:
        error = errors(table)
        frame["rmse"] = np.sqrt(sum_by(group, groups, error**2) / frame["rows"])
        frame["bias"] = sum_by(group, groups, error) / frame["rows"]
    return frame
