"""Rankings as text and as one self-contained HTML page."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from ratinglab.evaluation.comparison import Ranking
from ratinglab.io.output import write_table
from ratinglab.report import comparison_plots as plots
from ratinglab.report.run_plots import error_by_count
from ratinglab.report.style import COLOURS, save, styled

_PAGE = Path(__file__).with_name("comparison.html")


def as_text(ranking: Ranking) -> str:
    """The ranked table, for a terminal."""
    table, (first, *others) = ranking.table, ranking.parts
    shown = pd.DataFrame({"#": table["rank"], "run": table["name"].map(plots.short)})
    shown[f"{first} RMSE"] = table[f"{first}_rmse"].map("{:.4f}".format)
    shown["gap (95%)"] = [_gap(row, first) for row in table.to_dict("records")]
    for part in others:
        shown[f"{part} RMSE"] = table[f"{part}_rmse"].map("{:.4f}".format)
    for metric in ("mse", "mae"):
        shown[metric.upper()] = table[f"{ranking.parts[-1]}_{metric}"].map("{:.4f}".format)
    shown["fit s"] = table["fit_seconds"].map("{:.2f}".format)
    if ranking.target is not None:
        met = table[f"{ranking.parts[-1]}_rmse"] < ranking.target
        shown[f"below {ranking.target:g}"] = met.map({True: "yes", False: "no"})
    shown["run id"] = table["run_id"]
    width = max(3, shown["run"].str.len().max())
    shown["run"] = shown["run"].str.ljust(width)
    shown = shown.rename(columns={"run": "run".ljust(width)})
    return f"{ranking.data}\n{shown.to_string(index=False)}"


def write(rankings: Sequence[Ranking], folder: Path, failures: Sequence[str] = ()) -> None:
    """Write `report.html`, and beside it each ranking's table and figures."""
    sections = []
    for number, ranking in enumerate(rankings, 1):
        suffix = f"_{number}" if len(rankings) > 1 else ""
        write_table([ranking.table], folder / "tables" / f"comparison{suffix}.csv")
        images = {}
        with styled():
            for name, figure in _figures(ranking).items():
                save(figure, path := folder / "plots" / f"{name}{suffix}.png")
                images[name.replace("_", " ")] = base64.b64encode(path.read_bytes()).decode()
        rows = ranking.table.to_dict("records")
        sections.append({"ranking": ranking, "rows": rows, "images": images})
    template = jinja2.Template(_PAGE.read_text("utf-8"), autoescape=True)
    page = template.render(sections=sections, failures=failures)
    (folder / "report.html").write_text(page, "utf-8")


def _figures(ranking: Ranking) -> dict[str, Any]:
    table, parts = ranking.table, ranking.parts
    leaders = table[["name"]].head(len(COLOURS)).merge(ranking.by_count, on="name")
    figures = {"comparison": plots.scores(table, parts, ranking.target)}
    if len(table) > 1:
        figures["paired_differences"] = plots.gaps(table, parts)
    figures["accuracy_against_time"] = plots.against_time(table, parts[0])
    leaders["name"] = leaders["name"].map(plots.short)
    return figures | {"error_by_activity_and_popularity": error_by_count(leaders, "name")}


def _gap(row: dict[str, Any], part: str) -> str:
    if row["rank"] == 1:
        return "-"
    gap, low, high = (row[f"{part}_{name}"] for name in ("gap", "gap_low", "gap_high"))
    return f"{gap:+.4f} ({low:+.4f}, {high:+.4f})"
