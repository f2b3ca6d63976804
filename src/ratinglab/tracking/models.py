"""Logging a model as a pyfunc, and finding it again."""

import os
import re
import shutil
import zipfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow
from mlflow.entities import LoggedModelOutput
from mlflow.models import Model
from mlflow.utils.file_utils import local_file_uri_to_path

from ratinglab.errors import RatinglabError
from ratinglab.recommender import fitted
from ratinglab.recommender.fitted import Fitted
from ratinglab.recommender.served import example
from ratinglab.recommender.storage import own_classes
from ratinglab.report.markdown import code_block, escape
from ratinglab.tracking.connection import (
    cleaning_up,
    patiently,
    store_address,
    store_errors,
    wait_notice,
)
from ratinglab.tracking.pyfunc import signature
from ratinglab.tracking.runs import Run, description_tag, get_run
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


def log_model(
    run: Run, model: Fitted, tags: dict[str, str], label: str | None = None, summary: str = ""
) -> str:
    """Log the model under its `label`. Returns its id.

    Its description, and the run's, is the Markdown `summary` with code that loads the model.
    """
    client, label = run.client, label or model.name
    name = re.sub(r"[/:.%\"']", "_", label)[:250]  # MLflow refuses these in a model's name
    logged = client.create_logged_model(run.experiment_id, name, run.id, tags, model.settings)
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
            _add_to_run(run, logged.artifact_location, folder)
    except BaseException as error:
        with cleaning_up(error):
            client.finalize_logged_model(logged.model_id, "FAILED")
        raise
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run.id, [LoggedModelOutput(logged.model_id, 0)])
    uri = f"models:/{logged.model_id}"
    described = description_tag(f"{summary or escape(label)}\n\n{_snippet(model, uri)}")
    client.set_logged_model_tags(logged.model_id, described)
    run.log(tags={MODEL_URI: uri} | tags | described)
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
            folder = _as_folder(source, scratch)
        try:
            return fitted.load(folder)
        except RatinglabError as error:
            place = re.escape(str(folder)) + r"\S*"
            raise RatinglabError(re.sub(place, lambda _: uri, str(error))) from None


def _as_folder(uri: str, scratch: str) -> Path:
    """A model on this disk is read where it is, since a copy may take gigabytes."""
    if _is_local(uri) and (folder := Path(local_file_uri_to_path(uri))).is_dir():
        return folder
    return Path(mlflow.artifacts.download_artifacts(uri, dst_path=scratch))


def model_of(record: Any) -> str:
    """The URI of a run's model."""
    if MODEL_URI not in record.data.tags:
        raise RatinglabError(f"run {record.info.run_id} ({record.info.run_name}) has no model")
    return str(record.data.tags[MODEL_URI])


def _add_to_run(run: Run, location: str, folder: Path) -> None:
    """Make the model the run's artifact `model` too, which is where `runs:/ID/model` leads."""
    places = location, run.fetch().info.artifact_uri
    if all(map(_is_local, places)):
        source, artifacts = (Path(local_file_uri_to_path(place)) for place in places)
        shutil.rmtree(artifacts / "model", ignore_errors=True)  # that of an interrupted run
        with suppress(OSError):  # not every disk has hard links, which take no room
            shutil.copytree(source, artifacts / "model", copy_function=os.link)
            return
    run.client.log_artifacts(run.id, str(folder), "model")


def _is_local(uri: str) -> bool:
    return uri.startswith("file:") or Path(uri).is_absolute()


def _snippet(model: Fitted, uri: str) -> str:
    """Code that loads the model and uses it."""
    pairs = example(model)
    lines = ["import mlflow", "import pandas as pd", "import ratinglab"]
    for kind in own_classes(model.scorer.predictor):
        if kind.__module__ == "__main__" or "<locals>" in kind.__qualname__:
            lines.append(f"# First define or import the class {kind.__name__}.")
        else:
            lines.append(f"import {kind.__module__}  # defines {kind.__name__}")
    lines.append("")
    default_store = "sqlite:///mlflow.db", f"sqlite:///{Path.cwd() / 'mlflow.db'}"
    if mlflow.get_tracking_uri() in default_store:
        lines.append("# In the folder that holds mlflow.db:")  # no path, as the folder may move
        lines.append("mlflow.set_tracking_uri('sqlite:///mlflow.db')")
    elif store_address() == mlflow.get_tracking_uri():  # or else it holds a password
        lines.append(f"mlflow.set_tracking_uri({store_address()!r})")
    lines += [
        f"model = ratinglab.load({uri!r})",
        f"print(model.predict(pd.DataFrame({pairs.head(2).to_dict('list')!r})))",
        f"print(model.recommend(user={pairs['user'][0]!r}))",
    ]
    return code_block("\n".join(lines), "python")


def _bundle(path: Path) -> None:
    # As a zip, the code is one file to upload, and nothing writes caches beside it in the store.
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as bundle:
        for pattern in _SCORING_CODE:
            for file in sorted(_PACKAGE.glob(pattern)):
                bundle.write(file, file.relative_to(_PACKAGE.parent))
