"""A model's run: `run.run`, with everything that it finds logged."""

from collections.abc import Container, Mapping
from pathlib import Path
from tempfile import gettempdir
from uuid import uuid4

from ratinglab.commands.log_result import log_result
from ratinglab.data.splits import Split
from ratinglab.errors import RatinglabError
from ratinglab.models.base import Model
from ratinglab.progress import say
from ratinglab.recommender.fitted import Fitted
from ratinglab.settings.keys import AUTO, format_value
from ratinglab.settings.options import RunKeys
from ratinglab.settings.reading import SourceKeys
from ratinglab.tracking import stored
from ratinglab.tracking.connection import store_errors
from ratinglab.tracking.journal import NestedRuns
from ratinglab.tracking.links import leaderboard_link
from ratinglab.tracking.runs import Run, resumable_run
from ratinglab.tracking.store import open_store
from ratinglab.training.executor import Executor, executors
from ratinglab.training.load import InMemory
from ratinglab.training.prepare import PreparedData, prepare
from ratinglab.training.result import Result
from ratinglab.training.run import check, run, run_metric

# What a run's identity always holds, beside its model's keys. Resuming runs of earlier releases
# depends on this: any other key enters only where it differs from its default.
_IDENTITY_KEYS = ("split", "given", "folds", "refit", "ranking", "parallel_trials")
# These may change when a run resumes. The digests stand in for the files and how they are read.
_FREE = ("resume", "scheduler", "threads", "holdout", "holdout_columns", *SourceKeys.model_fields)
_NOT_IN_NAMES = (*_FREE, "parallel_trials", "ranking")


def train(model: Model, keys: RunKeys, given: InMemory = None, name: str | None = None) -> Result:
    """Load, split, tune, fit, score and log."""
    metric, client = run_metric(model, keys), open_store()
    with executors(keys.scheduler) as executor_for:
        prepared = prepare(keys, model.seed, given)
        check(model, keys, prepared.split())
        say_protocol(keys, prepared)
        with resumable_run(client, identity(model, keys, prepared), keys.resume) as tracked:
            say("run %s", tracked.id)
            result = train_in(tracked, model, keys, executor_for(prepared), name, source=given)
            parts = ("cv",) if prepared.folds else ("test", "validation")
            same_split = stored.SPLIT_DIGEST, prepared.split_digest
            link = leaderboard_link(tracked, *same_split, metric, parts, keys.list_length)
    say("leaderboard: %s", link)
    return result


def say_protocol(keys: RunKeys, prepared: PreparedData) -> None:
    """A published split's scores are of fits on all its training rows, and ours are not."""
    if keys.holdout and keys.refit == "none":
        split = prepared.split()
        rows = len(split.train) + sum(map(len, split.holdouts["test"].rows()))
        say(
            "%s is validation. As test is cut from the other %s rows, the fit gets %.0f%% of them. "
            "For a published protocol, add refit=train_test and read the refit_validation scores",
            Path(keys.holdout).name,
            f"{rows:,}",
            100 * len(split.train) / rows,
        )


def identity(model: Model, keys: RunKeys, prepared: PreparedData) -> dict[str, str]:
    """All that decides a run's result."""
    always = {name: keys.as_given()[name] for name in _IDENTITY_KEYS}
    settings = model.as_given() | always | keys.changed()
    for name, former in model.former_defaults.items():
        if settings[name] == AUTO:
            settings[name] = former
    settings["ranking"] = format_value(keys.ranking == "true")
    settings = {name: value for name, value in settings.items() if name not in _FREE}
    digests = {"split_digest": prepared.split_digest, "facts_digest": prepared.facts_digest}
    return {"model": model.name, **settings, **digests}


def label(model: Model, keys: RunKeys, without: Container[str] = ()) -> str:
    """The model's name, with the keys that differ from their defaults."""
    changed = model.changed() | keys.changed()
    shown = [name for name in changed if name not in _NOT_IN_NAMES and name not in without]
    return " ".join([model.name, *(f"{name}={changed[name]}" for name in shown)])


def train_in(
    tracked: Run,
    model: Model,
    keys: RunKeys,
    executor: Executor,
    name: str | None = None,
    source: InMemory = None,
    tags: Mapping[str, str] | None = None,
) -> Result:
    """Do the work of one started run."""
    prepared, name = executor.prepared, name or label(model, keys)
    split = _split_in_words(keys, prepared)
    own_tags = {
        stored.MODEL: model.name,
        stored.DATA: prepared.name,
        stored.SPLIT: split,
        stored.DATA_DIGEST: prepared.data_digest,
        stored.SPLIT_DIGEST: prepared.split_digest,
    }
    tracked.describe(f"{name} on {prepared.name}", "model", own_tags | dict(tags or {}))
    tracked.log_dataset(prepared.name, prepared.data_digest)
    # The UI shows parameters in the order of logging, so the defaults wait for the chosen values.
    data = {} if source is None else {"data": prepared.name}
    tracked.log_params({stored.MODEL_PARAM: model.name} | model.changed() | keys.changed() | data)

    journal = NestedRuns(tracked, bool(prepared.folds), run_metric(model, keys))
    result = run(model, keys, executor, journal)
    result.run_id = tracked.id
    try:
        with store_errors():
            log_result(tracked, result, model, keys, prepared, name, split)
            chosen = {stored.CHOSEN + key: value for key, value in result.chosen.items()}
            tracked.log_params(chosen | model.as_given() | keys.as_given())
            journal.mark_best()
    except Exception as error:
        if result.model is None or result.model_uri:
            raise
        kept = _rescue(result.model, tracked.id)
        raise RatinglabError(f"logging failed: {error}. Scores: {result}. {kept}") from error
    return result


def _split_in_words(keys: RunKeys, prepared: PreparedData) -> str:
    if isinstance(prepared.source, Split):
        words = [f"split={prepared.source.splitter.kind}"]
    else:
        words = [f"folds={keys.folds}"]
    if keys.split == "users":
        words.append(f"given={keys.given}")
    if keys.holdout:
        words.append(f"holdout={Path(keys.holdout).name}")
    return ", ".join([*words, f"seed={prepared.seed}"])


def _rescue(model: Fitted, run_id: str) -> str:
    """Save a model that could not be logged, on the first disk that takes it."""
    for place in (Path.cwd(), Path(gettempdir()), Path.home()):
        folder = place / f"unlogged-{model.name}-{run_id[:8]}-{uuid4().hex[:4]}"
        try:
            model.save(folder)
        except (OSError, RatinglabError):
            continue
        return f"The model is saved in {folder}: pass that as model"
    return f"The model could not be saved either: resume={run_id} fits it again"
