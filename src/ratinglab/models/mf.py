"""Biased matrix factorization."""

from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from ratinglab.arrays import Array
from ratinglab.data.ratings import Ratings
from ratinglab.errors import RatinglabError
from ratinglab.memory import require_memory
from ratinglab.models.base import FitLog, Model, trials_key
from ratinglab.scoring.fold_in import Ridge
from ratinglab.scoring.terms import Terms
from ratinglab.settings.keys import Between, key

_RATE_DECAY = 0.5  # the share of the learning rate that is gone by the last epoch
_DIVERGED = 25  # a mean squared error of this many variances
_HUGE = 1e3  # a standardised effect or factor that only divergence gives
_FOLD_IN_USERS = 10_000  # enough to tell what users are like
_FOLD_IN_NOISE = 0.55  # in deviations; below the true noise, since fitted factors are shrunken


class _Axis(NamedTuple):
    """The users or the items, either of which may be the grid's rows."""

    codes: Array
    counts: Array
    regularization: float


class Mf(Model):
    """prediction = mean + b_u + b_i + p_u . q_i

    Fitted to standardised ratings by stochastic gradient descent, with an AdaGrad step per user
    and per item that also falls to half over the epochs. A user with n ratings is penalised by
    (n user_regularization + factor_shrinkage) |p_u|^2 + effect_shrinkage b_u^2; an item likewise.
    """

    name = "mf"
    imports = ("ratinglab.kernels.grid", "ratinglab.kernels.sgd")
    capacity_keys = ("factors", "learning_rate")
    penalty_keys = ("user_regularization", "item_regularization", "factor_shrinkage")

    trials: int = trials_key(30)
    factors: int = key(
        64, "Factors per user and item", search=Between(16, 128, step=16), ge=1, le=4096
    )
    epochs: int = key(30, "Passes over the ratings", ge=1, le=100_000)
    learning_rate: float = key(
        0.75, "The size of the steps", search=Between(0.3, 2.5, log=True), gt=0, le=1e6
    )
    user_regularization: float = key(
        0.03, "Penalty on a user's factors, per rating", search=Between(0.005, 0.3, log=True), ge=0
    )
    item_regularization: float = key(
        0.03, "Penalty on an item's factors, per rating", search=Between(0.005, 0.3, log=True), ge=0
    )
    factor_shrinkage: float = key(
        3.5, "Penalty on factors, per user and item", search=Between(0.5, 15.0, log=True), ge=0
    )
    effect_shrinkage: float = key(
        4.5, "Penalty on effects, per user and item", search=Between(1.0, 20.0, log=True), ge=0
    )

    def check(self, ratings: Ratings) -> None:
        ids = len(ratings.users) + len(ratings.items)
        needed = 12 * len(ratings) + ids * (8 * self.factors + 200)
        require_memory(needed, f"mf with factors={self.factors}", "use fewer factors")

    def fit(self, train: Ratings, log: FitLog) -> Terms:
        from ratinglab.kernels import sgd
        from ratinglab.kernels.grid import arrange

        random = np.random.default_rng(self.seed)
        # The grid's rows stream through the cache while its columns stay, so the longer side leads.
        users = _Axis(train.user, train.user_counts, self.user_regularization)
        items = _Axis(train.item, train.item_counts, self.item_regularization)
        users_lead = len(train.users) >= len(train.items)
        rows, columns = (users, items) if users_lead else (items, users)
        grid = arrange(
            rows.codes,
            columns.codes,
            train.rating,
            shape=(len(rows.counts), len(columns.counts)),
            mean=train.mean,
            deviation=train.deviation,
            random=random,
            threads=self.threads,
        )

        def initialise(axis: _Axis, place: Array) -> sgd.Parameters:
            counts = np.empty(len(place))
            counts[place] = axis.counts
            penalty = axis.regularization + self.factor_shrinkage / counts
            effect_penalty = self.effect_shrinkage / counts
            return sgd.initialise(counts, self.factors, penalty, effect_penalty, random)

        of_rows = initialise(rows, grid.row_place)
        of_columns = initialise(columns, grid.column_place)

        def terms() -> Terms:
            by_row = of_rows.take(grid.row_place, self.factors, self.threads)
            by_column = of_columns.take(grid.column_place, self.factors, self.threads)
            if users_lead:
                return self._terms(train, *by_row, *by_column)
            return self._terms(train, *by_column, *by_row)

        for epoch in range(1, self.epochs + 1):
            rate = self.learning_rate * (1 - _RATE_DECAY * (epoch - 1) / self.epochs)
            loss = sgd.run_epoch(grid, of_rows, of_columns, epoch, rate, self.threads)
            if np.isnan(loss) or loss >= _DIVERGED:
                raise self._diverged()
            log.step(epoch, self.epochs, terms, train_rmse=np.sqrt(loss) * train.deviation)
        return terms()

    def _terms(self, train: Ratings, b_u: Array, p: Array, b_i: Array, q: Array) -> Terms:
        """The terms in the ratings' own unit."""
        if not all(part.min() > -_HUGE and part.max() < _HUGE for part in (b_u, p, b_i, q)):
            raise self._diverged()
        # An unknown user has zero terms, so make zero the user behind the average rating.
        weights = (train.user_counts / len(train)).astype(np.float32)
        typical, offset = np.einsum("u,uk->k", weights, p), np.einsum("u,u", weights, b_u)
        unit = np.float32(train.deviation)
        p -= typical
        p *= unit
        b_u, b_i = (b_u - offset) * unit, (b_i + np.einsum("ik,k->i", q, typical)) * unit
        some = slice(None, None, len(p) // _FOLD_IN_USERS + 1)
        with threadpool_limits(1, "blas"):  # whose idle threads would spin beside the next epoch
            newcomers = Ridge.from_population(b_u[some], p[some], _FOLD_IN_NOISE * train.deviation)
        return Terms(train.mean + float(offset * unit), b_u, b_i, p, q, new_users=newcomers)

    def _diverged(self) -> RatinglabError:
        return RatinglabError(f"mf diverged: lower learning_rate (it is {self.learning_rate:g})")
