"""The figures that any model's run may have. Their docstrings are their captions."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ratinglab.evaluation.metrics import Metric
from ratinglab.report.style import BLUE, COLOURS, GREY, ORANGE, panels


def learning_curve(table: pd.DataFrame, metric: Metric) -> Figure:
    """The score by epoch, on the training rows and on the inner cut."""
    labels = {"train_rmse": "RMSE", f"inner_{metric.name}": metric.label}
    figure, (axes,) = panels()
    for name, curve in table.groupby("curve", sort=False):
        rows = "training rows" if name == "train_rmse" else "inner cut, in the best trial"
        marker = "o" if len(curve) <= 10 else ""
        axes.plot(curve["step"], curve["value"], marker=marker, label=f"{labels[name]}, {rows}")
    axes.locator_params("x", integer=True)
    shown = " and ".join(dict.fromkeys(labels[name] for name in table["curve"].unique()))
    axes.set(title="Learning curve", xlabel="Pass over the ratings", ylabel=shown)
    axes.legend()
    return figure


def search_history(table: pd.DataFrame, metric: Metric) -> Figure:
    """Each trial's score, and the best so far."""
    figure, (axes,) = panels()
    score = f"inner_{metric.name}"
    if "sampled" in table:  # their scores do not compare with the others
        sampled, table = table[table["sampled"]], table[~table["sampled"]]
        axes.plot(sampled["trial"], sampled[score], ".", color=GREY, label="On a sample")
    complete, pruned = (table[table["state"] == state] for state in ("complete", "pruned"))
    losses = metric.loss(table[score].where(table["state"] == "complete"))
    best = metric.loss(losses.cummin().ffill())
    axes.step(table["trial"], best, where="post", color=ORANGE, label="Best so far")
    axes.plot(complete["trial"], complete[score], "o", color=BLUE, label="Complete")
    if len(pruned):
        axes.plot(pruned["trial"], pruned[score], "x", color=GREY, label="When pruned")
    axes.locator_params("x", integer=True)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.set(title="Search history", xlabel="Trial", ylabel=f"{metric.label} on the inner cut")
    figure.legend(loc="outside lower center", ncols=4)
    return figure


def importance(table: pd.DataFrame) -> Figure:
    """How much each key sets the best trials apart from the others."""
    figure, (axes,) = panels(height=1.4 + 0.35 * len(table))
    axes.bar_label(axes.barh(table["key"], table["importance"]), fmt="%.2f", padding=3)
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.grid(False, axis="y")
    axes.set(title="Parameter importance", xlabel="Share of importance (PED-ANOVA)")
    return figure


def error_by_rating(table: pd.DataFrame) -> Figure:
    """The error, and its direction, for each true rating."""
    figure, (size, direction) = panels(2, height=3.4)
    for part, rows in table.dropna().groupby("part", sort=False):
        size.plot(rows["rating"], rows["rmse"], "o-", label=part)
        direction.plot(rows["rating"], rows["bias"], "o-")
    direction.axhline(0, color=GREY, linewidth=0.8)
    size.set(title="Error by true rating", xlabel="True rating", ylabel="RMSE", ylim=(0, None))
    direction.set(title="Bias", xlabel="True rating", ylabel="Mean of prediction minus rating")
    size.legend()
    return figure


def error_by_count(table: pd.DataFrame, series: str = "part") -> Figure:
    """The RMSE by how many training ratings the user, and the item, have."""
    names = table[series].unique()
    figure, both = panels(rows=2, height=2.6 + 0.1 * len(names))
    titles = {"user": "Error by user activity", "item": "Error by item popularity"}
    for axes, (side, title) in zip(both, titles.items(), strict=True):
        rows = table[table["side"] == side]
        bands = rows.drop_duplicates("at_least").sort_values("at_least")
        for name, colour in zip(names, COLOURS, strict=False):
            line = rows[rows[series] == name]
            at = np.searchsorted(bands["at_least"], line["at_least"])
            axes.plot(at, line["rmse"], "o-", color=colour, markersize=4)
        axes.set_xticks(range(len(bands)), bands["band"], rotation=35, ha="right")
        axes.set(title=title, xlabel=f"The {side}'s training ratings", ylabel="RMSE")
    columns = 2 if max(map(len, names)) < 30 else 1
    figure.legend(both[0].lines, names[: len(COLOURS)], loc="outside lower center", ncols=columns)
    return figure


def folds(table: pd.DataFrame, metric: Metric) -> Figure:
    """Each fold's score, and their mean."""
    figure, (axes,) = panels()
    scores = table.get(f"cv_{metric.name}", table["fold"] * np.nan)  # none with ranking=false
    axes.plot(table["fold"], scores, "o", label="Fold")
    axes.axhline(scores.mean(), color=ORANGE, label="Mean")
    axes.locator_params("x", integer=True)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.set(title="Cross-validation", xlabel="Fold", ylabel=metric.label)
    axes.legend()
    return figure


def hits_by_rank(table: pd.DataFrame) -> Figure:
    """How often the item at each place of a list is relevant."""
    figure, (axes,) = panels()
    for part, rows in table.groupby("part", sort=False):
        axes.plot(rows["rank"], rows["hit_rate"], "o-", markersize=4, label=part)
    axes.locator_params("x", integer=True)
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.set(title="Hits by place in the list", xlabel="Rank", ylim=(0, None))
    axes.set(ylabel="Lists with a relevant item there")
    axes.legend()
    return figure


def plots(metric: Metric) -> dict[str, Callable[[pd.DataFrame], Figure]]:
    """The figure of each table, in a run that searches by this metric."""
    return {
        "learning_curve": partial(learning_curve, metric=metric),
        "search_history": partial(search_history, metric=metric),
        "folds": partial(folds, metric=metric),
        "importance": importance,
        "error_by_rating": error_by_rating,
        "error_by_count": error_by_count,
        "hits_by_rank": hits_by_rank,
    }
