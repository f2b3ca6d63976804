"""The entry points that the command and `MLproject` share, and their keys."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from ratinglab.models import MODELS, model_class

if TYPE_CHECKING:
    from ratinglab.settings.keys import Keys


class Tool(NamedTuple):
    """An entry point that is no model. It is named in text, so that `--help` imports nothing."""

    function: str  # module.function, under commands
    keys: str  # a class in settings/options.py
    summary: str


TOOLS = {
    "eda": Tool("eda.eda", "SourceKeys", "Pictures and figures of a data set"),
    "experiment": Tool(
        "experiment.experiment", "ExperimentKeys", "Run and compare the models of a YAML file"
    ),
    "main": Tool("experiment.experiment", "ExperimentKeys", "The same as experiment"),
    "compare": Tool(
        "compare.compare", "CompareKeys", "Rank finished runs, with intervals and a report"
    ),
    "report": Tool("report.report", "ReportKeys", "Write an experiment or a run as one document"),
    "predict": Tool("use.predict", "PredictKeys", "Score a file of pairs with a logged model"),
    "recommend": Tool(
        "use.recommend", "RecommendKeys", "List the best items that are new to users"
    ),
    "similar": Tool("use.similar", "SimilarKeys", "List the items most like one item"),
    "update": Tool("update.update", "UpdateKeys", "Add new rows to a model, without a retrain"),
}
SUMMARIES = {name: entry.summary for name, entry in (MODELS | TOOLS).items()}


def key_classes(name: str) -> list[type["Keys"]]:
    """The classes that declare an entry point's keys."""
    from ratinglab.settings import options

    if name in TOOLS:
        return [getattr(options, TOOLS[name].keys)]
    model = model_class(name)
    return [model, model.run_keys]


def call(name: str, values: dict[str, Any]) -> str:
    """Check the keys, then do the work. Returns the result, as text."""
    from ratinglab.settings.grid import listed_values
    from ratinglab.settings.keys import parse_keys
    from ratinglab.tracking import import_mlflow_without_polars

    if name in MODELS and listed_values(model_class(name), values):
        import_mlflow_without_polars()
        from ratinglab.commands.experiment import sweep

        return str(sweep(name, values))
    checked = parse_keys(values, *key_classes(name))
    import_mlflow_without_polars()
    if name in TOOLS:
        module, function = TOOLS[name].function.split(".")
        return str(getattr(import_module(f"ratinglab.commands.{module}"), function)(*checked))
    from ratinglab.commands.train import train

    result = train(*checked)
    lines = [f"{name}: {result}", *result.describe_lists()]
    if result.chosen:
        lines.append("chosen: " + " ".join(f"{k}={v}" for k, v in result.chosen.items()))
    if result.model_uri:
        lines.append(f"model: {result.model_uri}")
    return "\n".join(lines)
