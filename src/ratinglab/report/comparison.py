"""Comparisons as blocks of a document, with their tables and figures as files."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from ratinglab.evaluation.comparison import Leaderboard, all_rows
from ratinglab.evaluation.study import Study
from ratinglab.io.output import write_table
from ratinglab.report import comparison_plots as plots
from ratinglab.report.columns import (
    below_target,
    number,
    other_scores,
    refit_scores,
    study_verdict,
    verdict,
)
from ratinglab.report.document import Block, Cell, Heading, Paragraph, Picture, Table
from ratinglab.report.output import caption_of
from ratinglab.report.style import save, styled

_READING = (
    "Intervals are 95% intervals from resampling users. A gap is a run's score minus the first "
    "run's, on the same resamples: if its interval holds 0, this data cannot tell the two apart."
)


@dataclass(frozen=True)
class _Files:
    """Writes a section's tables and figures. The suffix sets them apart from other sections'."""

    folder: Path
    suffix: str

    def table(self, name: str, table: pd.DataFrame) -> None:
        write_table([table], self.folder / "tables" / f"{name}{self.suffix}.csv")

    def picture(self, name: str, figure: Figure, caption: str) -> Picture:
        file = f"plots/{name}{self.suffix}.png"
        save(figure, self.folder / file)
        return Picture(caption, file)


def comparison_blocks(studies: Sequence[Study], folder: Path, level: int) -> list[Block]:
    """A section at this level for each study. Tables and figures are written to the folder."""
    boards = [board for study in studies for board in study.boards]
    if boards:
        write_table([all_rows(boards)], folder / "tables" / "comparison.csv")
    blocks: list[Block] = []
    with styled():
        for place, study in enumerate(studies, 1):
            files = _Files(folder, f"_{place}" if len(studies) > 1 else "")
            blocks += [Heading(study.data, level), Paragraph(study_verdict(study))]
            if study.over_seeds is None:
                (board,) = study.boards
                blocks += [_ranking(board), *_sweeps(study, files), *_details(board, files)]
            else:
                blocks += [*_over_seeds(study, study.over_seeds, files), *_sweeps(study, files)]
                blocks += _each_seed(study, files, level + 1)
    return blocks


def example_tables(lists: pd.DataFrame, run: str, *, folded: bool = False) -> list[Block]:
    """For a few users, what they liked last beside what a run recommends."""
    tables: list[Block] = []
    for user, rows in lists.groupby("user", sort=False):
        liked, listed = (
            [Cell(row.title, strong=row.hit) for row in rows[rows["kind"] == kind].itertuples()]
            for kind in ("liked", "recommended")
        )
        left, right = zip(*zip_longest(liked, listed, fillvalue=Cell("")), strict=True)
        caption = (
            f"The list from {run} for user {user}, who was drawn at random. Items in bold were "
            "among the user's relevant held-out rows."
        )
        columns = {"Last liked": list(left), "Recommended": list(right)}
        tables.append(Table(caption, columns, text_columns=2, folded=folded))
    return tables


def _ranking(board: Leaderboard) -> Table:
    table, metric = board.table, board.metric
    columns = {"Run": _names(table)}
    for part in board.scored_parts:
        scores = table[[f"{part}_{name}" for name in (metric.name, "low", "high")]]
        gaps = table[[f"{part}_{name}" for name in ("gap", "gap_low", "gap_high")]]
        columns[f"{part} {metric.label}"] = _intervals(scores, "{:.4f}", strong=True)
        columns[f"{part} gap"] = [Cell(""), *_intervals(gaps[1:], "{:+.4f}")]
    for column in refit_scores(board):
        columns[column.label] = _numbers(table[column.name])
    if board.target is not None:
        header = f"{board.parts[-1]} RMSE below {board.target:g}"
        columns[header] = list(map(Cell, below_target(board)))
    columns["fit seconds"] = _numbers(table["fit_seconds"], "{:.2f}")
    if (searched := table["search_seconds"]).any():
        columns["search seconds"] = _numbers(searched.where(searched > 0), "{:.1f}")
    return Table(f"The runs, ranked by {metric.label} on {board.parts[0]}. {_READING}", columns)


def _other_scores(board: Leaderboard) -> list[Block]:
    tables: list[Block] = []
    for part in board.parts:
        columns = {"Run": _names(board.table)}
        for column in other_scores(board, part):
            columns[column.label] = _numbers(board.table[column.name], column.form)
        caption = f"The other scores on {part}."
        if "known RMSE" in columns:
            caption += " Known RMSE is that of the rows whose user and item are both known."
        if "catalogue" in columns:
            caption += " Catalogue is the share of all items that are in some list."
        tables.append(Table(caption, columns, folded=part != board.parts[0]))
    ids = {"Run": _names(board.table), "Id": list(map(Cell, board.table["run_id"]))}
    return [*tables, Table("The runs' ids.", ids, text_columns=2, folded=True)]


def _details(board: Leaderboard, files: _Files) -> list[Block]:
    draw = {"comparison": plots.scores}
    if board.table["rank"].count() > 1:
        draw["paired_differences"] = plots.gaps
    draw["accuracy_against_time"] = plots.against_time
    if board.by_count is not None:
        draw["error_by_activity_and_popularity"] = plots.leaders_by_count
    blocks = _other_scores(board)
    blocks += [files.picture(name, plot(board), caption_of(plot)) for name, plot in draw.items()]
    if (lists := board.example_lists) is not None and len(lists):
        blocks += example_tables(lists, lists["run"].iloc[0])
    return blocks


def _over_seeds(study: Study, table: pd.DataFrame, files: _Files) -> list[Block]:
    files.table("seeds", table)
    columns = {"Run": _names(table)}
    for part in study.parts:
        score = f"{part}_{study.metric.name}"
        columns[f"{part} {study.metric.label}"] = _spreads(table, score, "{:.4f}", strong=True)
    columns[f"{study.parts[0]} gap"] = [Cell(""), *_spreads(table[1:], "gap", "{:+.4f}")]
    columns["wins"] = _numbers(table["wins"], "{}")
    columns["fit seconds"] = _numbers(table["fit_seconds"], "{:.2f}")
    caption = (
        f"Means and standard deviations over {len(study.seeds)} seeds. A seed decides the "
        "split too, where that is random. A gap is the difference from the first, seed by seed."
    )
    picture = files.picture("seeds", plots.over_seeds(study, table), caption_of(plots.over_seeds))
    return [Table(caption, columns), picture]


def _each_seed(study: Study, files: _Files, level: int) -> list[Block]:
    """The leaderboards behind the means. One with further runs has its figures too."""
    blocks: list[Block] = []
    for place, board in enumerate(study.boards, 1):
        blocks += [Heading(board.data, level), Paragraph(verdict(board)), _ranking(board)]
        if board in study.boards_to_show:
            blocks += _details(board, _Files(files.folder, f"{files.suffix}_split_{place}"))
        else:
            blocks += _other_scores(board)
    return blocks


def _sweeps(study: Study, files: _Files) -> list[Block]:
    blocks: list[Block] = []
    for key, table in study.sweeps().items():
        files.table(f"sweep_{key}", table)
        caption = f"{study.metric.label} on {study.parts[0]} against {key}."
        if study.over_seeds is not None:
            caption += " Points are means over the seeds, and bars one standard deviation."
        blocks.append(files.picture(f"sweep_{key}", plots.sweep(study, key, table), caption))
    return blocks


def _names(table: pd.DataFrame) -> list[Cell]:
    pairs = zip(table["rank"], table["name"], strict=True)
    return [Cell(number(rank, "{}. ") + name) for rank, name in pairs]


def _numbers(values: pd.Series, form: str = "{:.4f}") -> list[Cell]:
    return [Cell(number(value, form)) for value in values]


def _intervals(table: pd.DataFrame, form: str, *, strong: bool = False) -> list[Cell]:
    """Cells from three columns: the value, and the ends of its interval."""
    rows = table.map(number, form=form).itertuples(index=False)
    return [Cell(value, f"{low} to {high}" if value else "", strong) for value, low, high in rows]


def _spreads(table: pd.DataFrame, name: str, form: str, *, strong: bool = False) -> list[Cell]:
    pairs = zip(table[f"{name}_mean"], table[f"{name}_std"], strict=True)
    return [Cell(number(mean, form), number(std, "sd {:.4f}"), strong) for mean, std in pairs]
