from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ratinglab
from ratinglab.data.attributes import Attributes
from ratinglab.data.catalogue import Catalogue
from ratinglab.data.ids import Ids
from ratinglab.data.splits import Splitter
from ratinglab.errors import RatinglabError
from ratinglab.models.base import FitLog
from ratinglab.models.ranking.ranker.model import Ranker
from ratinglab.models.ranking.ranker.queries import inner_cuts
from ratinglab.scoring.ranking.signals.content import Content
from ratinglab.scoring.ranking.signals.demographics import Demographics

BRANDS = 8


@pytest.fixture(scope="module")
def shop():
    """A user's region and an item's brand are its id modulo 8, and users like their own."""
    random = np.random.default_rng(0)
    own = np.arange(400)[:, None] % BRANDS == np.arange(160) % BRANDS
    user, item = np.nonzero(random.random(own.shape) < np.where(own, 0.3, 0.02))
    clicks = ratinglab.load_ratings(pd.DataFrame({"user": user, "item": item}))

    def attributes(count, name):
        columns = {name: np.arange(count) % BRANDS, "noise": random.integers(5, size=count)}
        texts = {k: v.astype(str).astype(object) for k, v in columns.items()}
        return Attributes(Ids.encode(np.arange(count))[0], texts)

    items = attributes(160 + BRANDS, "brand")
    catalogue = replace(Catalogue.blank(items.ids), attributes=items)
    return replace(clicks, catalogue=catalogue, user_attributes=attributes(410, "region"))


@pytest.fixture(scope="module")
def shop_model(shop):
    return ratinglab.fit("ranker", shop, queries=300)


def test_it_learns_what_comes_next_and_trees_help():
    random = np.random.default_rng(0)
    steps = random.choice([1, 2, 3], size=(700, 12), p=[0.8, 0.1, 0.1])
    item = (random.integers(200, size=(700, 1)) + steps.cumsum(axis=1)) % 200
    user, time = np.indices(item.shape).reshape(2, -1)
    clicks = pd.DataFrame({"user": user, "item": item.ravel(), "timestamp": 10**9 + time})
    found = ratinglab.evaluate("ranker", clicks, queries=1400, trees=30, list_length=1)
    assert found.metrics["test_ndcg_at_1"] > 0.75  # the likeliest step has a chance of 0.8
    loss = found.log.tables["blend_loss"]["loss"]
    assert int(found.chosen["kept_trees"]) == loss.idxmin() > 0


@pytest.mark.parametrize("kind", ["random", "latest", "time", "users"])
def test_no_signal_and_no_history_holds_a_row_that_is_asked_for(small, kind):
    def pairs(ratings, user, item):
        users, items = ratings.users.decode(user), ratings.items.decode(item)
        return set(zip(users.to_pylist(), items.to_pylist(), strict=True))

    cuts = list(inner_cuts(small, Splitter(kind, given=10)))
    assert len(cuts) > 1
    for rest, all_queries in cuts:
        for number, queries in enumerate(all_queries):
            shown, relevant = queries.shown, queries.relevant
            asked = pairs(shown, relevant.rows, relevant.indices)
            assert asked or number > 0
            assert not asked & pairs(rest, rest.user, rest.item)
            assert not asked & pairs(shown, shown.user, shown.item)


