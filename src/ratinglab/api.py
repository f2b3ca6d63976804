"""The Python API. Keyword arguments are the command's keys."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from ratinglab.data.ratings import Ratings
from ratinglab.errors import RatinglabError
from ratinglab.models.base import Model
from ratinglab.models.own import find_model
from ratinglab.recommender.fitted import Fitted
from ratinglab.settings.keys import parse_keys
from ratinglab.settings.options import CompareKeys, RunKeys
from ratinglab.tracking import open_model
from ratinglab.training.executor import executors
from ratinglab.training.load import InMemory
from ratinglab.training.prepare import prepare
from ratinglab.training.result import Result
from ratinglab.training.run import run
from ratinglab.training.trial import Journal

if TYPE_CHECKING:
    from ratinglab.commands.compare import Comparison

AnyModel: TypeAlias = Any  # a name, a `Model` or its class, or a Surprise algorithm
Data: TypeAlias = str | Path | pd.DataFrame | Ratings


def fit(model: AnyModel, data: Data = "sample", **keys: Any) -> Fitted:
    """Fit on all the ratings, after a search on an inner cut if the model has `trials`."""
    if needless := keys.keys() & {"folds", "holdout", "refit", "ranking"}:
        raise RatinglabError(f"fit holds nothing out: for {min(needless)}, use evaluate")
    result = _untracked(model, data, keys, hold_out=False)
    assert result.model is not None
    return result.model


def evaluate(model: AnyModel, data: Data = "sample", **keys: Any) -> Result:
    """Split, search, fit on `train` and score the hold-outs. No MLflow store is used."""
    return _untracked(model, data, keys, hold_out=True)


def track(
    model: AnyModel, data: Data = "sample", *, label: str | None = None, **keys: Any
) -> Result:
    """`evaluate` as an MLflow run, as the command records it. `label` names it in comparisons."""
    from ratinglab.commands.train import train

    return train(*_checked(model, data, keys), name=label)


def compare(
    runs: Sequence[str | Result] = (), register: str | None = None, **keys: Any
) -> "Comparison":
    """Rank tracked runs, by default all the experiment's, and log the report."""
    from ratinglab.commands.compare import compare

    named = [runs] if isinstance(runs, str) else runs
    ids = [run.run_id if isinstance(run, Result) else run for run in named]
    if None in ids:
        raise RatinglabError("compare takes tracked runs: use track in place of evaluate")
    keys |= {"runs": ",".join(map(str, ids)) or None, "register": register}
    return compare(CompareKeys(**keys))


def load(model: str | Path) -> Fitted:
    """Open a model from a run id, an MLflow model URI or a folder."""
    return open_model(model)


def _untracked(model: AnyModel, data: Data, values: dict[str, Any], hold_out: bool) -> Result:
    settings, keys, given = _checked(model, data, values)
    if keys.resume:
        raise RatinglabError("only a tracked run can resume: use track")
    with executors(keys.scheduler) as executor_for:
        prepared = prepare(keys, settings.seed, given, hold_out=hold_out)
        return run(settings, keys, executor_for(prepared), Journal())


def _checked(
    model: AnyModel, data: Data, values: dict[str, Any]
) -> tuple[Model, RunKeys, InMemory]:
    named = isinstance(data, str | Path)
    values = values | ({"data": str(data)} if named else {})
    if isinstance(model, Model):
        values = model.set_values() | values
    kind = find_model(model)
    keys, settings = parse_keys(values, kind.run_keys, kind)
    return settings, keys, None if isinstance(data, str | Path) else data
