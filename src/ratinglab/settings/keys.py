"""Typed settings. One declaration gives a key's option, help, checks, docs and search range."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from ratinglab.errors import RatinglabError

AUTO = "auto"
NONE = "none"  # `mlflow run` cannot pass empty text on every system


def _text_or_none(value: object) -> str | None:
    if value is not None and not isinstance(value, str | int | float | PathLike):
        raise ValueError(f"should be text or a path, not a {type(value).__name__}")
    if value == "":  # such as a shell variable that was not set
        raise ValueError("should not be empty")
    return None if value in (None, NONE) else str(value)


OptionalText = Annotated[str | None, BeforeValidator(_text_or_none)]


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
            raise RatinglabError(_explain(error, list(self.fields()))) from None

    @classmethod
    def fields(cls) -> dict[str, FieldInfo]:
        """Each key's declaration, by the name that users type."""
        return {field.alias or name: field for name, field in cls.model_fields.items()}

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
            else format_value(AUTO if name in cls.spaces() else field.default)
            for name, field in cls.fields().items()
        }

    @classmethod
    def help(cls, name: str) -> str:
        """A key's description, with its choices and what `auto` means."""
        field, space = cls.fields()[name], cls.spaces().get(name)
        text = field.description or ""
        if get_origin(field.annotation) is Literal:
            text += f" ({', '.join(get_args(field.annotation))})"
        if space is not None:
            span = "its choices"
            if isinstance(space, Between):
                span = f"{space.low:g} to {space.high:g}"
            text += f". auto: searched over {span}, or {format_value(field.default)} with trials=0"
        return text

    def as_given(self) -> dict[str, str]:
        """Every key as text, with `auto` for the searchable keys that were not set."""
        unset = self.spaces().keys() - self.model_fields_set
        values = self.model_dump(by_alias=True)
        return {
            name: AUTO if name in unset else format_value(value) for name, value in values.items()
        }

    def changed(self) -> dict[str, str]:
        """The keys that differ from their defaults, as text."""
        defaults = self.defaults()
        return {name: text for name, text in self.as_given().items() if text != defaults[name]}

    def set_values(self) -> dict[str, Any]:
        """The values that make these settings again."""
        return self.model_dump(by_alias=True, exclude_unset=True)

    def with_values(self, **values: Any) -> Self:
        """A copy with these keys set."""
        return type(self)(**self.set_values() | values)


def parse_keys(values: Mapping[str, Any], *kinds: type[Keys]) -> list[Any]:
    """One checked object per kind, each from the values that are its keys."""
    known = [name for kind in kinds for name in kind.fields()]
    for name in values:
        if name not in known:
            raise RatinglabError(unknown("key", name, known))
    return [kind(**{k: v for k, v in values.items() if k in kind.fields()}) for kind in kinds]


def format_value(value: object) -> str:
    """A value as users type it."""
    return str(value).lower() if isinstance(value, bool | None) else str(value)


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
    given = fault["input"] if isinstance(fault["input"], str | int | float) else "..."
    return f"{name}={given}: {reason.split(', unable to')[0]}"
