"""An experiment's YAML file: the data, the split and a list of models with their keys."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ratinglab.errors import RatinglabError
from ratinglab.models import model_class
from ratinglab.models.base import Model
from ratinglab.models.own import find_model
from ratinglab.settings.grid import combinations, listed_values
from ratinglab.settings.keys import Keys, OptionalText, key, parse_keys, unknown
from ratinglab.settings.options import DataKeys, ExperimentKeys, RunKeys
from ratinglab.settings.reading import SourceKeys
from ratinglab.training.run import run_metric

_PACKAGE = Path(__file__).resolve().parents[1]
# In a wheel, and in a checkout.
_SHIPPED = (_PACKAGE / "experiments", _PACKAGE.parents[1] / "experiments")
_SAME_FOR_ALL = (*DataKeys.model_fields, "seed")
COMMAND_KEYS = ("resume", "scheduler")  # of a run, but never in a spec


class Target(Keys):
    """A line to draw in the comparison."""

    rmse: float = key(..., "The RMSE to get below", gt=0)
    rows: int = key(0, "The size of the data for which it holds; 0 is any data")

    def for_rows(self, rows: float) -> float | None:
        """The RMSE, if it holds for data of this size."""
        return self.rmse if self.rows in (0, rows) else None


class _File(Keys):
    """What a file holds beside the keys that it sets for all its models."""

    eda: bool = key(False, "Explore the data first")
    target: dict[str, Any] | None = key(None, "The keys of a `Target`")
    models: list[str | dict[str, Any]] = key(..., "Names, or `model` with keys", min_length=1)


class _Head(Keys):
    model: str = key(..., "A model's name, or module:Class")
    label: OptionalText = key(None, "Its name in the comparison")


@dataclass(frozen=True)
class _Line:
    """One entry of `models`."""

    kind: type[Model]
    label: str | None
    values: dict[str, Any]


@dataclass(frozen=True)
class Step:
    """One run of an experiment."""

    model: Model
    keys: RunKeys
    label: str | None
    swept: tuple[str, ...]  # the keys, `seed` too, in which it differs from its line's other runs


@dataclass(frozen=True)
class Spec:
    """A checked experiment."""

    name: str
    text: str
    data: DataKeys
    metric: str | None
    eda: bool
    steps: list[Step]  # all of one seed, then all of the next
    target: Target | None

    @property
    def seeds(self) -> list[int]:
        """Each has a split of its own."""
        return list(dict.fromkeys(step.model.seed for step in self.steps))


def read_spec(keys: ExperimentKeys, earlier_text: str | None = None) -> Spec:
    """Find the file, and check all of it. `earlier_text` stands in for a shipped file's text."""
    path = _find(keys.spec)
    overrides = keys.model_dump(include={*SourceKeys.model_fields, "seed"}, exclude_defaults=True)
    with _errors_in(path.name):
        if earlier_text is not None:  # from a store, so nothing that it names is imported
            return parse_spec(path.stem, earlier_text, overrides)
        folders = path.absolute().parent, Path.cwd()
        return parse_spec(path.stem, path.read_text("utf-8-sig"), overrides, folders)


def is_shipped(spec: str) -> bool:
    """Whether this spec comes with ratinglab, and so may change from release to release."""
    return _find(spec).resolve().parent in _SHIPPED


def sweep_spec(model: str, values: Mapping[str, Any]) -> Spec:
    """The experiment that a model's command with lists stands for."""
    lists = listed_values(model_class(model), values)
    content = {name: value for name, value in values.items() if name not in COMMAND_KEYS}
    text = yaml.safe_dump(content | lists | {"models": [model]}, sort_keys=False)
    words = [f"{name}={','.join(map(str, parts))}" for name, parts in lists.items()]
    return parse_spec(" ".join([model, *words]), text)


