"""The stored format: `model.json` describes a tree of dataclasses, `arrays.npz` holds its numbers.

A dataclass is stored under its tag (see `data/stored.py`), and an array under the fields that lead
to it, such as `scorer.predictor.item_factors`. Nothing is pickled, and nothing that a file names is
imported. A new tag, or a new field with a default, keeps the format. Any other change to a stored
field needs a new `FORMAT`, and a migration like `format_1.py`.
"""

import dataclasses
import hashlib
import json
import pkgutil
import zipfile
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from ratinglab import scoring
from ratinglab.arrays import Array
from ratinglab.atomic import atomic_write
from ratinglab.data.stored import CLASSES, TAGS
from ratinglab.errors import RatinglabError
from ratinglab.recommender import format_1

FORMAT = 2
DESCRIPTION, ARRAYS = FILES = "model.json", "arrays.npz"

T = TypeVar("T")


class NotStorableError(RatinglabError):
    """A predictor is not made of stored forms."""


def describe(model: object) -> tuple[bytes, dict[str, Array]]:
    """The two files' content."""
    arrays: dict[str, Array] = {}
    text = json.dumps({"format": FORMAT, "model": _pack(model, (), arrays)}).encode()
    return text, arrays | {"checksum": _checksum(text)}


def save(model: object, folder: Path) -> None:
    """Write a new folder, whole or not at all."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RatinglabError(f"{folder} exists: a model is saved to a new folder")
    text, arrays = describe(model)
    with atomic_write(folder) as partial:
        partial.mkdir()
        np.savez(partial / ARRAYS, allow_pickle=False, **arrays)
        (partial / DESCRIPTION).write_bytes(text)


def load(folder: Path, kind: type[T]) -> T:
    """Read what `save` wrote, in this release or an earlier one."""
    try:
        text = (folder / DESCRIPTION).read_bytes()
        content = json.loads(text)
        if content["format"] > FORMAT:
            raise RatinglabError(
                f"the model in {folder} has format {content['format']}, and this ratinglab reads "
                f"formats up to {FORMAT}: upgrade ratinglab"
            )
        with (folder / ARRAYS).open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            if not np.array_equal(arrays["checksum"], _checksum(text)):
                raise ValueError(f"{DESCRIPTION} does not belong to {ARRAYS}")
            model = _unpack(content["model"], dict(arrays), content["format"])
        if not isinstance(model, kind):
            raise TypeError(f"it holds a {type(model).__name__}")
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise RatinglabError(f"the model in {folder} is damaged: {error}") from None
    return model


def _checksum(text: bytes) -> Array:
    return np.frombuffer(hashlib.sha256(text).digest(), np.uint8)


def _pack(value: Any, path: tuple[str, ...], arrays: dict[str, Array]) -> Any:
    """`value` as JSON. Its arrays go into `arrays`, under the `path` of fields to them."""

    def pack_each(parts: Mapping[str, Any]) -> dict[str, Any]:
        return {name: _pack(part, (*path, name), arrays) for name, part in parts.items()}

    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, tuple | list):
        return [_pack(part, (*path, str(n)), arrays) for n, part in enumerate(value)]
    if isinstance(value, dict):
        return {"dict": pack_each(value)}
    if isinstance(value, pa.Array):
        return {"ids": value.to_pylist()}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"texts": value.tolist()}
    if isinstance(value, np.ndarray):
        # An array that several fields share is stored once.
        name = next((name for name, held in arrays.items() if held is value), ".".join(path))
        arrays[name] = value
        return {"array": name}
    if type(value) not in TAGS:
        raise NotStorableError(f"a {type(value).__name__} cannot be stored: return Terms from fit")
    fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    return {"form": TAGS[type(value)], "fields": pack_each(fields)}


def _unpack(packed: Any, arrays: Mapping[str, Array], version: int) -> Any:
    match packed:
        case list():
            return tuple(_unpack(part, arrays, version) for part in packed)
        case {"dict": parts}:
            return {name: _unpack(part, arrays, version) for name, part in parts.items()}
        case {"ids": ids}:
            return pa.array(ids, pa.large_string())
        case {"texts": texts}:
            return np.array(texts, object)
        case {"array": name}:
            return arrays[name]
        case {"form": tag, "fields": parts}:
            fields = _unpack({"dict": parts}, arrays, version)
            if version == 1:
                tag, fields = format_1.migrate(tag, fields)
            return _build(tag, fields)
    return packed


def _build(tag: str, fields: dict[str, Any]) -> Any:
    if tag not in CLASSES:  # a form registers its tag when its module is imported
        for module in pkgutil.walk_packages(scoring.__path__, f"{scoring.__name__}."):
            import_module(module.name)
    if tag not in CLASSES:
        raise RatinglabError(f"the model uses {tag}, which this ratinglab lacks: upgrade ratinglab")
    if unknown := fields.keys() - {field.name for field in dataclasses.fields(CLASSES[tag])}:
        raise RatinglabError(
            f"the model uses {tag}.{min(unknown)}, which this ratinglab lacks: upgrade ratinglab"
        )
    return CLASSES[tag](**fields)
