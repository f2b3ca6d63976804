"""The stored format: `model.json` describes a tree of dataclasses, `arrays.npz` holds its numbers.

A dataclass is stored under its tag (see `data/stored.py`), and an array under the fields that lead
to it, such as `model.scorer.predictor.item_factors`. Nothing is pickled, and nothing that a file
names is imported. A new tag, or a new field with a default, keeps the format. Any other change to a
stored field needs a new `FORMAT`, and a migration like `format_1.py`.

A user's own predictor has no tag. It is stored under its class's name, which loading looks up among
the subclasses of `Predictor` that the process has defined.
"""

import dataclasses
import hashlib
import json
import pkgutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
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
from ratinglab.memory import require_memory
from ratinglab.recommender import format_1
from ratinglab.scoring.base import Predictor

FORMAT = 2
DESCRIPTION, ARRAYS = FILES = "model.json", "arrays.npz"

T = TypeVar("T")


class NotStorableError(RatinglabError):
    """A predictor is not made of stored forms."""


def describe(model: object, path: str = "model") -> tuple[bytes, dict[str, Array]]:
    """The two files' content."""
    packer = _Packer()
    text = json.dumps({"format": FORMAT, "model": packer.pack(model, path)}).encode()
    return text, packer.arrays | {"checksum": _checksum(text)}


def own_classes(form: object) -> list[type]:
    """The user's classes that must be imported before this predictor can be loaded."""
    if not _is_own_form(type(form)):
        return []
    parts = [kind for part in _attributes(form).values() for kind in own_classes(part)]
    return list(dict.fromkeys([type(form), *parts]))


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
        with suppress(ImportError):  # a server's environment may lack psutil
            size = (folder / ARRAYS).stat().st_size
            require_memory(size, f"the model in {folder}", "use a larger machine")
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
        if isinstance(value, np.number | np.bool_):
            value = value.item()
        if _is_plain(value):
            return value
        if type(value) in (tuple, list):
            parts = [self.pack(part, f"{path}.{n}") for n, part in enumerate(value)]
            return {"list": parts} if isinstance(value, list) else parts
        if type(value) is dict and all(isinstance(name, str) for name in value):
            return {"dict": self._pack_each(value, path)}
        if isinstance(value, pa.Array) and value.type in (pa.string(), pa.large_string()):
            return {"ids": value.to_pylist()}
        is_array = type(value) is np.ndarray
        if is_array and value.dtype == object and all(map(_is_plain, value.flat)):
            return {"texts": value.tolist()}
        first = self._paths.setdefault(id(value), path)
        if is_array and not value.dtype.hasobject:
            self.arrays[first] = value
            return {"array": first}
        if first != path:
            return {"same_as": first}
        if type(value) in TAGS:
            fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
            return {"form": TAGS[type(value)], "fields": self._pack_each(fields, path)}
        if _is_own_form(type(value)):
            name = f"{type(value).__module__}:{type(value).__qualname__}"
            return {"own": name, "fields": self._pack_each(_attributes(value), path)}
        raise NotStorableError(
            f"{path} is a {type(value).__name__}, which cannot be stored: return Terms from fit, "
            "or a Predictor that is a dataclass of arrays, numbers and text"
        )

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
            case {"list": parts}:
                return list(self.unpack(parts, path))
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
            case {"own": name, "fields": parts}:
                self._forms[path] = _build_own(name, self.unpack({"dict": parts}, path))
                return self._forms[path]
        return packed


def _build(tag: str, fields: dict[str, Any]) -> Any:
    if tag not in CLASSES:  # a form registers its tag when its module is imported
        modules = [
            module.name
            for module in pkgutil.walk_packages(scoring.__path__, f"{scoring.__name__}.")
        ]
        for name in sorted(modules, key=lambda name: name.count(".")):  # the common forms first
            import_module(name)
            if tag in CLASSES:
                break
    if tag not in CLASSES:
        raise RatinglabError(f"the model uses {tag}, which this ratinglab lacks: upgrade ratinglab")
    if unknown := fields.keys() - {field.name for field in dataclasses.fields(CLASSES[tag])}:
        raise RatinglabError(
            f"the model uses {tag}.{min(unknown)}, which this ratinglab lacks: upgrade ratinglab"
        )
    return CLASSES[tag](**fields)


def _is_plain(value: Any) -> bool:
    return value is None or isinstance(value, str | int | float)


def _is_own_form(kind: type) -> bool:
    built_in = kind.__module__.partition(".")[0] == "ratinglab"
    return issubclass(kind, Predictor) and dataclasses.is_dataclass(kind) and not built_in


def _attributes(form: Any) -> dict[str, Any]:
    """All that an own form holds, in fields or not, but for what it can work out again."""
    names = [field.name for field in dataclasses.fields(form)] + list(vars(form))
    return {
        name: getattr(form, name)
        for name in names
        if not isinstance(getattr(type(form), name, None), cached_property) and hasattr(form, name)
    }


def _build_own(name: str, attributes: dict[str, Any]) -> Any:
    """The form as it was. Its `__init__` is not run, as `__post_init__` has had its effect."""
    module, _, class_name = name.partition(":")
    named = [k for k in _subclasses(Predictor) if k.__qualname__ == class_name and _is_own_form(k)]
    # A script's class is in `__main__` when the script runs, and in its module when it is imported.
    kinds = [kind for kind in named if kind.__module__ == module] or [
        kind for kind in named if "__main__" in (module, kind.__module__)
    ]
    if not kinds:
        raise RatinglabError(
            f"the model uses the class {class_name} of the module {module}: import that class, "
            "and then load the model, in Python"
        )
    kind: Any = kinds[-1]  # the latest, where a notebook has defined it again
    form = object.__new__(kind)
    for attribute, value in attributes.items():
        object.__setattr__(form, attribute, value)
    for field in dataclasses.fields(kind):
        if field.init and not hasattr(form, field.name):
            raise RatinglabError(f"the model was saved before {class_name} had {field.name}")
    return form


def _subclasses(kind: Any) -> Iterator[type]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
