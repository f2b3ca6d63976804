"""The terms of a user or an item without ratings, from what else is known of it.

A row of terms is an effect, and then the factors.
"""

from dataclasses import dataclass

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.attributes import Attributes
from ratinglab.data.catalogue import Catalogue
from ratinglab.data.features import FeatureEncoder
from ratinglab.data.stored import stored


@stored("attribute_weights")
@dataclass(frozen=True, eq=False)
class AttributeWeights:
    """How an id's terms differ from the average id's: a regression on its attributes."""

    encoder: FeatureEncoder
    weights: Array  # a row per feature
    intercept: Array

    def rows(self, attributes: Attributes) -> Array:
        """A row per id; zeros for one of which nothing is known."""
        features = self.encoder.transform(attributes)
        described = np.diff(features.indptr) > 0
        rows: Array = features @ self.weights + np.outer(described, self.intercept)
        return rows


@stored("fact_weights")
@dataclass(frozen=True, eq=False)
class FactWeights:
    """An item's terms: the sum of a row for each of its facts, and what its attributes say."""

    names: tuple[str, ...]  # as in `Catalogue.facts`
    weights: Array  # a row per name
    attributes: AttributeWeights | None = None

    def rows(self, items: Catalogue) -> Array:
        """A row per item."""
        rows: Array = items.indicators(self.names) @ self.weights
        if self.attributes is not None and items.attributes is not None:
            rows += self.attributes.rows(items.attributes)
        return rows
