"""A run's life: started, written to, and always ended."""

import hashlib
import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow
from mlflow import MlflowClient, entities
from mlflow.exceptions import MlflowException
from mlflow.utils.name_utils import _GENERATOR_NOUNS, _GENERATOR_PREDICATES

from ratinglab.errors import RatinglabError
from ratinglab.progress import say
from ratinglab.report.markdown import escape
from ratinglab.tracking.connection import (
    ReadOnlyStoreError,
    cleaning_up,
    patiently,
    store_errors,
    wait_notice,
)
from ratinglab.tracking.heartbeat import beat, heartbeat, live_process
from ratinglab.tracking.store import open_store, relocate, store_lock

KIND, IDENTITY = "ratinglab.kind", "ratinglab.identity"
PARENT, ENTRY_POINT = "mlflow.parentRunId", "mlflow.project.entryPoint"
DESCRIPTION, ERROR = "mlflow.note.content", "ratinglab.error"
_MAX_DESCRIPTION = 5000  # letters: the least that MLflow's stores allow in a tag or a version's
# What to call a difference in the parts of an identity that are digests.
_DIFFERENCES = {
    "split_digest": "other data, or another split",
    "facts_digest": "other titles, genres or years",
    "models": "other models or keys",
}


@dataclass(frozen=True)
class Run:
    """A handle on one run. It keeps no global state, so threads can write to different runs."""

    client: MlflowClient
    id: str
    experiment_id: str

    def fetch(self) -> Any:
        """MLflow's record of this run."""
        return self.client.get_run(self.id)

    def describe(self, name: str, kind: str, tags: Mapping[str, str] | None = None) -> None:
        """Name the run, and say what kind it is. That is its description until it has a result."""
        record, described = self.fetch(), description_tag(escape(f"{name}."))
        if ENTRY_POINT in record.data.tags and not _is_invented(record.info.run_name):
            name = record.info.run_name  # from `mlflow run --run-name`
        self.log(tags={"mlflow.runName": name[:250], KIND: kind, **described, **(tags or {})})

    def log_params(self, params: Mapping[str, str]) -> None:
        """Log the keys that the run lacks: `mlflow run` has logged some, in its own spelling.

        A run's page shows them in the order in which they were logged.
        """
        logged = self.fetch().data.params
        self.log(params={key: value for key, value in params.items() if key not in logged})

    def log(
        self,
        metrics: Mapping[str, float] | None = None,
        curves: Mapping[str, Mapping[int, float]] | None = None,
        tags: Mapping[str, str] | None = None,
        params: Mapping[str, str] | None = None,
        model_id: str | None = None,
    ) -> None:
        """Log in one batch. A curve has a value per step; `model_id` links metrics to a model."""
        now = int(time.time() * 1000)
        series = {name: {0: value} for name, value in (metrics or {}).items()} | {**(curves or {})}
        points = [
            entities.Metric(name, float(value), now, step, model_id=model_id)
            for name, curve in series.items()
            for step, value in curve.items()
        ]
        labels = [entities.RunTag(key, value) for key, value in (tags or {}).items()]
        settings = [entities.Param(key, value) for key, value in (params or {}).items()]
        self.client.log_batch(self.id, points, settings, labels)

    def log_dataset(self, name: str, digest: str) -> None:
        """Fill the UI's dataset column."""
        dataset = entities.Dataset(name[:250], digest, "local", json.dumps({"uri": name}))
        inputs = [entities.DatasetInput(dataset)]
        try:
            self.client.log_inputs(self.id, inputs)
        except MlflowException:  # another run added this dataset at the same moment; now it exists
            self.client.log_inputs(self.id, inputs)

    @contextmanager
    def artifacts(self) -> Iterator[Path]:
        """A folder whose files become the run's artifacts."""
        with TemporaryDirectory() as folder:
            yield Path(folder)
            self.client.log_artifacts(self.id, folder)

    def child(self, name: str, tags: Mapping[str, str], start: float | None = None) -> "Run":
        """Start a nested run."""
        begun = None if start is None else int(start * 1000)
        made = self.client.create_run(self.experiment_id, begun, {PARENT: self.id, **tags}, name)
        return Run(self.client, made.info.run_id, self.experiment_id)

    def children(self, condition: str = "") -> list[Any]:
        """MLflow's records of the nested runs."""
        query = f"tags.`{PARENT}` = '{self.id}'"
        if condition:
            query += f" and {condition}"
        return search(self.client, self.experiment_id, query)

    def sibling(self, record: Any) -> "Run":
        """The handle on another run in the same store."""
        return Run(self.client, record.info.run_id, record.info.experiment_id)

    @contextmanager
    def running(self) -> Iterator["Run"]:
        """End the run as FINISHED, FAILED or KILLED, and leave no nested run RUNNING."""
        with store_errors(), patiently():
            try:
                with heartbeat(self.client, self.id):
                    yield self
            except BaseException as error:
                with cleaning_up(error):
                    self._abort(_status_after(error))
                    reason = str(error)[:1000] or "interrupted"
                    self.log(tags={ERROR: reason} | description_tag(escape(f"Stopped: {reason}")))
                raise
            self.client.set_terminated(self.id)

    def reopen(self, identity: Mapping[str, str]) -> None:
        """Continue an interrupted run, if it is the same work."""
        with store_lock():  # of two commands that resume at once, the second sees the first
            record = self.fetch()
            if reason := _why_not_resume(record, identity):
                raise RatinglabError(f"resume={self.id}: {reason}")
            beat(self.client, self.id)
            self.client.update_run(self.id, "RUNNING")
        if ERROR in record.data.tags:
            self.client.delete_tag(self.id, ERROR)

    def _abort(self, status: str) -> None:
        self.client.set_terminated(self.id, status)
        for record in self.children("attributes.status = 'RUNNING'"):
            self.sibling(record)._abort(status)


