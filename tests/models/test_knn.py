import pickle
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import surprise
from hypothesis import given
from hypothesis import strategies as st

import ratinglab
from ratinglab import memory
from ratinglab.data.ratings import Pairs
from ratinglab.data.splits import Splitter
from ratinglab.errors import RatinglabError
from ratinglab.models import knn
from ratinglab.models.knn import KnnItem, KnnUser
from ratinglab.recommender.top_n import top_n
from ratinglab.scoring import voting
from ratinglab.scoring.neighbours import SIMILARITIES, group_ratings
from tests.studies import all_pairs, codes, fit, rescaled, rmse, shuffled, surprise_predicts
from tests.synthetic import make_ratings

ESTIMATORS = {
    "basic": surprise.KNNBasic,
    "means": surprise.KNNWithMeans,
    "zscore": surprise.KNNWithZScore,
    "baseline": surprise.KNNBaseline,
}
BOTH = pytest.mark.parametrize("model", [KnnUser, KnnItem])


def assert_as_surprise(model, train, rows=slice(None)):
    options = model.model_dump(include={"min_support", "shrinkage"})
    options |= {"name": model.similarity, "user_based": model.by_user}
    algorithm = ESTIMATORS[model.variant](model.k, model.min_k, options, verbose=False)
    pairs = all_pairs(train).take(rows)
    expected = surprise_predicts(algorithm, train, pairs)
    assert fit(model, train)[0].predict(pairs) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("model", "variant", "similarity"), list(product([KnnUser, KnnItem], ESTIMATORS, SIMILARITIES))
)
def test_both_engines_equal_surprise_ties_included(model, variant, similarity):
    train = shuffled(make_ratings(50, 40, density=0.3))
    for engine in ("native", "surprise"):
        assert_as_surprise(model(variant=variant, similarity=similarity, k=4, engine=engine), train)


@given(
    model=st.sampled_from([KnnUser, KnnItem]),
    variant=st.sampled_from(list(ESTIMATORS)),
    similarity=st.sampled_from(SIMILARITIES),
    k=st.integers(3, 30),
    min_k=st.integers(1, 3),
    min_support=st.integers(1, 4),
    shrinkage=st.floats(1, 200),
    density=st.sampled_from([0.04, 0.1, 0.6]),
)
def test_the_kernel_equals_surprise_at_any_settings(model, density, **keys):
    assert_as_surprise(model(engine="native", **keys), shuffled(make_ratings(70, 50, density)))


@BOTH
@pytest.mark.parametrize("similarity", SIMILARITIES)
def test_a_few_pairs_of_sparse_data_equal_surprise(model, similarity):
    train = shuffled(make_ratings(300, 300, density=0.06))
    rows = np.random.default_rng(0).choice(len(all_pairs(train)), 400)  # so most xs have no vote
    assert_as_surprise(model(engine="native", similarity=similarity, k=3), train, rows)


@pytest.mark.parametrize(("model", "expected"), [(KnnUser, 0.9007), (KnnItem, 0.8768)])
def test_the_defaults_score_as_surprise_does_on_the_sample(sample_split, model, expected):
    train, held = sample_split.train, sample_split.holdouts["validation"].ratings
    found = rmse(fit(model(engine="native"), train)[0], train, held, clip=True)
    assert found == pytest.approx(expected, abs=1e-4)


@BOTH
@pytest.mark.parametrize("similarity", SIMILARITIES)
def test_what_is_saved_of_a_surprise_fit_predicts_the_same_on_any_scale(model, similarity):
    train = make_ratings(50, 40, density=0.2)
    train = replace(train, rating=np.random.default_rng(0).integers(0, 11, len(train)).astype("f4"))
    live, _ = fit(model(engine="surprise", similarity=similarity, variant="zscore", k=3), train)
    saved, pairs = replace(live), all_pairs(train)  # only the fields that storage writes
    assert live.runtime.surprise and not saved.runtime.surprise
    assert saved.predict(pairs) == pytest.approx(live.predict(pairs), abs=1e-9)
    assert np.array_equal(pickle.loads(pickle.dumps(live)).predict(pairs), live.predict(pairs))


@BOTH
def test_another_scale_is_mapped_onto_stars_and_back(model):
    train = make_ratings()
    plain, wide = (fit(model(engine="native"), data)[0] for data in (train, rescaled(train, 20)))
    assert wide.predict(train) == pytest.approx(20 * plain.predict(train))
    assert wide.fold_in(rescaled(train, 20)).predict(train) == pytest.approx(
        20 * plain.fold_in(train).predict(train)
    )


@BOTH
@pytest.mark.parametrize("variant", ESTIMATORS)
def test_grids_equal_pairs_for_one_user_and_for_many(model, variant):
    train = make_ratings(60, 90, density=0.2)
    fitted, _ = fit(model(variant=variant, k=5, engine="native"), train)
    users, items = codes(train)
    for scorer in (fitted, fitted.fold_in(train.take(train.user > 2))):
        expected = scorer.predict(all_pairs(train)).reshape(len(users), -1)
        for rows in (slice(None), slice(7, 8), slice(0, 3), slice(0, 1), slice(0, 0)):
            grid = scorer.predict_grid(users[rows], items)
            assert grid == pytest.approx(expected[rows], abs=1e-12)


