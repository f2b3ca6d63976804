from dataclasses import replace

import numpy as np
import pytest

from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Ratings
from ratinglab.errors import RatinglabError
from ratinglab.models.base import FitLog
from ratinglab.models.ranking.popular import Popular

DAY = 86_400


@pytest.fixture
def clicks():
    users, user = Ids.encode([1, 2, 3, 1, 2])
    items, item = Ids.encode(["a", "a", "a", "b", "b"])
    times, ones = np.array([0, 0, 10, 20, 20]) * DAY, np.ones(5, np.float32)
    return Ratings(user, item, times, rating=ones, users=users, items=items, clicks=True)


def scores(ratings, **keys):
    return Popular(**keys).fit(ratings, FitLog()).predict_grid(np.array([-1]), np.arange(2))[0]


def test_clicks_are_counted_and_decay(clicks):
    assert scores(clicks) == pytest.approx([3, 2])
    assert scores(clicks, half_life=10) == pytest.approx([0.25 + 0.25 + 0.5, 2])


def test_the_lowest_rating_counts_against_an_item(clicks):
    rated = replace(clicks, clicks=False, rating=np.array([1, 1, 3, 5, 5], np.float32))
    assert scores(rated) == pytest.approx([-0.5 - 0.5 + 1, 2.5 + 2.5])


def test_decay_needs_timestamps(clicks):
    with pytest.raises(RatinglabError, match="half_life needs timestamps"):
        scores(replace(clicks, timestamp=None), half_life=10)
