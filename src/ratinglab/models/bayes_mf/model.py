"""Bayesian matrix factorization by Gibbs sampling."""

from dataclasses import replace
from statistics import NormalDist
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from ratinglab.data.ratings import Ratings
from ratinglab.errors import RatinglabError
from ratinglab.memory import require_memory
from ratinglab.models.base import FitLog, Model
from ratinglab.models.bayes_mf.shards import OWNER_COST
from ratinglab.scoring.posterior.ordinal import Ordinal
from ratinglab.scoring.posterior.posterior import Posterior
from ratinglab.settings.keys import AUTO, key

_MAX_LEVELS = 32  # distinct ratings that the ordinal link takes: scoring costs a pass for each
# The share of ratings at one end of the scale from which `auto` also tries the ordinal link. It is
# low, because the linear link fits skewed ratings badly and a second burn-in is cheap.
_SKEWED = 0.25
# What `auto` takes, chosen on inner cuts of seven sets. With the effects, these fill whole tiles.
_AUTO_FACTORS = 14, 30, 46, 62, 78
_FACTORS_PER_ROOT = 9  # of the number of ratings per user and item
# A long tail lowers that number, but a dense core beside it needs its factors all the same.
_CORE_COUNT, _CORE_RATINGS, _CORE_FACTORS = 20, 200_000, 46
_AUTO_SWEEPS = 200, 400
_SMALL_WORK = 8e7  # ratings x sweeps that take two or three seconds


class BayesMf(Model):
    """score = mean + b_u + s_u b_i + p_u . q_i + drift_u(t) + drift_i(t) + sum_j w_ij e_uj

    The posterior mean, by Gibbs sampling. The priors of the effects and factors are regressions on
    who rated what, genres, year and any attributes, and are sampled too, so nothing needs a search.
    Each user and item has its own noise level. e_uj is the user's residual on a near neighbour j of
    item i. The rating is the score or, with the ordinal link, the band in which the score falls.
    It is then drawn towards the ratings that the user gave just before and after.
    """

    name = "bayes_mf"
    imports = ("ratinglab.models.bayes_mf.fit", "scipy.sparse.linalg")
    former_defaults: ClassVar = {"factors": "46", "sweeps": "400"}

    factors: Annotated[int, Field(ge=1, le=1024)] | Literal["auto"] = key(
        AUTO, "Factors per user and per item; auto is 14 for sparse data, and up to 78"
    )
    sweeps: Annotated[int, Field(ge=2, le=1_000_000)] | Literal["auto"] = key(
        AUTO,
        "Gibbs sweeps, a quarter of them burn-in; auto is 200, and up to 400 for small data",
    )
    use_time: bool = key(True, "Fit time effects, where the data has timestamps")
    link: Literal["auto", "linear", "ordinal"] = key(
        "auto", "From score to rating; auto tries both where ratings pile up at an end of the scale"
    )

    def check(self, ratings: Ratings) -> None:
        if self.link == "ordinal" and not 2 <= len(np.unique(ratings.rating)) <= _MAX_LEVELS:
            raise RatinglabError(
                f"link=ordinal needs 2 to {_MAX_LEVELS} distinct ratings, and {ratings.name} has "
                f"{len(np.unique(ratings.rating)):,}: use link=linear"
            )
        timed, factors = self.use_time and ratings.timestamp is not None, self._factors(ratings)
        owners = len(ratings.users) + len(ratings.items)
        needed = len(ratings) * (100 if timed else 60) + owners * (200 + 24 * factors)
        require_memory(needed, f"bayes_mf with {factors} factors", "lower factors, or use mf")

    def fit(self, train: Ratings, log: FitLog) -> Posterior:
        from threadpoolctl import threadpool_limits

        from ratinglab.models.bayes_mf.fit import fit

        self.check(train)
        if not self.use_time:
            train = replace(train, timestamp=None)
        factors, sweeps = self._factors(train), self._sweeps(train)
        log.chosen |= {"factors": factors, "sweeps": sweeps}
        # BLAS's own threads would compete with ours, and could change the order of sums.
        with threadpool_limits(1, "blas"):
            return fit(
                train,
                log,
                links=self._links(train),
                factors=factors,
                sweeps=sweeps,
                seed=self.seed,
                threads=self.threads,
            )

    def _factors(self, ratings: Ratings) -> int:
        if self.factors != "auto":
            return self.factors
        ratings_per_id = len(ratings) / (len(ratings.users) + len(ratings.items))
        wanted = _FACTORS_PER_ROOT * ratings_per_id**0.5
        sides = ratings.user_counts, ratings.item_counts
        if all(counts[counts >= _CORE_COUNT].sum() >= _CORE_RATINGS for counts in sides):
            wanted = max(wanted, _CORE_FACTORS)
        return min(_AUTO_FACTORS, key=lambda factors: abs(factors - wanted))

    def _sweeps(self, ratings: Ratings) -> int:
        """Short chains cost small data most accuracy, and long ones cost it little time."""
        if self.sweeps != "auto":
            return self.sweeps
        work = len(ratings) + OWNER_COST * (len(ratings.users) + len(ratings.items))
        return int(np.clip(round(_SMALL_WORK / work, -1), *_AUTO_SWEEPS))

    def _links(self, train: Ratings) -> list[Ordinal | None]:
        """The links to try; None is the linear one."""
        levels, counts = np.unique(train.rating, return_counts=True)
        skewed = 2 <= len(levels) <= _MAX_LEVELS and counts[[0, -1]].max() >= _SKEWED * len(train)
        if self.link == "linear" or (self.link == "auto" and not skewed):
            return [None]
        # These cutpoints give a Gaussian score the ratings' shares.
        quantile = NormalDist(train.mean, train.deviation).inv_cdf
        cutpoints = [quantile(share) for share in np.cumsum(counts[:-1]) / len(train)]
        ordinal = Ordinal(levels.astype(np.float64), np.array(cutpoints))
        return [None, ordinal] if self.link == "auto" else [ordinal]
