"""Figures of the tables that `bayes_mf` puts in its `FitLog`."""

from collections.abc import Callable

import pandas as pd
from matplotlib.figure import Figure

from ratinglab.report.style import BLUE, GREY, panels


def convergence(table: pd.DataFrame) -> Figure:
    """Each draw's training error, which levels off once the chain has settled."""
    figure, (axes,) = panels()
    for link, chain in table.groupby("link", sort=False):
        axes.plot(chain["sweep"], chain["train_rmse"], linewidth=1.2, label=f"{link} link")
    averaged = table.loc[table["averaged"], "sweep"]
    axes.axvspan(averaged.min(), averaged.max(), color=GREY, alpha=0.15, lw=0, label="averaged")
    axes.locator_params("x", integer=True)
    axes.set(title="Convergence", xlabel="Sweep", ylabel="Training RMSE of one draw's scores")
    axes.legend()
    return figure


def effect_sizes(table: pd.DataFrame) -> Figure:
    """How much each term moves the score."""
    figure, (axes,) = panels()
    colours = [GREY if name == "noise" else BLUE for name in table["effect"]]
    bars = axes.barh(table["effect"], table["deviation"], color=colours)
    axes.bar_label(bars, fmt="{:.2g}", padding=3)
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.grid(False, axis="y")
    axes.set(title="The size of each effect", xlabel="Standard deviation over the training ratings")
    return figure


PLOTS: dict[str, Callable[[pd.DataFrame], Figure]] = {
    "convergence": convergence,
    "effect_sizes": effect_sizes,
}
