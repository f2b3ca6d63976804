"""The Gibbs sampler. It works on ratings with mean 0 and standard deviation 1."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from ratinglab.arrays import Array, chunks, order_in_time, stable_order
from ratinglab.data.ratings import Ratings
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.kernels import in_threads
from ratinglab.models.bayes_mf.attributes import AttributeFeatures
from ratinglab.models.bayes_mf.features import Embedding, Features, embed, find_features
from ratinglab.models.bayes_mf.paths import Paths
from ratinglab.models.bayes_mf.prior import Prior
from ratinglab.models.bayes_mf.shards import Shard
from ratinglab.models.bayes_mf.side import Side
from ratinglab.scoring.posterior.ordinal import Ordinal
from ratinglab.scoring.terms import Terms

DAY = 86_400
# All set by hand. The time scales of a user's paths, in seconds: ratings sent together, a run of
# ratings, a sitting, and a change of taste.
USER_SCALES = {"second": 0.1, "minutes": 120.0, "hour": 3600.0, "months": 50.0 * DAY}
_ITEM_SCALES = (300.0 * DAY,)  # an item's reputation changes slowly,
_ITEM_TICK = 7 * DAY  # so its ratings of one week can share a knot
# The shapes of the Gamma priors of the noise precisions: users differ more than items do.
_USER_NOISE_SHAPE, _ITEM_NOISE_SHAPE = 6.0, 30.0
_USER_AMPLITUDE_DEVIATION = 0.33  # of its logarithm. Items have none: it gained nothing
_NOISE_RATE_PRIOR = 0.1  # the rate of the vague prior of the users' Gamma rate
# Where the sampled priors start. This matters on sparse data, which moves them slowly.
_EFFECT_PRECISION, _FACTOR_PRECISION = 8.0, 18.0
_USER_DRIFT, _ITEM_DRIFT = 0.12, 0.07
_OVERRELAXATION = 0.9  # 0 is plain Gibbs sampling, and 1 would add no fresh noise
_PLAIN_SWEEPS = 4  # far from the posterior, overrelaxation only overshoots
_BATCH = 1 << 17  # ratings that a thread scores at once


@dataclass(frozen=True, eq=False)
class ChainData:
    """The ratings in the two orders that a sweep reads, and both sides' features."""

    ratings: Ratings  # by user, then by time
    by_item: Array  # rows of `ratings` by item, then by time
    users_items: SparseRows
    items_users: SparseRows
    user_embedding: Embedding
    audiences: Array  # the scores of the items' embedding
    user_features: Features
    item_features: Features
    user_attributes: AttributeFeatures | None
    item_attributes: AttributeFeatures | None

    @classmethod
    def of(cls, train: Ratings, random: np.random.Generator, threads: int) -> "ChainData":
        """Sort these ratings, and find their features."""
        ratings = train.take(_order(train.user, train.timestamp))
        users_items = SparseRows.from_counts(train.user_counts, ratings.item)
        with ThreadPoolExecutor(1) as beside:
            embedded = beside.submit(embed, users_items, train.item_counts, random, threads)
            by_item = _order(ratings.item, ratings.timestamp)
            items_users = SparseRows.from_counts(train.item_counts, ratings.user[by_item])
        users = embedded.result()
        items = embed(items_users, train.user_counts, random, threads).scores
        facts, described = train.facts if train.catalogue else None, train.user_attributes
        return cls(
            ratings,
            by_item=by_item,
            users_items=users_items,
            items_users=items_users,
            user_embedding=users,
            audiences=items,
            user_features=find_features(train.user_counts, users.scores, None, random),
            item_features=find_features(train.item_counts, items, facts, random),
            user_attributes=AttributeFeatures.of(described and described.of(train.users)),
            item_attributes=AttributeFeatures.of(None if facts is None else facts.attributes),
        )

    def attribute_columns(self) -> list[str]:
        """The columns that the features come from, such as `user.age`."""
        sides = {"user": self.user_attributes, "item": self.item_attributes}
        return [
            f"{side}.{column}"
            for side, features in sides.items()
            if features is not None
            for column in features.encoder.columns
        ]


