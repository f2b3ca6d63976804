"""Scoring a hold-out."""

from typing import Any

import numpy as np
import pandas as pd

from ratinglab.arrays import Array, look_up
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Ratings
from ratinglab.data.splits import Holdout
from ratinglab.recommender.scorer import Scorer


def rmse(errors: Array) -> float:
    """The root of the mean squared error."""
    return float(np.sqrt(np.mean(np.square(errors, dtype=np.float64))))


def scorer_for(scorer: Scorer, held: Holdout) -> Scorer:
    """The scorer, with the hold-out's users folded in if they reveal ratings."""
    return scorer if held.revealed is None else scorer.fold_in(held.revealed)


def score_holdout(scorer: Scorer, held: Holdout) -> dict[str, Array]:
    """`prediction` and the other output columns, for each held-out row."""
    rows = held.ratings
    return scorer_for(scorer, held).score(rows, rows.users, rows.items)


def prediction_table(scored: dict[str, Array], held: Holdout, train: Ratings) -> pd.DataFrame:
    """Each held-out row with its prediction, and how many ratings its user and item had."""
    rows, shown = held.ratings, train if held.revealed is None else held.revealed
    user = shown.users.find(rows.users)
    item = train.items.find(rows.items)
    columns: dict[str, Any] = {
        "user": _ids(rows.users, rows.user),
        "item": _ids(rows.items, rows.item),
        "timestamp": rows.timestamp,
        "rating": rows.rating,
        "prediction": scored["prediction"],
        "lower": scored.get("lower"),
        "upper": scored.get("upper"),
        "user_ratings": look_up(shown.user_counts, user).astype(np.int32)[rows.user],
        "item_ratings": look_up(train.item_counts, item).astype(np.int32)[rows.item],
    }
    return pd.DataFrame({k: v for k, v in columns.items() if v is not None}, copy=False)


def measure(table: pd.DataFrame) -> dict[str, float]:
    """The metrics of a prediction table. Every row counts."""
    rating = table["rating"].to_numpy()
    errors = table["prediction"].to_numpy() - rating
    known = ((table["user_ratings"] > 0) & (table["item_ratings"] > 0)).to_numpy()
    root = rmse(errors)
    metrics = {"rmse": root, "mse": root**2, "mae": float(np.abs(errors).mean())}
    metrics |= {"rows": len(table), "unknown_share": 1 - float(known.mean())}
    if known.any():
        metrics["known_rmse"] = root if known.all() else rmse(errors[known])
    if "lower" in table:
        lower, upper = table["lower"].to_numpy(), table["upper"].to_numpy()
        metrics["coverage"] = float(np.mean((lower <= rating) & (rating <= upper)))
        metrics["interval_width"] = float(np.mean(upper - lower))
    return metrics


def _ids(ids: Ids, codes: Array) -> pd.Series:
    return ids.decode(codes).to_pandas()
