"""The tags under which dataclasses are saved, so that a class can move or change its name."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

CLASSES: dict[str, type] = {}
TAGS: dict[type, str] = {}


def stored(tag: str) -> Callable[[type[T]], type[T]]:
    """Let a dataclass be saved. The tag and its fields' names are part of the stored format."""

    def register(cls: type[T]) -> type[T]:
        CLASSES[tag], TAGS[cls] = cls, tag
        return cls

    return register
