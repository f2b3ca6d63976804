"""Ranking runs from the predictions and the lists that they stored."""

import re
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
    model: str
    keys: Mapping[str, str]  # the values used, but for those that say which data
    series: str  # its name without the keys that took a list
    swept: tuple[str, ...]  # those keys, but for `seed`
    data: str
    split: str  # in words, with the seed
    data_digest: str
    split_digest: str
    metrics: Mapping[str, float]
    table: Callable[[str, str], pd.DataFrame]  # by kind (as in `Metric.table`) and hold-out
    example_lists: Callable[[], pd.DataFrame]

    @property
    def seed(self) -> int:
        """Of its split, search and fit."""
        return int(self.keys["seed"])

    @property
    def list_length(self) -> int:
        """Of the lists that it scored."""
        return int(self.keys.get("list_length", 10))

    @property
    def protocol(self) -> str:
        """The data and the split in words, without the seed."""
        return f"{self.data}, " + re.sub(r", seed=\d+$", "", self.split)

    @property
    def parts(self) -> tuple[str, ...]:
        """Its hold-outs. The first one decides."""
        return ("cv",) if "cv_rows" in self.metrics else ("test", "validation")

    def has(self, kind: str, part: str | None = None) -> bool:
        """Whether it stored this kind of table for a hold-out, by default the deciding one."""
        part = part or self.parts[0]
        return f"{part}_{'list_users' if kind == 'lists' else 'rmse'}" in self.metrics


@dataclass(frozen=True, eq=False)
class Leaderboard:
    """Runs that were scored on the very same rows, the best first."""

    entries: list[Entry]  # in the order in which they were given
    parts: tuple[str, ...]  # the hold-outs; the first one decides
    metric: Metric
    list_length: int
    table: pd.DataFrame  # runs without the metric come last, and have no rank
    users: int  # behind the deciding scores
    by_count: pd.DataFrame | None  # errors on the deciding hold-out
    example_lists: pd.DataFrame | None  # of the run with the best lists
    target: float | None = None  # an RMSE

    @property
    def data(self) -> str:
        """The data and the split, in words."""
        seeds = dict.fromkeys(str(entry.seed) for entry in self.entries)
        return f"{self.entries[0].protocol}, seed={','.join(seeds)}"

    @property
    def scored_parts(self) -> list[str]:
        """The hold-outs on which some run has the metric."""
        return [part for part in self.parts if f"{part}_low" in self.table]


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


def all_rows(boards: Sequence[Leaderboard]) -> pd.DataFrame:
    """The leaderboards as one table, with each run's `data`, `model` and keys as `params.KEY`."""
    table = pd.concat([board.table.assign(data=board.data) for board in boards], ignore_index=True)
    entries = {entry.run_id: entry for board in boards for entry in board.entries}
    table["model"] = [entries[run_id].model for run_id in table["run_id"]]
    keys = pd.DataFrame([entries[run_id].keys for run_id in table["run_id"]])
    return table.join(keys.apply(as_numbers).add_prefix("params."))


def as_numbers(values: pd.Series) -> pd.Series:
    """A key's values as numbers if they all are, and otherwise as they are."""
    numbers = pd.to_numeric(values, errors="coerce")
    return numbers if numbers.count() == values.count() else values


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
            runs = _on_same_users(list(per_user.values()))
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
        entries,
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


def _on_same_users(runs: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """The runs on the same users: those of the smallest sample, as a slow model lists for fewer.

    Runs with other seeds draw other samples, which may share nobody. Then each keeps its own.
    """
    if all(run.index.equals(runs[0].index) for run in runs):
        return runs
    common = reduce(pd.Index.intersection, (run.index for run in runs))
    if len(common) == min(map(len, runs)):
        return [run.loc[common] for run in runs]
    everyone = reduce(pd.Index.union, (run.index for run in runs))
    return [run.reindex(everyone, fill_value=0.0) for run in runs]


def _logged_scores(entries: list[Entry], part: str, length: int) -> pd.DataFrame:
    """The scores that stand beside the deciding one, as each run logged them."""
    names = [metric.name for metric in metrics_of("predictions") + metrics_of("lists", length)]
    names += [f"popular_ndcg_at_{length}", f"catalogue_share_at_{length}"]
    columns = [f"{part}_{name}" for name in (*names, "unknown_share", "known_rmse", "list_users")]
    columns += [f"refit_{part}_{name}" for name in names]
    logged = pd.DataFrame([dict(entry.metrics) for entry in entries])
    return logged[[column for column in columns if column in logged]]


def _best_examples(entries: list[Entry], table: pd.DataFrame, column: str) -> pd.DataFrame | None:
    listed = table.loc[[row for row in table.index if entries[row].has("lists")]]
    if column not in listed or listed[column].isna().all():
        return None
    row = listed[column].idxmax()
    return entries[row].example_lists().assign(run=table["name"][row])
