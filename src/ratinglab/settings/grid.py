"""Lists of values for keys, and their combinations."""

from collections.abc import Mapping
from itertools import product
from math import prod
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ratinglab.errors import RatinglabError
from ratinglab.settings.keys import Keys

_MAX_COMBINATIONS = 1000  # more is a slip, or work for a search


def listed_values(kind: type[Keys], values: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The values of each key of `kind` that is given a list, or text with commas.

    What the key takes as one value stays one, such as a genre with a comma in its name.
    """
    fields, lists = kind.fields(), {}
    for name, value in values.items():
        several = isinstance(value, list) or (isinstance(value, str) and "," in value)
        if several and name in fields and not _accepts(fields[name].annotation, value):
            parts = value if isinstance(value, list) else list(map(str.strip, value.split(",")))
            if not parts or "" in parts:
                raise RatinglabError(f"{name}={value}: a value is missing from the list")
            lists[name] = parts
    return lists


def combinations(lists: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    """Each way to take one value per key. The last key changes fastest."""
    count = prod(map(len, lists.values()))
    if count > _MAX_COMBINATIONS:
        raise RatinglabError(
            f"the lists for {', '.join(lists)} make {count:,} runs, and {_MAX_COMBINATIONS:,} is "
            "the most: shorten them, or search with trials"
        )
    return [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]


def _accepts(annotation: Any, value: Any) -> bool:
    try:
        TypeAdapter(annotation).validate_python(value)
    except ValidationError:
        return False
    return True
