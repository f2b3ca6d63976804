"""The kernels of `ranker`, each against plain NumPy or LightGBM."""

import lightgbm
import numpy as np
import pytest

from ratinglab.kernels.ranker import cosines_to_history, unseen_spread
from ratinglab.kernels.sequences import match_contexts
from ratinglab.linalg.subspace import right_singular_vectors
from ratinglab.scoring.ranking.encoding import Encoding
from ratinglab.scoring.ranking.signals.similar_users import SimilarUsers
from ratinglab.scoring.ranking.signals.transitions import Transitions
from ratinglab.scoring.ranking.sparse import as_scipy
from ratinglab.scoring.ranking.trees import Trees
from tests.synthetic import make_ratings


@pytest.fixture(scope="module")
def corpus():
    train = make_ratings(130, 30, 0.4)
    return Encoding.fit(train, True, 1).corpus(train, 2)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def sequences(corpus):
    return np.split(corpus.histories.rows.indices, corpus.histories.rows.indptr[1:-1])


def dense(rows, width=30):
    return as_scipy(rows, width).toarray()


def test_transitions_count_pairs_in_order(corpus):
    expected = np.zeros((30, 30))
    for items in sequences(corpus):
        for lag in range(1, 21):
            expected[items[:-lag], items[lag:]] += 0.85 ** (lag - 1)
    roots = np.sqrt(corpus.histories.item_counts + 3)
    expected /= np.outer(roots, roots)
    found = Transitions.fit(corpus)
    np.testing.assert_allclose(dense(found.after.sparse), expected, 1e-5)
    np.testing.assert_allclose(dense(found.before.sparse), expected.T, 1e-5)


def test_contexts_vote_by_their_matches(corpus, random):
    queries, decays = random.random((30, 3, 5), np.float32), np.array([0.5, 0.8, 0.9], np.float32)
    expected = np.zeros((30, 2, 5))
    for items in sequences(corpus):
        for place, item in enumerate(items):
            weights = decays ** np.arange(place)[::-1, None]
            short, middle, long = (queries[items[:place]] * weights[:, :, None]).sum(axis=0)
            expected[item] += np.square([short * long, middle * long])
    rows, votes = corpus.histories.rows, np.zeros((30, 2, 5), np.float32)
    match_contexts(rows.indptr, rows.indices, queries, decays, votes)
    np.testing.assert_allclose(votes, expected, 1e-4)


def test_the_hundred_nearest_users_vote(corpus):
    histories = corpus.histories
    chosen, counts = dense(histories.weighted(histories.chosen)), histories.rows.counts
    similarity = chosen / np.sqrt(histories.item_counts + 3) @ chosen.T
    similarity /= np.sqrt(np.outer(counts, counts))
    ordered = np.sort(similarity)
    clear = ordered[:, -100] - ordered[:, -101] > 1e-6  # no tie for the last place
    similarity[similarity < ordered[:, [-100]]] = 0
    expected = similarity**3 * counts**-0.25 @ dense(histories.rows)
    found = SimilarUsers.fit(corpus).scores(histories)["similar_users"]
    assert clear.sum() > 50
    np.testing.assert_allclose(found[clear], expected[clear], 1e-3, 1e-6)


def test_the_spread_leaves_out_seen_items(corpus, random):
    rows, scores = corpus.histories.rows, random.normal(size=(130, 30)).astype(np.float32)
    unseen = scores * (dense(rows) == 0)
    spread = unseen_spread(scores, rows.indptr, rows.indices)
    np.testing.assert_array_equal(scores, unseen)
    np.testing.assert_allclose(spread, np.sqrt(np.square(unseen).mean(axis=1)), 1e-5)


def test_cosines_are_summarised(corpus, random):
    vectors, candidates = random.normal(size=(30, 9)).astype("f4"), random.integers(30, size=(4, 6))
    found = np.zeros((3, 4, 6), np.float32)
    cosines_to_history(corpus.histories.rows.arrays, candidates, vectors, found)
    for user, items in enumerate(sequences(corpus)[:4]):
        cosines = vectors[items] @ vectors[candidates[user]].T
        expected = cosines.clip(0).max(axis=0), (cosines.clip(0) ** 4).sum(axis=0), cosines.sum(0)
        np.testing.assert_allclose(found[:, user], expected, 1e-4, 1e-4)


def test_the_leading_singular_vectors_are_found(corpus):
    rows = corpus.histories.rows
    expected = np.linalg.svd(dense(rows))[2][:18]
    found = right_singular_vectors(rows, 30, 18, seed=1, threads=2)
    np.testing.assert_allclose(np.abs(expected @ found), np.eye(18), atol=0.01)


def test_stored_trees_predict_what_lightgbm_does(random):
    rows = random.normal(size=(1000, 5)).astype(np.float32).round(1)
    settings = {"max_depth": 4, "num_leaves": 9, "use_missing": False, "verbosity": -1}
    data = lightgbm.Dataset(rows, rows[:, 0] * rows[:, 1] + rows[:, 4])
    booster = lightgbm.train(settings | {"num_threads": 1}, data, 12)
    found = Trees.from_lightgbm(booster.dump_model(), 4).predict(rows)
    np.testing.assert_allclose(found, booster.predict(rows, num_threads=1), atol=1e-5)
