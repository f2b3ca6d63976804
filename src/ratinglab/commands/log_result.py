"""Logging what a model's run found: its model, scores, tables and plots."""

import pandas as pd

from ratinglab.data.splits import Split
from ratinglab.evaluation.breakdown import by_count, by_rating
from ratinglab.evaluation.metrics import Metric
from ratinglab.io.output import write_table
from ratinglab.progress import logger, timed
from ratinglab.recommender.storage import NotStorableError, describe
from ratinglab.report.output import write_report
from ratinglab.tracking import stored
from ratinglab.tracking.models import log_model
from ratinglab.tracking.runs import Run
from ratinglab.training.prepare import PreparedData
from ratinglab.training.result import Result


def log_result(
    tracked: Run, result: Result, refit: str, metric: Metric, prepared: PreparedData
) -> None:
    """Log all of it. The model comes first, since it took longest to make."""
    from ratinglab.report import model_plots, posterior_plots, ranking_plots, run_plots

    times: dict[str, float] = {}
    with timed(times, "log"):
        model_id = _log_model(tracked, result, refit)
        tracked.log_params({f"chosen.{name}": value for name, value in result.chosen.items()})
        # A model is linked to its own scores only, and a refitted one has seen more rows.
        prefixes = ("test_", "validation_") if refit == "none" else ("refit_",)
        own = {k: v for k, v in result.metrics.items() if k.startswith(prefixes)}
        tracked.log(own, model_id=model_id)
        curves = {name: dict(enumerate(curve, 1)) for name, curve in result.log.curves.items()}
        tracked.log({k: v for k, v in result.metrics.items() if k not in own}, curves)
    with tracked.artifacts() as folder:
        with timed(times, "log"):
            for kind, tables in (("predictions", result.predictions), ("lists", result.lists)):
                for part, table in tables.items():
                    write_table([table], folder / stored.table_path(kind, part))
            for name, text in result.log.texts.items():
                (folder / f"{name}.txt").write_text(text, "utf-8")
        with timed(times, "plot"):
            plots = run_plots.plots(metric) | model_plots.PLOTS | posterior_plots.PLOTS
            plots |= ranking_plots.PLOTS
            write_report(folder, _tables(result, prepared), plots)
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
