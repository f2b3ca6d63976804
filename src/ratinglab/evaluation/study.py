"""Leaderboards taken together: the mean over seeds, and the score against a key."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ratinglab.evaluation.comparison import Leaderboard
from ratinglab.evaluation.metrics import Metric


@dataclass(frozen=True)
class Study:
    """One leaderboard, or several whose splits differ only in their seed."""

    boards: list[Leaderboard]

    @property
    def metric(self) -> Metric:
        """What the runs are ranked by."""
        return self.boards[0].metric

    @property
    def parts(self) -> list[str]:
        """The hold-outs that have that score. The first one decides."""
        return self.boards[0].scored_parts

    @property
    def seeds(self) -> list[int]:
        """One leaderboard holds several where the seed does not decide the split."""
        return list(dict.fromkeys(entry.seed for board in self.boards for entry in board.entries))

    @property
    def data(self) -> str:
        """The data, the split and the seeds, in words."""
        return f"{self.boards[0].entries[0].protocol}, seed={','.join(map(str, self.seeds))}"

    @cached_property
    def over_seeds(self) -> pd.DataFrame | None:
        """A row for each setting that ran with every seed, the best mean first.

        None with one seed, or where no setting did.
        """
        runs, deciding = self._repeated_runs, f"{self.parts[0]}_{self.metric.name}"
        if len(self.seeds) == 1 or runs.empty:
            return None
        by_seed = runs.pivot(index="seed", columns="setting", values=deciding)
        means = by_seed.mean().sort_values(key=self.metric.loss, kind="stable")
        table = pd.DataFrame({"rank": range(1, len(means) + 1)}, means.index)
        for part in self.parts:
            scores = runs.groupby("setting")[f"{part}_{self.metric.name}"]
            table[f"{part}_{self.metric.name}_mean"] = scores.mean()
            table[f"{part}_{self.metric.name}_std"] = scores.std()
        gaps = by_seed.sub(by_seed[means.index[0]], axis=0)  # paired: a seed's split is shared
        table["gap_mean"], table["gap_std"] = gaps.mean(), gaps.std()
        table["wins"] = (self.metric.loss(by_seed).rank(axis=1, method="min") == 1).sum()
        table["fit_seconds"] = runs.groupby("setting")["fit_seconds"].mean()
        return table.reset_index(names="name")

    @property
    def boards_to_show(self) -> list[Leaderboard]:
        """Those that hold runs which the table over seeds leaves out."""
        if self.over_seeds is None:
            return self.boards
        summarised = self._repeated_runs["run_id"]
        return [board for board in self.boards if not board.table["run_id"].isin(summarised).all()]

    def sweeps(self) -> dict[str, pd.DataFrame]:
        """For each key that took a list: a row per `series` and `value`.

        The `score` is the deciding one. Over several seeds it is their mean, and has a `std`.
        """
        runs = self._runs if self.over_seeds is None else self._repeated_runs
        scores, points = runs[f"{self.parts[0]}_{self.metric.name}"], defaultdict(list)
        for entry, score in zip(runs["entry"], scores, strict=True):
            for key in entry.swept:
                others = [f"{name}={entry.keys[name]}" for name in entry.swept if name != key]
                points[key].append((" ".join([entry.series, *others]), entry.keys[key], score))
        return {
            key: pd.DataFrame(rows, columns=["series", "value", "score"])
            .groupby(["series", "value"], sort=False, as_index=False)
            .agg(score=("score", "mean"), std=("score", "std"))
            for key, rows in points.items()
        }

    @cached_property
    def _runs(self) -> pd.DataFrame:
        """The ranked runs as they ran. A `setting` is a name without its seed."""
        tables = []
        for board in self.boards:
            table = board.table.set_index("run_id").loc[[entry.run_id for entry in board.entries]]
            tables.append(table.assign(entry=board.entries).dropna(subset="rank"))
        runs = pd.concat(tables).reset_index()
        runs["seed"] = [entry.seed for entry in runs["entry"]]
        runs["setting"] = runs["name"].str.replace(r" seed=\d+\b", "", regex=True)
        return runs

    @cached_property
    def _repeated_runs(self) -> pd.DataFrame:
        """Those of the settings that have one run with each seed."""
        runs = self._runs.drop_duplicates(["setting", "seed"], keep=False)
        return runs[runs.groupby("setting")["seed"].transform("size") == len(self.seeds)]


def studies(boards: Sequence[Leaderboard]) -> list[Study]:
    """The leaderboards, with those together that repeat some setting under other seeds."""
    alike = defaultdict(list)
    for board in boards:
        entry = board.entries[0]
        alike[entry.data_digest, entry.protocol, board.metric.name].append(board)
    found = []
    for group in alike.values():
        together = Study(group)
        if together.over_seeds is None:
            found += [Study([board]) for board in group]
        else:
            found.append(together)
    return found
