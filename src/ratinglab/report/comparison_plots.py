"""The figures of a comparison. Their docstrings are their captions. Each fits a phone's width."""

import textwrap
from collections.abc import Mapping
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ratinglab.evaluation.comparison import Leaderboard, as_numbers
from ratinglab.evaluation.metrics import Metric
from ratinglab.evaluation.study import Study
from ratinglab.report.run_plots import error_by_count
from ratinglab.report.style import BLUE, COLOURS, GREY, RED, log_axis, panels

_MAX_RUNS = 30  # in a figure; the table has them all
_NAME_WIDTH = 24  # letters in a line of a run's name beside an axis
_LOG_RATIO = 8  # a key whose values span this ratio gets a logarithmic axis
_MARKERS = "osD^v"


def scores(board: Leaderboard) -> Figure:
    """Each run's score, with its 95% interval."""
    figure, axes = _board_intervals(board, board.metric.name, "")
    if board.target is not None and board.metric.name == "rmse":
        axes.axvline(board.target, color=RED, linestyle="--", label=f"Target {board.target:g}")
    axes.set(title=f"{board.metric.label}, with 95% intervals", xlabel=_axis_label(board.metric))
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def gaps(board: Leaderboard) -> Figure:
    """Each run's difference from the first, on the same resamples, with its 95% interval."""
    figure, axes = _board_intervals(board, "gap", "gap_")
    axes.axvline(0, color=GREY, linewidth=1)
    axes.set(title="Paired difference from the best", xlabel=f"Difference in {board.metric.label}")
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def over_seeds(study: Study, table: pd.DataFrame) -> Figure:
    """Each run's mean over the seeds, with one standard deviation to each side."""
    table, ranges = table.head(_MAX_RUNS), {}
    for part in study.parts:
        mean, std = (table[f"{part}_{study.metric.name}_{name}"] for name in ("mean", "std"))
        ranges[part] = mean, mean - std, mean + std
    figure, axes = _intervals(table["name"], ranges)
    axes.set(title=f"Mean over {len(study.seeds)} seeds", xlabel=_axis_label(study.metric))
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def sweep(study: Study, key: str, table: pd.DataFrame) -> Figure:
    """The score against a key's values, with a line for each series."""
    series = table["series"].unique()[:_MAX_RUNS]
    figure, (axes,) = panels(height=3.6 + 0.22 * len(series))
    values = as_numbers(table["value"])
    numeric = pd.api.types.is_numeric_dtype(values)
    table = table.assign(x=values if numeric else pd.factorize(values)[0]).sort_values("x")
    for name, marker in zip(series, cycle(_MARKERS)):
        rows = table[table["series"] == name]
        (line,) = axes.plot(rows["x"], rows["score"], marker, linestyle="-" if numeric else "")
        low, high = rows["score"] - rows["std"], rows["score"] + rows["std"]
        axes.vlines(rows["x"], low, high, line.get_color(), alpha=0.45)
    if numeric and 0 < _LOG_RATIO * values.min() <= values.max():
        log_axis(axes)
    ticks = table.drop_duplicates("x")
    if len(ticks) <= 12 or not numeric:
        labels = [f"{x:g}" for x in ticks["x"]] if numeric else map(_wrapped, ticks["value"])
        axes.set_xticks(ticks["x"], list(labels))
        axes.minorticks_off()
    axes.margins(x=0.05 if numeric else 0.25)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.set(title=f"{study.metric.label} on {study.parts[0]} against {key}", xlabel=key)
    axes.set(ylabel=_axis_label(study.metric))
    figure.legend(axes.lines, list(map(short, series)), loc="outside lower center")
    return figure


def against_time(board: Leaderboard) -> Figure:
    """Each run's score against the time of one fit. A point's number is the run's rank."""
    table, part = _ranked(board), board.parts[0]
    score = table[f"{part}_{board.metric.name}"]
    figure, (axes,) = panels(height=3.8 + 0.11 * len(table))
    seconds = table["fit_seconds"].clip(lower=0.001)
    dots = [
        axes.plot(x, y, marker="o", color=BLUE, markersize=14, linestyle="", alpha=0.85)[0]
        for x, y in zip(seconds, score, strict=True)
    ]
    for rank, x, y in zip(table["rank"], seconds, score, strict=True):
        axes.text(x, y, rank, color="white", fontsize=8.5, ha="center", va="center_baseline")
    names = table["name"].map(short)
    labels = [f"{rank}  {name}" for rank, name in zip(table["rank"], names, strict=True)]
    options = {"handlelength": 0, "markerscale": 0, "fontsize": 8.5, "columnspacing": 0.5}
    figure.legend(dots, labels, loc="outside lower center", ncols=2, **options)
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


def leaders_by_count(board: Leaderboard) -> Figure:
    """The first runs' RMSE, by how many training ratings the user, and the item, have."""
    leaders = board.table[["name"]].head(len(COLOURS)).merge(board.by_count, on="name")
    return error_by_count(leaders.assign(name=leaders["name"].map(short)), "name")


def short(name: str) -> str:
    """A run's name, cut in the middle so that it fits a legend and keeps its end."""
    return name if len(name) <= 44 else f"{name[:19]}…{name[-24:]}"


def _ranked(board: Leaderboard) -> pd.DataFrame:
    return board.table.dropna(subset="rank").head(_MAX_RUNS)


def _board_intervals(board: Leaderboard, value: str, ends: str) -> tuple[Figure, Axes]:
    table, names = _ranked(board), (value, f"{ends}low", f"{ends}high")
    ranges = {part: tuple(table[f"{part}_{n}"] for n in names) for part in board.scored_parts}
    return _intervals(table["name"], ranges)


def _intervals(
    names: pd.Series, ranges: Mapping[str, tuple[pd.Series, ...]]
) -> tuple[Figure, Axes]:
    """A row per name, with each hold-out's value, low end and high end."""
    figure, (axes,) = panels(height=1.5 + 0.38 * len(names))
    for number, (part, (value, low, high)) in enumerate(ranges.items()):
        at = np.arange(len(names)) + 0.3 * (number - (len(ranges) - 1) / 2)
        axes.hlines(at, low, high, COLOURS[number])
        axes.plot(value, at, "o", color=COLOURS[number], markersize=4, label=part)
    axes.set_yticks(range(len(names)), names.map(_wrapped))
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.locator_params("x", nbins=6)
    return figure, axes


def _wrapped(name: str) -> str:
    return textwrap.fill(short(name), _NAME_WIDTH)


def _axis_label(metric: Metric) -> str:
    return f"{metric.label} ({'higher' if metric.higher_is_better else 'lower'} is better)"
