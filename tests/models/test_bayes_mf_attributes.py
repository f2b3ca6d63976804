from dataclasses import replace

import numpy as np
import pytest

from ratinglab.data.attributes import Attributes
from ratinglab.data.catalogue import Catalogue
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Pairs, Ratings
from ratinglab.data.splits import Splitter
from ratinglab.models.bayes_mf.model import BayesMf
from ratinglab.recommender import storage
from ratinglab.scoring.leave_out import falls_without
from ratinglab.scoring.posterior.posterior import Posterior
from tests.studies import fit, rmse
from tests.synthetic import make_ratings

USERS, ITEMS, BRANDS, NEW = 300, 1200, 300, 100
MODEL = BayesMf(factors=4, sweeps=60, link="linear")


def text(codes):
    return np.array([f"level {code}" for code in codes], object)


def noise_columns(ids, random):
    count = len(ids)
    columns = {f"of {n}": text(random.integers(n, size=count)) for n in (2, 10, count // 3)}
    tags = ["|".join(text(random.integers(40, size=3))) for _ in range(count)]
    numbers = random.standard_normal(count, "f")
    return Attributes(ids, columns | {"tags": np.array(tags, object), "number": numbers})


@pytest.fixture(scope="module")
def shop():
    """A brand sets an item's level, and its style pleases the young or the old.

    The last users and items have no ratings.
    """
    random = np.random.default_rng(0)
    users, items = (Ids.encode(np.arange(count + NEW))[0] for count in (USERS, ITEMS))
    brand, style = random.permutation(len(items)) % BRANDS, random.choice([-1, 1], len(items))
    age = random.uniform(20, 60, len(users)).astype("f")
    truth = 3 + random.normal(size=BRANDS)[brand] + np.outer(age - 40, style) / 25
    user, item = (codes.astype("i4") for codes in np.nonzero(random.random((USERS, ITEMS)) < 0.04))
    of_items = Attributes(items, {"brand": text(brand), "style": text(style)})
    ratings = Ratings(
        user,
        item,
        rating=(truth[user, item] + random.normal(0, 0.3, len(user))).astype("f"),
        users=users,
        items=items,
        catalogue=replace(Catalogue.blank(items), attributes=of_items),
        user_attributes=Attributes(users, {"age": age, "planet": text(0 * age)}),
    ).compact()
    predictor, log = fit(MODEL, ratings)
    new_users = ratings.user_attributes.of(users.take(np.arange(USERS, USERS + NEW)))
    new_items = ratings.catalogue.of(items.take(np.arange(ITEMS, ITEMS + NEW)))
    return predictor, log, ratings, new_users, new_items, truth


def grid_error(predictor, users, items, truth):
    return np.sqrt(
        np.mean(np.square(predictor.predict_grid(users, items) - truth[users][:, items]))
    )


def test_the_columns_that_are_used_are_logged(shop):
    assert shop[1].chosen["attributes"] == "user.age, item.brand, item.style"


def test_new_users_and_items_are_predicted_from_their_attributes(shop, tmp_path):
    predictor, _, _, new_users, new_items, truth = shop
    storage.save(predictor, tmp_path / "model")
    wider = storage.load(tmp_path / "model", Posterior).with_users(new_users).with_items(new_items)
    users, items = np.arange(USERS + NEW, dtype="i4"), np.arange(ITEMS + NEW, dtype="i4")
    # Knowing nothing of an item costs 1.1, and of a user 0.46.
    assert grid_error(wider, users[:USERS], items[ITEMS:], truth) < 0.2
    assert grid_error(wider, users[USERS:], items[:ITEMS], truth) < 0.2
    assert grid_error(wider, users[USERS:], items[ITEMS:], truth) < 0.2
    pairs = Pairs(users, items[-len(users) :])
    expected = wider.predict_grid(pairs.user, pairs.item).diagonal()
    np.testing.assert_allclose(wider.predict(pairs), expected, atol=1e-5)
    np.testing.assert_allclose(sum(wider.terms(pairs).values()), expected, atol=1e-5)


def test_a_folded_in_user_starts_from_their_attributes(shop):
    predictor, _, ratings, new_users, _, truth = shop
    users, items = np.arange(NEW, dtype="i4"), np.arange(ITEMS, dtype="i4")
    one_each = replace(
        ratings, user=users, item=users, rating=truth[USERS + users, users], users=new_users.ids
    )
    with_age = grid_error(predictor.fold_in(one_each), users, items, truth[USERS:])
    assert with_age < 0.2
    without_rows = predictor.fold_in(one_each.take(slice(0))).predict_grid(users, items)
    expected = predictor.with_users(new_users).predict_grid(USERS + users, items)
    np.testing.assert_allclose(without_rows, expected, atol=1e-5)


@pytest.mark.parametrize("rows", [1, 6])
def test_contributions_keep_the_users_attributes(shop, rows):
    predictor, _, ratings, *_ = shop
    history = ratings.take(np.flatnonzero(ratings.user == 7)[:rows])
    history = replace(history, user=0 * history.user, users=ratings.users.take(np.array([7])))
    pairs = Pairs(np.zeros(20, "i4"), np.arange(20, dtype="i4"))
    fall = predictor.fold_in(history).predict(pairs)
    fall -= predictor.fold_in(history.take(slice(1, None))).predict(pairs)
    np.testing.assert_allclose(predictor.contributions(history, pairs.item)[:, 0], fall, atol=1e-4)
    by_copies = falls_without(predictor.fold_in, history, np.array([0]), pairs.item)
    np.testing.assert_allclose(by_copies[:, 0], fall, atol=1e-4)


def test_columns_of_noise_cost_next_to_nothing():
    train, held = Splitter().cut(make_ratings(600, 300, density=0.25))
    random = np.random.default_rng(0)
    noisy = replace(
        train,
        user_attributes=noise_columns(train.users, random),
        catalogue=replace(train.facts, attributes=noise_columns(train.items, random)),
    )
    plain, with_noise = (rmse(fit(MODEL, data)[0], train, held.ratings) for data in (train, noisy))
    assert with_noise < plain + 0.002


def test_columns_that_group_nothing_change_nothing(small):
    names = Attributes(small.users, {"name": text(range(len(small.users)))})
    model = MODEL.with_values(sweeps=8)
    (plain, _), (named, log) = fit(model, small), fit(model, replace(small, user_attributes=names))
    assert np.array_equal(plain.predict(small), named.predict(small))
    assert "attributes" not in log.chosen
    assert named.with_users(names) is None
