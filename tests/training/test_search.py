from dataclasses import replace

import numpy as np
import pytest

import ratinglab
from ratinglab import Between, Model, RatinglabError, Terms, key
from ratinglab.evaluation.metrics import RMSE
from ratinglab.settings.options import DataKeys, RunKeys
from ratinglab.training import inner
from ratinglab.training.executor import Executor
from ratinglab.training.prepare import prepare
from ratinglab.training.refine import refine
from ratinglab.training.search import search
from ratinglab.training.trial import Journal, Trial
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


class Penalised(Model):
    """Its best penalty falls as the data grows, from 3 on a sample to 0.45 on all of `small`."""

    penalty_keys = ("penalty",)
    penalty: float = key(100.0, "", search=Between(0.01, 100.0, log=True))

    def fit(self, train, log):
        best = 3 if len(train) < 500 else 0.45
        return Terms(train.mean + 0.5 + 0.1 * abs(np.log(self.penalty / best)))


@pytest.fixture
def large(small, monkeypatch):
    monkeypatch.setattr(inner, "_SAMPLE_ROWS", 300)
    return Executor(prepare(DataKeys(), 1, small))


def test_large_data_is_searched_on_a_sample_and_then_corrected_on_all_rows(large):
    found = search(Penalised(trials=27), RunKeys(), large, 0, Journal())
    sampled, whole = found.trials[:18], found.trials[18:]
    assert all(t.sampled for t in sampled) and not any(t.sampled for t in whole)
    assert min(sampled, key=lambda t: t.scores).params["penalty"] == pytest.approx(3, rel=0.3)
    assert whole[0].params == {"penalty": 100}
    assert found.best in whole and found.best.params["penalty"] == pytest.approx(0.45, rel=0.3)
    assert len(whole) == 6  # the defaults, the sample's best, a step up, and three down
    assert found.table()["sampled"].sum() == 18


@pytest.mark.parametrize(("offset", "tries_it"), [(0.0005, False), (0.003, True), (0.1, True)])
def test_the_samples_best_is_tried_on_all_rows_unless_its_gain_is_chance(offset, tries_it):
    def trial(penalty, score):
        return Trial(0, {"penalty": penalty}, "complete", [1], [score], 0.0)

    def run(params, to_beat):
        tried.append(params["penalty"])
        return trial(params["penalty"], 1.0)

    tried = []
    refine(Penalised(), RMSE, [trial(100.0, 1.0), trial(7.0, 1 - offset)], run, 4)
    assert tried[0] == 100 and len(tried) <= 4
    assert (7 in tried) == tries_it


@pytest.mark.parametrize("done", [5, 18, 20, 24])
def test_a_search_on_a_sample_resumes_at_any_trial(large, done):
    found = search(Penalised(trials=27), RunKeys(), large, 0, Journal())
    journal = Notebook(found.trials[:done])
    resumed = search(Penalised(trials=27), RunKeys(), large, 0, journal)
    assert journal.added == list(range(done, 24))
    assert [t.scores for t in resumed.trials] == [t.scores for t in found.trials]


def test_a_search_that_began_on_all_rows_goes_on_there(large):
    begun = search(Penalised(trials=3), RunKeys(), large, 0, Journal())
    resumed = search(Penalised(trials=12), RunKeys(), large, 0, Notebook(begun.trials))
    assert [t.sampled for t in resumed.trials] == [False] * 12


@pytest.mark.parametrize(("shape", "side"), [((300, 40), "user"), ((40, 300), "item")])
def test_a_sample_keeps_whole_rows_of_the_longer_side(monkeypatch, shape, side):
    monkeypatch.setattr(inner, "_SAMPLE_ROWS", 400)
    outer = prepare(DataKeys(), 1, make_ratings(*shape)).split()
    drawn, train = (part.train.to_frame() for part in (inner.sample(outer), outer))
    assert 400 <= len(drawn) < 440
    assert drawn.equals(train[train[side].isin(drawn[side])].reset_index(drop=True))


def test_a_tracked_search_marks_its_best_among_the_trials_on_all_rows(large, small, store):
    run = ratinglab.track("mf", small, trials=12, epochs=5)
    trials = store.search_runs(
        [store.get_run(run.run_id).info.experiment_id], f"tags.mlflow.parentRunId = '{run.run_id}'"
    )
    assert sum("on a sample" in trial.info.run_name for trial in trials) == 8
    (best,) = (trial for trial in trials if "ratinglab.best" in trial.data.tags)
    assert "sample" not in best.info.run_name
    assert best.data.metrics["inner_rmse"] == run.metrics["inner_rmse"]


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
