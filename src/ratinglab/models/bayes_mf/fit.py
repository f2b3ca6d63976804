"""A whole fit: a rehearsal on an inner cut, and then the same chain on all the ratings.

The rehearsal doubles as the burn-in. Its held-out ratings choose the link, weigh the kindred
items, and set the width of the intervals.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ratinglab.arrays import Array
from ratinglab.data.ratings import Ratings
from ratinglab.models.base import FitLog
from ratinglab.models.bayes_mf.average import Average
from ratinglab.models.bayes_mf.chain import Chain, Layout
from ratinglab.models.bayes_mf.item_neighbours import Kinship
from ratinglab.models.bayes_mf.summary import effect_sizes, summarise, with_newcomers
from ratinglab.scoring.posterior.ordinal import Ordinal
from ratinglab.scoring.posterior.posterior import Posterior

_REHEARSAL = 0.25  # of the sweeps
_FEWEST_HELD, _MOST_HELD = 100, 50_000
_COVERAGE = 0.8
_ENOUGH = 200_000  # ratings, to measure a spread


@dataclass(frozen=True, eq=False)
class Lessons:
    """What a rehearsal found."""

    chain: Chain
    rmse: float = np.inf
    reach: float = 0.0  # the interval's half-width, for a pair of typical spread
    worth: Array | None = None  # of each measure of kinship


def fit(
    train: Ratings,
    links: list[Ordinal | None],
    factors: int,
    rank: int,
    sweeps: int,
    seed: int,
    threads: int,
    log: FitLog,
) -> Posterior:
    """The posterior mean under the best of `links`, with factors cut to `rank`."""
    random = np.random.Generator(np.random.SFC64(seed))
    layout = Layout.of(train, random, threads)
    ratings, seen = layout.ratings, _inner_cut(layout.ratings, seed, random)
    links = links[-1:] if seen is None else links
    early = max(int(_REHEARSAL * sweeps), 1)
    steps, curve = sweeps + early * (len(links) - 1), []

    def run(chain: Chain, count: int, skipped: int, final: bool = False) -> Average:
        for sweep in range(count):
            if sweep == skipped:
                average = Average(chain, rank)
            chain.sweep()
            if sweep >= skipped:
                average.add()
            error = _training_error(chain)
            curve.append((chain.sweeps, _name(chain.link), error, final and sweep >= skipped))
            log.step(len(curve), steps, train_rmse=error)
        return average

    lessons = []
    for link in links:
        chain = Chain(layout, factors, link, random, threads)
        chain.seen = seen
        lessons.append(_learn(summarise(run(chain, early, early // 2)), chain, threads))
    best = min(lessons, key=lambda found: found.rmse)
    del chain, lessons

    best.chain.seen = None
    terms = summarise(run(best.chain, sweeps - early, min(4, (sweeps - early) // 8), True))
    terms = with_newcomers(terms, ratings, layout.embeddings[0])
    if best.worth is not None:
        # The width carries over, and not the multiple: the noise levels have moved on since.
        terms = replace(terms, reach=best.reach / _typical_spread(terms, ratings))
        kinship = Kinship.find(terms, ratings, layout.embeddings[1], threads)
        terms = replace(terms, kindred=kinship.term(terms, ratings, best.worth))
        log.metrics["rehearsal_rmse"] = best.rmse
    log.chosen["link"] = _name(terms.link)
    log.tables["convergence"] = pd.DataFrame(
        curve, columns=["sweep", "link", "train_rmse", "averaged"]
    )
    log.tables["effect_sizes"] = effect_sizes(terms, _some(ratings))
    return terms


def _inner_cut(ratings: Ratings, seed: int, random: np.random.Generator) -> Array | None:
    """Which ratings a rehearsal sees; None if too few can be held out."""
    share = min(0.1, _MOST_HELD / len(ratings))
    held = random.random(len(ratings), np.float32) < share
    for codes, counts in ((ratings.user, ratings.user_counts), (ratings.item, ratings.item_counts)):
        held &= (np.bincount(codes[held], minlength=len(counts)) < counts)[codes]
    return ~held if held.sum() >= _FEWEST_HELD else None


def _learn(terms: Posterior, chain: Chain, threads: int) -> Lessons:
    if chain.seen is None:
        return Lessons(chain)
    ratings = chain.layout.ratings
    held = ratings.take(~chain.seen)
    theirs = np.bincount(held.user, minlength=len(ratings.users)) > 0
    seen = ratings.take(chain.seen & theirs[ratings.user])
    kinship = Kinship.find(terms, ratings, chain.layout.embeddings[1], threads)
    worth = kinship.worth(terms, seen, held)
    terms = replace(terms, kindred=kinship.term(terms, seen, worth))
    prediction = terms.predict(held)
    errors = prediction.clip(*ratings.scale) - held.rating
    # Once clipped, any interval around a prediction beyond the scale holds the mark at that end.
    misses = np.abs(np.where(errors == 0, 0, prediction - held.rating))
    reach = np.quantile(misses / terms.deviation(held, prediction), _COVERAGE)
    return Lessons(
        chain,
        float(np.sqrt(np.mean(errors**2))),
        float(reach) * _typical_spread(terms, ratings),
        worth,
    )


def _typical_spread(terms: Posterior, ratings: Ratings) -> float:
    some = _some(ratings)
    return float(np.median(terms.spread.deviation(some.user, some.item)))


def _some(ratings: Ratings) -> Ratings:
    return ratings.take(slice(None, None, len(ratings) // _ENOUGH + 1))


def _training_error(chain: Chain) -> float:
    """The present draw's error, on the scale of the scores."""
    step, unit = len(chain.residual) // _ENOUGH + 1, chain.layout.ratings.deviation
    squares = np.square(chain.residual[::step])
    squares = squares if chain.seen is None else squares[chain.seen[::step]]
    return unit * float(np.sqrt(squares.mean()))


def _name(link: Ordinal | None) -> str:
    return "linear" if link is None else "ordinal"
