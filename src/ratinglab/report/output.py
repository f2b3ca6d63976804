"""Writing a run's tables, with a figure of each."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from ratinglab.evaluation.metrics import Metric
from ratinglab.io.output import write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Plots: TypeAlias = Mapping[str, Callable[[pd.DataFrame], "Figure"]]  # by the name of their table


def model_run_plots(metric: Metric) -> Plots:
    """All that a model's run may draw, if it searches by this metric."""
    from ratinglab.report import model_plots, posterior_plots, ranking_plots, run_plots

    return run_plots.plots(metric) | model_plots.PLOTS | posterior_plots.PLOTS | ranking_plots.PLOTS


def write_tables(folder: Path, tables: Mapping[str, pd.DataFrame], plots: Plots) -> None:
    """Write each table as `tables/NAME.csv` and, if it has a plot, `plots/NAME.png`."""
    from ratinglab.report.style import save, styled

    for name, table in tables.items():
        write_table([table], folder / "tables" / f"{name}.csv")
        if name in plots and len(table):
            with styled():
                save(plots[name](table), folder / "plots" / f"{name}.png")


def read_table(file: str | Path) -> pd.DataFrame:
    """A table that a run logged. Ids and titles stay text, so that 007 is not 7."""
    text = dict.fromkeys(["user", "item", "title", "run_id"], str)
    table = pd.read_csv(file, dtype=text, keep_default_na=False, na_values="")
    return table.fillna(dict.fromkeys(text, ""))


def caption_of(plot: Callable[..., Any]) -> str:
    """A figure's caption, which is the docstring of the function that draws it."""
    function = plot.func if isinstance(plot, partial) else plot
    return " ".join((inspect.getdoc(function) or "").split())
