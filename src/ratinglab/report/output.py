"""Writing a run's tables, with a figure of each."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ratinglab.io.output import write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def write_report(
    folder: Path,
    tables: Mapping[str, pd.DataFrame],
    plots: Mapping[str, Callable[[pd.DataFrame], "Figure"]],
) -> None:
    """Write each table as `tables/NAME.csv` and, if it has a plot, `plots/NAME.png`."""
    from ratinglab.report.style import save, styled

    for name, table in tables.items():
        write_table([table], folder / "tables" / f"{name}.csv")
        if name in plots and len(table):
            with styled():
                save(plots[name](table), folder / "plots" / f"{name}.png")
