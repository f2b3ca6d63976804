"""A whole fit: a burn-in that holds out a calibration set, then the same chain on all ratings.

The calibration set chooses the link, weighs the residual neighbours, and sets the width of the
intervals.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ratinglab.arrays import Array
from ratinglab.data.ratings import Ratings
from ratinglab.models.base import FitLog
from ratinglab.models.bayes_mf.average import Average
from ratinglab.models.bayes_mf.chain import Chain, ChainData
from ratinglab.models.bayes_mf.cold_start import with_cold_start
from ratinglab.models.bayes_mf.item_neighbours import NeighbourFeatures
from ratinglab.models.bayes_mf.summary import effect_sizes, summarise
from ratinglab.scoring.posterior.ordinal import Ordinal
from ratinglab.scoring.posterior.posterior import Posterior

_COVERAGE = 0.8  # of the intervals, as documented
_SAMPLE = 200_000  # ratings that measure a deviation to a fraction of a percent
# Set by hand:
_BURN_IN = 0.25  # of the sweeps
_SETTLING = 4  # sweeps that are not averaged after the calibration set has joined the chain
_CALIBRATION_SHARE = 0.1  # of the ratings
_MIN_CALIBRATION, _MAX_CALIBRATION = 100, 50_000  # ratings


@dataclass(frozen=True, eq=False)
class Calibration:
    """A chain after its burn-in, and what the calibration set showed, if there is one."""

    chain: Chain
    rmse: float = np.inf
    half_width: float = 0.0  # of the interval of a typical pair, on the ratings' scale
    coefficients: Array | None = None  # of the neighbours' features


@dataclass
class _Trace:
    """Runs chains, and reports each sweep."""

    log: FitLog
    steps: int
    rows: list[tuple[int, str, float, bool]] = field(default_factory=list)

    def run(self, chain: Chain, sweeps: int, *, discard: int, final: bool) -> Posterior:
        """The mean of the next `sweeps` draws, without the first `discard`."""
        for _ in range(discard):
            chain.sweep()
            self._report(chain, averaged=False)
        average = Average(chain)
        for _ in range(sweeps - discard):
            chain.sweep()
            average.add()
            self._report(chain, averaged=final)
        return summarise(average)

    def _report(self, chain: Chain, *, averaged: bool) -> None:
        error = _training_error(chain)
        self.rows.append((chain.sweeps, _name(chain.link), error, averaged))
        self.log.step(len(self.rows), self.steps, train_rmse=error)


def fit(
    train: Ratings,
    log: FitLog,
    *,
    links: list[Ordinal | None],
    factors: int,
    sweeps: int,
    seed: int,
    threads: int,
) -> Posterior:
    """The posterior mean under the best of `links`."""
    random = np.random.Generator(np.random.SFC64(seed))
    data = ChainData.of(train, random, threads)
    ratings = data.ratings
    held = _calibration_set(ratings, random)
    if held is None:
        links = links[-1:]
    burn_in = max(int(_BURN_IN * sweeps), 1)
    rest = sweeps - burn_in
    trace = _Trace(log, steps=burn_in * len(links) + rest)

    def calibrated(link: Ordinal | None) -> Calibration:
        chain = Chain(data, factors, link, random, threads)
        chain.observed = None if held is None else ~held
        so_far = trace.run(chain, burn_in, discard=burn_in // 2, final=False)
        return _calibrate(so_far, chain, threads)

    best = min(map(calibrated, links), key=lambda calibration: calibration.rmse)
    best.chain.observed = None
    posterior = trace.run(best.chain, rest, discard=min(_SETTLING, rest // 8), final=True)
    posterior = with_cold_start(posterior, data, random)
    if best.coefficients is not None:
        features = NeighbourFeatures.find(posterior, ratings, data.item_embedding, threads)
        posterior = replace(
            posterior,
            # The width carries over, and not the multiple: the noise levels have moved on since.
            half_width=best.half_width / _typical_deviation(posterior, ratings),
            residual_neighbours=features.term(posterior, ratings, best.coefficients),
        )
        log.metrics["rehearsal_rmse"] = best.rmse
    log.chosen["link"] = _name(posterior.link)
    if used := data.attribute_columns():
        log.chosen["attributes"] = ", ".join(used)
    columns = ["sweep", "link", "train_rmse", "averaged"]
    log.tables["convergence"] = pd.DataFrame(trace.rows, columns=columns)
    log.tables["effect_sizes"] = effect_sizes(posterior, _sample(ratings))
    return posterior


def _calibration_set(ratings: Ratings, random: np.random.Generator) -> Array | None:
    """Which ratings the burn-in holds out; None if too few can be. Every id keeps a rating."""
    share = min(_CALIBRATION_SHARE, _MAX_CALIBRATION / len(ratings))
    held = random.random(len(ratings), np.float32) < share
    for codes, counts in ((ratings.user, ratings.user_counts), (ratings.item, ratings.item_counts)):
        held &= (np.bincount(codes[held], minlength=len(counts)) < counts)[codes]
    return held if held.sum() >= _MIN_CALIBRATION else None


def _calibrate(posterior: Posterior, chain: Chain, threads: int) -> Calibration:
    if chain.observed is None:
        return Calibration(chain)
    ratings = chain.data.ratings
    held = ratings.take(~chain.observed)
    histories = ratings.take(chain.observed & (held.user_counts > 0)[ratings.user])
    features = NeighbourFeatures.find(posterior, ratings, chain.data.item_embedding, threads)
    coefficients = features.regress(posterior, histories, held)
    neighbours = features.term(posterior, histories, coefficients)
    posterior = replace(posterior, residual_neighbours=neighbours)
    prediction = posterior.predict(held)
    errors = prediction.clip(*ratings.scale) - held.rating
    # Once clipped, any interval around a prediction beyond the scale holds the rating at that end.
    misses = np.abs(np.where(errors == 0, 0, prediction - held.rating))
    multiple = np.quantile(misses / posterior.deviation(held, prediction), _COVERAGE)
    return Calibration(
        chain,
        rmse=float(np.sqrt(np.mean(errors**2))),
        half_width=float(multiple) * _typical_deviation(posterior, ratings),
        coefficients=coefficients,
    )


def _typical_deviation(posterior: Posterior, ratings: Ratings) -> float:
    sample = _sample(ratings)
    return float(np.median(posterior.variance.deviation(sample.user, sample.item)))


def _sample(ratings: Ratings) -> Ratings:
    return ratings.take(slice(None, None, len(ratings) // _SAMPLE + 1))


def _training_error(chain: Chain) -> float:
    """The present draw's error, on the scale of the scores."""
    step = len(chain.residual) // _SAMPLE + 1
    squares = np.square(chain.residual[::step])
    if chain.observed is not None:
        squares = squares[chain.observed[::step]]
    return chain.data.ratings.deviation * float(np.sqrt(squares.mean()))


def _name(link: Ordinal | None) -> str:
    return "linear" if link is None else "ordinal"
