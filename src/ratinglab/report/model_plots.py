"""Figures of the tables that models put in their `FitLog`."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ratinglab.report.style import BLUE, GREY, ORANGE, panels


def draws(table: pd.DataFrame) -> Figure:
    """The chance of each rating, as counted and as simulated."""
    figure, (axes,) = panels()
    width = 0.8 * np.diff(table["rating"]).min() if len(table) > 1 else 0.8
    axes.bar(table["rating"], table["share"], width, label="Counted in train")
    axes.plot(table["rating"], table["monte_carlo_share"], "o", color=ORANGE, label="Monte Carlo")
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.set(title="The chance of drawing each rating", xlabel="Rating", ylabel="Share")
    axes.legend()
    return figure


def effects(table: pd.DataFrame) -> Figure:
    """A histogram of each effect."""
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
    years = 1970 + table["month"].to_numpy("datetime64[M]").astype(np.int64) / 12
    area = 4 + 60 * table["ratings"] / table["ratings"].max()
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.scatter(years, table["effect"], area, alpha=0.7, linewidths=0)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(
        title="Month effects (larger dots have more ratings)",
        xlabel="Year of rating",
        ylabel="Effect on the rating",
    )
    return figure


PLOTS: dict[str, Callable[[pd.DataFrame], Figure]] = {
    plot.__name__: plot for plot in (draws, effects, month_effects)
}
