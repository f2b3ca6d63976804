"""Intervals for scores and for their differences, from resampling users."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ratinglab.evaluation.metrics import Metric

RESAMPLES = 2000
_MOST_GROUPS = 5000  # more users than this are resampled in random groups, which is as valid
_ENDS = 0.025, 0.975


def paired_intervals(
    metric: Metric, runs: Sequence[pd.DataFrame], best: int | None = None
) -> pd.DataFrame:
    """Each run's `score`, and its `gap` to run `best` (by default the best), with 95% intervals.

    `runs` are `Metric.per_user` tables of the same users. One user's rows go together, and all
    runs are scored on the same resamples.
    """
    group = np.random.default_rng(0).permutation(len(runs[0])) % _MOST_GROUPS
    totals = np.array([np.bincount(group, run["total"]) for run in runs])
    # Over folds, a run that lists for a sample has fewer lists of a user than one that lists all.
    weights = np.array([np.bincount(group, run["weight"]) for run in runs])
    groups = totals.shape[1]
    random = np.random.default_rng(0)
    resampled = np.empty((RESAMPLES, len(runs)))
    for draw in resampled:
        drawn = np.bincount(random.integers(groups, size=groups), minlength=groups)
        draw[:] = metric.finish(totals @ drawn / (weights @ drawn))
    score = metric.finish(totals.sum(axis=1) / weights.sum(axis=1))
    if best is None:
        best = int(np.argmin(metric.loss(score)))
    low, high = np.quantile(resampled, _ENDS, axis=0)
    gap_low, gap_high = np.quantile(resampled - resampled[:, [best]], _ENDS, axis=0)
    columns = {"score": score, "low": low, "high": high, "gap": score - score[best]}
    return pd.DataFrame(columns | {"gap_low": gap_low, "gap_high": gap_high})
