"""What the predictors that score a whole catalogue at once have in common."""

from abc import abstractmethod

import numpy as np

from ratinglab.arrays import Array, chunks
from ratinglab.data.ratings import Pairs
from ratinglab.scoring.base import Predictor

UNKNOWN_ITEM = -1e6  # below any score of a known item
_CELLS = 1 << 22  # scores held at once


class CatalogueScorer(Predictor):
    """Scores all items for a user, and then picks those asked for. So no score depends on them."""

    ranks = True

    @property
    @abstractmethod
    def n_items(self) -> int:
        """The size of the catalogue."""

    @abstractmethod
    def scores(self, users: Array) -> Array:
        """A new float32 users x catalogue matrix. User -1 has no history."""

    def predict_grid(self, users: Array, items: Array) -> Array:
        grid = np.empty((len(users), len(items)), np.float32)
        for part in self._parts(users):
            self.scores(users[part]).take(items, axis=1, out=grid[part], mode="wrap")
        grid[:, items < 0] = UNKNOWN_ITEM
        return grid

    def predict(self, pairs: Pairs) -> Array:
        order = np.argsort(pairs.user, kind="stable")
        users, row = np.unique(pairs.user[order], return_inverse=True)
        predictions = np.empty(len(pairs))
        for part in self._parts(users):
            own = slice(*np.searchsorted(row, [part.start, part.stop]))
            scores = self.scores(users[part])
            predictions[order[own]] = scores[row[own] - part.start, pairs.item[order[own]]]
        predictions[pairs.item < 0] = UNKNOWN_ITEM
        return predictions

    def _parts(self, users: Array) -> list[slice]:
        return chunks(len(users), _CELLS // self.n_items + 1)
