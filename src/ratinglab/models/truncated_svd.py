"""A low-rank approximation of the ratings matrix."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ratinglab.arrays import Array
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Ratings
from ratinglab.linalg.spectrum import COMPILE_FROM, spectrum, spectrum_bytes
from ratinglab.memory import require_memory
from ratinglab.models.base import FitLog
from ratinglab.models.biases import Effects, fit_effects
from ratinglab.scoring.projection import Projection
from ratinglab.scoring.terms import Terms
from ratinglab.settings.keys import Between, key

_PROFILES = 300  # users and items in the logged tables; the model holds them all
_PROFILE_FACTORS = 50


class TruncatedSvd(Effects):
    """Truncated SVD of what the movie and user effects leave.

    R = the matrix of r - mu - b_i - b_u, with 0 where there is no rating, which is about U S V'
    prediction = mu + b_i + b_u + p_u . q_i

    The user profiles p are U sqrt(S), and the item profiles q are V sqrt(S), at the given rank.
    The effects are those of `biases`.
    """

    name = "truncated_svd"
    imports = ("scipy.sparse.linalg",)

    rank: int = key(
        35,
        "Singular values to keep",
        search=Between(2, 100, log=True),
        ge=1,
        le=10_000,
    )

    def imports_for(self, train: Ratings) -> tuple[str, ...]:
        kernels = ("ratinglab.kernels.gram",) if len(train) >= COMPILE_FROM else ()
        return (*self.imports, *kernels)

    def check(self, ratings: Ratings) -> None:
        what = f"{self.name} with rank={self.rank}"
        require_memory(spectrum_bytes(ratings, self.rank), what, "lower the rank")

    def fit(self, train: Ratings, log: FitLog) -> Terms:
        self.check(train)
        effects, residual = fit_effects(train, self.shrinkage)
        matrix = train.matrix(residual)
        del residual
        values, vectors = spectrum(matrix, self.rank, self.seed, self.threads)
        root = np.sqrt(values)
        if len(train.users) >= len(train.items):
            users, items = matrix @ (vectors / root), vectors * root
        else:
            users, items = vectors * root, matrix.T @ (vectors / root)
        log.chosen["kept_rank"] = len(values)
        if not len(values):  # the effects leave nothing
            return effects
        users, items = users.astype(np.float32, order="C"), items.astype(np.float32, order="C")
        log.tables["singular_values"] = pd.DataFrame(
            {"rank": np.arange(1, len(values) + 1), "singular_value": values}
        )
        log.tables["user_profiles"] = _profiles("user", train.users, train.user_counts, users)
        log.tables["item_profiles"] = _profiles(
            "item", train.items, train.item_counts, items, title=train.facts.title
        )
        new_users = Projection(values, self.shrinkage)
        return replace(effects, user_factors=users, item_factors=items, new_users=new_users)


def _profiles(kind: str, ids: Ids, counts: Array, factors: Array, **facts: Array) -> pd.DataFrame:
    """The leading factors of those with the most ratings."""
    top = np.argsort(-counts, kind="stable")[:_PROFILES]
    columns = {kind: ids.decode(top).to_pylist(), **{name: f[top] for name, f in facts.items()}}
    leading = {f"factor_{n}": f for n, f in enumerate(factors[top, :_PROFILE_FACTORS].T, 1)}
    return pd.DataFrame({**columns, "ratings": counts[top], **leading})
