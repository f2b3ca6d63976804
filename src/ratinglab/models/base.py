"""What a model is: typed settings with a `fit` method."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import pandas as pd
from pydantic import PrivateAttr

from ratinglab.data.ratings import Ratings
from ratinglab.data.splits import Split, Splitter
from ratinglab.errors import RatinglabError
from ratinglab.scoring.base import Predictor
from ratinglab.settings.keys import Between, Keys, Space, key
from ratinglab.settings.options import RankingRunKeys, RunKeys

MAX_TRIALS = 10_000
_TO = ".."  # between a search range's ends. YAML would read 8:32 as a number in base 60

# Called with the step, the number of steps and a way to get the predictor so far. It may raise.
Watcher = Callable[[int, int, Callable[[], Predictor] | None], None]


@dataclass
class FitLog:
    """What a fit reports beside its predictor. The run logs all of it."""

    watcher: Watcher | None = None
    curves: dict[str, list[float]] = field(default_factory=dict)  # a metric per step
    metrics: dict[str, float] = field(default_factory=dict)
    chosen: dict[str, object] = field(default_factory=dict)  # what the fit itself decided
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # logged as CSV, and plotted
    texts: dict[str, str] = field(default_factory=dict)

    def step(
        self, step: int, steps: int, so_far: Callable[[], Predictor] | None = None, **values: float
    ) -> None:
        """Report step `step` of `steps`, counted from 1. With `so_far`, a search can prune."""
        for name, value in values.items():
            self.curves.setdefault(name, []).append(value)
        if self.watcher:
            self.watcher(step, steps, so_far)


def trials_key(default: int) -> int:
    """The key `trials`, for a model that searches by default."""
    help = "Optuna trials on an inner cut of train; 0 is no search"
    declared: int = key(default, help, ge=0, le=MAX_TRIALS)
    return declared


class Model(Keys):
    """Subclass this, declare keys with `key`, and write `fit`. The docstring gives the formula."""

    name: ClassVar[str]
    ranks: ClassVar[bool] = False
    run_keys: ClassVar[type[RunKeys]] = RunKeys
    imports: ClassVar[tuple[str, ...]] = ()  # what `fit` imports, which is not to be timed
    # The searched keys whose best values rise, and fall, as the data grows. A model that names
    # any is searched on a sample of large data, and then in those directions on all of it.
    capacity_keys: ClassVar[tuple[str, ...]] = ()
    penalty_keys: ClassVar[tuple[str, ...]] = ()
    # Keys whose default has become `auto`. Stored runs are known by these values, and so resume.
    former_defaults: ClassVar[dict[str, str]] = {}

    seed: int = key(1, "Seed of the split, the search and the fit", ge=0, lt=2**32)
    clip: bool = key(True, "Clip predictions to the range of the training ratings")
    trials: int = trials_key(0)
    threads: int = key(0, "Threads; 0 is all cores. The result is the same", ge=0, le=1024)

    _ranges: dict[str, Between] = PrivateAttr(default_factory=dict)

    def __init__(self, **values: Any) -> None:
        spans = {
            name: str(values.pop(name))
            for name, space in self.spaces().items()
            if isinstance(space, Between) and _TO in str(values.get(name))
        }
        ranges = {name: self._read_range(name, span, values) for name, span in spans.items()}
        # The first trial takes the keys' values, so they must lie within the ranges.
        for name, between in ranges.items():
            values[name] = min(max(self.fields()[name].default, between.low), between.high)
        super().__init__(**values)
        self._ranges = ranges
        if spans and not self.trials:
            name, span = spans.popitem()
            raise RatinglabError(f"{name}={span} is a range to search: set trials above 0")

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            cls.name = cls.__name__

    @abstractmethod
    def fit(self, train: Ratings, log: FitLog) -> Predictor:
        """Fit on `train`, in which every user and item has a rating."""

    def check(self, ratings: Ratings) -> None:
        """Quickly raise `RatinglabError` if these ratings lack something or are too large."""

    def check_time(self, split: Split) -> None:
        """Quickly raise `RatinglabError` if a run on this split would take hours."""

    def imports_for(self, train: Ratings) -> tuple[str, ...]:
        """`imports`, for a fit that needs other modules with other data."""
        return self.imports

    def for_split(self, splitter: Splitter) -> Self:
        """These settings for a run with this split. Only a fit that cuts `train` itself cares."""
        return self

    @property
    def ranges(self) -> dict[str, Between]:
        """The search ranges that the user gave, as LOW..HIGH, in place of the declared ones."""
        return self._ranges

    def search_space(self) -> dict[str, Space]:
        """The keys that a search may vary: the searchable ones that the user gave no one value."""
        fixed = self.model_fields_set - self._ranges.keys()
        return {k: v for k, v in (self.spaces() | self._ranges).items() if k not in fixed}

    def as_given(self) -> dict[str, str]:
        return super().as_given() | self._spans()

    def set_values(self) -> dict[str, Any]:
        return super().set_values() | self._spans()

    def _spans(self) -> dict[str, str]:
        return {name: f"{span.low}{_TO}{span.high}" for name, span in self._ranges.items()}

    @classmethod
    def _read_range(cls, name: str, span: str, others: dict[str, Any]) -> Between:
        """The range, with its ends checked as values of the key, on the declared range's scale."""
        low, high = (getattr(cls(**others, **{name: end}), name) for end in span.split(_TO, 1))
        if low >= high:
            raise RatinglabError(f"{name}={span}: should be LOW{_TO}HIGH, with LOW below HIGH")
        declared = cls.spaces()[name]
        return Between(low, high, log=isinstance(declared, Between) and declared.log and low > 0)


class RankingModel(Model):
    """A model of what users will choose. It takes ratings or clicks, and its predictor `ranks`."""

    ranks = True
    run_keys = RankingRunKeys
    clip: ClassVar[bool] = False  # type: ignore[misc]  # no key: a score has no range