def test_the_inner_cut_follows_the_split_unless_it_is_set(small):
    followed = Ranker().for_split(Splitter("users", given=7))
    assert (followed.inner_split, followed.inner_given) == ("users", 7)
    assert Ranker(inner_split="time").for_split(Splitter("random")).inner_split == "time"
    with pytest.raises(RatinglabError, match="inner_split=latest needs timestamps"):
        Ranker(inner_split="latest").check(replace(small, timestamp=None))


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize(
    "rows",
    [
        [(1, 1, 3), (2, 2, 4)],
        [(1, 1, 1), (1, 2, 5), (2, 1, 1)],
        [(user, item, 1 + item) for user in range(5) for item in range(4)],
        [(1, item, item % 5) for item in range(30)],
        [(user, 1, user % 5) for user in range(30)],
    ],
)
@pytest.mark.parametrize("name", ["ease", "ranker"])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_least_data_gives_finite_scores(name, rows, timed):
    frame = pd.DataFrame(rows, columns=["user", "item", "rating"])
    model = ratinglab.fit(name, frame.assign(timestamp=10**9) if timed else frame, trials=0)
    model = model.update(pd.DataFrame({"user": [1, 99], "item": [77, 77], "rating": rows[0][2]}))
    pairs = pd.DataFrame({"user": [1, 99, 1, "who"], "item": [1, 1, 77, 1]})
    assert np.isfinite(model.predict(pairs)["score"]).all()
    assert len(model.recommend(99, explain=True))


def test_items_beyond_the_candidates_are_still_in_the_users_order(shop):
    predictor = Ranker(candidates=5, queries=200).fit(shop, FitLog())
    scores = predictor.scores(np.arange(50))
    assert ((scores > 0).sum(axis=1) == 5).all()
    np.testing.assert_allclose(scores.clip(0).sum(axis=1), 1, 1e-5)
    next_five = np.argsort(-scores, axis=1)[:, 5:10]
    assert (next_five % BRANDS == np.arange(50)[:, None] % BRANDS).mean() > 0.8


def test_columns_of_noise_count_for_next_to_nothing(shop_model):
    blend = shop_model.scorer.predictor
    content, demographics = map(blend.retrieval.signal, (Content, Demographics))
    brand, noise = (content.evidence[block].mean() for block in blend.encoding.items.slices)
    assert noise < 0.03 * brand
    region, noise = (demographics.trust[block].mean() for block in blend.encoding.users.slices)
    assert noise < 0.2 < 0.7 < region


def test_a_user_without_rows_gets_the_list_of_their_region(shop_model):
    lists = shop_model.recommend(range(400, 408), 5)
    assert (lists["item"].astype(int) % BRANDS == lists["user"].astype(int) % BRANDS).all()


def test_an_item_without_rows_goes_to_the_users_of_its_brand(shop_model):
    users = [*range(60), 400, 401]
    lists = shop_model.recommend(users, 1, only=range(160, 168), explain=True)
    assert (lists["item"].astype(int) % BRANDS == lists["user"].astype(int) % BRANDS).mean() > 0.9
    pairs = pd.DataFrame({"user": 3, "item": [5, 11, 163]})
    with_new, without = (shop_model.predict(rows)["score"] for rows in (pairs, pairs[:2]))
    assert with_new[:2].tolist() == without.tolist()


@pytest.mark.parametrize("name", ["ease", "ranker"])
def test_an_update_learns_what_a_new_item_goes_with(name, shop, shop_model):
    model = shop_model if name == "ranker" else ratinglab.fit(name, shop, trials=0)
    buyers = range(0, 200, BRANDS)
    model = model.update(pd.DataFrame({"user": buyers, "item": 160}))
    lists = model.recommend(range(200, 400))
    told = lists.loc[lists["item"] == "160", "user"].astype(int)
    assert len(told) > 12 and (told % BRANDS == 0).mean() > 0.8
    from_new = model.recommend(ratings={160: 1}, n=5)["item"].astype(int)
    assert (from_new % BRANDS == 0).all()


@pytest.mark.parametrize(("free", "what"), [(10**5, "the update"), (10**7, "updating ranker")])
def test_an_update_that_cannot_fit_is_refused(shop_model, monkeypatch, free, what):
    monkeypatch.setattr("ratinglab.memory.free_memory", lambda: free)
    with pytest.raises(RatinglabError, match=f"^{what} needs about"):
        shop_model.update(pd.DataFrame({"user": [1], "item": [2]}))
