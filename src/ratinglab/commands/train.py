"""A model's run: `run.run`, with everything that it finds logged."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import gettempdir
from uuid import uuid4

import pandas as pd

from ratinglab.data.splits import Split
from ratinglab.errors import RatinglabError
from ratinglab.evaluation.breakdown import by_count, by_rating
from ratinglab.io.output import write_table
from ratinglab.models.base import Model
from ratinglab.progress import logger, say, timed
from ratinglab.recommender.fitted import Fitted
from ratinglab.recommender.storage import NotStorableError, describe
from ratinglab.report.output import write_report
from ratinglab.settings.options import RunKeys
from ratinglab.tracking import stored
from ratinglab.tracking.journal import NestedRuns
from ratinglab.tracking.models import log_model
from ratinglab.tracking.runs import Run, resumable_run
from ratinglab.tracking.store import open_store, runs_link, store_errors
from ratinglab.training.executor import Executor, executors
from ratinglab.training.load import InMemory
from ratinglab.training.prepare import PreparedData, prepare
from ratinglab.training.run import Result, run

# Keys that may change when a run resumes. The digests stand in for the paths.
_FREE = ("resume", "scheduler", "threads", "data", "holdout", "items", "columns", "holdout_columns")
_NOT_IN_NAMES = (*_FREE, "parallel_trials", "ranking")


def train(model: Model, keys: RunKeys, given: InMemory = None) -> Result:
    """Load, split, tune, fit, score and log."""
    client = open_store()
    with executors(keys.scheduler) as executor_for:
        prepared = prepare(keys, model.seed, given)
        model.check(prepared.split().train)
        with resumable_run(client, identity(model, keys, prepared), keys.resume) as tracked:
            say("run %s", tracked.id)
            result = train_in(tracked, model, keys, executor_for(prepared), source=given)
    say("runs table: %s", runs_link(tracked.experiment_id))
    return result


def identity(model: Model, keys: RunKeys, prepared: PreparedData) -> dict[str, str]:
    """All that decides a run's result."""
    settings = {k: v for k, v in (model.as_given() | keys.as_given()).items() if k not in _FREE}
    digests = {"split_digest": prepared.split_digest, "facts_digest": prepared.facts_digest}
    return {"model": model.name, **settings, **digests}


def label(model: Model, keys: RunKeys) -> str:
    """The model's name, with the keys that differ from their defaults."""
    changed = model.changed() | keys.changed()
    return " ".join(
        [model.name, *(f"{k}={v}" for k, v in changed.items() if k not in _NOT_IN_NAMES)]
    )


def train_in(
    tracked: Run,
    model: Model,
    keys: RunKeys,
    executor: Executor,
    name: str | None = None,
    source: InMemory = None,
) -> Result:
    """Do the work of one started run."""
    prepared = executor.prepared
    tags = {
        stored.MODEL: model.name,
        stored.DATA: prepared.name,
        stored.SPLIT: _split_in_words(keys, model.seed),
        stored.DATA_DIGEST: prepared.data_digest,
        stored.SPLIT_DIGEST: prepared.split_digest,
    }
    tracked.describe(f"{name or label(model, keys)} on {prepared.name}", "model", tags)
    data = {} if source is None else {"data": prepared.name}
    tracked.log_params(keys.as_given() | model.as_given() | data)
    tracked.log_dataset(prepared.name, prepared.data_digest)

    result = run(model, keys, executor, NestedRuns(tracked, bool(prepared.folds)))
    result.run_id = tracked.id
    try:
        with store_errors():
            _log(tracked, result, keys, prepared)
    except Exception as error:
        if result.model is None or result.model_uri:
            raise
        kept = _rescue(result.model, tracked.id)
        raise RatinglabError(f"logging failed: {error}. Scores: {result}. {kept}") from error
    return result


def _log(tracked: Run, result: Result, keys: RunKeys, prepared: PreparedData) -> None:
    from ratinglab.report import model_plots, posterior_plots, run_plots

    times: dict[str, float] = {}
    with timed(times, "log"):
        model_id = _log_model(tracked, result, keys.refit)
        tracked.log_params({f"chosen.{name}": value for name, value in result.chosen.items()})
        # A model is linked to its own scores only, and a refitted one has seen more rows.
        prefixes = ("test_", "validation_") if keys.refit == "none" else ("refit_",)
        own = {k: v for k, v in result.metrics.items() if k.startswith(prefixes)}
        tracked.log(own, model_id=model_id)
        curves = {name: dict(enumerate(curve, 1)) for name, curve in result.log.curves.items()}
        tracked.log({k: v for k, v in result.metrics.items() if k not in own}, curves)
    with tracked.artifacts() as folder:
        with timed(times, "log"):
            for part, table in result.predictions.items():
                write_table([table], folder / stored.predictions_path(part))
            for name, text in result.log.texts.items():
                (folder / f"{name}.txt").write_text(text, "utf-8")
        with timed(times, "plot"):
            plots = run_plots.PLOTS | model_plots.PLOTS | posterior_plots.PLOTS
            write_report(folder, _tables(result, prepared) | result.log.tables, plots)
    tracked.log(times)


def _log_model(tracked: Run, result: Result, refit: str) -> str | None:
    if result.model is None:
        return None
    try:
        describe(result.model.scorer.predictor)
    except NotStorableError as error:
        logger.warning("no model is logged: %s", error)
        return None
    tags = {"ratinglab.fitted_on": "train" if refit == "none" else refit}
    model_id = log_model(tracked, result.model, tags)
    tracked.log(tags=tags)
    result.model_uri = f"models:/{model_id}"
    return model_id


def _tables(result: Result, prepared: PreparedData) -> dict[str, pd.DataFrame]:
    scored = {k: v for k, v in result.predictions.items() if not k.startswith("refit_")}
    ratings = {"train": prepared.source.train.rating} if isinstance(prepared.source, Split) else {}
    ratings |= {part: table["rating"].to_numpy() for part, table in scored.items()}
    tables = {
        "error_by_rating": by_rating(ratings, scored),
        "error_by_count": pd.concat(by_count(t).assign(part=part) for part, t in scored.items()),
    }
    curves: dict[str, Mapping[int, float]] = {}
    if "train_rmse" in result.log.curves:
        curves["train_rmse"] = dict(enumerate(result.log.curves["train_rmse"], 1))
    if result.search:
        best = result.search.best
        tables["search_history"] = result.search.table()
        if (importance := result.search.importance()) is not None:
            tables["importance"] = importance
        if len(best.steps) > 1:
            curves["inner_rmse"] = dict(zip(best.steps, best.scores, strict=True))
    if points := [(name, *point) for name, curve in curves.items() for point in curve.items()]:
        tables["learning_curve"] = pd.DataFrame(points, columns=["curve", "step", "value"])
    return tables


def _split_in_words(keys: RunKeys, seed: int) -> str:
    words = [f"folds={keys.folds}" if keys.folds else f"split={keys.split}"]
    words += [f"given={keys.given}"] if keys.split == "users" else []
    words += [f"holdout={Path(keys.holdout).name}"] if keys.holdout else []
    return ", ".join([*words, f"seed={seed}"])


def _rescue(model: Fitted, run_id: str) -> str:
    """Save a model that could not be logged, on the first disk that takes it."""
    for place in (Path.cwd(), Path(gettempdir()), Path.home()):
        folder = place / f"unlogged-{model.name}-{run_id[:8]}-{uuid4().hex[:4]}"
        try:
            model.save(folder)
        except (OSError, RatinglabError):
            continue
        return f"The model is saved in {folder}: pass that as model"
    return f"The model could not be saved either: resume={run_id} fits it again"
