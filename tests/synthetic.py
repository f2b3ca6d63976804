"""Small ratings with real structure, and the least model, for tests."""

import numpy as np

from ratinglab import Model, Predictor
from ratinglab.data.catalogue import Catalogue
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Ratings

GENRES = ["Action", "Comedy|Drama", "Drama", "Action|Sci-Fi", "Horror"]


class Three(Predictor):
    """It cannot be saved, and cannot fold in."""

    def predict(self, pairs):
        return 3 + 0 * pairs.user


class Stubborn(Model):
    def fit(self, train, log):
        return Three()


def make_ratings(users=120, items=60, density=0.5, seed=0):
    """Whole stars from effects and two factors, with timestamps, titles, genres and years."""
    random = np.random.default_rng(seed)
    user, item = np.nonzero(random.random((users, items)) < density)
    left, right = random.normal(size=(users, 3)), random.normal(size=(items, 3))
    truth = 3.4 + 0.4 * (left[user, 0] + right[item, 0])
    truth += 0.5 * (left[user, 1:] * right[item, 1:]).sum(axis=1)
    user_ids, user = Ids.encode(user + 1)
    item_ids, item = Ids.encode(item + 1)
    count = len(item_ids)
    year = random.integers(1960, 2005, count).astype(np.int16)
    titles = np.array([f"Film {n + 1} ({year[n]})" for n in range(count)], object)
    genres = np.array(GENRES, object)[random.integers(len(GENRES), size=count)]
    return Ratings(
        user,
        item,
        random.integers(915_000_000, 980_000_000, len(user)),
        rating=np.rint(truth + random.normal(0, 0.4, len(user))).clip(1, 5).astype(np.float32),
        users=user_ids,
        items=item_ids,
        catalogue=Catalogue(item_ids, titles, genres, year),
        name="synthetic",
    )