class Chain:
    """The state of one chain.

    A user's row is (effect, scale, factors) and an item's is (1, effect, factors), so that their
    product holds both effects. With a `link`, the chain fits latent scores, drawn in each sweep.
    """

    def __init__(
        self,
        data: ChainData,
        factors: int,
        link: Ordinal | None,
        random: np.random.Generator,
        threads: int,
    ) -> None:
        self.data, self.factors, self.link = data, factors, link
        self._random, self.threads = random, threads
        self.observed: Array | None = None  # the ratings that the chain may use, if not all
        self.sweeps = 0
        self.users, self.items = _users(data, factors, random), _items(data, factors, random)
        ratings = data.ratings
        self.residual = self._standardise(ratings.rating)
        if link is not None:
            self._scores = self.residual.copy()
        start = Terms(0.0, user_factors=self.users.values, item_factors=self.items.values)

        def subtract(rows: slice) -> None:
            self.residual[rows] -= start.total(ratings.take(rows))

        in_threads(subtract, chunks(len(ratings), _BATCH), threads)

    def _standardise(self, values: Array) -> Array:
        ratings = self.data.ratings
        return ((values - np.float64(ratings.mean)) / ratings.deviation).astype(np.float32)

    def sweep(self) -> None:
        """Redraw everything once."""
        self.sweeps += 1
        overrelaxation = _OVERRELAXATION if self.sweeps > _PLAIN_SWEEPS else 0.0
        for side, redraw in ((self.items, self._redraw_items), (self.users, self._redraw_users)):
            work = partial(redraw, overrelaxation=overrelaxation)
            statistics = in_threads(work, side.shards, self.threads)
            side.redraw_priors(statistics, overrelaxation, self._random)
        # The items' precisions stay around 1, and the users' carry the overall level.
        users = self.users
        shape = 1 + users.noise_shape * len(users.counts)
        rate = _NOISE_RATE_PRIOR + float((users.noise_precision * users.amplitudes**2).sum())
        users.noise_rate = self._random.gamma(shape) / rate

    def _redraw_items(self, shard: Shard, overrelaxation: float) -> Array:
        rows = self.data.by_item[shard.rows].astype(np.intp)
        residual = self.residual.take(rows)
        observed = None if self.observed is None else self.observed[rows]
        statistics = self.items.redraw(shard, self.users, residual, observed, overrelaxation)
        self.residual[rows] = residual
        return statistics

    def _redraw_users(self, shard: Shard, overrelaxation: float) -> Array:
        if self.link is not None:
            self._redraw_scores(shard, self.link)
        residual = self.residual[shard.rows]
        observed = None if self.observed is None else self.observed[shard.rows]
        return self.users.redraw(shard, self.items, residual, observed, overrelaxation)

    def _redraw_scores(self, shard: Shard, link: Ordinal) -> None:
        """Draw each latent score from its Gaussian, truncated to the rating's band."""
        rows, ratings = shard.rows, self.data.ratings
        fitted = self._scores[rows] - self.residual[rows]
        of_user = self.users.noise_precision.take(ratings.user[rows])
        of_item = self.items.noise_precision.take(ratings.item[rows])
        root = np.sqrt(of_user * of_item, dtype=np.float64)
        low, high = (self._standardise(edge) - fitted for edge in link.band(ratings.rating[rows]))
        below, above = ndtr(low * root), ndtr(high * root)
        share = below + (above - below) * shard.random.random(len(root))
        self.residual[rows] = (ndtri(share.clip(1e-12, 1 - 1e-12)) / root).clip(low, high)
        self._scores[rows] = fitted + self.residual[rows]


def _users(data: ChainData, factors: int, random: np.random.Generator) -> Side:
    ratings, partners, paths = data.ratings, data.users_items, None
    if ratings.timestamp is not None:
        times = SparseRows(partners.indptr, ratings.timestamp)
        paths = Paths(times, tuple(USER_SCALES.values()), _USER_DRIFT)
    prior = Prior(
        data.user_features,
        data.user_attributes,
        mean=np.array([0, 1] + [0] * factors),
        precision=np.array([_EFFECT_PRECISION] + [_FACTOR_PRECISION] * (1 + factors)),
    )
    return Side(partners, prior, paths, _USER_NOISE_SHAPE, _USER_AMPLITUDE_DEVIATION, random)


def _items(data: ChainData, factors: int, random: np.random.Generator) -> Side:
    ratings, partners, paths = data.ratings, data.items_users, None
    if ratings.timestamp is not None:
        ticks = ratings.timestamp[data.by_item] // _ITEM_TICK * _ITEM_TICK + _ITEM_TICK // 2
        paths = Paths(SparseRows(partners.indptr, ticks), _ITEM_SCALES, _ITEM_DRIFT)
    prior = Prior(
        data.item_features,
        data.item_attributes,
        mean=np.array([1, 0] + [0] * factors),
        precision=np.array([0, _EFFECT_PRECISION] + [_FACTOR_PRECISION] * factors),
    )
    return Side(partners, prior, paths, _ITEM_NOISE_SHAPE, 0.0, random)


def _order(owner: Array, times: Array | None) -> Array:
    order = stable_order(owner) if times is None else order_in_time(owner, times)
    return order.astype(np.int32) if len(order) < 2**31 else order
