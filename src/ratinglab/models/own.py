"""Finding the model that a user means: a built-in one, their own class, or one of Surprise's."""

import inspect
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from ratinglab.errors import RatinglabError
from ratinglab.models import model_class
from ratinglab.models.base import Model


def find_model(model: Any, folders: Sequence[Path] = ()) -> type[Model]:
    """The settings class for a name, `module:Class`, a `Model` subclass or a Surprise algorithm.

    A module is looked for in `folders` too.
    """
    if isinstance(model, str) and ":" not in model:
        return model_class(model)
    found = _import_class(model, folders) if isinstance(model, str) else model
    kind = found if isinstance(found, type) else type(found)
    if issubclass(kind, Model):
        if inspect.isabstract(kind):
            raise RatinglabError(f"{kind.__name__} has no fit method")
        return kind
    surprise = sys.modules.get("surprise")  # whoever has an algorithm has imported it
    if surprise and issubclass(kind, surprise.AlgoBase):
        from ratinglab.models.surprise_algorithm import surprise_model

        return surprise_model(found)
    name = model if isinstance(model, str) else kind.__name__
    raise RatinglabError(f"{name} is no subclass of ratinglab.Model, and no Surprise algorithm")


def _import_class(text: str, folders: Sequence[Path]) -> Any:
    module, _, name = text.partition(":")
    if not all(part.isidentifier() for part in [*module.split("."), name]):
        raise RatinglabError(f"{text} should be module:Class, such as my_models:ItemMeans")
    added = [str(folder) for folder in folders]
    sys.path += added
    try:
        return getattr(import_module(module), name)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise RatinglabError(f"cannot import {text}: {error}") from error
    finally:
        for folder in added:
            sys.path.remove(folder)
