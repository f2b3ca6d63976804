from dataclasses import replace

import numpy as np
import pytest

import ratinglab
from ratinglab import Between, Model, RatinglabError, Terms, key
from ratinglab.settings.options import DataKeys, RunKeys
from ratinglab.training.executor import Executor
from ratinglab.training.prepare import prepare
from ratinglab.training.search import search
from ratinglab.training.trial import Journal
from tests.synthetic import make_ratings


class Offset(Model):
    """Best at offset 0, and fails for large ones."""

    offset: float = key(1.5, "", search=Between(-2.0, 2.0))
    idle: int = key(100, "Changes nothing, and lies outside its range", search=Between(1, 9))

    def fit(self, train, log):
        if self.offset > 1.6:
            raise RatinglabError("too large")
        terms = Terms(train.mean + self.offset)
        for step in range(1, 11):
            log.step(step, 10, lambda: terms)
        return terms


class Notebook(Journal):
    def __init__(self, trials=()):
        self.trials, self.added = {trial.number: trial for trial in trials}, []

    def done(self, fold):
        return self.trials

    def add(self, fold, trial):
        self.added.append(trial.number)


@pytest.fixture(scope="module")
def executor(small):
    return Executor(prepare(DataKeys(), 1, small))


@pytest.fixture(scope="module")
def found(executor):
    return search(Offset(trials=30), RunKeys(), executor, 0, Journal())


def test_it_starts_from_the_defaults_and_finds_the_optimum(found):
    assert found.trials[0].params == {"offset": 1.5, "idle": 100}
    assert abs(found.best.params["offset"]) < 0.25
    assert found.importance()["key"][0] == "offset"


def test_trials_that_fall_behind_are_pruned(found):
    pruned = [trial for trial in found.trials if trial.state == "pruned"]
    assert pruned
    assert all(trial.steps == [2, 4] for trial in pruned)
    assert found.best.steps == [2, 4, 6, 8, 10]


def test_a_resumed_search_repeats_no_trial_and_ends_the_same(found, executor):
    journal = Notebook(found.trials[:11] + found.trials[12:14])
    resumed = search(Offset(trials=30), RunKeys(), executor, 0, journal)
    assert journal.added == [11, *range(14, 30)]
    assert [t.params for t in resumed.trials] == [t.params for t in found.trials]


def test_a_key_that_the_user_sets_is_held(small):
    result = ratinglab.evaluate(Offset, small, trials=5, offset="0.25", idle="auto")
    assert all(list(trial.params) == ["idle"] for trial in result.search.trials)
    assert result.chosen["offset"] == "0.25"


def test_failed_trials_are_survived_unless_all_fail(small):
    class Unlucky(Offset):
        offset: float = key(1.9, "", search=Between(-1.0, 1.0))

    trials = ratinglab.evaluate(Unlucky, small, trials=2).search.trials
    assert [trial.state for trial in trials] == ["failed", "complete"]
    with pytest.raises(RatinglabError, match="every trial failed: too large"):
        ratinglab.evaluate(Offset, small, trials=3, offset=1.9)


def test_each_fold_searches_inside_its_own_training_rows(small):
    seen = []

    class Spy(Offset):
        def fit(self, train, log):
            seen.append(set(map(tuple, train.to_frame()[["user", "item"]].to_numpy())))
            return super().fit(train, log)

    result = ratinglab.evaluate(Spy, small, trials=1, folds=3)
    for number, rows in result.predictions["cv"].groupby("fold"):
        inner, final = seen[2 * number - 2 : 2 * number]
        assert inner < final
        assert not final & set(map(tuple, rows[["user", "item"]].to_numpy()))


def test_the_search_follows_the_metric():
    rows = make_ratings()
    skewed = replace(rows, rating=np.where(rows.rating > 3, 5, 1).astype(np.float32))
    by_rmse, by_mae = (
        ratinglab.evaluate(Offset, skewed, trials=20, metric=name) for name in ("rmse", "mae")
    )
    # The mean is best in RMSE. In MAE it is the median, which is an end of this scale.
    assert abs(float(by_rmse.chosen["offset"])) < 0.3 < 1.2 < abs(float(by_mae.chosen["offset"]))
    assert by_mae.metrics["inner_mae"] == min(
        t.scores[-1] for t in by_mae.search.trials if t.scores
    )


def test_a_metric_where_higher_is_better_is_maximised(small):
    class Tilt(Model):
        tilt: float = key(-1.0, "", search=Between(-1.0, 1.0))

        def fit(self, train, log):
            liked = np.bincount(train.item, train.rating > train.mean)
            terms = Terms(train.mean, item_effect=self.tilt * liked + np.cos(np.arange(60)) * 10)
            for step in range(1, 6):
                log.step(step, 5, lambda: terms)
            return terms

    result = ratinglab.evaluate(Tilt, small, trials=15, metric="ndcg", list_length=5)
    assert float(result.chosen["tilt"]) > 0.5
    best = result.metrics["inner_ndcg_at_5"]
    assert best == max(trial.scores[-1] for trial in result.search.trials)
    assert "pruned" in {trial.state for trial in result.search.trials}
