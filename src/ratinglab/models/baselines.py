"""The two models that every other one has to beat."""

import numpy as np
import pandas as pd

from ratinglab.data.ratings import Ratings
from ratinglab.models.base import FitLog, Model
from ratinglab.scoring.draw import Draw
from ratinglab.scoring.terms import Terms

_MAX_VALUES = 1000  # a finer scale is drawn from as many quantiles
_MAX_ROWS = 25  # a finer scale is binned in the table
_SIMULATED = 1_000_000


class Random(Model):
    """A draw from the training ratings' frequencies.

    P(prediction = v) = the share of training ratings that equal v

    A pair always gets the same draw, from a hash of the seed and the pair.
    """

    name = "random"

    def fit(self, train: Ratings, log: FitLog) -> Draw:
        values, counts = np.unique(train.rating, return_counts=True)
        if len(values) > _MAX_VALUES:
            ranks = (np.arange(_MAX_VALUES) + 0.5) * len(train) / _MAX_VALUES
            drawn = values[np.searchsorted(np.cumsum(counts), ranks)]
            values, counts = np.unique(drawn, return_counts=True)
        shares = counts / counts.sum()
        simulated = np.random.default_rng(self.seed).multinomial(_SIMULATED, shares) / _SIMULATED
        table = pd.DataFrame({"rating": values, "share": shares, "monte_carlo_share": simulated})
        if len(table) > _MAX_ROWS:
            ends = np.linspace(values[0], values[-1], _MAX_ROWS + 1)
            middles = pd.cut(table.pop("rating"), ends, labels=False, include_lowest=True)
            table = table.groupby(((ends[:-1] + ends[1:]) / 2)[middles]).sum()
            table = table.reset_index(names="rating")
        log.tables["draws"] = table
        return Draw(values, (np.cumsum(shares)[:-1] * 2.0**64).astype(np.uint64), self.seed)


class Mean(Model):
    """The mean rating.

    prediction = mu, the mean of the training ratings
    """

    name = "mean"

    def fit(self, train: Ratings, log: FitLog) -> Terms:
        log.metrics["mean_rating"] = train.mean
        return Terms(train.mean)
