"""Tune, fit and score: the one path that every model takes. It needs no MLflow store."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ratinglab.data.ratings import concatenate
from ratinglab.data.splits import Split
from ratinglab.errors import RatinglabError
from ratinglab.evaluation.examples import example_lists
from ratinglab.evaluation.lists import ListTask, affordable_users, list_table, measure_lists
from ratinglab.evaluation.metrics import Metric, find_metric
from ratinglab.evaluation.predictions import measure_predictions, prediction_table
from ratinglab.memory import require_memory
from ratinglab.models.base import Model
from ratinglab.progress import bar, say, timed
from ratinglab.recommender.fitted import Fitted
from ratinglab.recommender.history import History
from ratinglab.recommender.scorer import Scorer
from ratinglab.recommender.update import with_unrated
from ratinglab.settings.keys import format_value
from ratinglab.settings.options import RunKeys
from ratinglab.training.executor import Executor
from ratinglab.training.prepare import PreparedData
from ratinglab.training.result import Result
from ratinglab.training.timing import timed_fits
from ratinglab.training.trial import Journal

_REFIT_BYTES = 60  # at the peak, for each rating in train, as measured on ten million
_REFITTED_ON = {"train_test": ("test",), "all": ("test", "validation")}


def run_metric(model: Model, keys: RunKeys) -> Metric:
    """The metric that the keys name, which this model must have."""
    metric = find_metric(keys.metric, keys.list_length)
    if model.ranks and metric.table == "predictions":
        raise RatinglabError(f"metric={keys.metric}: {model.name} predicts no ratings: use ndcg")
    return metric


def check(model: Model, keys: RunKeys, split: Split) -> None:
    """Refuse a run that cannot work, before it starts."""
    train = split.train
    run_metric(model, keys)
    if train.clicks and not model.ranks:
        raise RatinglabError(
            f"{model.name} predicts ratings, and {train.name} was read as clicks: use ranker, or "
            "name a rating column with columns=rating=NAME"
        )
    if keys.refit != "none":
        require_memory(_REFIT_BYTES * len(train), f"refit={keys.refit}", "use refit=none")
    model.check(train)
    model.check_time(split)
    if keys.refit == "all" and train.timestamp is not None:
        last = split.holdouts["validation"].ratings
        if last.timestamp is None:
            raise RatinglabError(
                f"refit=all would lose every timestamp, as {last.name} has none: "
                "use refit=train_test"
            )


def run(model: Model, keys: RunKeys, executor: Executor, journal: Journal) -> Result:
    """Score `model` on the executor's split or folds."""
    prepared = executor.prepared

    def run_fold(fold: int) -> Result:
        return _run_split(model, keys, executor, journal, fold)

    if prepared.folds:
        result = _pool_folds(executor.each(run_fold, range(prepared.folds)), model, keys)
    else:
        result = run_fold(0)
    result.metrics |= prepared.metrics
    return result


def _run_split(
    model: Model, keys: RunKeys, executor: Executor, journal: Journal, fold: int
) -> Result:
    prepared = executor.prepared
    label = f"{model.name}, fold {fold + 1}" if prepared.folds else model.name
    model = model.for_split(prepared.split(fold).splitter)
    check(model, keys, prepared.split(fold))
    metrics, found = dict[str, float](), None
    if model.trials and model.search_space():
        from ratinglab.training.search import search

        say("%s: searching %d trials on an inner cut of train", label, model.trials)
        with timed_fits(metrics, "search", model, prepared.split(fold).train):
            found = search(model, keys, executor, fold, journal)
        model = model.with_values(**found.best.params)
        metrics[f"inner_{found.metric.name}"] = found.best.scores[-1]
        prepared.forget_inner()
    elif model.trials:
        say("%s: no key is left to search", label)

    say("%s: fitting", label)
    result = executor.submit(_fit_and_score, model, keys, fold).result()
    result.metrics |= metrics
    result.search = found
    used = {name: getattr(model, name) for name in model.spaces()} | result.log.chosen
    result.chosen = {name: format_value(value) for name, value in used.items()}
    if attributes := result.chosen.get("attributes"):
        say("%s: used the attributes %s", label, attributes)
    return result


def _fit_and_score(prepared: PreparedData, model: Model, keys: RunKeys, fold: int) -> Result:
    """The task that a worker runs once the settings are chosen."""
    split = prepared.split(fold)
    result, fitted = _score_one_fit(model, keys, split)
    if keys.refit != "none":
        split = split.absorbing(*_REFITTED_ON[keys.refit])
        model.check(split.train)
        del fitted  # before the next fit needs the memory
        again, fitted = _score_one_fit(model, keys, split)
        result.metrics |= {f"refit_{name}": value for name, value in again.metrics.items()}
        result.predictions |= {f"refit_{name}": rows for name, rows in again.predictions.items()}
        result.lists |= {f"refit_{name}": rows for name, rows in again.lists.items()}
    if not prepared.folds:
        result.model = _with_held_out(fitted, split, prepared.split(fold))
    return result


