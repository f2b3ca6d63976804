"""The keys that say which files to read, and how."""

from typing import Any, Literal

from ratinglab.settings.keys import Keys, OptionalText, key


class ReadKeys(Keys):
    """How to read a file."""

    columns: OptionalText = key(
        None, "Columns that cannot be guessed, as user=NAME,item=NAME,rating=NAME"
    )
    feedback: Literal["auto", "ratings", "clicks"] = key(
        "auto", "What a row says; auto takes a file without a rating column for clicks"
    )

    def reading(self) -> dict[str, Any]:
        """Those of these keys that differ from their defaults, as arguments for a reader."""
        return self.model_dump(include=set(ReadKeys.model_fields), exclude_defaults=True)


class SourceKeys(ReadKeys):
    """Which ratings."""

    data: str = key("sample", "sample, a MovieLens name such as ml-1m, or a path")
    items: OptionalText = key(None, "A file of titles and genres, if none lies beside the ratings")
