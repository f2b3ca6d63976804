"""`experiment`: a spec's models as the children of one run, loading and splitting once per seed."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ratinglab.commands.compare import Comparison, log_comparison
from ratinglab.commands.eda import explore_in
from ratinglab.commands.train import identity, label, say_protocol, train_in
from ratinglab.errors import RatinglabError
from ratinglab.evaluation.comparison import rank
from ratinglab.progress import say
from ratinglab.settings.keys import format_value
from ratinglab.settings.options import DataKeys, ExperimentKeys
from ratinglab.settings.reading import SourceKeys
from ratinglab.tracking import stored
from ratinglab.tracking.runs import Run, get_run, identity_tag, resumable_run
from ratinglab.tracking.store import open_store
from ratinglab.training.executor import Executor, executors
from ratinglab.training.load import load
from ratinglab.training.prepare import prepare
from ratinglab.training.spec import COMMAND_KEYS, Spec, Step, is_shipped, read_spec, sweep_spec


class ExperimentError(RatinglabError):
    """Some models failed. The others are logged, and compared in `comparison`."""

    def __init__(self, failures: list[str], comparison: Comparison) -> None:
        super().__init__(f"{len(failures)} failed: {'; '.join(failures)}")
        self.comparison = comparison


def experiment(keys: ExperimentKeys) -> Comparison:
    """Run every model of the spec, and compare them."""
    spec = read_spec(keys)
    if keys.resume and is_shipped(keys.spec):
        earlier = _earlier_text(keys.resume, spec.name)
        if earlier not in (None, spec.text):
            say("%s has changed: going on with the spec that the run began with", spec.name)
            spec = read_spec(keys, earlier)
    return _run(spec, keys, keys.changed() | keys.as_given(), {})


def sweep(model: str, values: Mapping[str, Any]) -> Comparison:
    """Run a model once for each combination of its keys' lists, and compare the runs."""
    keys = ExperimentKeys(**{name: values[name] for name in COMMAND_KEYS if name in values})
    params = {name: format_value(value) for name, value in values.items()}
    return _run(sweep_spec(model, values), keys, params, {stored.MODEL: model})


def _earlier_text(run_id: str, name: str) -> str | None:
    """The text that a run of the spec with this name logged."""
    client = open_store()
    params = stored.params_of(get_run(client, run_id))
    same = params.get("spec", "").removeprefix("experiments/").removesuffix(".yaml") == name
    return stored.read_text(client, run_id, stored.SPEC) if same else None


def _run(
    spec: Spec, keys: ExperimentKeys, params: dict[str, str], tags: dict[str, str]
) -> Comparison:
    client = open_store()
    with executors(keys.scheduler) as executor_for:
        prepared = prepare(spec.data, spec.seeds[0])
        say_protocol(spec.steps[0].keys, prepared)
        models = json.dumps([identity(step.model, step.keys, prepared) for step in spec.steps])
        same = {"split_digest": prepared.split_digest, "models": models}
        with resumable_run(client, same, keys.resume) as parent:
            say("run %s", parent.id)
            parent.describe(f"{spec.name} on {prepared.name}", "experiment", tags)
            parent.log_params(params)
            client.log_text(parent.id, spec.text, stored.SPEC)
            metrics, children = prepared.metrics, _Children.of(parent)
            if spec.eda:
                children.run("eda", "eda", {}, partial(_explore, spec.data))
            for seed in spec.seeds:
                if seed != prepared.seed:
                    del prepared  # before the next split needs the memory
                    prepared = prepare(spec.data, seed)
                _run_seed(spec, children, executor_for(prepared))
            finished = [children.finished.get(str(n + 1)) for n in range(len(spec.steps))]
            entries = stored.named_entries(client, [run_id for run_id in finished if run_id])
            target = spec.target.for_rows(metrics["data_rows"]) if spec.target else None
            boards = [replace(board, target=target) for board in rank(entries, spec.metric)]
            comparison = log_comparison(parent, spec.name, boards, children.failures)
            parent.log(metrics)
            if children.failures:
                raise ExperimentError(children.failures, comparison)
    return comparison


@dataclass
class _Children:
    """An experiment's nested runs, by their position in the spec."""

    parent: Run
    begun: dict[str, Any]  # MLflow's records of those that an interrupted run left
    finished: dict[str, str] = field(default_factory=dict)  # their ids
    failures: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, parent: Run) -> "_Children":
        return cls(parent, {run.data.tags.get(stored.POSITION): run for run in parent.children()})

    def run(
        self, position: str, name: str, same: dict[str, str], work: Callable[[Run], object]
    ) -> None:
        """Do the work in a nested run, unless it is done. A failure is noted, and not raised."""
        begun = self.begun.get(position)
        if begun and begun.info.status == "FINISHED":
            say("%s: already done", name)
            self.finished[position] = begun.info.run_id
            return
        if begun:
            child = self.parent.sibling(begun)
            child.reopen(same)
        else:
            child = self.parent.child(name, {stored.POSITION: position, **identity_tag(same)})
        try:
            with child.running():
                say("%s: %s", name, work(child))
        except Exception as error:
            reason = str(error) if isinstance(error, RatinglabError) else repr(error)
            say("%s: failed: %s", name, reason)
            self.failures.append(f"{name}: {reason}")
        else:
            self.finished[position] = child.id


def _explore(data: DataKeys, child: Run) -> str:
    keys = SourceKeys(**data.model_dump(include=set(SourceKeys.model_fields)))
    metrics: dict[str, float] = {}
    explore_in(child, keys, load(keys, None, metrics), metrics)
    return "done"


def _run_seed(spec: Spec, children: _Children, executor: Executor) -> None:
    """Run the steps that have the executor's seed."""

    def run_step(numbered: tuple[int, Step]) -> None:
        position, step = numbered
        model, keys = step.model, step.keys
        unnamed = [*DataKeys.model_fields, *step.swept]
        if keys.metric == spec.metric:  # the same for all, like the data
            unnamed.append("metric")
        series = step.label or label(model, keys, without=unnamed)
        name = " ".join([series, *(f"{key}={model.as_given()[key]}" for key in step.swept)])
        tags = stored.sweep_tags(series, step.swept)
        work = partial(train_in, model=model, keys=keys, executor=executor, name=name, tags=tags)
        children.run(str(position), name, identity(model, keys, executor.prepared), work)

    seed = executor.prepared.seed
    executor.each(run_step, [job for job in enumerate(spec.steps, 1) if job[1].model.seed == seed])
