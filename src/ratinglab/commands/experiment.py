"""`experiment`: a spec's models as the children of one run, loading and splitting once."""

import json
from dataclasses import replace
from typing import Any

from ratinglab.commands.compare import Comparison, log_report
from ratinglab.commands.train import identity, label, train_in
from ratinglab.errors import RatinglabError
from ratinglab.evaluation.comparison import rank
from ratinglab.progress import say
from ratinglab.settings.options import DataKeys, ExperimentKeys
from ratinglab.tracking.runs import Run, identity_tag, resumable_run
from ratinglab.tracking.store import open_store, runs_link
from ratinglab.tracking.stored import named_entries
from ratinglab.training.executor import Executor, executors
from ratinglab.training.prepare import prepare
from ratinglab.training.spec import Step, read_spec

_POSITION = "ratinglab.position"


class ExperimentError(RatinglabError):
    """Some models failed. The others are logged, and compared in `comparison`."""

    def __init__(self, failures: list[str], comparison: Comparison) -> None:
        super().__init__(f"{len(failures)} failed: {'; '.join(failures)}")
        self.comparison = comparison


def experiment(keys: ExperimentKeys) -> Comparison:
    """Run every model of the spec, and compare them."""
    spec, client = read_spec(keys), open_store()
    with executors(keys.scheduler) as executor_for:
        prepared = prepare(spec.data, spec.seed)
        models = json.dumps([identity(step.model, step.keys, prepared) for step in spec.steps])
        same = {"split_digest": prepared.split_digest, "models": models}
        with resumable_run(client, same, keys.resume) as parent:
            say("run %s", parent.id)
            parent.describe(f"{spec.name} on {prepared.name}", "experiment")
            parent.log_params(keys.as_given())
            parent.log_dataset(prepared.name, prepared.data_digest)
            parent.log(prepared.metrics)
            client.log_text(parent.id, spec.text, "spec.yaml")

            executor = executor_for(prepared)
            begun = {record.data.tags.get(_POSITION): record for record in parent.children()}
            outcomes = executor.each(
                lambda job: _run_step(parent, *job, executor, begun.get(str(job[0]))),
                list(enumerate(spec.steps, 1)),
            )
            failures = [failure for _, failure in outcomes if failure]
            entries = named_entries(client, [run_id for run_id, failure in outcomes if not failure])
            target = spec.target_for(prepared.metrics["data_rows"])
            boards = [replace(board, target=target) for board in rank(entries, spec.metric)]
            comparison = log_report(parent, boards, failures)
            say("runs table: %s", runs_link(parent.experiment_id))
            if failures:
                raise ExperimentError(failures, comparison)
    return comparison


def _run_step(
    parent: Run, position: int, step: Step, executor: Executor, begun: Any
) -> tuple[str, str | None]:
    """The child's id, and why it failed if it did."""
    name = step.label or label(step.model, step.keys, without=DataKeys.model_fields)
    if begun and begun.info.status == "FINISHED":
        say("%s: already done", name)
        return begun.info.run_id, None
    same = identity(step.model, step.keys, executor.prepared)
    if begun:
        child = parent.sibling(begun)
        child.reopen(same)
    else:
        child = parent.child(name, {_POSITION: str(position), **identity_tag(same)})
    try:
        with child.running():
            say("%s: %r", name, train_in(child, step.model, step.keys, executor, name))
    except Exception as error:
        reason = str(error) if isinstance(error, RatinglabError) else repr(error)
        say("%s: failed: %s", name, reason)
        return child.id, f"{name}: {reason}"
    return child.id, None
