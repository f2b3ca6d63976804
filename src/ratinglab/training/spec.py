"""An experiment's YAML file: the data, the split and a list of models with their keys."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from ratinglab.errors import RatinglabError
from ratinglab.models import model_class
from ratinglab.models.base import Model
from ratinglab.settings.keys import Keys, OptionalText, key
from ratinglab.settings.options import DataKeys, ExperimentKeys, RunKeys
from ratinglab.settings.reading import SourceKeys
from ratinglab.training.run import run_metric

_PACKAGE = Path(__file__).parents[1]
# In a wheel, and in a checkout.
_SHIPPED = (_PACKAGE / "experiments", _PACKAGE.parents[1] / "experiments")
_PER_MODEL = RunKeys.model_fields.keys() - DataKeys.model_fields.keys() - {"resume", "scheduler"}


class _Target(Keys):
    rmse: float = key(..., "The RMSE to get below", gt=0)
    rows: int = key(0, "The size of the data for which it holds; 0 is any data")


class _File(DataKeys):
    seed: int = key(1, "The seed of every model", ge=0, lt=2**32)
    metric: OptionalText = key(None, "What the searches optimise and the comparison ranks by")
    list_length: int = key(10, "Items in each scored list", ge=1, le=1000)
    target: dict[str, Any] | None = key(None, "A line to draw in the comparison")
    models: list[str | dict[str, Any]] = key(..., "Names, or `model` with keys", min_length=1)


class _Line(Keys):
    model: str = key(..., "A model's name")
    label: OptionalText = key(None, "Its name in the comparison")


@dataclass(frozen=True)
class Step:
    """One model of an experiment."""

    model: Model
    keys: RunKeys
    label: str | None


@dataclass(frozen=True)
class Spec:
    """A checked experiment."""

    name: str
    text: str
    data: DataKeys
    seed: int
    metric: str | None
    steps: list[Step]
    target: _Target | None

    def target_for(self, rows: float) -> float | None:
        """The target RMSE, if it holds for data of this size."""
        return self.target.rmse if self.target and self.target.rows in (0, rows) else None


def read_spec(keys: ExperimentKeys) -> Spec:
    """Find the file, and check all of it."""
    path = _find(keys.spec)
    try:
        text = path.read_text("utf-8-sig")
        content = yaml.safe_load(text)
        if not isinstance(content, dict):
            raise RatinglabError("it should hold keys such as data and models")
        overrides = keys.model_dump(include=set(SourceKeys.model_fields), exclude_defaults=True)
        file = _File(**{str(name): value for name, value in content.items()} | overrides)
        steps = [_step(number, line, file) for number, line in enumerate(file.models, 1)]
        # One split serves all models: a rating model's default, unless all of them rank.
        split = steps[0].keys.split if all(step.model.ranks for step in steps) else file.split
        steps = [replace(step, keys=step.keys.with_values(split=split)) for step in steps]
        data = DataKeys(**steps[0].keys.model_dump(include=set(DataKeys.model_fields)))
        target = _Target(**file.target) if file.target else None
    except (RatinglabError, yaml.YAMLError, UnicodeError) as error:
        raise RatinglabError(f"{path.name}: {' '.join(str(error).split())}") from None
    return Spec(path.stem, text, data, file.seed, file.metric, steps, target)


def _find(spec: str) -> Path:
    shipped = {path.stem: path for folder in _SHIPPED for path in folder.glob("*.yaml")}
    name = spec.removeprefix("experiments/").removesuffix(".yaml")
    if (path := Path(spec).expanduser()).is_file():
        return path
    if name in shipped:
        return shipped[name]
    raise RatinglabError(f"spec={spec}: no such file, and none of {', '.join(sorted(shipped))}")


def _step(number: int, line: str | dict[str, Any], file: _File) -> Step:
    values = {"model": line} if isinstance(line, str) else dict(line)

    def taken(names: Any) -> dict[str, Any]:
        return {name: values.pop(name) for name in names if name in values}

    try:
        head, keys = _Line(**taken(_Line.model_fields)), taken(_PER_MODEL)
        if common := taken([*DataKeys.model_fields, "seed"]):
            raise RatinglabError(f"{next(iter(common))} is the same for all: set it at the top")
        model = model_class(head.model)(**values, seed=file.seed)
        for_all = file.model_dump(include=set(RunKeys.model_fields), exclude_unset=True)
        run_keys = model.run_keys(**for_all | keys)
        run_metric(model, run_keys)
        return Step(model, run_keys, head.label)
    except RatinglabError as error:
        raise RatinglabError(f"model {number}: {error}") from None