@given(
    model=st.sampled_from([KnnUser, KnnItem]),
    variant=st.sampled_from(list(ESTIMATORS)),
    similarity=st.sampled_from(SIMILARITIES),
    k=st.sampled_from([2, 5, 12, 10**9]),
    min_k=st.integers(1, 2),
    threads=st.integers(1, 3),
    density=st.sampled_from([0.04, 0.2, 0.6]),
    n=st.sampled_from([1, 10, 60]),
    unit=st.sampled_from([1, 7]),
    folded=st.booleans(),
)
def test_many_lists_are_the_ranked_predictions_bit_for_bit(model, density, n, unit, folded, **keys):
    train = rescaled(shuffled(make_ratings(90, 70, density)), unit)
    fitted, _ = fit(model(engine="native", **keys), train)
    if folded:
        fitted = fitted.fold_in(train.take(train.user > 2))
    users = np.append(np.arange(len(train.users)), -1).astype(np.int32)
    items = np.random.default_rng(n).permutation(len(train.items))[:-3].astype(np.int32)
    seen = group_ratings(train, by_user=True).take(users)
    pairs = Pairs(np.repeat(users, len(items)), np.tile(items, len(users)))
    grid = np.full((len(users), len(train.items)), -np.inf)
    grid[:, items] = fitted.predict(pairs).reshape(len(users), -1)
    grid[seen.rows, seen.indices] = -np.inf
    n = min(n, len(items))
    best = items[np.argsort(-grid[:, items], axis=1, kind="stable")[:, :n]]
    scores = np.take_along_axis(grid, best, axis=1)

    top_n(fitted, users, seen, items[::-1], n)  # what it keeps of one call must not spoil the next
    for _ in range(2):
        lists = top_n(fitted, users, seen, items, n)
        assert np.array_equal(lists.scores, scores)
        assert np.array_equal(lists.best, np.where(scores > -np.inf, best, -1))


@BOTH
def test_threads_and_parts_change_nothing(model, monkeypatch):
    train = make_ratings()
    expected = fit(model(engine="native", threads=1), train)[0].predict(train)
    monkeypatch.setattr(voting, "_PART", 2000)
    assert np.array_equal(fit(model(engine="native", threads=3), train)[0].predict(train), expected)


@BOTH
@pytest.mark.parametrize("variant", ESTIMATORS)
def test_a_folded_in_user_is_scored_as_if_trained_on(model, variant):
    train = make_ratings(40, 30)
    fitted, _ = fit(model(variant=variant, k=5, engine="native"), train)
    pairs = all_pairs(train)
    unrated = ~np.isin(pairs.user * 100 + pairs.item, train.user * 100 + train.item)
    pairs = pairs.take(unrated)  # where a user's twin has no vote
    assert fitted.fold_in(train).predict(pairs) == pytest.approx(fitted.predict(pairs), abs=1e-6)


@BOTH
def test_held_out_users_are_scored_well(model):
    train, held = Splitter("users", given=15).cut(make_ratings(300, 60))
    folded = fit(model(engine="native"), train)[0].fold_in(held.revealed)
    assert np.std(folded.predict(held.ratings) - held.ratings.rating) < 0.8 * train.deviation


def test_item_similarities_are_surprises_from_either_side():
    train = make_ratings()
    expected = fit(KnnItem(engine="surprise"), train)[0].runtime.surprise.args[0]
    inner = [expected.trainset.to_inner_iid(item) for item in range(len(train.items))]
    for model in (KnnUser, KnnItem):
        found = fit(model(engine="native"), train)[0].similarity(7)
        assert found == pytest.approx(expected.sim[inner[7], inner])


def test_auto_takes_surprise_only_while_it_is_quick_and_small(sample_split, monkeypatch):
    def engine(train):
        return fit(KnnUser(), train)[1].chosen["engine"]

    monkeypatch.setattr(knn, "free_memory", lambda: 16e9)
    assert engine(sample_split.train) == "surprise"
    assert KnnItem()._engine(sample_split.train) == "native"
    assert engine(make_ratings(5000, 20)) == "native"
    monkeypatch.setattr(knn, "free_memory", lambda: 1e5)
    assert engine(make_ratings()) == "native"


def test_hours_of_scoring_are_refused_unless_asked_for(small, monkeypatch):
    monkeypatch.setattr(knn, "_NATIVE_STEPS_PER_HOUR", 1e4)
    with pytest.raises(RatinglabError, match=r"users with each other .* use mf, or engine=native"):
        ratinglab.evaluate("knn_user", small)
    assert ratinglab.evaluate("knn_user", small, engine="native").metrics["test_rows"]
    assert len(ratinglab.fit("knn_user", small).recommend(1))  # which scores no hold-out


def test_a_forced_surprise_that_cannot_fit_is_refused(sample, monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 1e9)
    KnnItem().check(sample)
    with pytest.raises(RatinglabError, match="use engine=native"):
        KnnItem(engine="surprise").check(sample)


def test_where_surprise_divides_by_zero_auto_takes_the_kernel():
    train = rescaled(make_ratings(20, 10), 0, 3)
    fitted, log = fit(KnnUser(), train)
    assert log.chosen["engine"] == "native"
    assert fitted.predict(train) == pytest.approx(3)
    with pytest.raises(RatinglabError, match="use engine=native"):
        fit(KnnUser(engine="surprise"), train)
