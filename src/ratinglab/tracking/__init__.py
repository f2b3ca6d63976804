"""The only package that imports MLflow."""

import sys
from importlib import import_module
from pathlib import Path

from ratinglab.recommender import fitted


def open_model(model: str | Path) -> fitted.Fitted:
    """The model in a folder, or behind a run id or URI. A folder spares importing MLflow."""
    if (folder := Path(model).expanduser()).is_dir():
        return fitted.load(folder)
    from ratinglab.tracking.models import load_model

    return load_model(str(model))


def import_mlflow_without_polars() -> None:
    """For a command: MLflow would spend 0.4 s on loading Polars, wherever that is installed."""
    if "polars" in sys.modules:
        return
    sys.modules["polars"] = None  # type: ignore[assignment]  # Python's mark for "not installed"
    try:
        import_module("mlflow")
    finally:
        del sys.modules["polars"]
