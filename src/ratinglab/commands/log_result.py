"""Logging what a model's run found: its model, scores, tables and plots."""

import inspect
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd

from ratinglab.data.splits import Split
from ratinglab.evaluation.breakdown import by_count, by_rating
from ratinglab.io.output import write_table
from ratinglab.models.base import Model
from ratinglab.progress import logger, timed
from ratinglab.recommender.storage import NotStorableError, describe
from ratinglab.report import descriptions
from ratinglab.report.markdown import escape
from ratinglab.report.output import model_run_plots, write_tables
from ratinglab.settings.options import RunKeys
from ratinglab.tracking import stored
from ratinglab.tracking.models import log_model
from ratinglab.tracking.runs import Run, description_tag
from ratinglab.training.prepare import PreparedData
from ratinglab.training.result import Result
from ratinglab.training.run import run_metric

_PART_LABELS = {"test": "Test", "validation": "Validation", "cv": "CV"}


def log_result(
    tracked: Run,
    result: Result,
    model: Model,
    keys: RunKeys,
    prepared: PreparedData,
    name: str,
    split: str,
) -> None:
    """Log all of it. The model comes first, since it took longest to make."""
    times: dict[str, float] = {}
    with timed(times, "log"):
        sentences = [
            descriptions.describe_scores(name, result.metrics, keys.list_length),
            descriptions.describe_values(_values_used(model, result)),
            descriptions.describe_data(prepared.name, split, result.metrics),
        ]
        summary = "\n\n".join(map(escape, sentences))
        model_id = _log_model(tracked, result, keys.refit, f"{name} on {prepared.name}", summary)
        if model_id is None:
            tracked.log(tags=description_tag(summary))
        _log_scores(tracked, result, keys, model_id)
    with tracked.artifacts() as folder, ThreadPoolExecutor(1) as beside:
        written = beside.submit(_write_files, folder, result, model)  # while the plots are drawn
        with timed(times, "plot"):
            plots = model_run_plots(run_metric(model, keys))
            write_tables(folder, _tables(result, prepared), plots)
        with timed(times, "log"):
            written.result()
    tracked.log(times)


def _write_files(folder: Path, result: Result, model: Model) -> None:
    for kind, tables in (("predictions", result.predictions), ("lists", result.lists)):
        for part, table in tables.items():
            write_table([table], folder / stored.table_path(kind, part))
    for title, text in result.log.texts.items():
        (folder / f"{title}.txt").write_text(text, "utf-8")
    (folder / stored.FORMULA).write_text(inspect.cleandoc(model.__doc__ or ""), "utf-8")


def _values_used(model: Model, result: Result) -> dict[str, str]:
    """The model's keys with what `auto` became, those that all models have last."""
    given = model.as_given()
    common = {name: given.pop(name) for name in Model.model_fields if name in given}
    del common["threads"]
    return given | result.chosen | common


def _log_model(tracked: Run, result: Result, refit: str, label: str, summary: str) -> str | None:
    if result.model is None:
        return None
    try:
        describe(result.model.scorer.predictor, "predictor")
    except NotStorableError as error:
        logger.warning("no model is logged: %s", error)
        return None
    if refit != "none":
        rows = "all rows" if refit == "all" else "train and test"
        summary += f"\n\nThis model was then fitted again, on {rows}."
    tags = {"ratinglab.fitted_on": "train" if refit == "none" else refit}
    model_id = log_model(tracked, result.model, tags, label, summary)
    result.model_uri = f"models:/{model_id}"
    return model_id


def _log_scores(tracked: Run, result: Result, keys: RunKeys, model_id: str | None) -> None:
    """Log the metrics. The headline scores also get names that the UI shows first.

    A run's page keeps the order of logging, and Compare sorts by name, with capitals first.
    """
    headlines = {
        f"{label} {metric.label.replace('@', ' at ')}": result.metrics[f"{part}_{metric.name}"]
        for metric in descriptions.headline_metrics(keys.list_length)
        for part, label in _PART_LABELS.items()
        if f"{part}_{metric.name}" in result.metrics
    }
    # A model is linked to its own scores only, and a refitted one has seen more rows.
    if keys.refit == "none":
        own = {k: v for k, v in result.metrics.items() if k.startswith(("test_", "validation_"))}
        tracked.log(headlines | own, model_id=model_id)
    else:
        own = {k: v for k, v in result.metrics.items() if k.startswith("refit_")}
        tracked.log(headlines)
        tracked.log(own, model_id=model_id)
    curves = {name: dict(enumerate(curve, 1)) for name, curve in result.log.curves.items()}
    tracked.log({k: v for k, v in result.metrics.items() if k not in own}, curves)


def _tables(result: Result, prepared: PreparedData) -> dict[str, pd.DataFrame]:
    """Each table to log, and to plot if it has a plot."""
    tables = {}
    if scored := _before_refit(result.predictions):
        source = prepared.source
        ratings = {"train": source.train.rating} if isinstance(source, Split) else {}
        ratings |= {part: table["rating"].to_numpy() for part, table in scored.items()}
        tables["error_by_rating"] = by_rating(ratings, scored)
        tables["error_by_count"] = pd.concat(
            by_count(table).assign(part=part) for part, table in scored.items()
        )
    elif listed := _before_refit(result.lists):
        hits = {part: table.groupby("rank")["hit"].mean() for part, table in listed.items()}
        tables["hits_by_rank"] = pd.concat(hits, names=["part"]).reset_index(name="hit_rate")
    points: list[tuple[str, int, float]] = []
    if not any("train_rmse" in table for table in result.log.tables.values()):  # drawn already
        for step, value in enumerate(result.log.curves.get("train_rmse", []), 1):
            points.append(("train_rmse", step, value))
    if (search := result.search) is not None:
        tables["search_history"] = search.table()
        if (importance := search.importance()) is not None:
            tables["importance"] = importance
        if len(search.best.steps) > 1:
            for step, value in zip(search.best.steps, search.best.scores, strict=True):
                points.append((f"inner_{search.metric.name}", step, value))
    if points:
        tables["learning_curve"] = pd.DataFrame(points, columns=["curve", "step", "value"])
    return tables | result.log.tables


def _before_refit(tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    return {part: table for part, table in tables.items() if not part.startswith("refit_")}
