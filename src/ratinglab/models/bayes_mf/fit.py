"""A whole fit: a burn-in that holds out a calibration set, then the same chain on all ratings."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ratinglab.data.ratings import Ratings
from ratinglab.models.base import FitLog
from ratinglab.models.bayes_mf.average import Average
from ratinglab.models.bayes_mf.calibration import Calibration, outside_calibration_set
from ratinglab.models.bayes_mf.chain import Chain, ChainData
from ratinglab.models.bayes_mf.cold_start import with_cold_start
from ratinglab.models.bayes_mf.summary import SAMPLE, effect_sizes, summarise
from ratinglab.scoring.posterior.ordinal import Ordinal
from ratinglab.scoring.posterior.posterior import Posterior

# Set by hand:
_BURN_IN = 0.25  # of the sweeps
_SETTLING = 4  # sweeps that are not averaged after the calibration set has joined the chain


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
    observed = outside_calibration_set(ratings, random)
    if observed is None:
        links = links[-1:]
    burn_in = max(int(_BURN_IN * sweeps), 1)
    rest = sweeps - burn_in
    trace = _Trace(log, steps=burn_in * len(links) + rest)

    def burnt_in(link: Ordinal | None) -> tuple[Chain, Calibration | None]:
        chain = Chain(data, factors, link, random, threads)
        chain.observed = observed
        so_far = trace.run(chain, burn_in, discard=burn_in // 2, final=False)
        chain.observed = None
        return chain, None if observed is None else Calibration.of(so_far, chain, observed)

    chain, calibration = min(map(burnt_in, links), key=_rehearsal_rmse)
    posterior = trace.run(chain, rest, discard=min(_SETTLING, rest // 8), final=True)
    del chain  # its memory is needed for what follows
    posterior = with_cold_start(posterior, data, random)
    if calibration is not None:
        posterior = calibration.applied_to(posterior, ratings, threads)
        log.metrics["rehearsal_rmse"] = calibration.rmse
    log.chosen["link"] = _name(posterior.link)
    if used := data.attribute_columns():
        log.chosen["attributes"] = ", ".join(used)
    columns = ["sweep", "link", "train_rmse", "averaged"]
    log.tables["convergence"] = pd.DataFrame(trace.rows, columns=columns)
    log.tables["effect_sizes"] = effect_sizes(posterior, ratings)
    return posterior


def _rehearsal_rmse(tried: tuple[Chain, Calibration | None]) -> float:
    _, calibration = tried
    return np.inf if calibration is None else calibration.rmse


def _training_error(chain: Chain) -> float:
    """The present draw's error, on the scale of the scores."""
    step = len(chain.residual) // SAMPLE + 1
    squares = np.square(chain.residual[::step])
    if chain.observed is not None:
        squares = squares[chain.observed[::step]]
    return chain.data.ratings.deviation * float(np.sqrt(squares.mean()))


def _name(link: Ordinal | None) -> str:
    return "linear" if link is None else "ordinal"