def _with_held_out(fitted: Fitted, final: Split, first: Split) -> Fitted:
    """Only with all scores taken may the model learn what else its users have had."""
    unrated = fitted.unrated
    for held in first.holdouts.values():
        if held.ratings.unrated is not first.train.unrated:  # of the user's own hold-out file
            unrated = with_unrated(unrated, held.ratings.unrated)
    rest = [rows for held in final.holdouts.values() for rows in held.rows()]
    held_out = History.of(concatenate(rest)) if rest else None
    return replace(fitted, held_out=held_out, unrated=unrated)


def _score_one_fit(model: Model, keys: RunKeys, split: Split) -> tuple[Result, Fitted]:
    result = Result()
    fitted = _fit(model, split, result)
    with_lists = keys.ranking == "true" or (keys.ranking == "auto" and _can_list(fitted))
    for part, held in split.holdouts.items():
        scores: dict[str, float] = {"rows": len(held.ratings)}
        if not model.ranks:
            with timed(result.metrics, "predict"):
                result.predictions[part] = prediction_table(fitted.scorer, held, split.train)
            scores |= measure_predictions(result.predictions[part])
        if with_lists:
            with timed(result.metrics, "lists"):
                task = _list_task(fitted, keys, split, part)
                if len(task.relevant):
                    lists = result.lists[part] = list_table(fitted, task, keys.list_length)
                    scores |= measure_lists(lists, fitted, task, keys.list_length)
        result.metrics |= {f"{part}_{name}": score for name, score in scores.items()}
    if result.lists:
        result.log.tables["example_lists"] = example_lists(
            fitted, next(iter(result.lists.values()))
        )
    return result, fitted


def _fit(model: Model, split: Split, result: Result) -> Fitted:
    train, log = split.train, result.log
    with bar("fit") as progress, timed_fits(result.metrics, "fit", model, train):

        def show(step: int, steps: int, _: object) -> None:
            progress.total = steps
            progress.update(step - progress.n)

        log.watcher = show
        scorer = Scorer.of(model.fit(train, log), train, model.clip)
    log.watcher = None
    result.metrics |= {"train_rows": len(train), **log.metrics}
    settings = {name: format_value(value) for name, value in model if name != "threads"}
    return Fitted.of(model.name, settings, scorer, train)


def _can_list(fitted: Fitted) -> bool:
    """A user's own predictor may need what only held-out pairs have, such as a timestamp."""
    if not fitted.scorer.predictor.has_grid:
        try:
            fitted.scorer.predictor.predict_grid(*np.zeros((2, 1), np.int32))
        except Exception as error:
            say("%s: no lists are scored, as it fails on a bare pair: %r", fitted.name, error)
            return False
    return True


def _list_task(fitted: Fitted, keys: RunKeys, split: Split, part: str) -> ListTask:
    task = ListTask.of(split, part)
    users, most = len(task.relevant.users), affordable_users(fitted)
    if keys.ranking == "true" or users <= most:
        return task
    sample = f"a sample of {most:,} of its {users:,} users"
    say("%s: lists are scored on %s; ranking=true takes all", part, sample)
    return task.sample(most, split.splitter.seed)


def _pool_folds(folds: list[Result], model: Model, keys: RunKeys) -> Result:
    """Cross-validation's result: each metric's mean over the folds, and all their tables."""
    by_fold = pd.DataFrame([fold.metrics for fold in folds])
    result = Result({str(name): float(mean) for name, mean in by_fold.mean().items()})
    result.metrics["cv_rows"] = by_fold["cv_rows"].sum()
    for name in dict.fromkeys(["rmse", run_metric(model, keys).name]):
        if f"cv_{name}" in by_fold:
            result.metrics[f"cv_{name}_std"] = float(by_fold[f"cv_{name}"].std())
            result.log.curves[f"fold_{name}"] = by_fold[f"cv_{name}"].tolist()
    result.chosen = {
        name: value
        for name, value in folds[0].chosen.items()
        if all(fold.chosen.get(name) == value for fold in folds)
    }
    result.predictions = _pool_tables([fold.predictions for fold in folds])
    result.lists = _pool_tables([fold.lists for fold in folds])
    table = pd.DataFrame([fold.chosen for fold in folds]).add_prefix("chosen.").join(by_fold)
    table.insert(0, "fold", np.arange(len(folds)) + 1)
    result.log.tables["folds"] = table
    for fold in folds:
        if "example_lists" in fold.log.tables:
            result.log.tables.setdefault("example_lists", fold.log.tables["example_lists"])
    return result


def _pool_tables(folds: list[dict[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    rows = [tables["cv"].assign(fold=n) for n, tables in enumerate(folds, 1) if tables]
    return {"cv": pd.concat(rows, ignore_index=True)} if rows else {}