def description_tag(markdown: str) -> dict[str, str]:
    """The tag that the UI shows as a run's or a logged model's description."""
    return {DESCRIPTION: markdown[:_MAX_DESCRIPTION]}


def describe_own_run(client: MlflowClient, name: str, kind: str) -> None:
    """Name the run that `mlflow run` has made for a command which needs none."""
    if run_id := os.environ.get("MLFLOW_RUN_ID"):
        Run(client, run_id, "").describe(name, kind)


def identity_tag(identity: Mapping[str, str]) -> dict[str, str]:
    """The tag that says what a run must be given again to be resumed."""
    return {IDENTITY: json.dumps(_shortened(identity))}


@contextmanager
def start_run(client: MlflowClient) -> Iterator[Run]:
    """A new run in the usual experiment, or the one that `mlflow run` has made."""
    with store_errors(), patiently():
        with store_lock(), wait_notice():
            info = mlflow.start_run(nested=mlflow.active_run() is not None).info
            relocate()  # MLflow may just have made an experiment, with a path that it misreads
        try:
            with Run(client, info.run_id, info.experiment_id).running() as run:
                yield run
        except BaseException as error:
            with cleaning_up(error):
                mlflow.end_run(_status_after(error))
            raise
        with suppress(Exception):  # the run has ended already: this only makes MLflow forget it
            mlflow.end_run()


@contextmanager
def run_if_writable() -> Iterator[Run | None]:
    """A new run, or None where this user may not write to the store."""
    with ExitStack() as stack:
        try:
            run = stack.enter_context(start_run(open_store()))
        except ReadOnlyStoreError as error:
            say("no run is recorded: %s", error)
            run = None
        yield run


@contextmanager
def resumable_run(
    client: MlflowClient, identity: Mapping[str, str], resume: str | None
) -> Iterator[Run]:
    """A new run, or the interrupted one with the id `resume`."""
    if resume is None:
        with start_run(client) as run:
            run.log(tags=identity_tag(identity))
            yield run
        return
    record = get_run(client, resume)
    run = Run(client, record.info.run_id, record.info.experiment_id)
    with store_errors(), patiently():
        run.reopen(identity)
    with run.running():
        describe_own_run(client, f"resume {record.info.run_name}", "resume")
        yield run


def get_run(client: MlflowClient, run_id: str) -> Any:
    """MLflow's record of a run that the user has named."""
    with store_errors():
        return client.get_run(run_id)


def search(client: MlflowClient, experiment_id: str, query: str) -> list[Any]:
    """All runs that match, the oldest first."""
    found: list[Any] = []
    token = None
    while True:
        page = client.search_runs([experiment_id], query, order_by=["start_time"], page_token=token)
        found += page
        if not (token := page.token):
            return found


def _why_not_resume(record: Any, identity: Mapping[str, str]) -> str | None:
    if IDENTITY not in record.data.tags:
        return "only a model's run or an experiment resumes"
    stored, given = json.loads(record.data.tags[IDENTITY]), _shortened(identity)
    for key in given | stored:  # a key at its default may be missing on either side
        had, has = stored.get(key, "its default"), given.get(key, "its default")
        if had != has:
            return "that run has " + _DIFFERENCES.get(key, f"{key}={had}, not {has}")
    if record.info.status == "FINISHED":
        return "that run has finished"
    if process := live_process(record):
        return f"that run is still going, in {process}"
    return None


def _is_invented(name: str) -> bool:
    """Whether MLflow made this name up, as merry-owl-42. Nothing else tells it from a user's."""
    *words, number = name.split("-")
    known = len(words) == 2 and words[0] in _GENERATOR_PREDICATES and words[1] in _GENERATOR_NOUNS
    return known and number.isdigit()


def _status_after(error: BaseException) -> str:
    return "FAILED" if isinstance(error, Exception) else "KILLED"


def _shortened(identity: Mapping[str, str]) -> dict[str, str]:
    return {
        key: value if len(value) < 100 else hashlib.sha256(value.encode()).hexdigest()[:16]
        for key, value in identity.items()
    }
