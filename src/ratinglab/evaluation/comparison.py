"""Ranking runs from the predictions and the lists that they stored."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from ratinglab.errors import RatinglabError
from ratinglab.evaluation.breakdown import by_count
from ratinglab.evaluation.metrics import Metric, find_metric, metrics_of
from ratinglab.evaluation.paired import paired_intervals


@dataclass(frozen=True)
class Entry:
    """A finished run."""

    run_id: str
    name: str
    data: str  # the data and the split, in words
    split_digest: str
    list_length: int
    metrics: Mapping[str, float]
    table: Callable[[str, str], pd.DataFrame]  # by kind (as in `Metric.table`) and hold-out
    example_lists: Callable[[], pd.DataFrame]

    @property
    def parts(self) -> tuple[str, ...]:
        """Its hold-outs. The first one decides."""
        return ("cv",) if "cv_rows" in self.metrics else ("test", "validation")

    def has(self, kind: str, part: str | None = None) -> bool:
        """Whether it stored this kind of table for a hold-out, by default the deciding one."""
        part = part or self.parts[0]
        return f"{part}_{'list_users' if kind == 'lists' else 'rmse'}" in self.metrics


@dataclass(frozen=True)
class Leaderboard:
    """Runs that were scored on the very same rows, the best first."""

    data: str
    parts: tuple[str, ...]  # the hold-outs; the first one decides
    metric: Metric
    list_length: int
    table: pd.DataFrame  # runs without the metric come last, and have no rank
    users: int  # behind the deciding scores
    by_count: pd.DataFrame | None  # errors on the deciding hold-out
    example_lists: pd.DataFrame | None  # of the run with the best lists
    target: float | None = None  # an RMSE


def rank(entries: Sequence[Entry], metric: str | None = None) -> list[Leaderboard]:
    """One leaderboard for each data set and split that has runs with the metric.

    By default that is RMSE, or NDCG where a ranking model takes part.
    """
    alike = defaultdict(list)
    for entry in entries:
        alike[entry.split_digest].append(entry)
    boards = []
    for group in alike.values():
        name = metric or ("rmse" if all(entry.has("predictions") for entry in group) else "ndcg")
        if any(entry.has(find_metric(name, 0).table) for entry in group):
            boards.append(_leaderboard(group, name))
    if entries and not boards:
        raise RatinglabError(f"none of these runs has {metric or 'a score'} to compare")
    return boards


def _leaderboard(entries: list[Entry], metric_name: str) -> Leaderboard:
    parts, names = entries[0].parts, _distinct_names(entries)
    length = min((entry.list_length for entry in entries if entry.has("lists")), default=10)
    metric = find_metric(metric_name, length)
    table = pd.DataFrame({"name": names, "run_id": [entry.run_id for entry in entries]})
    best, users, bands = -1, 0, []
    for part in parts:
        per_user = {}
        for row, entry in enumerate(entries):  # one run's rows in memory at a time
            if entry.has(metric.table, part):
                rows = entry.table(metric.table, part)
                if metric.table == "lists":
                    rows = rows[rows["rank"] <= length]
                elif part == parts[0]:
                    bands.append(by_count(rows).assign(name=names[row]))
                per_user[row] = metric.per_user(rows)
        if per_user:
            runs = _common_users(list(per_user.values()))
            order = list(per_user)
            scores = paired_intervals(metric, runs, order.index(best) if best in order else None)
            if part == parts[0]:
                best, users = order[metric.loss(scores["score"]).argmin()], len(runs[0])
            scores = scores.rename(columns={"score": metric.name}).set_axis(order)
            table = table.join(scores.add_prefix(f"{part}_"))
        table = table.join(
            _logged_scores(entries, part, length).drop(columns=table, errors="ignore")
        )
    for phase in ("fit_seconds", "search_seconds"):
        table[phase] = [entry.metrics.get(phase, 0.0) for entry in entries]
    deciding = f"{parts[0]}_{metric.name}"
    table = table.sort_values(deciding, key=metric.loss, kind="stable")
    table.insert(0, "rank", pd.array(np.arange(len(table)) + 1, "Int64"))
    table["rank"] = table["rank"].where(table[deciding].notna())
    return Leaderboard(
        entries[0].data,
        parts,
        metric,
        length,
        table.reset_index(drop=True),
        users,
        pd.concat(bands, ignore_index=True) if bands else None,
        _best_examples(entries, table, f"{parts[0]}_ndcg_at_{length}"),
    )


def _distinct_names(entries: list[Entry]) -> list[str]:
    repeats = Counter(entry.name for entry in entries)
    return [e.name if repeats[e.name] == 1 else f"{e.name} [{e.run_id[:6]}]" for e in entries]


def _common_users(runs: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """The runs on the users that all have scored: a slow model lists for fewer."""
    if all(run.index.equals(runs[0].index) for run in runs):
        return runs
    common = reduce(pd.Index.intersection, (run.index for run in runs))
    return [run.loc[common] for run in runs]


def _logged_scores(entries: list[Entry], part: str, length: int) -> pd.DataFrame:
    """The scores that stand beside the deciding one, as each run logged them."""
    names = [metric.name for metric in metrics_of("predictions") + metrics_of("lists", length)]
    names += [f"popular_ndcg_at_{length}", f"catalogue_share_at_{length}"]
    columns = [f"{part}_{name}" for name in names]
    logged = pd.DataFrame([dict(entry.metrics) for entry in entries])
    return logged[[column for column in columns if column in logged]]


def _best_examples(entries: list[Entry], table: pd.DataFrame, column: str) -> pd.DataFrame | None:
    listed = table.loc[[row for row in table.index if entries[row].has("lists")]]
    if column not in listed or listed[column].isna().all():
        return None
    row = listed[column].idxmax()
    return entries[row].example_lists().assign(run=table["name"][row])
