"""Figures of the tables that models put in their `FitLog`. Docstrings are captions."""

from collections.abc import Callable
from typing import Any

import matplotlib.dates
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ratinglab.arrays import Array
from ratinglab.report.style import BLUE, GREY, ORANGE, panels

_MAX_TERMS = 40  # in the coefficient plot
_LABELS = 14  # in a plot of profiles
_MONTH, _MAX_TICKS = 30.4, 7  # days, and labels of months that fit on an axis
_dates: Any = matplotlib.dates  # which has no type annotations


def draws(table: pd.DataFrame) -> Figure:
    """The chance of each rating, as counted and as simulated."""
    figure, (axes,) = panels()
    rating_bars(axes, table["rating"], table["share"], "Counted in train")
    axes.plot(table["rating"], table["monte_carlo_share"], "o", color=ORANGE, label="Monte Carlo")
    axes.set(title="The chance of drawing each rating")
    axes.legend()
    return figure


def effects(table: pd.DataFrame) -> Figure:
    """How the fitted effects are distributed."""
    figure, all_axes = panels(table["effect"].nunique(), height=3.4)
    for axes, (name, bins) in zip(all_axes, table.groupby("effect", sort=False), strict=True):
        axes.stairs(bins["count"], [*bins["low"], bins["high"].iloc[-1]], fill=True, color=BLUE)
        axes.locator_params(nbins=6)
        axes.locator_params("y", integer=True)
        label = str(name).capitalize()
        axes.set(title=f"{label} effects", xlabel="Effect on the rating", ylabel=f"{label}s")
    return figure


def month_effects(table: pd.DataFrame) -> Figure:
    """Each month's effect over time."""
    figure, (axes,) = panels()
    area = 4 + 60 * table["ratings"] / table["ratings"].max()
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.scatter(as_dates(table["month"]), table["effect"], area, alpha=0.7, linewidths=0)
    time_axis(axes)
    axes.set(
        title="Month effects (larger dots have more ratings)",
        xlabel="Date of rating",
        ylabel="Effect on the rating",
    )
    return figure


def coefficients(table: pd.DataFrame) -> Figure:
    """Each coefficient but the intercept, with its plain and its clustered interval."""
    terms = table.iloc[1:] if len(table) > 1 else table
    terms = terms.nlargest(_MAX_TERMS, "ratings").sort_index()
    if terms["term"].str.contains("genre=").any():  # decades have an order of their own
        terms = terms.sort_values("estimate", ascending=False)
    figure, (axes,) = panels(height=1.7 + 0.22 * len(terms))
    rows = np.arange(len(terms))
    axes.axvline(0, color=GREY, linewidth=0.8)
    clustered = terms["clustered_ci_low"], terms["clustered_ci_high"]
    axes.hlines(rows, terms["ci_low"], terms["ci_high"], ORANGE, linewidth=6, label="Plain")
    axes.hlines(rows, *clustered, BLUE, linewidth=1.3, label="Clustered by user")
    axes.plot(terms["estimate"], rows, "o", color=BLUE, markersize=3.5)
    axes.set_yticks(rows, [_term_label(term) for term in terms["term"]])
    against = f" (reference: {_term_label(table['reference'][0])})" if "reference" in table else ""
    axes.set(
        title="Coefficients, with 95% confidence intervals",
        xlabel=f"Effect on the rating{against}",
        ylim=(len(terms) - 0.4, -0.6),
    )
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def singular_values(table: pd.DataFrame) -> Figure:
    """The largest singular values of the matrix."""
    parts = [table, table.head(35)] if len(table) > 50 else [table]  # the second study's two
    figure, all_axes = panels(len(parts))
    for axes, part in zip(all_axes, parts, strict=True):
        axes.plot(part["rank"], part["singular_value"], "o", markersize=3)
        axes.locator_params("x", integer=True)
        axes.set(title=f"The first {len(part)} singular values", xlabel="Rank")
        axes.set(ylabel="Singular value", ylim=(0, 1.05 * part["singular_value"].max()))
    return figure


def user_profiles(table: pd.DataFrame) -> Figure:
    """The most active users on the first two factors."""
    return _profiles(table, f"Profiles of the {len(table)} most active users")[0]


def item_profiles(table: pd.DataFrame) -> Figure:
    """The most rated items on the first two factors, with the outermost named."""
    figure, axes, points = _profiles(table, f"Profiles of the {len(table)} most rated items")
    names = table["title"].where(table["title"] != "", table["item"]).to_numpy()
    place = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-30)
    named: list[int] = []
    for n in np.argsort(-np.square(place - place.mean(axis=0)).sum(axis=1)):
        if len(named) < _LABELS and (np.abs(place[named] - place[n]) > [0.55, 0.04]).any(1).all():
            named.append(n)
            side = "right" if place[n, 0] > 0.7 else "left" if place[n, 0] < 0.3 else "center"
            text = shorten(names[n])
            axes.annotate(text, points[n], (0, 4), textcoords="offset points", ha=side, size=7.5)
    axes.plot(*points[named].T, "o", color=ORANGE, markersize=4)
    return figure


def rating_bars(axes: Axes, ratings: pd.Series, shares: pd.Series, label: str = "") -> None:
    """A bar for each rating's share."""
    width = 0.8 * np.diff(ratings).min() if len(ratings) > 1 else 0.8
    axes.bar(ratings, shares, width, label=label)
    if len(ratings) <= 12:
        axes.set_xticks(ratings, [f"{rating:.3g}" for rating in ratings])
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.set(xlabel="Rating", ylabel="Share")


def as_dates(months: pd.Series) -> Array:
    """Months such as `1995-07` as Matplotlib's numbers for their first days."""
    days: Array = _dates.date2num(months.to_numpy("datetime64[M]"))
    return days


def time_axis(axes: Axes) -> None:
    """Label the x axis with years or, over a shorter time, with months such as 1997-10."""
    first, last = axes.get_xlim()
    axes.set_xlim(first - _MONTH / 2, last + _MONTH / 2)
    months = (last - first) / _MONTH
    step = next((step for step in (1, 2, 3, 6) if months <= _MAX_TICKS * step), None)
    if step is None:
        axes.xaxis.set_major_locator(_dates.AutoDateLocator(minticks=2, maxticks=8))
    else:
        axes.xaxis.set_major_locator(_dates.MonthLocator(range(1, 13, step)))
    axes.xaxis.set_major_formatter(_dates.DateFormatter("%Y" if step is None else "%Y-%m"))


def shorten(text: str) -> str:
    """Text that is short enough for a label."""
    return text if len(text) <= 32 else f"{text[:31]}…"


def _term_label(term: str) -> str:
    kind, _, level = term.partition("=")
    labels = {"decade": f"Released in the {level}s", "rated": "Rated in 2000 or later"}
    return labels.get(kind, shorten(level or term))


def _profiles(table: pd.DataFrame, title: str) -> tuple[Figure, Axes, Array]:
    figure, (axes,) = panels(height=4.8)
    second, label = ("factor_2", "Factor 2") if "factor_2" in table else ("ratings", "Ratings")
    points = table[["factor_1", second]].to_numpy(np.float64)
    axes.scatter(points[:, 0], points[:, 1], 14, alpha=0.45, linewidths=0)
    axes.margins(0.06)
    axes.set(title=title, xlabel="Factor 1", ylabel=label)
    return figure, axes, points


PLOTS: dict[str, Callable[[pd.DataFrame], Figure]] = {
    plot.__name__: plot
    for plot in (
        draws, effects, month_effects, coefficients, singular_values, user_profiles, item_profiles
    )
}  # fmt: skip
