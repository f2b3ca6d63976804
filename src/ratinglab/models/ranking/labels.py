"""Items as a reader of a logged table knows them."""

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.ratings import Ratings


def item_labels(train: Ratings, items: Array) -> Array:
    """Each item's title, or its id where it has none."""
    titles = train.facts.title[items]
    return np.where(titles != "", titles, train.items.decode(items).to_numpy(zero_copy_only=False))
