"""The metrics. The search, the bootstrap, the tables and the report all take a `Metric`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from ratinglab.arrays import Array
from ratinglab.errors import RatinglabError
from ratinglab.settings.keys import unknown

Table = Any  # a frame of one hold-out's predictions or lists, or a dict of such columns


@dataclass(frozen=True)
class Metric:
    """A mean over a hold-out's ratings, or over its users' lists."""

    name: str  # as logged, after `test_`
    label: str
    higher_is_better: bool
    table: Literal["predictions", "lists"]  # which of a run's tables it reads
    values: Callable[[Table], Array]  # what each row of that table adds to the total
    finish: Callable[[Any], Any] = np.asarray  # from the mean to the metric

    @property
    def key(self) -> str:
        """Its name as the key `metric` takes it, without the lists' length."""
        return self.name.partition("_at_")[0]

    def score(self, table: Table) -> float:
        """The metric of a whole table."""
        return float(self.finish(self.values(table).sum() / self._weights(table).sum()))

    def per_user(self, table: pd.DataFrame) -> pd.DataFrame:
        """Each user's `total` and `weight`. The metric of any users is finish(total / weight)."""
        code, users = pd.factorize(table["user"])
        sums = {"total": self.values(table), "weight": self._weights(table)}
        return pd.DataFrame({name: np.bincount(code, sums[name]) for name in sums}, users)

    def loss(self, score: Any) -> Any:
        """The score with its sign turned, where needed, so that lower is better."""
        return -score if self.higher_is_better else score

    def _weights(self, table: Table) -> Array:
        if self.table == "lists":  # each list counts once
            return np.asarray(table["rank"] == 1)
        return np.ones(len(table["rating"]), bool)


def errors(table: Table) -> Array:
    """Each prediction less its rating."""
    difference: Array = np.asarray(table["prediction"], np.float64) - np.asarray(table["rating"])
    return difference


def _squared_errors(table: Table) -> Array:
    squares: Array = np.square(errors(table))
    return squares


def _absolute_errors(table: Table) -> Array:
    sizes: Array = np.abs(errors(table))
    return sizes


def _normalized_gains(table: Table) -> Array:
    rank = np.asarray(table["rank"])
    gains = 1 / np.log2(np.arange(rank.max()) + 2)
    ideal = np.cumsum(gains)[np.minimum(np.asarray(table["relevant"]), len(gains)) - 1]
    normalized: Array = np.asarray(table["hit"]) * gains[rank - 1] / ideal
    return normalized


def _recalled_shares(table: Table) -> Array:
    shares: Array = np.asarray(table["hit"]) / np.asarray(table["relevant"])
    return shares


RMSE = Metric("rmse", "RMSE", False, "predictions", _squared_errors, np.sqrt)
MSE = Metric("mse", "MSE", False, "predictions", _squared_errors)
MAE = Metric("mae", "MAE", False, "predictions", _absolute_errors)
NDCG = Metric("ndcg", "NDCG", True, "lists", _normalized_gains)
RECALL = Metric("recall", "Recall", True, "lists", _recalled_shares)

# Every run logs each of these that it has the table for, and any can be the key `metric`.
METRICS = {metric.name: metric for metric in (RMSE, MSE, MAE, NDCG, RECALL)}


def find_metric(name: str, list_length: int) -> Metric:
    """The metric of this name. One of lists is named after their length, as `ndcg_at_10`."""
    if name not in METRICS:
        raise RatinglabError(unknown("metric", name, list(METRICS)))
    metric = METRICS[name]
    if metric.table == "predictions":
        return metric
    return replace(metric, name=f"{name}_at_{list_length}", label=f"{metric.label}@{list_length}")


def metrics_of(table: str, list_length: int = 0) -> list[Metric]:
    """All metrics that read this kind of table."""
    return [find_metric(name, list_length) for name in METRICS if METRICS[name].table == table]
