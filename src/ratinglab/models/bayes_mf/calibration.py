"""What is learnt from the ratings that the burn-in holds out: the calibration set.

It chooses the link, weighs the residual neighbours and the sittings, and sets the intervals' width.
"""

from dataclasses import dataclass, replace

import numpy as np

from ratinglab.arrays import Array, sum_by
from ratinglab.data.ratings import Ratings
from ratinglab.data.splits import draw_ids
from ratinglab.models.bayes_mf.chain import Chain
from ratinglab.models.bayes_mf.nearest_items import NearestItems
from ratinglab.models.bayes_mf.neighbour_weights import NeighbourWeights
from ratinglab.models.bayes_mf.ridge import ridge
from ratinglab.models.bayes_mf.summary import evenly_spaced
from ratinglab.scoring.posterior.posterior import Posterior
from ratinglab.scoring.posterior.sittings import FEATURES, Sittings

_COVERAGE = 0.8  # of the intervals, as documented
# After a shorter burn-in, the sittings would stand in for drift that the chain has yet to find.
_SETTLED = 8
# Set by hand:
_SHARE = 0.1  # of the ratings
_MIN_SIZE, _MAX_SIZE = 100, 50_000  # ratings
_MAX_HISTORIES = 1_000_000  # ratings of the users who are in the set, which are copied


def outside_calibration_set(ratings: Ratings, random: np.random.Generator) -> Array | None:
    """Which ratings the burn-in may use; None if too few can be held out. Each id keeps one."""
    drawn_users = draw_ids(ratings.user_counts, _MAX_HISTORIES, random)
    share = min(_SHARE, _MAX_SIZE / ratings.user_counts[drawn_users].sum())
    held = (random.random(len(ratings), np.float32) < share) & drawn_users[ratings.user]
    for codes, counts in ((ratings.user, ratings.user_counts), (ratings.item, ratings.item_counts)):
        held &= (sum_by(codes[held], len(counts)) < counts)[codes]
    return ~held if held.sum() >= _MIN_SIZE else None


@dataclass(frozen=True, eq=False)
class Calibration:
    """What the calibration set showed of the burn-in's posterior, and carries over to the last."""

    rmse: float
    half_width: float  # of the interval of a typical pair, on the ratings' scale
    nearest: NearestItems
    of_neighbours: Array  # the coefficients of their features
    of_sittings: Array | None  # likewise, where they are fitted

    @classmethod
    def of(cls, posterior: Posterior, chain: Chain, observed: Array) -> "Calibration":
        """Given the posterior of a chain that has seen only the `observed` ratings."""
        ratings, threads = chain.data.ratings, chain.threads
        held = ratings.take(~observed)
        nearest = NearestItems.find(posterior, ratings, chain.data.audiences, threads)
        # From all users, as at the end: weights learnt on noisier covariances would not carry over.
        weights = NeighbourWeights.of(nearest, posterior, ratings, observed, threads)
        of_neighbours = weights.regress(held, posterior.residuals(held))
        posterior = replace(posterior, residual_neighbours=weights.term(of_neighbours))
        prediction, of_sittings = posterior.predict(held), None
        if ratings.timestamp is not None and chain.sweeps >= _SETTLED:
            histories = ratings.take(observed & (held.user_counts > 0)[ratings.user])
            sittings = Sittings.of(histories, ratings.scale, np.zeros(FEATURES))
            deviation = posterior.variance.deviation(held.user, held.item)
            design = sittings.features(held, prediction, deviation, posterior.terms(held)["time"])
            errors = held.rating - prediction.clip(*ratings.scale)
            of_sittings = ridge(design, errors, ratings.deviation)
            prediction = prediction + design @ of_sittings
        errors = prediction.clip(*ratings.scale) - held.rating
        # Once clipped, any interval around a prediction beyond the scale holds the rating there.
        misses = np.abs(np.where(errors == 0, 0, prediction - held.rating))
        multiple = np.quantile(misses / posterior.deviation(held, prediction), _COVERAGE)
        return cls(
            rmse=float(np.sqrt(np.mean(errors**2))),
            half_width=float(multiple) * _typical_deviation(posterior, ratings),
            nearest=nearest,
            of_neighbours=of_neighbours,
            of_sittings=of_sittings,
        )

    def applied_to(self, posterior: Posterior, ratings: Ratings, threads: int) -> Posterior:
        """The posterior of all `ratings`, with the terms and the width that were calibrated."""
        weights = NeighbourWeights.of(self.nearest, posterior, ratings, None, threads)
        sittings = None
        if self.of_sittings is not None:
            sittings = Sittings.of(ratings, ratings.scale, self.of_sittings)
        return replace(
            posterior,
            # The width carries over, and not the multiple: the noise levels have moved on since.
            half_width=self.half_width / _typical_deviation(posterior, ratings),
            residual_neighbours=weights.term(self.of_neighbours),
            sittings=sittings,
        )


def _typical_deviation(posterior: Posterior, ratings: Ratings) -> float:
    rows = evenly_spaced(ratings)
    return float(np.median(posterior.variance.deviation(rows.user, rows.item)))
