"""`report`: an experiment, a comparison or a run as one document, in HTML and Markdown."""

import inspect
import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from ratinglab.atomic import atomic_write
from ratinglab.commands.entry_points import key_classes
from ratinglab.errors import RatinglabError
from ratinglab.evaluation.comparison import rank
from ratinglab.evaluation.metrics import find_metric
from ratinglab.evaluation.study import Study, studies
from ratinglab.models import MODELS, model_class
from ratinglab.report import descriptions, eda_plots
from ratinglab.report.columns import study_verdict
from ratinglab.report.comparison import comparison_blocks
from ratinglab.report.document import Block, Code, Heading, Paragraph, write_html, write_markdown
from ratinglab.report.logged import logged_blocks
from ratinglab.report.output import model_run_plots
from ratinglab.settings.keys import AUTO
from ratinglab.settings.options import ReportKeys, RunKeys
from ratinglab.tracking import stored
from ratinglab.tracking.connection import patiently, store_errors
from ratinglab.tracking.runs import ERROR, KIND, Run, describe_own_run, get_run
from ratinglab.tracking.store import read_store
from ratinglab.training.spec import COMMAND_KEYS, Target

_KINDS = ("experiment", "compare", "model", "eda")
# By the words that a run's description of its split holds.
_SPLITS = {
    "split=random": "Rows drawn at random are held out, and only ever scored.",
    "split=latest": "Each user's latest rows are held out, and only ever scored.",
    "split=time": "The latest rows of all are held out, so many of their users are unknown.",
    "split=users": "Users are held out. Each reveals some ratings, and is scored on the rest.",
    "folds=": "Each fold is held out in turn, and cv is the mean over the folds.",
    "holdout=": "The holdout file is validation, and test is cut from the other rows.",
}


def report(keys: ReportKeys) -> str:
    """Write the folder, whole or not at all. Returns where the document is."""
    output = Path(keys.output).expanduser().absolute()
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise RatinglabError(f"output={keys.output} exists: a report is written to a new folder")
    client = read_store()
    record = get_run(client, keys.run)
    if record.data.tags.get(KIND) not in _KINDS:
        raise RatinglabError(
            f"run {keys.run} ({record.info.run_name}) is no experiment, comparison, model's run "
            "or eda run"
        )
    with store_errors(), patiently(), atomic_write(output) as folder:
        folder.mkdir()
        blocks = _document(client, record, folder)
        write_html(blocks, folder)
        write_markdown(blocks, folder)
        describe_own_run(client, f"report of {record.info.run_name}", "report")
    return f"report: {output / 'report.html'}\nin Markdown: {output / 'report.md'}"


def _document(client: Any, record: Any, folder: Path) -> list[Block]:
    members = _members(client, record, folder)
    finished = [run for run in members if run.info.status == "FINISHED"]
    if not finished:
        raise RatinglabError(f"run {record.info.run_id} ({record.info.run_name}) has no result")
    explored = [run for run in finished if run.data.tags[KIND] == "eda"]
    models = [run for run in finished if run.data.tags[KIND] == "model"]
    found = _studies(client, record, models, folder) if members != [record] else []

    blocks: list[Block] = [Heading(record.info.run_name, 1)]
    blocks += [Paragraph(study_verdict(study)) for study in found]
    for run in members:
        if run not in finished:
            reason = run.data.tags.get(ERROR, run.info.status.lower())
            blocks.append(Paragraph(f"Not finished: {run.info.run_name}: {reason}"))
    blocks += [Heading("Data", 2), *_splits(models)]
    for run in explored:
        name = run.data.tags.get(stored.DATA, run.info.run_name.removeprefix("eda on "))
        blocks.append(Paragraph(descriptions.describe_exploration(name, run.data.metrics)))
        stored.download(client, run.info.run_id, folder / "eda")
        blocks += logged_blocks(folder, "eda", name, eda_plots.PLOTS)
    if models:
        blocks.append(Heading("Models" if len(models) > 1 else "Model", 2))
    for number, run in enumerate(models, 1):
        blocks += _model(client, run, folder, number, blocks)
    if found:
        blocks += [Heading("Comparison", 2), *comparison_blocks(found, folder, level=3)]
    return [*blocks, Heading("To repeat this", 2), *_repeat(record, models, folder)]


def _members(client: Any, record: Any, folder: Path) -> list[Any]:
    """The records of the runs that the document is about, in order."""
    kind, run_id = record.data.tags[KIND], record.info.run_id
    if kind == "compare":
        return [get_run(client, member) for member in stored.compared_ids(client, run_id)]
    if kind != "experiment":
        return [record]
    (folder / stored.SPEC).write_text(stored.read_text(client, run_id, stored.SPEC) or "", "utf-8")
    children = Run(client, run_id, record.info.experiment_id).children()
    positions = pd.Series([child.data.tags.get(stored.POSITION) for child in children])
    return [children[n] for n in pd.to_numeric(positions, errors="coerce").sort_values().index]


