"""The two models that every other one has to beat."""

import numpy as np
import pandas as pd

from ratinglab.data.levels import Levels
from ratinglab.data.ratings import Ratings
from ratinglab.models.base import FitLog, Model
from ratinglab.scoring.draw import Draw, frequencies
from ratinglab.scoring.terms import Terms

_SIMULATED = 1_000_000  # draws behind the table's Monte Carlo shares


class Random(Model):
    """A draw from the training ratings' frequencies.

    P(prediction = v) = the share of training ratings that equal v

    A pair always gets the same draw, from a hash of the seed and the pair.
    """

    name = "random"

    def fit(self, train: Ratings, log: FitLog) -> Draw:
        values, shares = frequencies(train)
        simulated = np.random.default_rng(self.seed).multinomial(_SIMULATED, shares) / _SIMULATED
        table = pd.DataFrame({"rating": values, "share": shares, "monte_carlo_share": simulated})
        levels = Levels.of([values])
        table = table.groupby(levels.values[levels.codes(table.pop("rating").to_numpy())]).sum()
        log.tables["draws"] = table.reset_index(names="rating")
        return Draw.of(train, self.seed)


class Mean(Model):
    """The mean rating.

    prediction = mu, the mean of the training ratings
    """

    name = "mean"

    def fit(self, train: Ratings, log: FitLog) -> Terms:
        log.metrics["mean_rating"] = train.mean
        return Terms(train.mean)
