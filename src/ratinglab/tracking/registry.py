"""Registering a model as the champion."""

import mlflow
from mlflow import MlflowClient

from ratinglab.tracking.models import model_of
from ratinglab.tracking.runs import get_run

CHAMPION = "champion"


def register(client: MlflowClient, run_id: str, name: str) -> str:
    """Register a run's model as the champion. Returns the URI that always names the champion."""
    uri = model_of(get_run(client, run_id))
    added = mlflow.register_model(uri, name)
    client.set_registered_model_alias(name, CHAMPION, added.version)
    return f"models:/{name}@{CHAMPION}"
