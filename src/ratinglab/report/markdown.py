"""Text that stays text in Markdown, as both GitHub and the MLflow UI read it."""

import re

# An underscore within a word means nothing, and neither does a colon outside an address.
_BY_BACKSLASH = re.compile(r"[\\`*\[\]#]|(?<![^\W_])_|_(?![^\W_])")
_BY_NUMBER = re.compile(r"[&<>|$~]|:(?=//)")  # the UI takes no backslash before these


def escape(text: str) -> str:
    """One line that renders as `text`."""
    escaped = _BY_BACKSLASH.sub(r"\\\g<0>", " ".join(text.split()))
    return _BY_NUMBER.sub(lambda match: f"&#{ord(match[0])};", escaped)


def code_block(text: str, language: str = "text") -> str:
    """A fenced block, which no backticks in the text can end."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{text.strip()}\n{fence}"
