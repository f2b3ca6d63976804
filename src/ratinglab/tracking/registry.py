"""A registered model's champion, and making another model the champion."""

from typing import Any

import mlflow
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from ratinglab.report.markdown import escape
from ratinglab.tracking.connection import store_errors
from ratinglab.tracking.runs import DESCRIPTION

CHAMPION = "champion"


def champion_uri(name: str) -> str:
    """The URI that always names the champion."""
    return f"models:/{name}@{CHAMPION}"


def find_champion(client: MlflowClient, name: str) -> Any:
    """MLflow's record of the champion's version; None if there is none yet."""
    with store_errors():
        try:
            aliases = client.get_registered_model(name).aliases
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise
        return client.get_model_version(name, aliases[CHAMPION]) if CHAMPION in aliases else None


def make_champion(client: MlflowClient, name: str, run_id: str, model_uri: str) -> str:
    """Move the alias to a run's model, which is registered unless it is. Returns its version."""
    with store_errors():
        known = client.search_model_versions(f"run_id = '{run_id}'")
        versions = [version for version in known if version.name == name]
        version = (versions[0] if versions else mlflow.register_model(model_uri, name)).version
        if not versions:
            run = client.get_run(run_id)
            description = run.data.tags.get(DESCRIPTION) or escape(f"{run.info.run_name}.")
            client.update_model_version(name, version, description)
        client.set_registered_model_alias(name, CHAMPION, version)
    return str(version)
