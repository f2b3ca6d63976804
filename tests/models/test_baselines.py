import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from ratinglab.data.ratings import Pairs
from ratinglab.models.baselines import Mean, Random
from tests.studies import IN_R, all_pairs, codes, fit, rmse
from tests.synthetic import make_ratings


def test_mean_matches_r(sample_split):
    fitted, _ = fit(Mean(), sample_split.train)
    found = rmse(fitted, sample_split.train, sample_split.holdouts["test"].ratings)
    assert found == pytest.approx(IN_R["sample"]["unclipped_rmse"]["test"]["mean"], abs=1e-6)


def test_draws_follow_the_training_shares(sample):
    fitted, log = fit(Random(), sample)
    values, counts = np.unique(fitted.predict(sample), return_counts=True)
    table = log.tables["draws"]
    assert values.tolist() == table["rating"].tolist()
    assert table["share"].tolist() == [np.mean(sample.rating == value) for value in values]
    assert counts / len(sample) == pytest.approx(table["share"], abs=0.005)
    assert table["monte_carlo_share"].to_numpy() == pytest.approx(table["share"], abs=0.002)
    assert rmse(fitted, sample, sample) == pytest.approx(2**0.5 * sample.deviation, abs=0.01)


def test_a_pair_keeps_its_draw_in_any_batch_and_the_seed_changes_it():
    train = make_ratings()
    fitted, pairs = fit(Random(), train)[0], all_pairs(train)
    whole = fitted.predict(pairs)
    rows = np.random.default_rng(0).permutation(len(pairs))[:500]
    assert np.array_equal(fitted.predict(pairs.take(rows)), whole[rows])
    assert np.array_equal(fitted.predict_grid(*codes(train)).ravel(), whole)
    assert np.mean(fit(Random(seed=2), train)[0].predict(pairs) == whole) < 0.4


def test_a_folded_in_user_keeps_their_draws_whoever_comes_with_them():
    train = make_ratings()
    fitted, items = fit(Random(), train)[0], codes(train)[1]
    together = fitted.fold_in(train).predict_grid(np.array([0, 7]), items)
    alone = fitted.fold_in(train.take(train.user == 7).compact()).predict_grid(np.array([0]), items)
    assert np.array_equal(together[1], alone[0])
    assert np.mean(together[0] == alone[0]) < 0.5


def test_unknown_pairs_at_different_times_get_different_draws():
    train = make_ratings()
    nobody = np.full(5000, -1, np.int32)
    drawn = fit(Random(), train)[0].predict(Pairs(nobody, nobody, np.arange(5000)))
    assert drawn.std() == pytest.approx(train.deviation, rel=0.05)


def test_a_continuous_scale_gives_a_small_model_and_table():
    train = make_ratings()
    train = replace(train, rating=np.random.default_rng(0).normal(0, 5, len(train)).astype("f4"))
    fitted, log = fit(Random(), train)
    assert len(fitted.values) <= 1000 and len(log.tables["draws"]) == 10
    assert log.tables["draws"]["share"].sum() == pytest.approx(1)
    assert fitted.predict(train).std() == pytest.approx(5, rel=0.05)


def test_baselines_and_regressions_leave_numba_alone():
    script = """
import sys
from ratinglab.models import model_class
from ratinglab.models.base import FitLog
from ratinglab.io.sources import load_ratings
train = load_ratings("sample")
for name in "random mean biases time_bias linear_genres linear_era truncated_svd".split():
    model_class(name)().fit(train, FitLog()).predict(train)
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
