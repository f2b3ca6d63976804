"""Trials as nested runs, which are also all that a search needs to resume."""

import json
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict

from ratinglab.evaluation.metrics import Metric
from ratinglab.report.markdown import escape
from ratinglab.settings.keys import format_value
from ratinglab.tracking.runs import KIND, Run, description_tag
from ratinglab.training.trial import Journal, Trial

_RECORD, _FOLD, _BEST = "ratinglab.trial", "ratinglab.fold", "ratinglab.best"


class NestedRuns(Journal):
    """Writes each trial when it ends. The run's creation carries the whole record at once."""

    def __init__(self, parent: Run, folds: bool, metric: Metric) -> None:
        self._parent, self._folds, self._metric = parent, folds, metric
        self._runs: dict[int, list[tuple[Trial, Run]]] = defaultdict(list)  # by fold

    def done(self, fold: int) -> Mapping[int, Trial]:
        trials = {}
        for record in self._parent.children(f"tags.`{_FOLD}` = '{fold + 1}'"):
            trial = Trial(**json.loads(record.data.tags[_RECORD]))
            trials[trial.number] = trial
            self._runs[fold].append((trial, self._parent.sibling(record)))
            if record.info.status in ("RUNNING", "KILLED"):  # stopped while it was being written
                self._fill(self._parent.sibling(record), trial)
        return trials

    def add(self, fold: int, trial: Trial) -> None:
        tags = {KIND: "trial", _FOLD: str(fold + 1), _RECORD: json.dumps(asdict(trial))}
        tags |= self._description(trial, trial.state)
        name = self._name(fold, trial, trial.state)
        run = self._parent.child(name, tags, time.time() - trial.seconds)
        self._runs[fold].append((trial, run))
        self._fill(run, trial)

    def mark_best(self) -> None:
        """Say which trial each search chose: in its name, its description and a tag."""
        for fold, runs in self._runs.items():
            complete = [(t, run) for t, run in runs if t.state == "complete" and not t.sampled]
            best, run = min(complete, key=lambda pair: self._order(pair[0]))
            tags = {_BEST: "true", "mlflow.runName": self._name(fold, best, "best")}
            run.log(tags=tags | self._description(best, "best"))

    def _order(self, trial: Trial) -> tuple[float, int]:
        return self._metric.loss(trial.scores[-1]), trial.number

    def _name(self, fold: int, trial: Trial, state: str) -> str:
        name = f"trial {trial.number}"
        if self._folds:
            name += f" of fold {fold + 1}"
        if trial.sampled:
            name += " on a sample"
        return name if state == "complete" else f"{name} ({state})"

    def _description(self, trial: Trial, state: str) -> dict[str, str]:
        values = ", ".join(f"{k}={format_value(v)}" for k, v in trial.params.items())
        if state == "failed":
            return description_tag(escape(f"Failed with {values}: {trial.error}"))
        start = {"best": "The best trial", "pruned": "Stopped early"}.get(state, "A trial")
        score = f"{self._metric.label} {trial.scores[-1]:.4f}"
        return description_tag(escape(f"{start}: {score} on an inner cut of train, with {values}."))

    def _fill(self, run: Run, trial: Trial) -> None:
        run.log(
            {"trial_seconds": trial.seconds},
            {f"inner_{self._metric.name}": dict(zip(trial.steps, trial.scores, strict=True))},
            {"ratinglab.state": trial.state},
            params={name: format_value(value) for name, value in trial.params.items()},
        )
        run.client.set_terminated(run.id, "FAILED" if trial.state == "failed" else "FINISHED")
