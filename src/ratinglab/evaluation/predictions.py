"""A hold-out's predicted ratings, and their scores."""

from typing import Any

import numpy as np
import pandas as pd

from ratinglab.arrays import Array, look_up
from ratinglab.data.ratings import Ratings
from ratinglab.data.splits import Holdout
from ratinglab.evaluation.metrics import RMSE, metrics_of
from ratinglab.recommender.scorer import Scorer


def predict_holdout(scorer: Scorer, held: Holdout) -> dict[str, Array]:
    """Each held-out `rating` with the scorer's output. Users who reveal ratings are folded in."""
    rows = held.ratings
    if held.revealed is not None:
        scorer = scorer.fold_in(held.revealed)
    return scorer.score(rows, rows.users, rows.items) | {"rating": rows.rating}


def prediction_table(scorer: Scorer, held: Holdout, train: Ratings) -> pd.DataFrame:
    """Each held-out row with its prediction, and how many ratings its user and item had."""
    scored = predict_holdout(scorer, held)
    rows, shown = held.ratings, train if held.revealed is None else held.revealed
    user = shown.users.find(rows.users)
    item = train.items.find(rows.items)
    columns: dict[str, Any] = {
        "user": rows.users.decode(rows.user).to_pandas(),
        "item": rows.items.decode(rows.item).to_pandas(),
        "timestamp": rows.timestamp,
        "rating": rows.rating,
        "prediction": scored["prediction"],
        "lower": scored.get("lower"),
        "upper": scored.get("upper"),
        "user_ratings": look_up(shown.user_counts, user).astype(np.int32)[rows.user],
        "item_ratings": look_up(train.item_counts, item).astype(np.int32)[rows.item],
    }
    return pd.DataFrame({k: v for k, v in columns.items() if v is not None}, copy=False)


def measure_predictions(table: pd.DataFrame) -> dict[str, float]:
    """The scores of a prediction table. Every row counts."""
    scores = {metric.name: metric.score(table) for metric in metrics_of("predictions")}
    known = (table["user_ratings"] > 0) & (table["item_ratings"] > 0)
    scores["unknown_share"] = 1 - float(known.mean())
    if known.all():
        scores["known_rmse"] = scores["rmse"]
    elif known.any():
        scores["known_rmse"] = RMSE.score(table.loc[known, ["prediction", "rating"]])
    if "lower" in table:
        scores["coverage"] = float(table["rating"].between(table["lower"], table["upper"]).mean())
        scores["interval_width"] = float((table["upper"] - table["lower"]).mean())
    return scores
