"""The stored form: `model.json` describes a tree of dataclasses, `arrays.npz` holds its numbers.

Nothing is pickled, and only this package's classes are ever made. A renamed class or field, or a
new meaning for one, needs a new `FORMAT` and a migration of the JSON in `load`.
"""

import dataclasses
import hashlib
import json
import shutil
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

import numpy as np
import pyarrow as pa

from ratinglab.arrays import Array
from ratinglab.errors import RatinglabError

FORMAT = 1
DESCRIPTION, ARRAYS = FILES = "model.json", "arrays.npz"
_PACKAGES = ("ratinglab.predictors.", "ratinglab.data.")

T = TypeVar("T")


class NotStorableError(RatinglabError):
    """A predictor is not made of the built-in forms."""


def describe(model: object) -> tuple[bytes, dict[str, Array]]:
    """The two files' content."""
    arrays: dict[str, Array] = {}
    text = json.dumps({"format": FORMAT, "model": _pack(model, arrays)}).encode()
    return text, arrays | {"checksum": _checksum(text)}


def save(model: object, folder: Path) -> None:
    """Write a new folder, whole or not at all."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RatinglabError(f"{folder} exists: a model is saved to a new folder")
    text, arrays = describe(model)
    partial = folder.with_name(f".{folder.name}.{uuid4().hex[:8]}.part")
    partial.mkdir(parents=True)
    try:
        np.savez(partial / ARRAYS, allow_pickle=False, **arrays)
        (partial / DESCRIPTION).write_bytes(text)
        partial.replace(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def load(folder: Path, kind: type[T]) -> T:
    """Read what `save` wrote."""
    try:
        text = (folder / DESCRIPTION).read_bytes()
        stored = json.loads(text)
        if stored["format"] > FORMAT:
            raise RatinglabError(
                f"the model in {folder} has format {stored['format']}, and this ratinglab reads "
                f"formats up to {FORMAT}: upgrade ratinglab"
            )
        with (folder / ARRAYS).open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            if not np.array_equal(arrays["checksum"], _checksum(text)):
                raise ValueError(f"{DESCRIPTION} does not belong to {ARRAYS}")
            model = _unpack(stored["model"], arrays)
        if not isinstance(model, kind):
            raise TypeError(f"it holds a {type(model).__name__}")
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise RatinglabError(f"the model in {folder} is damaged: {error}") from None
    return model


def _checksum(text: bytes) -> Array:
    return np.frombuffer(hashlib.sha256(text).digest(), np.uint8)


def _pack(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, tuple | list):
        return [_pack(part, arrays) for part in value]
    if isinstance(value, dict):
        return {"dict": {name: _pack(part, arrays) for name, part in value.items()}}
    if isinstance(value, pa.Array):
        return {"ids": value.to_pylist()}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"texts": value.tolist()}
    if isinstance(value, np.ndarray):
        name = next((name for name, held in arrays.items() if held is value), str(len(arrays)))
        arrays[name] = value
        return {"array": name}
    kind = type(value)
    if not dataclasses.is_dataclass(value) or not kind.__module__.startswith(_PACKAGES):
        raise NotStorableError(f"a {kind.__name__} cannot be stored: return Terms from fit")
    names = [field.name for field in dataclasses.fields(value) if field.init]
    return {
        "form": f"{kind.__module__}.{kind.__name__}",
        "fields": {name: _pack(getattr(value, name), arrays) for name in names},
    }


def _unpack(packed: Any, arrays: Any) -> Any:
    match packed:
        case list():
            return tuple(_unpack(part, arrays) for part in packed)
        case {"dict": parts}:
            return {name: _unpack(part, arrays) for name, part in parts.items()}
        case {"ids": ids}:
            return pa.array(ids, pa.large_string())
        case {"texts": texts}:
            return np.array(texts, object)
        case {"array": name}:
            return arrays[name]
        case {"form": form, "fields": fields}:
            return _form(form)(**_unpack({"dict": fields}, arrays))
    return packed


def _form(path: str) -> Any:
    module, _, name = path.rpartition(".")
    try:
        kind = getattr(import_module(module), name) if module.startswith(_PACKAGES) else None
    except (ModuleNotFoundError, AttributeError):
        kind = None
    if not dataclasses.is_dataclass(kind):
        raise RatinglabError(
            f"the model uses {path}, which this ratinglab lacks: upgrade ratinglab"
        )
    return kind
