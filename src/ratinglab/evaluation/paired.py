"""Intervals for RMSEs and for their differences, from resampling users."""

import numpy as np
import pandas as pd

from ratinglab.arrays import Array, sum_by

RESAMPLES = 2000
_MOST_GROUPS = 5000  # more users than this are resampled in random groups, which is as valid


def user_groups(user: Array) -> Array:
    """Each row's unit of resampling, from its user's code."""
    distinct, position = np.unique(user, return_inverse=True)
    return (np.random.default_rng(0).permutation(len(distinct)) % _MOST_GROUPS)[position]


def squares_by_group(groups: Array, errors: Array) -> Array:
    """One run's sum of squared errors per group: all that `paired_intervals` needs of it."""
    return sum_by(groups, int(groups.max()) + 1, np.square(errors))


def paired_intervals(groups: Array, squares: Array, best: int) -> pd.DataFrame:
    """Per run (a row of `squares`): the RMSE and its gap to run `best`, with 95% intervals.

    One user's errors go together, and all runs are scored on the same resamples.
    """
    rows = np.bincount(groups)
    random = np.random.default_rng(0)
    resampled = np.empty((RESAMPLES, len(squares)))
    for draw in resampled:
        weights = np.bincount(random.integers(len(rows), size=len(rows)), minlength=len(rows))
        draw[:] = np.sqrt(squares @ weights / (rows @ weights))
    rmse = np.sqrt(squares.sum(axis=1) / rows.sum())
    low, high = np.quantile(resampled, [0.025, 0.975], axis=0)
    gap_low, gap_high = np.quantile(resampled - resampled[:, [best]], [0.025, 0.975], axis=0)
    columns = {"rmse": rmse, "low": low, "high": high, "gap": rmse - rmse[best]}
    return pd.DataFrame(columns | {"gap_low": gap_low, "gap_high": gap_high})
