"""The keys that say which files to read, and how."""

import re
from typing import Any, Literal

from pydantic import field_validator

from ratinglab.settings.keys import AUTO, NONE, Keys, OptionalText, key

_SCALE = re.compile(r" *(-?\d*\.?\d+) *: *(-?\d*\.?\d+) *")


class ReadKeys(Keys):
    """How to read a file."""

    columns: OptionalText = key(
        None, "Columns that cannot be guessed, as user=NAME,item=NAME,rating=NAME"
    )
    feedback: Literal["auto", "ratings", "clicks"] = key(
        "auto", "What a row says; auto takes a file without a rating column for clicks"
    )
    layout: Literal["auto", "rows", "matrix", "transposed"] = key(
        "auto", "A rating per row, a user-by-item matrix, or an item-by-user one"
    )
    unrated: str = key(
        AUTO, "The mark for no rating, such as -1; none keeps all; auto stops at a likely mark"
    )
    scale: OptionalText = key(None, "The ratings' scale, such as 1:5; rows outside it are dropped")
    encoding: OptionalText = key(None, "A text file's encoding, such as cp1251")

    @field_validator("scale")
    @classmethod
    def _is_a_scale(cls, scale: str | None) -> str | None:
        ends = _SCALE.fullmatch(scale or "")
        if scale and not (ends and float(ends[1]) < float(ends[2])):
            raise ValueError("should be LOW:HIGH, such as 1:5")
        return scale

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The ends of `scale`."""
        ends = _SCALE.fullmatch(self.scale or "")
        return (float(ends[1]), float(ends[2])) if ends else None

    @property
    def marks(self) -> list[str]:
        """The values that `unrated` lists, in lower case."""
        marks = [mark.strip() for mark in self.unrated.lower().split(",")]
        return [] if marks in ([AUTO], [NONE]) else marks

    @property
    def is_matrix(self) -> bool:
        """Whether `layout` names a matrix, either way round."""
        return self.layout in ("matrix", "transposed")

    def reading(self) -> dict[str, Any]:
        """Those of these keys that differ from their defaults, as arguments for a reader."""
        return self.model_dump(include=set(ReadKeys.model_fields), exclude_defaults=True)


class SourceKeys(ReadKeys):
    """Which ratings."""

    data: str = key("sample", "sample, a MovieLens name such as ml-1m, or a path")
    items: OptionalText = key(None, "A file of the items' titles, genres and further attributes")
    users: OptionalText = key(None, "A file of the users' attributes")
