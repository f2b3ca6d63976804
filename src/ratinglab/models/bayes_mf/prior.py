"""The sampled prior of one side's rows: a regression on their features."""

from itertools import pairwise

import numpy as np

from ratinglab.arrays import Array
from ratinglab.models.bayes_mf.attributes import AttributeFeatures, AttributeRegression

# Set by hand:
_SHRINKAGE_SHAPE = 4.0  # of the Gamma prior that ties a block's precisions together
_INITIAL_SHRINKAGE = 300.0  # high, so that features start with next to no say
_PRECISION_RATE = 0.01  # of the vague Gamma prior of each column's precision


class Prior:
    """Row ~ Normal(features @ weights, 1 / precision), column by column.

    The weights of each block of features have their own precision per column, their shrinkage,
    and those share a sampled rate. So the chain learns how much each block says, and a block that
    says nothing drops out. A block's features must be orthogonal. Attributes are sparse, so they
    have a regression of their own, which adds to the mean.
    """

    def __init__(
        self,
        blocks: list[Array],
        attributes: AttributeFeatures | None,
        mean: Array,
        precision: Array,
        owners: int,
    ) -> None:
        blocks = [np.ones((owners, 1)), *blocks]
        self.features = np.hstack(blocks, dtype=np.float32)
        self.weights = np.zeros((self.features.shape[1], len(mean)), np.float32)
        self.weights[0] = mean
        self.precision = precision.astype(np.float32)  # 0 marks a column that is fixed
        self.free = precision > 0
        self._gram = (self.features.T @ self.features).astype(np.float64)
        ends = np.cumsum([0, *(block.shape[1] for block in blocks)])
        self._blocks = [slice(first, last) for first, last in pairwise(ends)]
        self._shrinkage = np.full((len(blocks), self.free.sum()), _INITIAL_SHRINKAGE)
        self._shrinkage[0] = 0  # the intercept has a flat prior
        self._rates = np.full(len(blocks), 1 / _INITIAL_SHRINKAGE)
        self._attributes = None
        if attributes is not None:
            self._attributes = AttributeRegression(attributes, self.free.sum())
            self._from_attributes = np.zeros((owners, len(mean)), np.float32)

    def mean(self, owners: slice) -> Array:
        """The prior mean of these owners' rows."""
        mean: Array = self.features[owners] @ self.weights
        if self._attributes is not None:
            mean += self._from_attributes[owners]
        return mean

    def redraw_attributes(self, rows: Array, random: np.random.Generator) -> None:
        """Redraw the regression on any attributes, given all owners' rows."""
        if self._attributes is None:
            return
        before = (rows[:, : len(self.free)] - self.mean(slice(None)))[:, self.free]
        errors = before.copy()
        self._attributes.redraw(errors, self.precision[self.free], random)
        self._from_attributes[:, self.free] += before - errors

    def redraw(
        self, products: Array, squares: Array, overrelaxation: float, random: np.random.Generator
    ) -> None:
        """Redraw everything, given `features.T @ errors` and the errors' sums of squares."""
        free = self.free
        precision, products = self.precision[free], products[:, free]
        old = self.weights[:, free].astype(np.float64)
        moves = np.zeros_like(old)
        for number, block in enumerate(self._blocks):
            shrinkage = self._shrinkage[number]
            variance = 1 / (self._gram.diagonal()[block, None] * precision + shrinkage)
            unexplained = products[block] - self._gram[block] @ moves
            gradient = unexplained * precision - shrinkage * old[block]
            normals = random.standard_normal(variance.shape)
            noise = np.sqrt((1 - overrelaxation**2) * variance) * normals
            moves[block] = (1 + overrelaxation) * gradient * variance + noise
            if number > 0:
                self._redraw_shrinkage(number, old[block] + moves[block], random)
        self.weights[:, free] = old + moves
        squares = squares[free] + (moves * (self._gram @ moves - 2 * products)).sum(axis=0)
        shape = 1 + len(self.features) / 2
        self.precision[free] = random.gamma(shape, 1 / (_PRECISION_RATE + squares.clip(0) / 2))

    def _redraw_shrinkage(self, block: int, weights: Array, random: np.random.Generator) -> None:
        count, columns = weights.shape
        rate = self._rates[block] + np.square(weights).sum(axis=0) / 2
        shrinkage = self._shrinkage[block] = random.gamma(_SHRINKAGE_SHAPE + count / 2, 1 / rate)
        self._rates[block] = random.gamma(1 + _SHRINKAGE_SHAPE * columns) / (1 + shrinkage.sum())
