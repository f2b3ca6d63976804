"""The only package that imports MLflow."""

from pathlib import Path

from ratinglab.recommender import fitted


def open_model(model: str | Path) -> fitted.Fitted:
    """The model in a folder, or behind a run id or URI. A folder spares importing MLflow."""
    if (folder := Path(model).expanduser()).is_dir():
        return fitted.load(folder)
    from ratinglab.tracking.models import load_model

    return load_model(str(model))
