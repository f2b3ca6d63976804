"""Comparisons as text, for a terminal."""

from typing import Any

import pandas as pd

from ratinglab.evaluation.comparison import Leaderboard
from ratinglab.evaluation.study import Study
from ratinglab.report.columns import (
    below_target,
    number,
    other_scores,
    refit_scores,
    study_verdict,
    verdict,
)
from ratinglab.report.comparison_plots import short

_SHOWN = ("RMSE", "known RMSE", "MAE", "NDCG")  # the report has the other scores


def format_study(study: Study) -> str:
    """Its leaderboards, and the means over its seeds."""
    parts = [_leaderboard(board) for board in study.boards_to_show]
    if study.over_seeds is not None:
        parts.append(_over_seeds(study, study.over_seeds))
    return "\n\n".join(parts)


def _leaderboard(board: Leaderboard) -> str:
    table, metric, (first, *later) = board.table, board.metric, board.scored_parts
    shown = _ranks_and_names(table)
    shown[f"{first} {metric.label}"] = table[f"{first}_{metric.name}"].map(number)
    shown["gap (95%)"] = [_gap(row, first) for row in table.to_dict("records")]
    for part in later:
        shown[f"{part} {metric.label}"] = table[f"{part}_{metric.name}"].map(number)
    for column in refit_scores(board):
        shown[column.label] = table[column.name].map(number)
    for column in other_scores(board, first):
        if column.label.startswith(_SHOWN):
            shown[f"{first} {column.label}"] = table[column.name].map(number)
    shown["fit s"] = table["fit_seconds"].map("{:.2f}".format)
    if board.target is not None:
        shown[f"below {board.target:g}"] = below_target(board)
    shown["run id"] = table["run_id"]
    return f"{board.data}\n{shown.to_string(index=False)}\n{verdict(board)}"


def _over_seeds(study: Study, table: pd.DataFrame) -> str:
    shown = _ranks_and_names(table)
    for part in study.parts:
        score = f"{part}_{study.metric.name}"
        spreads = zip(table[f"{score}_mean"], table[f"{score}_std"], strict=True)
        shown[f"{part} {study.metric.label} (sd)"] = [f"{m:.4f} ({sd:.4f})" for m, sd in spreads]
    gaps = zip(table["gap_mean"][1:], table["gap_std"][1:], strict=True)
    shown[f"{study.parts[0]} gap (sd)"] = ["-", *(f"{m:+.4f} ({sd:.4f})" for m, sd in gaps)]
    shown["wins"] = table["wins"]
    shown["fit s"] = table["fit_seconds"].map("{:.2f}".format)
    return f"{study.data}\n{shown.to_string(index=False)}\n{study_verdict(study)}"


def _ranks_and_names(table: pd.DataFrame) -> pd.DataFrame:
    names = table["name"].map(short)
    width = max(3, names.str.len().max())
    ranks = [number(rank, "{}") for rank in table["rank"]]
    return pd.DataFrame({"#": ranks, "run".ljust(width): names.str.ljust(width)})


def _gap(row: dict[str, Any], part: str) -> str:
    if pd.isna(row["rank"]) or row["rank"] == 1:
        return "-"
    gap, low, high = (row[f"{part}_{name}"] for name in ("gap", "gap_low", "gap_high"))
    return f"{gap:+.4f} ({low:+.4f}, {high:+.4f})"
