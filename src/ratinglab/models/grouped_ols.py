"""statsmodels' OLS results for rows that come as groups, with a size, a mean and a sum of squares.

Its linear models take no frequency weights, so this overrides their count of observations, which
it does not promise to allow. tests/models/test_linear.py compares every figure with a fit on the
rows themselves, and fails if that stops working.
"""

from typing import Any

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import WLS, RegressionResults

from ratinglab.arrays import Array


class _GroupedResults(RegressionResults):  # type: ignore[misc]
    @property
    def nobs(self) -> float:
        return float(self.model.nobs)


def fit_grouped(design: pd.DataFrame, sizes: Array, means: Array, squares: Array) -> Any:
    """The results of OLS. `design` has a row per group, an intercept and full rank."""
    # Two points, a standard deviation either side of a group's mean and each with half its weight,
    # have the same sums of squares as the group's rows. Only the row count is left to restore.
    deviations = np.sqrt(squares / sizes)
    points = np.column_stack([means - deviations, means + deviations]).ravel()
    twice = np.repeat(np.arange(len(sizes)), 2)
    exog = design.iloc[twice].reset_index(drop=True)
    model = WLS(points, exog, weights=sizes[twice] / 2, hasconst=True)
    model.nobs = float(sizes.sum())
    model.df_resid = model.nobs - design.shape[1]
    found = model.fit()
    return _GroupedResults(model, found.params.to_numpy(), found.normalized_cov_params.to_numpy())
