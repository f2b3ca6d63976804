"""Logging a model as a pyfunc, finding it again, and registering it."""

import re
import zipfile
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow
from mlflow.entities import LoggedModelOutput
from mlflow.models import Model

from ratinglab.errors import RatinglabError
from ratinglab.recommender import fitted
from ratinglab.recommender.fitted import Fitted
from ratinglab.recommender.served import example
from ratinglab.tracking.connection import cleaning_up, patiently, store_errors, wait_notice
from ratinglab.tracking.pyfunc import signature
from ratinglab.tracking.runs import Run, get_run
from ratinglab.tracking.store import current_model_uri, read_store

MODEL_URI = "ratinglab.model_uri"
_PACKAGE = Path(__file__).parents[1]
_LOADER = Path(__file__).with_name("ratinglab_loader.py")
# What a logged model carries, to be served where ratinglab is not installed.
_SCORING_FOLDERS = ("settings", "kernels", "data", "io", "linalg", "scoring", "recommender")
_SCORING_CODE = (
    "*.py",
    *(f"{folder}/**/*.py" for folder in _SCORING_FOLDERS),
    "predictors/*.py",
    "tracking/__init__.py",
    "tracking/pyfunc.py",
)
_REQUIREMENTS = ("mlflow", "numpy", "pandas", "pyarrow", "scipy", "threadpoolctl")


def log_model(run: Run, model: Fitted, tags: dict[str, str]) -> str:
    """Log the model under the name `model`. Returns its id."""
    client = run.client
    logged = client.create_logged_model(run.experiment_id, "model", run.id, tags, model.settings)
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
                signature=signature(model),
                input_example=example(model),
                pip_requirements=[f"{name}=={version(name)}" for name in needed],
            )
            client.log_model_artifacts(logged.model_id, str(folder))
    except BaseException as error:
        with cleaning_up(error):
            client.finalize_logged_model(logged.model_id, "FAILED")
        raise
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run.id, [LoggedModelOutput(logged.model_id, 0)])
    run.log(tags={MODEL_URI: f"models:/{logged.model_id}"})
    return str(logged.model_id)


def load_model(uri: str) -> Fitted:
    """The model behind a run id or any MLflow model URI. None of its stored code is run."""
    run = re.fullmatch(r"([0-9a-f]{32})|runs:/([0-9a-f]{32})/model/?", uri)
    if not run and ":" not in uri:
        raise RatinglabError(f"model={uri} is no run id, MLflow model URI or model's folder")
    with store_errors(), patiently(), TemporaryDirectory() as scratch:
        if run or uri.startswith(("models:", "runs:")):
            client = read_store()
            if run:
                uri = model_of(get_run(client, run[1] or run[2]))
        with wait_notice():
            source = current_model_uri(uri) if uri.startswith("models:") else uri
            folder = mlflow.artifacts.download_artifacts(source, dst_path=scratch)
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
    # As a zip, the code is one file to upload, and nothing writes caches beside it in the store.
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as bundle:
        for pattern in _SCORING_CODE:
            for file in sorted(_PACKAGE.glob(pattern)):
                bundle.write(file, file.relative_to(_PACKAGE.parent))
