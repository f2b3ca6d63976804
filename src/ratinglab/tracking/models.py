"""Logging a model as a pyfunc, finding it again, and registering it."""

import re
import zipfile
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow
import pandas as pd
from mlflow.entities import LoggedModelOutput
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

from ratinglab.errors import RatinglabError
from ratinglab.recommender import fitted
from ratinglab.recommender.fitted import Fitted
from ratinglab.tracking.runs import Run, get_run
from ratinglab.tracking.store import open_store, store_errors

MODEL_URI = "ratinglab.model_uri"
_PACKAGE = Path(__file__).parents[1]
_LOADER = Path(__file__).with_name("ratinglab_loader.py")
_SCORING_FOLDERS = [
    "settings",
    "kernels",
    "data",
    "io",
    "linalg",
    "scoring",
    "recommender",
    "predictors",
]
_SCORING_CODE = ("*.py", *(f"{folder}/**/*.py" for folder in _SCORING_FOLDERS))
_REQUIREMENTS = ("mlflow", "numpy", "pandas", "pyarrow", "scipy")
_INPUTS = {"inputs": ["user", "item"], "optional_inputs": ["timestamp", "genres", "year"]}


def log_model(run: Run, model: Fitted, tags: dict[str, str]) -> str:
    """Log the model under the name `model`. Returns its id."""
    client, example = run.client, _example(model)
    logged = client.create_logged_model(run.experiment_id, "model", run.id, tags, model.settings)
    status: Any = "FAILED"
    try:
        with TemporaryDirectory() as scratch:
            data, folder = Path(scratch, "ratinglab"), Path(scratch, "model")
            model.save(data)
            _bundle(data / "ratinglab.zip")
            needed = (*_REQUIREMENTS, *model.scorer.predictor.requirements)
            mlflow.pyfunc.save_model(
                str(folder),
                loader_module=_LOADER.stem,
                data_path=str(data),
                code_paths=[str(_LOADER)],
                mlflow_model=Model(
                    logged.artifact_location,
                    run.id,
                    model_uuid=logged.model_id,
                    model_id=logged.model_id,
                ),
                signature=_signature(model.predict(example)),
                input_example=example,
                metadata=_INPUTS,
                pip_requirements=[f"{name}=={version(name)}" for name in needed],
            )
            client.log_model_artifacts(logged.model_id, str(folder))
        status = "READY"
    finally:
        client.finalize_logged_model(logged.model_id, status)
    client.log_outputs(run.id, [LoggedModelOutput(logged.model_id, 0)])
    run.log(tags={MODEL_URI: f"models:/{logged.model_id}"})
    return str(logged.model_id)


def load_model(uri: str) -> Fitted:
    """The model behind a run id or any MLflow model URI. None of its stored code is run."""
    client = open_store()
    if match := re.fullmatch(r"([0-9a-f]{32})|runs:/([0-9a-f]{32})/model/?", uri):
        uri = model_of(get_run(client, match[1] or match[2]))
    elif ":" not in uri:
        raise RatinglabError(f"model={uri} is no run id, MLflow model URI or model's folder")
    with store_errors(), TemporaryDirectory() as scratch:
        folder = mlflow.artifacts.download_artifacts(uri, dst_path=scratch)
        try:
            return fitted.load(Path(folder))
        except RatinglabError as error:
            raise RatinglabError(re.sub(re.escape(scratch) + r"\S*", uri, str(error))) from None


def model_of(record: Any) -> str:
    """The URI of a run's model."""
    if MODEL_URI not in record.data.tags:
        raise RatinglabError(f"run {record.info.run_id} ({record.info.run_name}) has no model")
    return str(record.data.tags[MODEL_URI])


def _bundle(path: Path) -> None:
    # From a zip, neither Python nor Numba writes its caches into the store.
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as bundle:
        for pattern in _SCORING_CODE:
            for file in sorted(_PACKAGE.glob(pattern)):
                bundle.write(file, file.relative_to(_PACKAGE.parent))


def _example(model: Fitted) -> pd.DataFrame:
    users, items = model.scorer.users.text[:3], model.scorer.items.text[:3]
    rows = zip(users.to_pylist(), items.to_pylist(), strict=False)
    return pd.DataFrame(list(rows), columns=["user", "item"])


def _signature(output: pd.DataFrame) -> ModelSignature:
    # No input schema. Ids are numbers or text, which only MLflow's AnyType allows, and it checks
    # that type cell by cell in Python: twenty times as slow as the scoring. `predict` checks
    # the columns itself, and the example and the metadata show them.
    outputs = [ColSpec("boolean" if output[n].dtype == bool else "double", n) for n in output]
    top_n = ParamSpec("top_n", "long", 0)
    return ModelSignature(outputs=Schema([*outputs]), params=ParamSchema([top_n]))