def parse_spec(
    name: str, text: str, overrides: Mapping[str, Any] | None = None, folders: Sequence[Path] = ()
) -> Spec:
    """Check a spec's text. Only with `folders` to look in may it name own models."""
    content = yaml.safe_load(text)
    if not isinstance(content, dict):
        raise RatinglabError("it should hold keys such as data and models")
    common = {str(name): value for name, value in content.items()} | dict(overrides or {})
    file = _File(**_take(common, _File.model_fields))
    places = [f"model {number}" for number in range(1, len(file.models) + 1)]
    lines = []
    for place, entry in zip(places, file.models, strict=True):
        with _errors_in(place):
            lines.append(_read_line(entry, folders))
    known = [*_File.model_fields, *_run_key_names()]
    known += [name for line in lines for name in line.kind.fields()]
    for given in common:
        if given not in known:
            raise RatinglabError(unknown("key", given, list(dict.fromkeys(known))))
    # One split serves all models: a rating model's default, unless all of them rank.
    common.setdefault("split", "auto" if all(line.kind.ranks for line in lines) else "random")
    data = DataKeys(**{name: common[name] for name in DataKeys.model_fields if name in common})
    steps = []
    for place, line in zip(places, lines, strict=True):
        with _errors_in(place if len(lines) > 1 else None):
            steps += _steps(line, common)
    seeds = [step.model.seed for step in steps]
    steps.sort(key=lambda step: seeds.index(step.model.seed))
    target = Target(**file.target) if file.target else None
    return Spec(name, text, data, common.get("metric"), file.eda, steps, target)


def _find(spec: str) -> Path:
    shipped = {path.stem: path for folder in _SHIPPED for path in folder.glob("*.yaml")}
    name = spec.removeprefix("experiments/").removesuffix(".yaml")
    if (path := Path(spec).expanduser()).is_file():
        return path
    if name in shipped:
        return shipped[name]
    raise RatinglabError(f"spec={spec}: no such file, and none of {', '.join(sorted(shipped))}")


def _read_line(entry: str | dict[str, Any], folders: Sequence[Path]) -> _Line:
    values = {"model": entry} if isinstance(entry, str) else dict(entry)
    head = _Head(**_take(values, _Head.model_fields))
    if head.model == "eda":
        raise RatinglabError("eda is no model: set `eda: true` at the top")
    for name in values:
        if name in _SAME_FOR_ALL:
            raise RatinglabError(f"{name} is the same for all: set it at the top")
        if name in COMMAND_KEYS:
            raise RatinglabError(f"{name} is a key of the command, and not of a spec")
    kind = find_model(head.model, folders) if folders else model_class(head.model)
    return _Line(kind, head.label, values)


def _steps(line: _Line, common: Mapping[str, Any]) -> list[Step]:
    """A step for each combination of the line's lists."""
    kind = line.kind
    takes = {*kind.fields(), *_run_key_names()}
    values = {name: value for name, value in common.items() if name in takes} | line.values
    lists = listed_values(kind, values)
    swept = tuple(sorted((n for n in lists if len(lists[n]) > 1), key=lambda n: n == "seed"))
    steps: dict[str, Step] = {}
    for combination in combinations(lists):
        model, keys = parse_keys(values | combination, kind, kind.run_keys)
        run_metric(model, keys)
        settings = str(model.as_given())
        if settings in steps:
            raise RatinglabError(f"a value stands twice in the list for {' or '.join(swept)}")
        steps[settings] = Step(model, keys, line.label, swept)
    return list(steps.values())


def _run_key_names() -> list[str]:
    return [name for name in RunKeys.model_fields if name not in COMMAND_KEYS]


def _take(values: dict[str, Any], names: Mapping[str, Any]) -> dict[str, Any]:
    return {name: values.pop(name) for name in names if name in values}


@contextmanager
def _errors_in(place: str | None) -> Iterator[None]:
    """Say where a fault is, in one line."""
    try:
        yield
    except (RatinglabError, yaml.YAMLError, UnicodeError) as error:
        reason = " ".join(str(error).split())
        raise RatinglabError(f"{place}: {reason}" if place else reason) from None
