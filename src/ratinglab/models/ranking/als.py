"""Matrix factorization for implicit feedback, by alternating least squares."""

import numpy as np
from threadpoolctl import threadpool_limits

from ratinglab.arrays import Array
from ratinglab.data.ratings import Ratings
from ratinglab.memory import require_memory
from ratinglab.models.base import FitLog, RankingModel
from ratinglab.scoring.ranking.factors import ImplicitFactors, ImplicitLoss
from ratinglab.scoring.ranking.histories import PreferenceScale
from ratinglab.settings.keys import Between, key

_INITIAL_LENGTH = 0.03  # of an item's random factors; 0.01 to 1 all end alike


class Als(RankingModel):
    """score = p_u . q_i

    Implicit ALS (Hu, Koren and Volinsky, 2008). It minimises the sum of w (t - score)^2 over the
    rows, plus unobserved_weight sqrt(density) score^2 over all pairs, plus
    regularization sqrt(n + 1) |p_u|^2 for a user with n rows, and likewise for an item.

    With the preferences of `popular`, clicks have t = 1 and w = (1 + preference) / 2. Ratings have
    w = 1 and t = sqrt(preference), or t = 0 for a dislike. A user with no likes gets the most
    popular items.
    """

    name = "als"
    imports = ("ratinglab.kernels.als", "scipy.sparse")

    # The defaults were chosen on inner cuts of eight sets, with densities from 0.04% to 4%.
    factors: int = key(
        64, "Factors per user and item", search=Between(16, 256, step=16), ge=1, le=4096
    )
    epochs: int = key(15, "Passes over the users and the items", ge=1, le=100_000)
    regularization: float = key(
        1.0,
        "Penalty on factors, per root of the user's or item's rows",
        search=Between(0.3, 2.5, log=True),
        ge=1e-6,
        le=1e6,
    )
    unobserved_weight: float = key(
        1.6,
        "Pull of every score towards 0, per root of the data's density",
        search=Between(0.4, 8.0, log=True),
        ge=0,
        le=1e6,
    )

    def check(self, ratings: Ratings) -> None:
        ids = len(ratings.users) + len(ratings.items)
        # Each job of the kernel, of about 2,000 ids or 100,000 rows, returns a Gram matrix.
        grams = ids // 2000 + len(ratings) // 100_000 + 16
        needed = 40 * len(ratings) + ids * (8 * self.factors + 200) + grams * 4 * self.factors**2
        require_memory(needed, f"als with factors={self.factors}", "use fewer factors")

    def fit(self, train: Ratings, log: FitLog) -> ImplicitFactors:
        from ratinglab.kernels import in_threads
        from ratinglab.kernels.als import FactorRows, half_epoch, new_side

        density = len(train) / (len(train.users) * len(train.items))
        unobserved = self.unobserved_weight * density**0.5
        loss = ImplicitLoss(unobserved, self.regularization, PreferenceScale.of(train))
        weights, targets = loss.weights(train.rating), loss.targets(train.rating)
        popularity = loss.popularity(train)

        def side(columns: tuple[Array, Array, Array]) -> FactorRows:
            row, other, counts = columns
            penalty = loss.penalty(counts)
            return new_side(row, other, weights, targets, counts, penalty, self.factors)

        by_user = train.user, train.item, train.user_counts
        by_item = train.item, train.user, train.item_counts
        users, items = in_threads(side, [by_user, by_item], self.threads)
        uniform = np.random.default_rng(self.seed).random(items.factors.shape, np.float32)
        items.factors[:] = (uniform - 0.5) * (_INITIAL_LENGTH * (12 / self.factors) ** 0.5)

        def predictor() -> ImplicitFactors:
            return ImplicitFactors(users.factors.copy(), items.factors.copy(), popularity, loss)

        with threadpool_limits(1, "blas"):  # the jobs are the threads, and call BLAS themselves
            item_gram = items.factors.T @ items.factors
            for epoch in range(1, self.epochs + 1):
                of_users = half_epoch(users, items, unobserved * item_gram, self.threads)
                of_items = half_epoch(items, users, unobserved * of_users.gram, self.threads)
                item_gram = of_items.gram
                total = of_items.loss + of_users.penalties
                log.step(epoch, self.epochs, predictor, train_loss=total / len(train))
        return predictor()
