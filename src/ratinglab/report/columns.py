"""A comparison's columns and its verdict, in the same words for the terminal and the report."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ratinglab.evaluation.comparison import Leaderboard
from ratinglab.evaluation.metrics import Metric, metrics_of
from ratinglab.evaluation.study import Study


@dataclass(frozen=True)
class Column:
    """A score in a leaderboard's table."""

    name: str  # in the table
    label: str
    form: str = "{:.4f}"


def other_scores(board: Leaderboard, part: str) -> list[Column]:
    """The scores of one hold-out that stand beside the deciding metric, where some run has them."""
    length = board.list_length
    metrics = metrics_of("predictions") + metrics_of("lists", length)
    columns = [Column(f"{part}_{m.name}", m.label) for m in metrics if m.name != board.metric.name]
    if _unknown_share(board, part):
        columns.insert(0, Column(f"{part}_known_rmse", "known RMSE"))
    columns.append(Column(f"{part}_catalogue_share_at_{length}", "catalogue", "{:.1%}"))
    users = f"{part}_list_users"
    if users in board.table and board.table[users].nunique() > 1:  # a slow model lists for fewer
        columns.append(Column(users, "users with lists", "{:,.0f}"))
    return [column for column in columns if column.name in board.table]


def refit_scores(board: Leaderboard) -> list[Column]:
    """The score of the models that were fitted again on `train` and `test`, if any was."""
    name = f"refit_validation_{board.metric.name}"
    return [Column(name, f"refit validation {board.metric.label}")] if name in board.table else []


def below_target(board: Leaderboard) -> list[str]:
    """Whether each run's RMSE on the last hold-out is below the board's target."""
    scores = board.table.reindex(columns=[f"{board.parts[-1]}_rmse"]).iloc[:, 0]
    answers = (scores < board.target).map({True: "yes", False: "no"})
    return list(answers.mask(scores.isna(), ""))


def number(value: Any, form: str = "{:.4f}") -> str:
    """A number as text, or nothing where it is missing."""
    return "" if pd.isna(value) else form.format(value)


def verdict(board: Leaderboard) -> str:
    """Who leads, on which hold-out, by how much, and whether that is more than chance."""
    metric, part = board.metric, board.parts[0]
    ranked = board.table.dropna(subset="rank")
    best, others = ranked.iloc[0], ranked.iloc[1:]
    text = f"{best['name']} has the {_best(metric)} {metric.label} on {part}"
    text += f", {best[f'{part}_{metric.name}']:.4f}"
    if len(others):
        second = others.iloc[0]
        text += f", {abs(second[f'{part}_gap']):.4f} ahead of {second['name']}"
        close = others["name"][(others[f"{part}_gap_low"] <= 0) & (others[f"{part}_gap_high"] >= 0)]
        if len(close):
            text += f". It cannot be told apart from {', '.join(close)}"
        else:
            text += ". Its lead over every other run is clear"
    if share := _unknown_share(board, part):
        text += f". {share:.1%} of the {part} rows have an unknown user or item"
    popular = f"{part}_popular_ndcg_at_{board.list_length}"
    if popular in board.table:
        score = board.table[popular].dropna().iloc[0]
        text += f". The most popular items score NDCG@{board.list_length} {score:.4f}"
    if metric.table == "lists":
        text += f". The ranking rests on the lists of {board.users:,} users"
    return f"{text}."


def study_verdict(study: Study) -> str:
    """Who leads on the mean over the seeds or, with one seed, on the leaderboard."""
    if (table := study.over_seeds) is None:
        return verdict(study.boards[0])
    metric, part, seeds = study.metric, study.parts[0], len(study.seeds)
    best, score = table.iloc[0], f"{part}_{metric.name}"
    spread = f"{best[f'{score}_mean']:.4f} (standard deviation {best[f'{score}_std']:.4f})"
    if len(table) == 1:
        return f"{best['name']} has a mean {metric.label} on {part} of {spread} over {seeds} seeds."
    second = table.iloc[1]
    return (
        f"{best['name']} has the {_best(metric)} mean {metric.label} on {part} over {seeds} seeds, "
        f"{spread}, {abs(second['gap_mean']):.4f} ahead of {second['name']}. "
        f"It comes first with {best['wins']} of the {seeds} seeds."
    )


def _best(metric: Metric) -> str:
    return "highest" if metric.higher_is_better else "lowest"


def _unknown_share(board: Leaderboard, part: str) -> float:
    column = f"{part}_unknown_share"
    return float(board.table[column].max()) if column in board.table else 0.0
