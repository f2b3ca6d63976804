"""A leaderboard's columns and its verdict, in the same words for the terminal and the report."""

from dataclasses import dataclass

from ratinglab.evaluation.comparison import Leaderboard
from ratinglab.evaluation.metrics import metrics_of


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
    columns.append(Column(f"{part}_catalogue_share_at_{length}", "Catalogue", "{:.1%}"))
    return [column for column in columns if column.name in board.table]


def verdict(board: Leaderboard) -> str:
    """Who leads, on which hold-out, by how much, and whether that is more than chance."""
    metric, part = board.metric, board.parts[0]
    ranked = board.table.dropna(subset="rank")
    best, others = ranked.iloc[0], ranked.iloc[1:]
    end = "highest" if metric.higher_is_better else "lowest"
    text = f"{best['name']} has the {end} {metric.label} on {part}"
    text += f", {best[f'{part}_{metric.name}']:.4f}"
    if len(others):
        second = others.iloc[0]
        text += f", {abs(second[f'{part}_gap']):.4f} ahead of {second['name']}"
        close = others["name"][(others[f"{part}_gap_low"] <= 0) & (others[f"{part}_gap_high"] >= 0)]
        if len(close):
            text += f". It cannot be told apart from {', '.join(close)}"
        else:
            text += ". Its lead over every other run is clear"
    popular = f"{part}_popular_ndcg_at_{board.list_length}"
    if popular in board.table:
        score = board.table[popular].dropna().iloc[0]
        text += f". The most popular items score NDCG@{board.list_length} {score:.4f}"
    if metric.table == "lists":
        text += f". The ranking rests on the lists of {board.users:,} users"
    return f"{text}."
