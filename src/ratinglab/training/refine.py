"""The end of a search on large data: a few trials on all rows, after the many on a sample.

The best capacity and penalties shift with the amount of data. So from the defaults or the
sample's best, a pattern search moves these two groups of keys for as long as that gains.
"""

from collections import deque
from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

from ratinglab.evaluation.metrics import Metric
from ratinglab.models.base import Model
from ratinglab.settings.keys import Between
from ratinglab.training.trial import Trial, best_of, rounded

Run = Callable[[dict[str, Any], list[float]], Trial]  # from params, and the scores to beat

_LONG, _SHORT = 1 / 3, 1 / 9


class _Step(NamedTuple):
    """Shares of the way to the top of the keys' ranges, or with a minus to their bottom."""

    capacity: float = 0
    penalties: float = 0

    @property
    def is_long(self) -> bool:
        return max(abs(self.capacity), abs(self.penalties)) >= _LONG

    def follow_ups(self) -> list["_Step"]:
        """After a gain: a long step again, or else a shorter one. A short one is the last."""
        if not self.is_long:
            return []
        return [self, _Step(self.capacity * _SHORT / _LONG, self.penalties * _SHORT / _LONG)]


# Each list's steps are tried in turn, until one gains.
_CAPACITY_STEPS = [_Step(1), _Step(_LONG), _Step(1, _LONG), _Step(-_LONG)]
_PENALTY_STEPS = [_Step(0, -_LONG), _Step(0, -_SHORT), _Step(0, _SHORT)]
# Relative gains on the sample. Below the first it is chance. Below the second, the best trial's
# values are mostly chance, and the defaults are the better start.
_NO_GAIN, _CLEAR_GAIN = 1e-3, 5e-3
_FEW_TRIALS = 5  # where the sample shows no gain


def refine(model: Model, metric: Metric, sampled: list[Trial], run: Run, most: int) -> None:
    """Run at most so many trials, one after the other. `sampled` begins with the defaults."""
    sample_best, tried = best_of(sampled, metric), [run(sampled[0].params, [])]
    has_failed = "failed" in (sampled[0].state, tried[0].state)
    gain = inf if has_failed else _gain(sampled[0], sample_best, metric)
    if gain >= _CLEAR_GAIN:
        tried.append(run(sample_best.params, []))
        _walk(model, metric, tried, run, most)
    elif gain >= _NO_GAIN:
        _walk(model, metric, tried, run, most - 1)
        if _gain(tried[0], best_of(tried, metric), metric) < gain:
            run(sample_best.params, [])
    else:
        _walk(model, metric, tried, run, min(most, _FEW_TRIALS))


def _walk(model: Model, metric: Metric, tried: list[Trial], run: Run, most: int) -> None:
    """Step on from the best of `tried`, which grows to at most so many trials."""
    queue = deque([_CAPACITY_STEPS, _PENALTY_STEPS])
    while queue and len(tried) < most:
        step, *later = queue.popleft()
        best = best_of(tried, metric)
        params = _after(step, best.params, model)
        if all(params != trial.params for trial in tried):
            # A far freer fit learns sooner, so it has lost once it is behind. Others may catch up.
            is_freer = step.is_long and step.capacity >= 0 >= step.penalties
            tried.append(run(params, best.scores if is_freer else []))
        if best_of(tried, metric) is not best:
            later = step.follow_ups()
        if later:
            queue.append(later)


def _gain(before: Trial, after: Trial, metric: Metric) -> float:
    fall = metric.loss(before.scores[-1]) - metric.loss(after.scores[-1])
    return float(fall / (abs(before.scores[-1]) or 1))


def _after(step: _Step, params: dict[str, Any], model: Model) -> dict[str, Any]:
    shares = dict.fromkeys(model.capacity_keys, step.capacity)
    shares |= dict.fromkeys(model.penalty_keys, step.penalties)
    return params | {
        name: _moved(params[name], shares[name], span)
        for name, span in model.search_space().items()
        if isinstance(span, Between) and shares.get(name)
    }


def _moved(value: float, share: float, span: Between) -> Any:
    end, share = span.high if share > 0 else span.low, abs(share)
    moved = value ** (1 - share) * end**share if span.log else value + share * (end - value)
    if isinstance(span.low, int) and isinstance(span.high, int):
        return span.low + round((moved - span.low) / span.step) * span.step
    return rounded(moved)
