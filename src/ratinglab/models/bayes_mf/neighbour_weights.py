"""Learning the weight of a user's residual on each of an item's neighbours.

Factors smooth over small families of items, so a user's residuals within a family agree.
"""

from dataclasses import dataclass, replace

import numpy as np

from ratinglab.arrays import Array, chunks, look_up
from ratinglab.data.ratings import Ratings
from ratinglab.kernels import in_threads
from ratinglab.kernels.gibbs import sum_residual_products
from ratinglab.models.bayes_mf.features import unit_rows
from ratinglab.models.bayes_mf.nearest_items import NearestItems, neighbour_cosines
from ratinglab.models.bayes_mf.ridge import ridge
from ratinglab.scoring.posterior.posterior import Posterior
from ratinglab.scoring.posterior.residual_neighbours import (
    ItemNeighbours,
    ResidualNeighbours,
    sizes_of_rated,
)

_STEPS_PER_DEVIATION = 32  # so that a byte holds a residual of up to 4 standard deviations
_BATCH = 1 << 16  # ratings that a thread scores at once
_COVARIANCE_SHRINKAGE = 50  # users who rated both items; better than 400 on inner cuts
_SATURATION = 0.7  # better than 0 and 1.5 there
_ROUNDS = 4  # of the regression, since the divisors depend on the weights
# A neighbour's weight is a regression on powers of the cosines, which lets it find their curve.
# These are set by hand.
_FACTOR_POWERS, _AUDIENCE_POWERS = (2, 6, 16), (2, 8)
_RARE_POWER, _RARE_RATINGS = 4, 30  # one more feature, which fades as an item gets more ratings


@dataclass(frozen=True, eq=False)
class NeighbourWeights:
    """The residual neighbours, and the features of which their weights are a linear function."""

    unweighted: ResidualNeighbours
    items: Array  # those that have neighbours
    features: Array  # those items x neighbours x features

    @classmethod
    def of(
        cls,
        nearest: NearestItems,
        posterior: Posterior,
        ratings: Ratings,
        observed: Array | None,
        threads: int,
    ) -> "NeighbourWeights":
        """On what this posterior leaves of `ratings`, or of the `observed` ones."""
        assert posterior.item_factors is not None
        items, shape = nearest.items, (len(ratings.items), nearest.neighbours.shape[1])
        table = np.zeros(shape, np.min_scalar_type(len(ratings.items)))
        table[items] = nearest.neighbours
        parts = (ratings.take(rows) for rows in chunks(len(ratings), _BATCH))
        residuals = np.concatenate(in_threads(posterior.residuals, parts, threads))
        if observed is not None:
            residuals *= observed  # a residual of 0 counts as no rating
        term = ResidualNeighbours.of(
            ItemNeighbours(table, np.zeros(shape, np.float32)),
            ratings,
            residuals,
            unit=ratings.deviation / _STEPS_PER_DEVIATION,
        )
        products, raters = sum_residual_products(*term.residuals.arrays, table)
        shrunk = raters[items] + _COVARIANCE_SHRINKAGE
        factors = unit_rows(posterior.item_factors)
        features = _features(
            nearest,
            factors=neighbour_cosines(factors[items], factors[nearest.neighbours]),
            covariance=products[items] / shrunk / _STEPS_PER_DEVIATION**2,
            support=raters[items] / shrunk,
        )
        return cls(replace(term, saturation=_SATURATION), items, features)

    def regress(self, held: Ratings, residuals: Array) -> Array:
        """The features' coefficients, from the residuals of ratings that the fit never saw."""
        row_of_item = np.full(len(held.items), -1)
        row_of_item[self.items] = np.arange(len(self.items))
        design = np.zeros((len(held), self.features.shape[2]))
        on_neighbours = np.zeros((len(held), self.features.shape[1]), np.float32)
        for rows, found in self.unweighted.batches(held):
            features = look_up(self.features, row_of_item[held.item[rows]])
            on_neighbours[rows] = found * self.unweighted.unit
            design[rows] = np.einsum("ij,ijk->ik", on_neighbours[rows], features)
        coefficients = np.zeros(design.shape[1])
        for _ in range(_ROUNDS):
            weights = self.term(coefficients).neighbours.weights[held.item]
            divisor = self.unweighted.divisor(sizes_of_rated(on_neighbours, weights))
            coefficients = ridge(design / divisor[:, None], residuals, held.deviation)
        return coefficients

    def term(self, coefficients: Array) -> ResidualNeighbours:
        """The residual neighbours with the weights that these coefficients give."""
        neighbours = self.unweighted.neighbours
        weights = np.zeros_like(neighbours.weights)
        weights[self.items] = self.features @ coefficients
        return replace(self.unweighted, neighbours=replace(neighbours, weights=weights))


def _features(nearest: NearestItems, factors: Array, covariance: Array, support: Array) -> Array:
    """From the factors' cosine, the residuals' covariance, and how far that can be trusted."""
    audience, title = nearest.audience, nearest.title
    reciprocal_rank = np.broadcast_to(1 / (2 + np.arange(title.shape[1])), title.shape)
    features = [
        *(factors**power for power in _FACTOR_POWERS),
        *(audience**power for power in _AUDIENCE_POWERS),
        reciprocal_rank,
        factors**_RARE_POWER / np.sqrt(1 + nearest.counts[:, None] / _RARE_RATINGS),
        title,
        title * factors**2,
        title * audience,
        covariance,
        covariance * factors**2,
        # Where the covariance is known, the guesses above should count for less.
        support,
        support * factors**6,
        support * title,
    ]
    return np.stack(features, axis=2, dtype=np.float32)
