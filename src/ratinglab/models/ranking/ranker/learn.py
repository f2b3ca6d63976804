"""Learning the blend: a weighted sum first, and then as many trees as help on other users."""

from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from ratinglab.arrays import Array
from ratinglab.models.ranking.ranker.examples import Examples
from ratinglab.scoring.ranking.reranker import SIMPLE_SUM_WEIGHT, Reranker
from ratinglab.scoring.ranking.trees import Trees

if TYPE_CHECKING:
    from lightgbm import Dataset

UNTRAINED = Reranker(np.array([SIMPLE_SUM_WEIGHT], np.float32))

_PRIOR = 50.0  # the pull of each standardised weight towards the simple sum, in queries
_STEPS = 60
# One user in six only tells when to stop adding trees; fewer, once they give enough queries.
_STOPPING_ONE_IN, _ENOUGH_QUERIES = 6, 2000
_FEWEST_QUERIES = 100  # to stop by; with fewer, chance would decide
_PATIENCE = 15
_MAX_DEPTH = 6
_LIGHTGBM = {
    "max_depth": _MAX_DEPTH,
    "min_data_in_leaf": 100,
    "lambda_l2": 20.0,
    "feature_fraction": 0.3,
    "extra_trees": True,  # random thresholds: as accurate on the inner cuts, and quicker
    "max_bin": 63,
    "bin_construct_sample_cnt": 30_000,
    "use_missing": False,
    "metric": "none",
    "deterministic": True,  # with the next, the same trees on any number of threads
    "force_col_wise": True,
    "verbosity": -1,
}


def fit_weights(examples: Examples) -> Reranker:
    """The weighted sum with the least loss. With few examples, it stays near the simple sum."""
    from scipy.optimize import minimize

    smooth = examples.centred()
    deviation = smooth.std(axis=0).clip(1e-3)
    smooth /= deviation
    start = np.zeros(examples.n_smooth)
    start[0] = SIMPLE_SUM_WEIGHT * deviation[0]

    def objective(weights: Array) -> tuple[float, Array]:
        loss, slope, _ = examples.loss(smooth @ weights.astype(np.float32))
        away = weights - start
        return loss + _PRIOR * float(away @ away) / 2, slope @ smooth + _PRIOR * away

    with threadpool_limits(1, "blas"):
        best = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS})
    return Reranker((best.x / deviation).astype(np.float32))


def add_trees(
    linear: Reranker, examples: Examples, most: int, settings: dict[str, Any]
) -> tuple[Reranker, list[float]]:
    """The blend with trees on what `linear` leaves, and the loss on other users from 0 trees on."""
    set_aside = examples.user % max(_STOPPING_ONE_IN, len(examples.user) // _ENOUGH_QUERIES) == 0
    if not most or min(set_aside.sum(), (~set_aside).sum()) < _FEWEST_QUERIES:
        return linear, []
    import lightgbm

    training, stopping = examples.take(~set_aside), examples.take(set_aside)
    settings = _LIGHTGBM | settings
    data = lightgbm.Dataset(
        training.features,
        training.gain,
        init_score=linear.logits(training.features),
        params=settings,
    )
    booster = lightgbm.Booster(settings | {"objective": "none"}, data)

    def derivatives(logits: Array, _: "Dataset") -> tuple[Array, Array]:
        return training.loss(logits.astype(np.float32))[1:]

    logits = linear.logits(stopping.features)
    losses = [stopping.loss(logits)[0] / stopping.total_target]
    while len(losses) <= min(most, int(np.argmin(losses)) + _PATIENCE):
        if booster.update(fobj=derivatives):  # no split is left that helps
            break
        newest = booster.dump_model(num_iteration=1, start_iteration=len(losses) - 1)
        logits += Trees.from_lightgbm(newest, _MAX_DEPTH).predict(stopping.features)
        losses.append(stopping.loss(logits)[0] / stopping.total_target)
    best = int(np.argmin(losses))
    if not best:
        return linear, losses
    trees = Trees.from_lightgbm(booster.dump_model(num_iteration=best), _MAX_DEPTH)
    return Reranker(linear.weights, trees), losses
