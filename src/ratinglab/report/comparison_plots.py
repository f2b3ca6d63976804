"""The figures of a leaderboard."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ratinglab.evaluation.comparison import Leaderboard
from ratinglab.report.style import BLUE, COLOURS, GREY, RED, log_axis, panels

MOST_RUNS = 30  # in a figure; the table has them all


def scores(board: Leaderboard) -> Figure:
    """Each run's score with its interval."""
    metric = board.metric
    figure, axes = _intervals(board, metric.name, "")
    if board.target is not None and metric.name == "rmse":
        axes.axvline(board.target, color=RED, linestyle="--", label=f"Target {board.target:g}")
    better = "higher" if metric.higher_is_better else "lower"
    axes.set(
        title=f"{metric.label}, with 95% intervals", xlabel=f"{metric.label} ({better} is better)"
    )
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def gaps(board: Leaderboard) -> Figure:
    """Each run's paired difference from the best."""
    figure, axes = _intervals(board, "gap", "gap_")
    axes.axvline(0, color=GREY, linewidth=1)
    axes.set(
        title="Paired difference from the best, with 95% intervals",
        xlabel=f"Difference in {board.metric.label}",
    )
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def against_time(board: Leaderboard) -> Figure:
    """Accuracy against the time of one fit. Points carry their rank."""
    table, part = _ranked(board), board.parts[0]
    score = table[f"{part}_{board.metric.name}"]
    figure, (axes,) = panels(height=max(4.0, 0.8 + 0.22 * len(table)))
    figure.set_figwidth(8.4)
    seconds = table["fit_seconds"].clip(lower=0.001)
    dots = [
        axes.plot(x, y, marker="o", color=BLUE, markersize=13, linestyle="", alpha=0.85)[0]
        for x, y in zip(seconds, score, strict=True)
    ]
    for rank, x, y in zip(table["rank"], seconds, score, strict=True):
        axes.text(x, y, rank, color="white", fontsize=7.5, ha="center", va="center_baseline")
    labels = [f"{rank}  {name}" for rank, name in zip(table["rank"], _names(table), strict=True)]
    options = {"handlelength": 0, "markerscale": 0, "fontsize": 8.5}
    figure.legend(dots, labels, loc="outside right upper", **options)
    log_axis(axes)
    axes.set_xlim(
        10 ** np.floor(np.log10(seconds.min() / 1.3)), 10 ** np.ceil(np.log10(seconds.max() * 1.3))
    )
    axes.margins(y=0.08)
    axes.set(
        title="Accuracy against time",
        xlabel="Seconds for one fit, without the search",
        ylabel=f"{board.metric.label} on {part}",
    )
    return figure


def _ranked(board: Leaderboard) -> pd.DataFrame:
    return board.table.dropna(subset="rank").head(MOST_RUNS)


def _intervals(board: Leaderboard, value: str, ends: str) -> tuple[Figure, Axes]:
    table = _ranked(board)
    parts = [part for part in board.parts if f"{part}_low" in table]
    figure, (axes,) = panels(height=1.5 + 0.36 * len(table))
    figure.set_figwidth(8.4)
    for number, (part, colour) in enumerate(zip(parts, COLOURS, strict=False)):
        at = np.arange(len(table)) + 0.3 * (number - (len(parts) - 1) / 2)
        axes.hlines(at, table[f"{part}_{ends}low"], table[f"{part}_{ends}high"], colour)
        axes.plot(table[f"{part}_{value}"], at, "o", color=colour, markersize=4, label=part)
    axes.set_yticks(range(len(table)), _names(table))
    axes.set_ylim(len(table) - 0.4, -0.6)
    return figure, axes


def _names(table: pd.DataFrame) -> list[str]:
    return [short(name) for name in table["name"]]


def short(name: str) -> str:
    """A run's name, cut in the middle so that it fits a legend and keeps its id."""
    return name if len(name) <= 44 else f"{name[:31]}…{name[-12:]}"
