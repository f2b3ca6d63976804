"""Optuna's ask and tell over an executor, for any model that declares a space."""

import threading
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna
import pandas as pd
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState

from ratinglab.data.ratings import Ratings
from ratinglab.evaluation.metrics import Metric, find_metric
from ratinglab.models.base import Model
from ratinglab.progress import bar
from ratinglab.settings.keys import Between, Space
from ratinglab.settings.options import RunKeys
from ratinglab.training.executor import Executor
from ratinglab.training.inner import is_large
from ratinglab.training.refine import refine
from ratinglab.training.trial import Journal, Trial, best_of, rounded, run_trial

_RANDOM_TRIALS = 6  # before Optuna has enough to learn from
_PRUNE_AFTER = 3  # complete trials
_SAMPLE_FROM = 12  # trials; a shorter search would leave too few for either part
_REFINING = 3  # of so many trials, at most one runs on all rows of large data
_VERBOSITY = threading.Lock()  # folds search in threads


@dataclass(frozen=True)
class Search:
    """The trials of a finished search, in order."""

    trials: list[Trial]
    space: dict[str, BaseDistribution]
    metric: Metric

    @property
    def best(self) -> Trial:
        """The complete trial with the best score on the whole inner cut."""
        return best_of([trial for trial in self.trials if not trial.sampled], self.metric)

    def table(self) -> pd.DataFrame:
        """A row per trial."""
        return pd.DataFrame(
            {
                "trial": trial.number,
                "state": trial.state,
                f"inner_{self.metric.name}": trial.scores[-1] if trial.scores else np.nan,
                "seconds": trial.seconds,
                **({"sampled": trial.sampled} if self.trials[0].sampled else {}),
                **trial.params,
            }
            for trial in self.trials
        )

    def importance(self) -> pd.DataFrame | None:
        """How much each key sets the best trials apart; None if there is too little to tell."""
        alike = [trial for trial in self.trials if trial.sampled == self.trials[0].sampled]
        scored = [trial for trial in alike if trial.state != "failed"]
        if len(scored) < 4:
            return None
        with warnings.catch_warnings(action="ignore"):
            evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.3)
            study = _study(scored, self.space, self.metric, None)
            shares = optuna.importance.get_param_importances(study, evaluator=evaluator)
        return pd.DataFrame({"key": list(shares), "importance": list(shares.values())})


def search(model: Model, keys: RunKeys, executor: Executor, fold: int, journal: Journal) -> Search:
    """Run the trials that the journal lacks, and add each to it as it ends.

    Trial n is proposed from trials 0 to n - `parallel_trials` alone. So that many can run at once,
    and the result does not depend on the workers, on their timing or on an interruption.
    On large data, these trials run on a sample, and `refine` adds a few on all rows.
    """
    metric = find_metric(keys.metric, keys.list_length)
    space = {name: _distribution(given) for name, given in model.search_space().items()}
    trials = dict(journal.done(fold))
    running: set[Future[Trial]] = set()
    on_sample = _starts_on_sample(model, executor.prepared.split(fold).train, trials)
    proposed = model.trials - model.trials // _REFINING if on_sample else model.trials

    with bar("search", model.trials, "trial") as progress:

        def start(number: int, params: dict[str, Any], to_beat: list[float]) -> None:
            job = keys, fold, number, params, to_beat, on_sample and number < proposed
            running.add(executor.submit(run_trial, model, *job))

        def collect(count: int) -> list[Trial]:
            """The first `count` trials, once they have ended."""
            while any(f.done() for f in running) or any(n not in trials for n in range(count)):
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    running.remove(future)
                    trial = future.result()
                    trials[trial.number] = trial
                    journal.add(fold, trial)
                    progress.update(len(trials) - progress.n)
            return [trials[number] for number in range(count)]

        def run_next(params: dict[str, Any], to_beat: list[float]) -> Trial:
            if len(finished) not in trials:
                start(len(finished), params, to_beat)
            finished.append(collect(len(finished) + 1)[-1])
            return finished[-1]

        for number in range(proposed):
            if number not in trials:
                history = collect(number - keys.parallel_trials + 1)
                params = _propose(model, space, metric, history, number)
                start(number, params, _curve_to_beat(history))
        finished = collect(proposed)
        if on_sample:
            refine(model, metric, finished.copy(), run_next, model.trials - proposed)
        return Search(finished, space, metric)


def _starts_on_sample(model: Model, train: Ratings, done: Mapping[int, Trial]) -> bool:
    if done:  # a resumed search goes on as it began
        return any(trial.sampled for trial in done.values())
    can_refine = bool(model.capacity_keys or model.penalty_keys)
    return can_refine and model.trials >= _SAMPLE_FROM and is_large(train)


def _propose(
    model: Model,
    space: dict[str, BaseDistribution],
    metric: Metric,
    history: list[Trial],
    number: int,
) -> dict[str, Any]:
    if number == 0:  # the defaults, so that a search is never worse than none on the inner cut
        return {name: getattr(model, name) for name in space}
    seed = int(np.random.SeedSequence([model.seed, number]).generate_state(1)[0])
    sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed)
    params = _study(history, space, metric, sampler).ask(space).params
    return {name: rounded(value) for name, value in params.items()}


def _study(
    history: list[Trial], space: dict[str, BaseDistribution], metric: Metric, sampler: Any
) -> optuna.study.Study:
    """A study of the trials so far. One that was stopped counts as no better than the median."""
    with _quiet():
        study = optuna.create_study(sampler=sampler)
    losses = [metric.loss(t.scores[-1]) for t in history if t.state == "complete"] or [0.0]
    for trial in history:
        if trial.state == "failed":
            value = max(losses) + abs(max(losses))
        elif trial.state == "pruned":
            value = max(metric.loss(trial.scores[-1]), float(np.median(losses)))
        else:
            value = metric.loss(trial.scores[-1])
        params = {name: v for name, v in trial.params.items() if _within(space[name], v)}
        distributions = {name: space[name] for name in params}
        study.add_trial(
            optuna.trial.create_trial(
                state=TrialState.COMPLETE, value=value, params=params, distributions=distributions
            )
        )
    return study


@contextmanager
def _quiet() -> Iterator[None]:
    """Optuna announces each new study. Its verbosity is global, so the caller's is put back."""
    with _VERBOSITY:
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        try:
            yield
        finally:
            optuna.logging.set_verbosity(verbosity)


def _within(distribution: BaseDistribution, value: Any) -> bool:
    """A default need not lie in its search range."""
    if isinstance(distribution, CategoricalDistribution):
        return value in distribution.choices
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    on_grid = not distribution.step or (value - distribution.low) % distribution.step == 0
    return bool(distribution.low <= value <= distribution.high and on_grid)


def _curve_to_beat(history: list[Trial]) -> list[float]:
    """The complete trials' median score at each checkpoint."""
    curves = [trial.scores for trial in history if trial.state == "complete"]
    if len(curves) < _PRUNE_AFTER:
        return []
    return [float(np.median(scores)) for scores in zip(*curves, strict=False)]


def _distribution(space: Space) -> BaseDistribution:
    if not isinstance(space, Between):
        return CategoricalDistribution(space)
    if isinstance(space.low, int) and isinstance(space.high, int):
        return IntDistribution(space.low, space.high, log=space.log, step=space.step)
    return FloatDistribution(space.low, space.high, log=space.log)
