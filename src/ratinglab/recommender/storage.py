"""The stored format: `model.json` describes a tree of dataclasses, `arrays.npz` holds its numbers.

A dataclass is stored under its tag (see `data/stored.py`), and an array under the fields that lead
to it, such as `model.scorer.predictor.item_factors`. Nothing is pickled, and nothing that a file
names is imported. A new tag, or a new field with a default, keeps the format. Any other change to a
stored field needs a new `FORMAT`, and a migration like `format_1.py`.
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
    packer = _Packer()
    text = json.dumps({"format": FORMAT, "model": packer.pack(model)}).encode()
    return text, packer.arrays | {"checksum": _checksum(text)}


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
            model = _Unpacker(dict(arrays), content["format"]).unpack(content["model"])
        if not isinstance(model, kind):
            raise TypeError(f"it holds a {type(model).__name__}")
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise RatinglabError(f"the model in {folder} is damaged: {error}") from None
    return model


def _checksum(text: bytes) -> Array:
    return np.frombuffer(hashlib.sha256(text).digest(), np.uint8)


class _Packer:
    """Turns a model into JSON and named arrays. A `path` is the fields that lead to a value."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self._paths: dict[int, str] = {}  # what several fields share is stored once

    def pack(self, value: Any, path: str = "model") -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, tuple | list):
            return [self.pack(part, f"{path}.{n}") for n, part in enumerate(value)]
        if isinstance(value, dict):
            return {"dict": self._pack_each(value, path)}
        if isinstance(value, pa.Array):
            return {"ids": value.to_pylist()}
        if isinstance(value, np.ndarray) and value.dtype == object:
            return {"texts": value.tolist()}
        first = self._paths.setdefault(id(value), path)
        if isinstance(value, np.ndarray):
            self.arrays[first] = value
            return {"array": first}
        if first != path:
            return {"same_as": first}
        if type(value) not in TAGS:
            name = type(value).__name__
            raise NotStorableError(f"a {name} cannot be stored: return Terms from fit")
        fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
        return {"form": TAGS[type(value)], "fields": self._pack_each(fields, path)}

    def _pack_each(self, parts: Mapping[str, Any], path: str) -> dict[str, Any]:
        return {name: self.pack(part, f"{path}.{name}") for name, part in parts.items()}


class _Unpacker:
    """Undoes `_Packer`, and migrates each form of an earlier format."""

    def __init__(self, arrays: Mapping[str, Array], version: int) -> None:
        self._arrays, self._version = arrays, version
        self._forms: dict[str, Any] = {}

    def unpack(self, packed: Any, path: str = "model") -> Any:
        match packed:
            case list():
                return tuple(self.unpack(part, f"{path}.{n}") for n, part in enumerate(packed))
            case {"dict": parts}:
                return {name: self.unpack(part, f"{path}.{name}") for name, part in parts.items()}
            case {"ids": ids}:
                return pa.array(ids, pa.large_string())
            case {"texts": texts}:
                return np.array(texts, object)
            case {"array": name}:
                return self._arrays[name]
            case {"same_as": first}:
                return self._forms[first]
            case {"form": tag, "fields": parts}:
                fields = self.unpack({"dict": parts}, path)
                if self._version == 1:
                    tag, fields = format_1.migrate(tag, fields)
                self._forms[path] = _build(tag, fields)
                return self._forms[path]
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
