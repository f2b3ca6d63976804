"""The sampled prior of one side's rows: a regression on their features."""

import numpy as np

from ratinglab.arrays import Array

_SHAPE = 4.0  # of the Gamma prior that ties a block's precisions together
_START = 300.0  # precision of the weights at the first sweep


class Prior:
    """Row ~ Normal(features @ weights, 1 / precision), column by column.

    Each block of features has its own precision per column, and those share a sampled rate. So the
    chain learns how much each block says, and a block that says nothing drops out.
    """

    def __init__(self, blocks: list[Array], mean: Array, precision: Array, owners: int) -> None:
        self.features = np.hstack([np.ones((owners, 1)), *blocks], dtype=np.float32)
        self.weights = np.zeros((self.features.shape[1], len(mean)), np.float32)
        self.weights[0] = mean
        self.precision = precision.astype(np.float32)  # 0 marks a column that is fixed
        self._free = precision > 0
        self._gram = (self.features.T @ self.features).astype(np.float64)
        ends = np.cumsum([1, *(block.shape[1] for block in blocks)])
        self._blocks = list(map(slice, [0, *ends], ends))
        self._shrinkage = np.full((len(ends), self._free.sum()), _START)
        self._shrinkage[0] = 0  # the mean has a flat prior
        self._rates = np.full(len(ends), 1 / _START)

    def redraw(self, pull: Array, squares: Array, lean: float, random: np.random.Generator) -> None:
        """Redraw everything, given features' @ errors and the errors' sums of squares."""
        free = self._free
        precision, pull = self.precision[free], pull[:, free]
        old = self.weights[:, free].astype(np.float64)
        moves = np.zeros_like(old)
        for number, block in enumerate(self._blocks):
            shrinkage = self._shrinkage[number]
            variance = 1 / (self._gram.diagonal()[block, None] * precision + shrinkage)
            slope = (pull[block] - self._gram[block] @ moves) * precision - shrinkage * old[block]
            fresh = np.sqrt((1 - lean**2) * variance) * random.standard_normal(variance.shape)
            moves[block] = (1 + lean) * slope * variance + fresh
            if number:
                size = np.square(old[block] + moves[block]).sum(axis=0)
                shrinkage[:] = random.gamma(
                    _SHAPE + len(variance) / 2, 1 / (self._rates[number] + size / 2)
                )
                self._rates[number] = random.gamma(1 + _SHAPE * len(size)) / (1 + shrinkage.sum())
        self.weights[:, free] = old + moves
        squares = squares[free] + (moves * (self._gram @ moves - 2 * pull)).sum(axis=0)
        shape = 1 + len(self.features) / 2
        self.precision[free] = random.gamma(shape, 1 / (0.01 + squares.clip(0) / 2))
