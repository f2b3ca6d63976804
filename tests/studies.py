"""What the tests of the two studies' models share."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import surprise

from ratinglab.data.ratings import Pairs
from ratinglab.models.base import FitLog

# The first study's recipe, run in R on the sample and on MovieLens 1M.
IN_R = json.loads((Path(__file__).parent / "capstone_in_r.json").read_text())


def fit(model, train):
    log = FitLog()
    return model.fit(train, log), log


def rmse(predictor, train, held, clip=False):
    user, item = train.users.find(held.users)[held.user], train.items.find(held.items)[held.item]
    predicted = predictor.predict(Pairs(user, item, held.timestamp))
    predicted = predicted.clip(*train.scale) if clip else predicted
    return np.sqrt(np.mean(np.square(predicted - held.rating.astype(float))))


def codes(ratings):
    """Every user's and every item's code, and the unknown one."""
    return [np.arange(-1, len(ids), dtype=np.int32) for ids in (ratings.users, ratings.items)]


def all_pairs(ratings):
    users, items = codes(ratings)
    return Pairs(np.repeat(users, len(items)), np.tile(items, len(users)))


def shuffled(ratings):
    return ratings.take(np.random.default_rng(0).permutation(len(ratings)))


def rescaled(ratings, factor, shift=0):
    return replace(ratings, rating=(ratings.rating * factor + shift).astype(np.float32))


def surprise_predicts(algorithm, train, pairs):
    """Surprise's unclipped predictions, by its own documented route from a frame."""
    frame = train.to_frame().assign(user=train.user, item=train.item)[["user", "item", "rating"]]
    data = surprise.Dataset.load_from_df(frame, surprise.Reader(rating_scale=train.scale))
    algorithm.fit(data.build_full_trainset())
    asked = zip(pairs.user.tolist(), pairs.item.tolist(), strict=True)
    return np.array([algorithm.predict(*pair, clip=False).est for pair in asked])
