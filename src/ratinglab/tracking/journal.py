"""Trials as nested runs, which are also all that a search needs to resume."""

import json
import time
from collections.abc import Mapping
from dataclasses import asdict

from ratinglab.evaluation.metrics import Metric
from ratinglab.settings.keys import format_value
from ratinglab.tracking.runs import KIND, Run
from ratinglab.training.trial import Journal, Trial

_RECORD, _FOLD = "ratinglab.trial", "ratinglab.fold"


class NestedRuns(Journal):
    """Writes each trial when it ends. The run's creation carries the whole record at once."""

    def __init__(self, parent: Run, folds: bool, metric: Metric) -> None:
        self._parent, self._folds, self._metric = parent, folds, metric

    def done(self, fold: int) -> Mapping[int, Trial]:
        trials = {}
        for record in self._parent.children(f"tags.`{_FOLD}` = '{fold + 1}'"):
            trial = Trial(**json.loads(record.data.tags[_RECORD]))
            trials[trial.number] = trial
            if record.info.status in ("RUNNING", "KILLED"):  # stopped while it was being written
                self._fill(self._parent.sibling(record), trial)
        return trials

    def add(self, fold: int, trial: Trial) -> None:
        name = f"trial {trial.number}" + (f" of fold {fold + 1}" if self._folds else "")
        tags = {KIND: "trial", _FOLD: str(fold + 1), _RECORD: json.dumps(asdict(trial))}
        if trial.state != "complete":
            name += f" ({trial.state})"
        self._fill(self._parent.child(name, tags, time.time() - trial.seconds), trial)

    def _fill(self, run: Run, trial: Trial) -> None:
        run.log(
            {"trial_seconds": trial.seconds},
            {f"inner_{self._metric.name}": dict(zip(trial.steps, trial.scores, strict=True))},
            {"ratinglab.state": trial.state},
            params={name: format_value(value) for name, value in trial.params.items()},
        )
        run.client.set_terminated(run.id, "FAILED" if trial.state == "failed" else "FINISHED")
