"""Fast, accurate rating prediction and recommendation as an MLflow project.

Names are imported on first use, so that the command starts quickly and a logged model needs only
the packages that scoring does.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ratinglab.api import compare, evaluate, fit, load, track
    from ratinglab.data.ratings import Pairs, Ratings
    from ratinglab.errors import RatinglabError
    from ratinglab.io.sources import load_ratings
    from ratinglab.models.base import FitLog, Model
    from ratinglab.recommender.fitted import Fitted
    from ratinglab.scoring.base import Predictor
    from ratinglab.scoring.terms import Terms
    from ratinglab.settings.keys import Between, key
    from ratinglab.training.result import Result
else:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


_HOMES = {
    "api": ("compare", "evaluate", "fit", "load", "track"),
    "data.ratings": ("Pairs", "Ratings"),
    "io.sources": ("load_ratings",),
    "errors": ("RatinglabError",),
    "settings.keys": ("Between", "key"),
    "models.base": ("FitLog", "Model"),
    "scoring.base": ("Predictor",),
    "recommender.fitted": ("Fitted",),
    "scoring.terms": ("Terms",),
    "training.result": ("Result",),
}

__all__ = [
    "Between", "FitLog", "Fitted", "Model", "Pairs", "Predictor", "RatinglabError", "Ratings",
    "Result", "Terms", "compare", "evaluate", "fit", "key", "load", "load_ratings", "track",
]  # fmt: skip