def _studies(client: Any, record: Any, models: list[Any], folder: Path) -> list[Study]:
    """The comparison, made again as the run made it."""
    entries = stored.named_entries(client, [run.info.run_id for run in models])
    if record.data.tags[KIND] == "compare":
        metric = record.data.params.get("metric", AUTO)
        return studies(rank(entries, None if metric == AUTO else metric))
    spec = yaml.safe_load((folder / stored.SPEC).read_text("utf-8")) or {}
    target = None
    if spec.get("target") and models:
        target = Target(**spec["target"]).for_rows(models[0].data.metrics["data_rows"])
    return studies([replace(board, target=target) for board in rank(entries, spec.get("metric"))])


def _splits(models: list[Any]) -> list[Block]:
    """A line for each data set and split, and what its kind of split means."""
    lines = [
        descriptions.describe_data(data.tags[stored.DATA], data.tags[stored.SPLIT], data.metrics)
        for data in (run.data for run in models)
    ]
    used = " ".join(run.data.tags[stored.SPLIT] for run in models)
    lines += [meaning for words, meaning in _SPLITS.items() if words in used]
    return [Paragraph(line) for line in dict.fromkeys(lines)]


def _model(client: Any, run: Any, folder: Path, number: int, earlier: list[Block]) -> list[Block]:
    """One run's section. A formula that an earlier section gives is not repeated."""
    (entry,) = stored.named_entries(client, [run.info.run_id])
    place = f"runs/{number}-{re.sub(r'[^A-Za-z0-9_]+', '-', entry.name)[:40].strip('-')}"
    stored.download(client, entry.run_id, folder / place)
    formula = ""
    if (file := folder / place / stored.FORMULA).exists():
        formula = file.read_text("utf-8")
        file.unlink()
    elif entry.model in MODELS:  # an earlier release logged none
        formula = inspect.getdoc(model_class(entry.model)) or ""
    blocks: list[Block] = [Heading(entry.name, 3)]
    if formula and Code(formula) not in earlier:
        blocks.append(Code(formula))
    scores = descriptions.describe_scores(entry.name, entry.metrics, entry.list_length)
    values = {k: v for k, v in entry.keys.items() if k not in RunKeys.model_fields}
    blocks.append(Paragraph(f"{scores} {descriptions.describe_values(values)}"))
    plots = model_run_plots(find_metric(entry.keys.get("metric", "rmse"), entry.list_length))
    return blocks + logged_blocks(folder, place, entry.name, plots)


def _repeat(record: Any, models: list[Any], folder: Path) -> list[Block]:
    kind, params = record.data.tags[KIND], stored.params_of(record)
    if kind == "compare":
        return [*map(_command_of, models), Code(_command("compare", params | {"runs": "none"}))]
    if kind == "model" or stored.MODEL in record.data.tags:
        return [_command_of(record)]
    if kind == "eda":
        return [Code(_command("eda", params), "sh")]
    return [
        Code(_command("experiment", params | {"spec": stored.SPEC}), "sh"),
        Paragraph(f"{stored.SPEC} lies beside this document:"),
        Code((folder / stored.SPEC).read_text("utf-8"), "yaml"),
    ]


def _command_of(run: Any) -> Code:
    """The command for a built-in model's run, and the Python call for any other."""
    model, params = run.data.tags[stored.MODEL], stored.params_of(run)
    if model in MODELS:
        return Code(_command(model, params), "sh")
    given = {k: v for k, v in params.items() if k.isidentifier() and k != stored.MODEL_PARAM}
    arguments = [f"{k}={v!r}" for k, v in _changed(given, RunKeys.defaults()) if v != AUTO]
    return Code(f"ratinglab.track({', '.join([model, *arguments])})", "python")


def _command(entry_point: str, params: dict[str, str]) -> str:
    defaults = {k: v for kind in key_classes(entry_point) for k, v in kind.defaults().items()}
    given = {name: value for name, value in params.items() if name in defaults}
    words = [word for name, value in _changed(given, defaults) for word in (f"--{name}", value)]
    return shlex.join(["ratinglab", entry_point, *words])


def _changed(params: dict[str, str], defaults: dict[str, str | None]) -> list[tuple[str, str]]:
    """The keys that decide a result and differ from their defaults."""
    return [(k, v) for k, v in params.items() if v != defaults.get(k) and k not in COMMAND_KEYS]
