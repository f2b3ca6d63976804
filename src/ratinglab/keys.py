"""Typed settings. One declaration gives a key's option, help, checks, docs and search range."""

import difflib
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ratinglab.errors import RatinglabError

AUTO = "auto"


@dataclass(frozen=True)
class Between:
    """A search range: of whole numbers when both ends are whole."""

    low: float
    high: float
    log: bool = False
    step: int = 1


Space = Between | tuple[Any, ...]  # a tuple lists the choices


def key(default: Any, help: str, *, search: Space | None = None, **checks: Any) -> Any:
    """Declare a key. `checks` are pydantic's (`ge`, `le`...); a default of `...` requires it.

    Users see a key with a `search` range as `auto`. Its `default` holds when nothing is searched.
    """
    field: Any = Field(default, description=help, **checks)
    if search is not None:
        field.metadata.append(_Searched(search))
    return field


@dataclass(frozen=True)
class _Searched:
    space: Space


class Keys(BaseModel):
    """Immutable settings, checked when made. Values may come as text, as on a command line."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
        protected_namespaces=(),
    )

    def __init__(self, **values: Any) -> None:
        # `auto` means "not set", so a searchable key keeps a plain type and a usable value.
        searchable = self.spaces()
        given = {k: v for k, v in values.items() if not (k in searchable and v == AUTO)}
        try:
            super().__init__(**given)
        except ValidationError as error:
            raise RatinglabError(_explain(error, list(type(self).model_fields))) from None

    @classmethod
    def spaces(cls) -> dict[str, Space]:
        """The search range of each searchable key."""
        return {
            name: note.space
            for name, field in cls.model_fields.items()
            for note in field.metadata
            if isinstance(note, _Searched)
        }

    @classmethod
    def defaults(cls) -> dict[str, str | None]:
        """Each key's default as users type it; None where the key is required."""
        return {
            name: None
            if field.is_required()
            else as_text(AUTO if name in cls.spaces() else field.default)
            for name, field in cls.model_fields.items()
        }

    def as_given(self) -> dict[str, str]:
        """Every key as text, with `auto` for the searchable keys that were not set."""
        unset = self.spaces().keys() - self.model_fields_set
        return {name: AUTO if name in unset else as_text(value) for name, value in self}


def as_text(value: object) -> str:
    """A value as users type it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def unknown(kind: str, name: str, known: list[str]) -> str:
    """The message for a name that is not among `known`."""
    close = difflib.get_close_matches(name, known, 1)
    hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"
    return f"unknown {kind} {name!r}: {hint}"


def _explain(error: ValidationError, known: list[str]) -> str:
    fault = error.errors()[0]
    reason = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if not fault["loc"]:
        return reason
    name = str(fault["loc"][0])
    if fault["type"] == "extra_forbidden":
        return unknown("key", name, known)
    if fault["type"] == "missing":
        return f"the key {name} is required"
    return f"{name}={fault['input']}: {reason.split(', unable to')[0]}"
