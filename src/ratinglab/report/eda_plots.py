"""Figures of the tables that describe a data set. Their docstrings are their captions."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axis import Axis
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from ratinglab.arrays import Array
from ratinglab.report.model_plots import as_dates, rating_bars, shorten, singular_values, time_axis
from ratinglab.report.style import BLUE, ORANGE, log_axis, panels


def rating_shares(table: pd.DataFrame) -> Figure:
    """Each rating's share of all ratings."""
    figure, (axes,) = panels()
    rating_bars(axes, table["rating"], table["share"])
    axes.set(title="Share of each rating")
    return figure


def activity(table: pd.DataFrame) -> Figure:
    """How many users, and how many items, have at least so many ratings."""
    figure, all_axes = panels(2)
    for axes, (kind, rows) in zip(all_axes, table.groupby("kind", sort=False), strict=True):
        axes.plot(rows["ratings"], rows["with_at_least"], marker=".", markersize=3)
        log_axis(axes, "x")
        log_axis(axes, "y")
        axes.set(
            title=f"Ratings per {kind}",
            xlabel="Ratings",
            ylabel=f"{str(kind).capitalize()}s with at least so many",
        )
    return figure


def genres(table: pd.DataFrame) -> Figure:
    """Ratings, movies and the mean rating per genre."""
    figure, (ratings, movies, mean) = panels(3, height=1.4 + 0.2 * len(table))
    rows = np.arange(len(table))
    for axes, name in ((ratings, "ratings"), (movies, "movies")):
        axes.barh(rows, table[name], label="Among the movie's genres")
        axes.barh(rows, table[f"{name}_as_first"], 0.45, color=ORANGE, label="Listed first")
        axes.locator_params("x", nbins=5, integer=True)
        _thousands(axes.xaxis)
        axes.set(title=f"{name.capitalize()} per genre", xlabel=name.capitalize())
    mean.plot(table["mean_rating"], rows, "o", color=BLUE)
    mean.set(title="Mean rating per genre", xlabel="Mean rating")
    for axes in (ratings, movies, mean):
        axes.set_yticks(rows, map(shorten, table["genre"]) if axes is ratings else [])
        axes.set_ylim(len(table) - 0.4, -0.6)
    ratings.legend(loc="lower right")
    return figure


def decades(table: pd.DataFrame) -> Figure:
    """The ratings of the movies from each decade, and each rating's share of them."""
    counts = table.pivot(index="decade", columns="rating", values="ratings")
    figure, (totals, shares) = panels(2, height=min(12, max(3.2, 1.4 + 0.24 * len(counts))))
    rows = np.arange(len(counts))
    totals.barh(rows, counts.sum(axis=1))
    totals.set_yticks(rows, [f"{decade}s" for decade in counts.index])
    totals.locator_params("x", nbins=4, integer=True)
    _thousands(totals.xaxis)
    totals.set(title="Ratings per release decade", xlabel="Ratings", ylim=(len(rows) - 0.5, -0.5))
    percent = 100 * counts.div(counts.sum(axis=1), axis=0)
    image = shares.imshow(percent, cmap="Blues", aspect="auto", norm=PowerNorm(0.8, 0))
    step = len(counts.columns) // 12 + 1
    labels = [f"{rating:.3g}" for rating in counts.columns]
    shares.set_xticks(range(0, len(labels), step), labels[::step])
    shares.set(title="How each decade is rated", xlabel="Rating", yticks=[])
    shares.grid(False)
    figure.colorbar(image, label="Share of the decade's ratings (%)")
    return figure


def eras(table: pd.DataFrame) -> Figure:
    """The monthly mean rating per release era, with a smooth line."""
    figure, (axes,) = panels(height=4.4)
    for era, rows in table.groupby("era", sort=False):
        if era == "Year unknown" and rows["ratings"].sum() < 0.01 * table["ratings"].sum():
            continue
        days, means = as_dates(rows["month"]), rows["mean_rating"].to_numpy()
        (line,) = axes.plot(*_smooth(days, means, rows["ratings"].to_numpy()), lw=2, label=era)
        axes.scatter(days, means, 7, line.get_color(), alpha=0.3, linewidths=0)
    time_axis(axes)
    axes.set(
        title="Monthly mean rating, by release era", xlabel="Date of rating", ylabel="Mean rating"
    )
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def _smooth(days: Array, means: Array, counts: Array) -> tuple[Array, Array]:
    """A moving mean under a Gaussian window, in which a month with more ratings counts more."""
    grid = np.linspace(days.min(), days.max(), 100)
    distance = np.square((grid[:, None] - days) / max(np.ptp(days) / 15, 30))
    weights = np.sqrt(counts) * np.exp((distance.min(axis=1, keepdims=True) - distance) / 2)
    return grid, weights @ means / weights.sum(axis=1)


def _thousands(axis: Axis) -> None:
    axis.set_major_formatter(lambda n, _: f"{n / 1e6:g}M" if n >= 1e6 else f"{n:,.0f}")


PLOTS: dict[str, Callable[[pd.DataFrame], Figure]] = {
    plot.__name__: plot
    for plot in (rating_shares, activity, genres, decades, eras, singular_values)
}
