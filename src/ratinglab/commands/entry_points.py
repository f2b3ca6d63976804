"""The entry points that the command and `MLproject` share, and their keys."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ratinglab.models import MODELS, model_class

if TYPE_CHECKING:
    from ratinglab.settings.keys import Keys

# name: (module under commands, class under options, summary)
TOOLS = {
    "eda": ("eda", "SourceKeys", "Pictures and figures of a data set"),
    "experiment": ("experiment", "ExperimentKeys", "Run and compare the models of a YAML file"),
    "main": ("experiment", "ExperimentKeys", "The same as experiment"),
    "compare": ("compare", "CompareKeys", "Rank finished runs, with intervals and a report"),
    "predict": ("use", "PredictKeys", "Score a file of pairs with a logged model"),
    "recommend": ("use", "RecommendKeys", "List the best unrated items"),
}
SUMMARIES = {name: entry[2] for name, entry in (MODELS | TOOLS).items()}


def key_classes(name: str) -> list[type["Keys"]]:
    """The classes that declare an entry point's keys."""
    from ratinglab.settings import options

    if name in TOOLS:
        return [getattr(options, TOOLS[name][1])]
    return [model_class(name), options.RunKeys]


def call(name: str, values: dict[str, Any]) -> str:
    """Check the keys, then do the work. Returns the result, as text."""
    from ratinglab.settings.keys import parse_keys

    checked = parse_keys(values, *key_classes(name))
    if name in TOOLS:
        module = import_module(f"ratinglab.commands.{TOOLS[name][0]}")
        return str(getattr(module, "experiment" if name == "main" else name)(*checked))
    from ratinglab.commands.train import train

    result = train(*checked)
    lines = [f"{name}: {result}"]
    if result.chosen:
        lines.append("chosen: " + " ".join(f"{k}={v}" for k, v in result.chosen.items()))
    return "\n".join(lines + ([f"model: {result.model_uri}"] if result.model_uri else []))
