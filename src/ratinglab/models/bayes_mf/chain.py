"""The Gibbs sampler. It works on ratings with mean 0 and standard deviation 1."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from ratinglab.arrays import Array
from ratinglab.data.ratings import Ratings
from ratinglab.kernels import in_threads
from ratinglab.models.bayes_mf import features
from ratinglab.models.bayes_mf.paths import Paths
from ratinglab.models.bayes_mf.prior import Prior
from ratinglab.models.bayes_mf.side import Part, Side
from ratinglab.scoring.posterior.ordinal import Ordinal

DAY = 86_400
USER_SCALES = {"second": 0.1, "minutes": 120.0, "hour": 3600.0, "months": 50.0 * DAY}
_ITEM_SCALES = (300.0 * DAY,)
_ITEM_TICK = 7 * DAY  # an item's ratings of one week share a knot
_USER_SHAPE, _ITEM_SHAPE = 6.0, 30.0  # of the Gamma priors of the noise precisions
_EFFECT_START, _START = 8.0, 18.0  # prior precisions at first; sparse data moves them slowly
_LEAN = 0.9  # overrelaxation
_PLAIN_SWEEPS = 4  # far from the posterior, overrelaxation only overshoots


@dataclass(frozen=True, eq=False)
class Layout:
    """The ratings in the two orders that a sweep reads, and both sides' features."""

    ratings: Ratings  # by user, then by time
    by_item: Array  # rows of `ratings` by item, then by time
    embeddings: tuple[features.Embedding, features.Embedding]
    blocks: tuple[list[Array], list[Array]]

    @classmethod
    def of(cls, train: Ratings, random: np.random.Generator, threads: int) -> "Layout":
        """The layout of these ratings."""
        ratings = train.take(_order(train.user, train.timestamp))
        users = features.embed(ratings.user, ratings.item, random, threads)
        items = features.embed(ratings.item, ratings.user, random, threads)
        facts = train.facts if train.catalogue else None
        blocks = (
            features.groups(train.user_counts, users, None, random),
            features.groups(train.item_counts, items, facts, random),
        )
        return cls(ratings, _order(ratings.item, ratings.timestamp), (users, items), blocks)


class Chain:
    """The state of one chain.

    A user's row is (effect, scale, factors) and an item's is (1, effect, factors), so that their
    product holds both effects. With a `link`, the chain fits hidden scores, drawn in each sweep.
    """

    def __init__(
        self,
        layout: Layout,
        factors: int,
        link: Ordinal | None,
        random: np.random.Generator,
        threads: int,
    ) -> None:
        self.layout, self.link, self._random, self._threads = layout, link, random, threads
        self.seen: Array | None = None  # the ratings that the chain may use, if not all
        self.sweeps = 0
        self.users, self.items = _users(layout, factors, random), _items(layout, factors, random)
        ratings = layout.ratings
        self._scores = self._standard(ratings.rating)
        self.residual = self._scores.copy()
        for part in self.users.parts:
            user, item = ratings.user[part.rows], ratings.item[part.rows]
            self.residual[part.rows] -= np.einsum(
                "ij,ij->i", self.users.values[user], self.items.values[item]
            )

    def _standard(self, values: Array) -> Array:
        ratings = self.layout.ratings
        return ((values - np.float64(ratings.mean)) / ratings.deviation).astype(np.float32)

    def sweep(self) -> None:
        """Redraw everything once."""
        self.sweeps += 1
        lean, random = _LEAN * (self.sweeps > _PLAIN_SWEEPS), self._random
        for side, redraw in ((self.items, self._redraw_items), (self.users, self._redraw_users)):
            sums = in_threads(partial(redraw, lean=lean), side.parts, self._threads)
            total = np.stack(sums).sum(axis=0, dtype=np.float64)
            side.prior.redraw(total[:-1], total[-1], lean, random)
            if side.paths is not None:
                side.paths.redraw_prior(random)
        # The items' precisions stay around 1, and the users' carry the overall level.
        shape = 1 + self.users.noise_shape * len(self.users.counts)
        self.users.noise_rate = random.gamma(shape) / (0.1 + float(self.users.precision.sum()))

    def _redraw_items(self, part: Part, lean: float) -> Array:
        rows = self.layout.by_item[part.rows].astype(np.intp)
        residual, seen = self.residual.take(rows), None if self.seen is None else self.seen[rows]
        sums = self.items.redraw(part, self.users, residual, seen, lean)
        self.residual[rows] = residual
        return sums

    def _redraw_users(self, part: Part, lean: float) -> Array:
        if self.link is not None:
            self._redraw_scores(part, self.link)
        seen = None if self.seen is None else self.seen[part.rows]
        return self.users.redraw(part, self.items, self.residual[part.rows], seen, lean)

    def _redraw_scores(self, part: Part, link: Ordinal) -> None:
        rows, ratings = part.rows, self.layout.ratings
        fitted = self._scores[rows] - self.residual[rows]
        precision = self.users.precision.take(ratings.user[rows])
        root = np.sqrt(precision * self.items.precision.take(ratings.item[rows]), dtype=np.float64)
        low, high = (self._standard(edge) - fitted for edge in link.band(ratings.rating[rows]))
        below, above = ndtr(low * root), ndtr(high * root)
        share = below + (above - below) * part.random.random(len(root))
        self.residual[rows] = (ndtri(share.clip(1e-12, 1 - 1e-12)) / root).clip(low, high)
        self._scores[rows] = fitted + self.residual[rows]


def _users(layout: Layout, factors: int, random: np.random.Generator) -> Side:
    ratings, paths = layout.ratings, None
    starts = np.append(0, np.cumsum(ratings.user_counts))
    if ratings.timestamp is not None:
        paths = Paths(starts, ratings.timestamp, tuple(USER_SCALES.values()), size=0.12)
    mean, precision = [0, 1] + [0] * factors, [_EFFECT_START, _START] + [_START] * factors
    prior = Prior(layout.blocks[0], np.array(mean), np.array(precision), len(ratings.users))
    return Side(starts, ratings.item, prior, paths, _USER_SHAPE, random)


def _items(layout: Layout, factors: int, random: np.random.Generator) -> Side:
    ratings, paths = layout.ratings, None
    starts = np.append(0, np.cumsum(ratings.item_counts))
    if ratings.timestamp is not None:
        ticks = ratings.timestamp[layout.by_item] // _ITEM_TICK * _ITEM_TICK + _ITEM_TICK // 2
        paths = Paths(starts, ticks, _ITEM_SCALES, size=0.07)
    mean, precision = [1, 0] + [0] * factors, [0, _EFFECT_START] + [_START] * factors
    prior = Prior(layout.blocks[1], np.array(mean), np.array(precision), len(ratings.items))
    return Side(starts, ratings.user[layout.by_item], prior, paths, _ITEM_SHAPE, random)


def _order(owner: Array, times: Array | None) -> Array:
    order = np.lexsort((owner,) if times is None else (times, owner))
    return order.astype(np.int32) if len(order) < 2**31 else order
