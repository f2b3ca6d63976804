"""Links into the MLflow UI, and the saved view that makes its runs table a leaderboard."""

import hashlib
import json
from typing import Any

from ratinglab.errors import RatinglabError
from ratinglab.evaluation.metrics import Metric
from ratinglab.tracking.connection import is_server, store_address, store_errors
from ratinglab.tracking.runs import KIND, Run

_VIEW_TAG = "mlflow.sharedViewState."
_NAME_COLUMN, _DATE_COLUMN = "attributes.`Run Name`", "runDateAndNestInfo"
_NAME_PIXELS, _DATE_PIXELS, _SCORE_PIXELS = 290, 125, 135


def leaderboard_link(
    run: Run, tag: str, value: str, metric: Metric, parts: tuple[str, ...], list_length: int
) -> str:
    """The address of the finished model runs whose tag has this value, the best first."""
    names = [f"{part}_{metric.name}" for part in parts]
    names += [f"{parts[0]}_rmse", f"{parts[0]}_ndcg_at_{list_length}", "fit_seconds"]
    columns = [f"metrics.`{name}`" for name in dict.fromkeys(names)]
    widths = {_NAME_COLUMN: _NAME_PIXELS, _DATE_COLUMN: _DATE_PIXELS}
    widths |= dict.fromkeys(columns, _SCORE_PIXELS)
    view: dict[str, Any] = {
        "searchFilter": (
            f"tags.`{KIND}` = 'model' and attributes.status = 'FINISHED' "
            f"and tags.`{tag}` = '{value}'"
        ),
        "orderByKey": columns[0],
        "orderByAsc": not metric.higher_is_better,
        "selectedColumns": [*columns, "attributes.`Dataset`"],
        "columnOrder": list(widths),
        "columnWidths": widths,
    }
    text = json.dumps(view)
    name = f"{metric.name}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
    try:
        with store_errors():
            run.client.set_experiment_tag(run.experiment_id, _VIEW_TAG + name, text)
    except RatinglabError:  # a view is not worth a finished run
        return _link(f"{run.experiment_id}/runs")
    return _link(f"{run.experiment_id}/runs", f"&viewStateShareKey={name}")


def artifact_link(run: Run, path: str) -> str:
    """The address at which the UI shows one of a run's artifacts."""
    return _link(f"{run.experiment_id}/runs/{run.id}/artifacts/{path}")


def _link(page: str, query: str = "") -> str:
    # Without the workflow type, the UI opens in a view that has no runs.
    place = f"/#/experiments/{page}?workflowType=machine_learning{query}"
    if is_server():
        return store_address().rstrip("/") + place
    return f"http://127.0.0.1:5000{place} (after `make ui` or `mlflow ui`)"
