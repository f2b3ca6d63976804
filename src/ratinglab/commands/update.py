"""`update`: a logged model learns from new rows, and is logged as a new model."""

from pathlib import Path

from ratinglab.progress import say, timed
from ratinglab.report.markdown import escape
from ratinglab.settings.options import UpdateKeys
from ratinglab.tracking import open_model, stored
from ratinglab.tracking.models import log_model
from ratinglab.tracking.runs import start_run
from ratinglab.tracking.store import open_store


def update(keys: UpdateKeys) -> str:
    """Add the rows. Returns what changed, and the new model's URI."""
    client, metrics = open_store(), dict[str, float]()
    parent_uri = stored.fixed_uri(client, keys.model)
    parent = open_model(parent_uri)
    with timed(metrics, "update"):
        facts = keys.model_dump(include={"items", "users"}, exclude_none=True)
        model = parent.update(keys.data, **facts, **keys.reading())
    added = {
        "rows": len(model.trained) - len(parent.trained),
        "users": len(model.scorer.users) - len(parent.scorer.users),
        "items": len(model.scorer.items) - len(parent.scorer.items),
    }
    summary = ", ".join(f"{count:,} more {name}" for name, count in added.items())
    with start_run(client) as tracked:
        say("run %s", tracked.id)
        label = f"update of {model.name}"
        tags = {stored.MODEL: model.name, stored.PARENT_MODEL: parent_uri}
        tracked.describe(label, "update", tags)
        tracked.log_params(keys.as_given())
        tracked.log(metrics | {f"added_{name}": count for name, count in added.items()})
        description = f"{parent_uri}, updated with {Path(keys.data).name}: {summary}."
        model_id = log_model(tracked, model, tags, label, escape(description))
    return f"{model.name}: {summary}\nparent: {parent_uri}\nmodel: models:/{model_id}"
