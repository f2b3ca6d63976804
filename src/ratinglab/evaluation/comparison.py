"""Ranking runs from the predictions that they stored."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ratinglab.evaluation.breakdown import by_count
from ratinglab.evaluation.paired import paired_intervals, squares_by_group, user_groups


@dataclass(frozen=True)
class Entry:
    """A finished run."""

    run_id: str
    name: str
    data: str  # the data and the split, in words
    split_digest: str
    metrics: Mapping[str, float]
    predictions: Callable[[str], pd.DataFrame]  # by hold-out


@dataclass(frozen=True)
class Ranking:
    """Runs that were scored on the very same rows, the best first."""

    data: str
    parts: tuple[str, ...]  # the hold-outs; the first one decides
    table: pd.DataFrame
    by_count: pd.DataFrame  # on the deciding hold-out
    target: float | None = None


def rank(entries: Sequence[Entry]) -> list[Ranking]:
    """One ranking for each data set and split."""
    alike = defaultdict(list)
    for entry in entries:
        alike[entry.split_digest].append(entry)
    return [_rank(group) for group in alike.values()]


def _rank(entries: list[Entry]) -> Ranking:
    parts = ("cv",) if "cv_rmse" in entries[0].metrics else ("test", "validation")
    repeats = Counter(entry.name for entry in entries)
    names = [e.name if repeats[e.name] == 1 else f"{e.name} [{e.run_id[:6]}]" for e in entries]
    table = pd.DataFrame({"name": names, "run_id": [entry.run_id for entry in entries]})
    bands, best = [], 0
    for part in parts:
        groups, squares = None, []
        for name, entry in zip(names, entries, strict=True):  # one run in memory at a time
            rows = entry.predictions(part)
            groups = user_groups(pd.factorize(rows["user"])[0]) if groups is None else groups
            errors = rows["prediction"].to_numpy() - rows["rating"].to_numpy()
            squares.append(squares_by_group(groups, errors))
            if part == parts[0]:
                bands.append(by_count(rows).assign(name=name))
        assert groups is not None
        if part == parts[0]:
            best = int(np.argmin(np.sum(squares, axis=1)))
        scores = paired_intervals(groups, np.array(squares), best)
        scores["mse"] = scores["rmse"] ** 2
        scores["mae"] = [entry.metrics[f"{part}_mae"] for entry in entries]
        table = table.join(scores.add_prefix(f"{part}_"))
    for phase in ("fit_seconds", "search_seconds"):
        table[phase] = [entry.metrics.get(phase, 0.0) for entry in entries]
    table = table.sort_values(f"{parts[0]}_rmse", kind="stable", ignore_index=True)
    table.insert(0, "rank", np.arange(len(table)) + 1)
    return Ranking(entries[0].data, parts, table, pd.concat(bands, ignore_index=True))
