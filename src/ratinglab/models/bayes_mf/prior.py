"""The sampled prior of one side's rows: a regression on their features."""

import numpy as np

from ratinglab.arrays import Array
from ratinglab.models.bayes_mf.attributes import AttributeFeatures, AttributeRegression
from ratinglab.models.bayes_mf.features import Features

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
        features: Features,
        attributes: AttributeFeatures | None,
        mean: Array,
        precision: Array,
    ) -> None:
        self.features, blocks = features.matrix, features.blocks
        self.weights = np.zeros((self.features.shape[1], len(mean)), np.float32)
        self.weights[0] = mean
        self.precision = precision.astype(np.float32)  # 0 marks a column that is fixed
        self.free = precision > 0
        self._gram = self.features.T @ self.features
        self._blocks = blocks
        self._shrinkage = np.full((len(blocks), self.free.sum()), _INITIAL_SHRINKAGE, np.float32)
        self._shrinkage[0] = 0  # the intercept has a flat prior
        self._rates = np.full(len(blocks), 1 / _INITIAL_SHRINKAGE)
        self.has_attributes, self._attributes = attributes is not None, None
        if attributes is not None:
            self._attributes = AttributeRegression(attributes, self.free.sum())
            self._from_attributes = np.zeros((len(self.features), len(mean)), np.float32)

    def mean(self, owners: slice) -> Array:
        """The prior mean of these owners' rows."""
        mean: Array = self.features[owners] @ self.weights
        if self._attributes is not None:
            mean += self._from_attributes[owners]
        return mean

    def redraw_attributes(self, rows: Array, random: np.random.Generator) -> None:
        """Redraw the regression on the attributes, given all owners' rows."""
        assert self._attributes is not None
        before = (rows - self.mean(slice(None)))[:, self.free]
        errors = before.copy()
        self._attributes.redraw(errors, self.precision[self.free], random)
        self._from_attributes[:, self.free] += before - errors

    def redraw(
        self, products: Array, squares: Array, overrelaxation: float, random: np.random.Generator
    ) -> None:
        """Redraw everything, given `features.T @ errors` and the errors' sums of squares."""
        free = self.free
        precision, squares = self.precision[free], squares[free]
        old, products = self.weights[:, free], products[:, free].astype(np.float32)
        moves, normals = np.zeros_like(old), random.standard_normal(old.shape, np.float32)
        for number, block in enumerate(self._blocks):
            shrinkage, sizes = self._shrinkage[number], self._gram.diagonal()[block, None]
            variance = 1 / (sizes * precision + shrinkage)
            unexplained = products[block] - self._gram[block, : block.start] @ moves[: block.start]
            gradient = unexplained * precision - shrinkage * old[block]
            noise = np.sqrt((1 - overrelaxation**2) * variance) * normals[block]
            moves[block] = move = (1 + overrelaxation) * gradient * variance + noise
            squares += (move * (sizes * move - 2 * unexplained)).sum(axis=0)
            if number > 0:
                self._redraw_shrinkage(number, old[block] + move, random)
        self.weights[:, free] = old + moves
        shape = 1 + len(self.features) / 2
        self.precision[free] = random.gamma(shape, 1 / (_PRECISION_RATE + squares.clip(0) / 2))

    def _redraw_shrinkage(self, block: int, weights: Array, random: np.random.Generator) -> None:
        count, columns = weights.shape
        rate = self._rates[block] + np.square(weights).sum(axis=0) / 2
        shrinkage = self._shrinkage[block] = random.gamma(_SHRINKAGE_SHAPE + count / 2, 1 / rate)
        self._rates[block] = random.gamma(1 + _SHRINKAGE_SHAPE * columns) / (1 + shrinkage.sum())
