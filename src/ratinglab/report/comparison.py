"""Leaderboards as text and as one self-contained HTML page."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from ratinglab.evaluation.comparison import Leaderboard
from ratinglab.io.output import write_table
from ratinglab.report import comparison_plots as plots
from ratinglab.report.columns import other_scores, verdict
from ratinglab.report.run_plots import error_by_count
from ratinglab.report.style import COLOURS, save, styled

_PAGE = Path(__file__).with_name("comparison.html")


def format_leaderboard(board: Leaderboard) -> str:
    """The ranked table and its verdict, for a terminal."""
    table, metric, (first, *later) = board.table, board.metric, board.parts

    def cells(column: str, form: str = "{:.4f}") -> list[str]:
        return [_cell(value, form) for value in table[column]]

    names = table["name"].map(plots.short)
    width = max(3, names.str.len().max())
    shown = {"#": cells("rank", "{}"), "run".ljust(width): names.str.ljust(width)}
    shown[f"{first} {metric.label}"] = cells(f"{first}_{metric.name}")
    shown["gap (95%)"] = [_gap(row, first) for row in table.to_dict("records")]
    for part in later:
        if f"{part}_{metric.name}" in table:
            shown[f"{part} {metric.label}"] = cells(f"{part}_{metric.name}")
    for column in other_scores(board, first):
        if column.label.startswith(("RMSE", "MAE", "NDCG")):  # the report has the rest
            shown[f"{first} {column.label}"] = cells(column.name)
    shown["fit s"] = cells("fit_seconds", "{:.2f}")
    if board.target is not None:
        shown[f"below {board.target:g}"] = _below_target(board)
    shown["run id"] = table["run_id"]
    return f"{board.data}\n{pd.DataFrame(shown).to_string(index=False)}\n{verdict(board)}"


def write(boards: Sequence[Leaderboard], folder: Path, failures: Sequence[str] = ()) -> None:
    """Write `report.html`, and beside it each leaderboard's table and figures."""
    sections = []
    for number, board in enumerate(boards, 1):
        suffix = f"_{number}" if len(boards) > 1 else ""
        write_table([board.table], folder / "tables" / f"comparison{suffix}.csv")
        images = {}
        with styled():
            for name, figure in _figures(board).items():
                save(figure, path := folder / "plots" / f"{name}{suffix}.png")
                images[name.replace("_", " ")] = base64.b64encode(path.read_bytes()).decode()
        sections.append(
            {
                "board": board,
                "verdict": verdict(board),
                "rows": board.table.to_dict("records"),
                "columns": {
                    part: other_scores(board, part)
                    for part in board.parts
                    if f"{part}_{board.metric.name}" in board.table
                },
                "below_target": _below_target(board),
                "examples": _examples(board.example_lists),
                "images": images,
            }
        )
    template = jinja2.Template(_PAGE.read_text("utf-8"), autoescape=True)
    page = template.render(sections=sections, failures=failures, cell=_cell, known=pd.notna)
    (folder / "report.html").write_text(page, "utf-8")


def _figures(board: Leaderboard) -> dict[str, Figure]:
    figures = {"comparison": plots.scores(board)}
    if board.table["rank"].count() > 1:
        figures["paired_differences"] = plots.gaps(board)
    figures["accuracy_against_time"] = plots.against_time(board)
    if board.by_count is not None:
        leaders = board.table[["name"]].head(len(COLOURS)).merge(board.by_count, on="name")
        leaders["name"] = leaders["name"].map(plots.short)
        figures["error_by_activity_and_popularity"] = error_by_count(leaders, "name")
    return figures


def _examples(lists: pd.DataFrame | None) -> list[dict[str, Any]]:
    if lists is None:
        return []
    return [
        {"user": user, "run": rows["run"].iloc[0]}
        | {kind: rows[rows["kind"] == kind].to_dict("records") for kind in ("liked", "recommended")}
        for user, rows in lists.groupby("user", sort=False)
    ]


def _below_target(board: Leaderboard) -> list[str]:
    if board.target is None:
        return []
    scores = board.table.reindex(columns=[f"{board.parts[-1]}_rmse"]).iloc[:, 0]
    return ["" if pd.isna(rmse) else "yes" if rmse < board.target else "no" for rmse in scores]


def _cell(value: Any, form: str = "{:.4f}") -> str:
    return "" if pd.isna(value) else form.format(value)


def _gap(row: dict[str, Any], part: str) -> str:
    if pd.isna(row["rank"]) or row["rank"] == 1:
        return "-"
    gap, low, high = (row[f"{part}_{name}"] for name in ("gap", "gap_low", "gap_high"))
    return f"{gap:+.4f} ({low:+.4f}, {high:+.4f})"
