"""Least squares on rows that fall into a few cells, without a design row per rating."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ratinglab.arrays import CHUNK, Array, chunks, sum_by
from ratinglab.data.ratings import Ratings
from ratinglab.errors import RatinglabError
from ratinglab.models.base import FitLog

INTERCEPT = "Intercept"


@dataclass(frozen=True, eq=False)
class Cells:
    """Ratings in one cell share a row of the design. Those in cell `count` are left out."""

    train: Ratings
    cell: Array  # of each rating
    count: int
    sizes: Array
    means: Array

    @classmethod
    def of(cls, train: Ratings, cell: Array, count: int) -> "Cells":
        """Count and average each cell's ratings."""
        sizes, sums = sum_by(cell, count + 1), sum_by(cell, count + 1, train.rating)
        return cls(train, cell, count, sizes[:-1], (sums / np.maximum(sizes, 1))[:-1])

    @property
    def mean(self) -> float:
        """The mean of the ratings that are not left out."""
        return float(np.average(self.means, weights=self.sizes))


def regress(cells: Cells, terms: pd.DataFrame, log: FitLog, reference: str = "") -> pd.Series:
    """The coefficients of an intercept and of `terms`, which has a row per cell.

    Logs what OLS on the ratings themselves would report. The `reference` term is dropped, and
    so, as in R, is a term that earlier ones determine. Both have the coefficient 0.
    """
    design = terms.astype(np.float64)
    design.insert(0, INTERCEPT, 1.0)
    asked = design.columns
    design = design.loc[:, asked != reference]
    design = design.loc[:, _independent(design.to_numpy()[cells.sizes > 0])]
    if cells.sizes.sum() <= design.shape[1]:
        raise RatinglabError(
            f"{cells.train.name}: too few ratings ({cells.sizes.sum()}) "
            f"for {design.shape[1]} coefficients"
        )
    # The warnings are of diagnostics that the summary leaves out; BLAS threads only spin here.
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1, "blas"):
        result = _least_squares(cells, design)
        table = _coefficients(result, cells, design)
        if reference:
            table["reference"] = reference
        summary = _summary(result, table)
        metrics = {
            "r2": result.rsquared,
            "adjusted_r2": result.rsquared_adj,
            "f_statistic": result.fvalue,
            "f_p_value": result.f_pvalue,
            "residual_sd": np.sqrt(result.scale),
            "residual_df": result.df_resid,
        }
    log.metrics |= {name: float(value) for name, value in metrics.items() if np.isfinite(value)}
    log.metrics["rows_left_out"] = len(cells.train) - int(cells.sizes.sum())
    log.tables["coefficients"] = table
    log.texts["summary"] = summary
    if dropped := list(asked.difference([*design.columns, reference])):
        log.texts["summary"] += f"\nConstant, or determined by other terms: {', '.join(dropped)}\n"
    return pd.Series(result.params, design.columns).reindex(asked, fill_value=0.0)


def _independent(design: Array) -> Array:
    """Whether each column adds to those before it, by Gaussian elimination."""
    gram = design.T @ design
    kept, floor = np.zeros(len(gram), bool), 1e-9 * gram.diagonal()
    for n in range(len(gram)):
        if gram[n, n] > floor[n]:
            kept[n] = True
            gram[n:, n:] -= np.outer(gram[n:, n], gram[n, n:] / gram[n, n])
    return kept


def _least_squares(cells: Cells, design: pd.DataFrame) -> Any:
    from ratinglab.models.grouped_ols import fit_grouped

    squares, means = np.zeros(cells.count + 1), np.append(cells.means, 0)
    for rows in chunks(len(cells.cell)):
        cell = cells.cell[rows]
        squares += sum_by(cell, len(means), np.square(cells.train.rating[rows] - means.take(cell)))
    used = np.flatnonzero(cells.sizes)
    return fit_grouped(design.iloc[used], cells.sizes[used], means[used], squares[used])


def _summary(result: Any, table: pd.DataFrame) -> str:
    # Its figures are those of OLS on the ratings. The full form would test the stand-in points.
    plain = str(result.summary(yname="rating", slim=True)).replace("WLS", "OLS", 2)
    clustered = table.set_index("term").filter(regex="estimate|clustered").rename_axis(None)
    clustered.columns = clustered.columns.str.removeprefix("clustered_")
    against = f"Reference level: {table['reference'][0]}\n" if "reference" in table else ""
    return (
        f"{plain}\n\n{against}Residual standard error: {np.sqrt(result.scale):.4g} on "
        f"{result.df_resid:.0f} degrees of freedom\n\nWith errors clustered by user:\n"
        f"{clustered.to_string(float_format='{:.4g}'.format)}\n"
    )


def _coefficients(result: Any, cells: Cells, design: pd.DataFrame) -> pd.DataFrame:
    from scipy.special import stdtr, stdtrit

    estimate = result.params
    table = {"term": design.columns, "ratings": (cells.sizes @ design.to_numpy()).astype(np.int64)}
    table["estimate"] = estimate
    errors = {
        "": (result.bse, result.df_resid),
        "clustered_": _clustered_errors(result, cells, design.to_numpy()),
    }
    for prefix, (error, df) in errors.items():
        margin = stdtrit(df, 0.975) * error
        columns = {
            "std_error": error,
            "t": estimate / error,
            "p_value": 2 * stdtr(df, -np.abs(estimate / error)),
            "ci_low": estimate - margin,
            "ci_high": estimate + margin,
        }
        table |= {prefix + name: values for name, values in columns.items()}
    return pd.DataFrame(table)


def _clustered_errors(result: Any, cells: Cells, design: Array) -> tuple[Array, int]:
    """Sandwich errors with a cluster per user and statsmodels' correction, and their df."""
    from scipy.sparse import coo_array

    train, users = cells.train, len(cells.train.users)
    design = np.ascontiguousarray(np.pad(design, ((0, 1), (0, 0))))  # left-out rows add nothing
    fitted = design @ result.params
    scores, present = np.zeros((users, design.shape[1])), np.zeros(users, bool)
    for rows in chunks(len(train), max(CHUNK, 4 * users)):
        user, cell = train.user[rows], cells.cell[rows]
        residual = train.rating[rows] - fitted.take(cell)
        scores += coo_array((residual, (user, cell)), shape=(users, len(design))) @ design
        present[user[cell < cells.count]] = True
    clusters, bread = present.sum(), result.normalized_cov_params
    correction = clusters / (clusters - 1) * (result.nobs - 1) / result.df_resid
    variance = np.diag(bread @ (scores.T @ scores) @ bread).clip(min=0)
    return np.sqrt(correction * variance), int(clusters) - 1
