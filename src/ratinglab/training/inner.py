"""The rows on which a search's trials are fitted and scored. They all come from `train`."""

import numpy as np

from ratinglab.data.ratings import Ratings
from ratinglab.data.splits import Split, draw_ids

# The trials on a sample cost about two on all rows, but it must have enough to learn factors from.
_SAMPLE_SHARE, _SAMPLE_ROWS = 1 / 16, 500_000
_LARGE = 4  # samples' worth of rows; with fewer, the trials on all rows would eat up the saving


def inner_cut(outer: Split) -> Split:
    """`train`, cut once more in the same way. The hold-out is `inner`."""
    rest, held = outer.splitter.cut(outer.train)
    return Split(rest, {"inner": held}, outer.splitter)


def is_large(train: Ratings) -> bool:
    """Whether it pays to search on a sample."""
    return len(train) > _LARGE * _SAMPLE_ROWS


def sample(outer: Split) -> Split:
    """All that `train` has of some users; or of some items, where those have fewer ratings each."""
    train, splitter = outer.train, outer.splitter
    codes, counts = train.user, train.user_counts
    if len(train.items) > len(train.users) and splitter.kind != "users":
        codes, counts = train.item, train.item_counts
    wanted = max(_SAMPLE_ROWS, _SAMPLE_SHARE * len(train))
    drawn = draw_ids(counts, wanted, np.random.default_rng(splitter.seed))
    return Split(train.take(drawn[codes]).compact(), {}, splitter)
