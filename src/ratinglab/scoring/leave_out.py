"""What a user's ratings contribute, found by folding the user in again without each of them."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ratinglab.arrays import CHUNK, Array, chunks
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Ratings

if TYPE_CHECKING:
    from ratinglab.scoring.base import Predictor


def falls_without(
    fold_in: Callable[[Ratings], "Predictor | None"], history: Ratings, rows: Array, items: Array
) -> Array | None:
    """`Predictor.contributions`, for these `rows` of the history. The others get 0."""
    contributions = np.zeros((len(items), len(history)))
    for batch in chunks(len(rows), CHUNK // (len(history) + 1) + 1):
        copies = _copies_without(history, rows[batch])
        folded = fold_in(copies)
        if folded is None:
            return None
        scores = folded.predict_grid(np.arange(len(copies.users), dtype=np.int32), items)
        contributions[:, rows[batch]] = (scores[-1] - scores[:-1]).T
    return contributions


def _copies_without(history: Ratings, rows: Array) -> Ratings:
    """Copies of one user: copy n lacks the row `rows[n]`, and the last copy lacks nothing."""
    copy, row = np.nonzero(np.append(rows, -1)[:, None] != np.arange(len(history)))
    copies, codes = Ids.encode(np.arange(len(rows) + 1))
    attributes = history.user_attributes
    if attributes is not None:
        own = attributes.of(history.users).columns
        columns = {name: values.repeat(len(copies)) for name, values in own.items()}
        attributes = replace(attributes, ids=copies, columns=columns)
    return replace(history.take(row), user=codes[copy], users=copies, user_attributes=attributes)
