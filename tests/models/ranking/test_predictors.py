"""What the predictors of `popular`, `ease` and `ranker` promise to the code that makes lists."""

from dataclasses import replace

import numpy as np
import pytest

from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Pairs, Ratings
from ratinglab.models.base import FitLog
from ratinglab.models.ranking.ease import Ease
from ratinglab.models.ranking.popular import Popular
from ratinglab.models.ranking.ranker.model import Ranker
from ratinglab.recommender import storage
from ratinglab.report.ranking_plots import PLOTS
from ratinglab.report.style import styled
from ratinglab.scoring.base import Predictor

MODELS = {
    "popular": Popular(),
    "ease": Ease(),
    "sparse ease": Ease(max_weights=0),
    "ranker": Ranker(queries=900, trees=20),
    "ranker for gaps": Ranker(inner_split="random", queries=250),
}


@pytest.fixture(scope="module")
def train(sample):
    """Real ratings, few enough to fit on often."""
    return sample.take((sample.item_counts[sample.item] >= 25) & (sample.user < 300)).compact()


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return MODELS[request.param]


@pytest.fixture(scope="module")
def fitted(model, train):
    log = FitLog()
    return model.fit(train, log), log


@pytest.fixture(scope="module")
def predictor(fitted):
    return fitted[0]


def grid(predictor, train, users=range(40)):
    return predictor.predict_grid(np.array(users, np.int32), np.arange(len(train.items)))


def titled(train, words):
    return [n for n, title in enumerate(train.facts.title) if words in title]


def newcomer(train, ratings):
    item, rating = np.array(list(ratings), np.int32), np.array(list(ratings.values()), np.float32)
    users, _ = Ids.encode(["new", "without rows"])
    return Ratings(np.zeros_like(item), item, rating=rating, users=users, items=train.items)


def test_a_score_depends_on_its_pair_alone(predictor, train):
    whole = grid(predictor, train, [*range(40), -1])
    assert np.isfinite(whole).all()
    users, items = np.array([7, -1, 7, 30]), np.array([200, 3, 0, -1])
    part = predictor.predict_grid(users, items)
    np.testing.assert_array_equal(part[:, :3], whole[users][:, items[:3]])
    assert -np.inf < part[:, 3].max() < whole.min()
    np.testing.assert_array_equal(predictor.predict(Pairs(users, items)), part.diagonal())
    np.testing.assert_array_equal(grid(predictor, train, [12]), whole[[12]])
    assert predictor.predict(Pairs(users[:0], items[:0])).shape == (0,)


def test_an_unknown_user_gets_popular_items(predictor, train):
    best = np.argsort(-grid(predictor, train, [-1])[0])[:10]
    assert np.median(train.item_counts[best]) > np.quantile(train.item_counts, 0.95)


def test_folding_in_a_users_own_rows_gives_their_scores(predictor, train):
    own = train.take((train.user >= 5) & (train.user < 9))
    folded = predictor.fold_in(replace(own, user=own.user - 5, users=own.users.take(np.arange(5))))
    np.testing.assert_array_equal(
        grid(folded, train, range(5)), grid(predictor, train, [5, 6, 7, 8, -1])
    )


def test_one_star_keeps_the_sequels_out(model, predictor, train):
    if isinstance(model, Popular):
        return
    first, *sequels = titled(train, "Lord of the Rings: The")

    def sequels_listed(ratings):
        scores = grid(predictor.fold_in(newcomer(train, ratings)), train, [0])[0]
        scores[list(ratings)] = -np.inf
        return len({*np.argsort(-scores)[:10]} & {*sequels})

    (fargo,) = titled(train, "Fargo")
    assert sequels_listed({first: 5}) == len(sequels) == 2
    assert sequels_listed({first: 1}) == 0
    assert sequels_listed({fargo: 5, first: 1}) == 0


def test_the_rating_scale_does_not_matter(model, predictor, train):
    other = model.fit(replace(train, rating=train.rating * 20 - 50), FitLog())
    np.testing.assert_allclose(grid(other, train), grid(predictor, train), rtol=1e-4, atol=1e-4)


def test_threads_and_storage_change_nothing(model, predictor, train, tmp_path):
    storage.save(model.with_values(threads=3).fit(train, FitLog()), tmp_path / "model")
    loaded = storage.load(tmp_path / "model", Predictor)
    np.testing.assert_array_equal(grid(loaded, train), grid(predictor, train))


def test_sequels_are_similar(model, predictor, train):
    first, *sequels = titled(train, "Lord of the Rings: The")
    similarity = predictor.similarity(first)
    if isinstance(model, Popular):
        assert similarity is None
    else:
        assert {*np.argsort(-similarity)[:3]} >= {*sequels}


def test_a_contribution_is_the_fall_without_that_row(model, predictor, train):
    if isinstance(model, Popular):
        return
    history = train.take(train.user == 7).compact()
    history = replace(history, item=train.item[train.user == 7], items=train.items)
    items = np.setdiff1d(np.argsort(-grid(predictor, train, [7])[0])[:40], history.item)[:3]
    found = predictor.contributions(history, items)
    exact = Predictor.contributions(predictor, history, items)
    assert (found.max(axis=1) > 0.5 * exact.max(axis=1)).all()
    np.testing.assert_allclose(found[found != 0], exact[found != 0], atol=1e-6)


def test_every_table_has_a_plot(fitted):
    assert fitted[1].tables
    with styled():
        for name, table in fitted[1].tables.items():
            assert PLOTS[name](table).axes[0].get_title("left")
