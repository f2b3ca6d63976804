"""The error and the warning that users are meant to see."""


class RatinglabError(Exception):
    """Bad input or a refused request. The command prints its message, without a traceback."""


class RatinglabWarning(UserWarning):
    """Part of the input was left out, and the rest was used."""
