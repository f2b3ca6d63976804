"""Figures of the tables that the ranking models put in their `FitLog`."""

from collections.abc import Callable, Iterable

import pandas as pd
from matplotlib.figure import Figure

from ratinglab.report.model_plots import shorten
from ratinglab.report.style import BLUE, ORANGE, panels


def popular_items(table: pd.DataFrame) -> Figure:
    """The head of the popular list."""
    return _bars(map(shorten, table["item"]), table["score"], "The most popular items", "Score")


def strongest_weights(table: pd.DataFrame) -> Figure:
    """What each of the most popular items recommends most."""
    pairs = zip(table["item"], table["raises"], strict=True)
    labels = [f"{shorten(item)} → {shorten(raised)}" for item, raised in pairs]
    return _bars(labels, table["weight"], "What popular items raise most", "Weight")


def blend_weights(table: pd.DataFrame) -> Figure:
    """The weighted sum that the trees of `ranker` start from."""
    table = table.sort_values("standardised_weight", ascending=False)
    title, unit = "The weights of the blend", "Change in the logit per standard deviation"
    return _bars(table["feature"], table["standardised_weight"], title, unit)


def blend_loss(table: pd.DataFrame) -> Figure:
    """How much each further tree helps."""
    figure, (axes,) = panels()
    kept = table.loc[table["loss"].idxmin()]
    axes.plot(table["trees"], table["loss"], color=BLUE)
    axes.plot(kept["trees"], kept["loss"], "o", color=ORANGE, label=f"Kept: {kept['trees']:.0f}")
    axes.locator_params("x", integer=True)
    axes.set(title="Loss on users that the trees did not see", xlabel="Trees")
    axes.set(ylabel="Cross-entropy among the candidates")
    axes.legend()
    return figure


def _bars(labels: Iterable[str], values: pd.Series, title: str, unit: str) -> Figure:
    figure, (axes,) = panels(height=1.2 + 0.24 * len(values))
    figure.set_figwidth(8)
    axes.barh(range(len(values)), values, color=BLUE, tick_label=list(labels))
    axes.invert_yaxis()
    axes.grid(axis="y", visible=False)
    axes.set(title=title, xlabel=unit)
    return figure


PLOTS: dict[str, Callable[[pd.DataFrame], Figure]] = {
    plot.__name__: plot for plot in (popular_items, strongest_weights, blend_weights, blend_loss)
}
