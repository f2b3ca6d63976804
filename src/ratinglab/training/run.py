"""Tune, fit and score: the one path that every model takes. It needs no MLflow store."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ratinglab.data.splits import Split
from ratinglab.errors import RatinglabError
from ratinglab.evaluation.lists import ranking_metrics
from ratinglab.evaluation.metrics import measure, prediction_table, score_holdout
from ratinglab.models.base import FitLog, Model
from ratinglab.progress import bar, say, timed
from ratinglab.recommender.fitted import Fitted
from ratinglab.recommender.scorer import Scorer
from ratinglab.settings.keys import format_value
from ratinglab.settings.options import RunKeys
from ratinglab.training.executor import Executor
from ratinglab.training.prepare import PreparedData
from ratinglab.training.trial import Journal

if TYPE_CHECKING:
    from ratinglab.training.search import Search

_HEADLINES = ("test_rmse", "validation_rmse", "cv_rmse", "cv_rmse_std")
_ABSORBED = {"none": (), "train_test": ("test",), "all": ("test", "validation")}


@dataclass(repr=False)
class Result:
    """What a run found."""

    metrics: dict[str, float] = field(default_factory=dict)
    chosen: dict[str, str] = field(default_factory=dict)  # the values that `auto` became
    predictions: dict[str, pd.DataFrame] = field(default_factory=dict)  # by hold-out
    model: Fitted | None = None  # None after cross-validation
    log: FitLog = field(default_factory=FitLog)
    search: "Search | None" = None
    run_id: str | None = None  # these two are set where the run is tracked
    model_uri: str | None = None

    def __repr__(self) -> str:
        names = [name for name in self.metrics if name.removeprefix("refit_") in _HEADLINES]
        return ", ".join(f"{name} {self.metrics[name]:.4f}" for name in names)


def run(model: Model, keys: RunKeys, executor: Executor, journal: Journal) -> Result:
    """Score `model` on the executor's split or folds."""
    prepared = executor.prepared
    if not prepared.folds:
        result = _run_split(model, keys, executor, journal, 0)
    else:
        folds = range(prepared.folds)
        result = _pooled(
            executor.each(lambda n: _run_split(model, keys, executor, journal, n), folds)
        )
    result.metrics |= prepared.metrics
    return result


def _run_split(
    model: Model, keys: RunKeys, executor: Executor, journal: Journal, fold: int
) -> Result:
    prepared = executor.prepared
    label = f"{model.name}, fold {fold + 1}" if prepared.folds else model.name
    model.check(prepared.split(fold).train)
    if keys.refit == "all":
        _check_times(prepared.split(fold))
    searchable, metrics, found = list(model.search_space()), dict[str, float](), None
    if model.trials and searchable:
        from ratinglab.training.search import search

        say("%s: searching %d trials on an inner cut of train", label, model.trials)
        with timed(metrics, "search"):
            found = search(model, executor, fold, keys.parallel_trials, journal)
        model, metrics["inner_rmse"] = model.with_values(**found.best.params), found.best.scores[-1]
        prepared.forget_inner()
    elif model.trials:
        say("%s: no key is left to search", label)

    say("%s: fitting", label)
    result = executor.submit(_fit_and_score, model, fold, keys.ranking, keys.refit).result()
    result.metrics |= metrics
    result.search = found
    used = {name: getattr(model, name) for name in model.spaces()} | result.log.chosen
    result.chosen = {name: format_value(value) for name, value in used.items()}
    return result


def _check_times(split: Split) -> None:
    last = split.holdouts["validation"].ratings
    if split.train.timestamp is not None and last.timestamp is None:
        raise RatinglabError(
            f"refit=all would lose every timestamp, as {last.name} has none: use refit=train_test"
        )


def _fit_and_score(
    prepared: PreparedData, model: Model, fold: int, ranking: bool, refit: str
) -> Result:
    """The task that a worker runs once the settings are chosen."""
    split = prepared.split(fold)
    result, scorer = _scored(model, split, ranking)
    if refit != "none":
        split = split.absorbing(*_ABSORBED[refit])
        model.check(split.train)
        again, scorer = _scored(model, split, ranking)
        result.metrics |= {f"refit_{name}": value for name, value in again.metrics.items()}
        result.predictions |= {f"refit_{name}": rows for name, rows in again.predictions.items()}
    if not prepared.folds:
        settings = {name: format_value(value) for name, value in model if name != "threads"}
        result.model = Fitted.of(model.name, settings, scorer, split.train)
    return result


def _scored(model: Model, split: Split, ranking: bool) -> tuple[Result, Scorer]:
    result, train = Result(), split.train
    with bar("fit") as progress, timed(result.metrics, "fit"):

        def watch(step: int, steps: int, _: object) -> None:
            progress.total = steps
            progress.update(step - progress.n)

        log = FitLog(watch)
        scorer = Scorer.of(model.fit(train, log), train, model.clip)
    log.watcher, result.log = None, log
    result.metrics |= {"train_rows": len(train), **log.metrics}
    for name, held in split.holdouts.items():
        with timed(result.metrics, "predict"):
            scored = score_holdout(scorer, held)
        table = result.predictions[name] = prediction_table(scored, held, train)
        metrics = measure(table) | (ranking_metrics(scorer, held, train) if ranking else {})
        result.metrics |= {f"{name}_{metric}": value for metric, value in metrics.items()}
    return result, scorer


def _pooled(folds: list[Result]) -> Result:
    """Cross-validation's result: each metric's mean over the folds, and all their predictions."""
    by_fold = pd.DataFrame([fold.metrics for fold in folds])
    metrics = {str(name): float(mean) for name, mean in by_fold.mean().items()}
    metrics |= {"cv_rmse_std": float(by_fold["cv_rmse"].std()), "cv_rows": by_fold["cv_rows"].sum()}
    table = pd.DataFrame([fold.chosen for fold in folds]).add_prefix("chosen.").join(by_fold)
    table.insert(0, "fold", np.arange(len(folds)) + 1)
    rows = [fold.predictions["cv"].assign(fold=n + 1) for n, fold in enumerate(folds)]
    agreed = {
        name: value
        for name, value in folds[0].chosen.items()
        if all(fold.chosen.get(name) == value for fold in folds)
    }
    log = FitLog(tables={"folds": table}, curves={"fold_rmse": by_fold["cv_rmse"].tolist()})
    return Result(metrics, agreed, {"cv": pd.concat(rows, ignore_index=True)}, log=log)
