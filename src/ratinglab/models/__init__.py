"""The built-in models. They are imported on demand, so that the command starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from ratinglab.errors import RatinglabError

if TYPE_CHECKING:
    from ratinglab.models.base import Model


class Builtin(NamedTuple):
    """Where a model is, and what it is in a line."""

    module: str
    class_name: str
    summary: str


MODELS = {
    "random": Builtin("baselines", "Random", "A draw from the training ratings' frequencies"),
    "mean": Builtin("baselines", "Mean", "The mean rating"),
    "biases": Builtin("biases", "Biases", "Movie and user effects"),
    "time_bias": Builtin("biases", "TimeBias", "Movie, user and month effects"),
    "linear_genres": Builtin("linear", "LinearGenres", "Linear regression on genres"),
    "linear_era": Builtin(
        "linear", "LinearEra", "Linear regression on rating era and release decade"
    ),
    "truncated_svd": Builtin(
        "truncated_svd", "TruncatedSvd", "Truncated SVD of the effects' residuals"
    ),
    "svd": Builtin("svd", "Svd", "Surprise's SVD, SVD++ or NMF, tuned"),
    "knn_user": Builtin("knn", "KnnUser", "Nearest neighbours among users"),
    "knn_item": Builtin("knn", "KnnItem", "Nearest neighbours among items"),
    "mf": Builtin("mf", "Mf", "Matrix factorization by parallel SGD, tuned"),
    "bayes_mf": Builtin("bayes_mf.model", "BayesMf", "Bayesian factorization: the most accurate"),
    "popular": Builtin("ranking.popular", "Popular", "The most chosen items, with optional decay"),
    "ease": Builtin("ranking.ease", "Ease", "A ridge regression of each item on the others, tuned"),
    "als": Builtin("ranking.als", "Als", "Matrix factorization for implicit feedback"),
    "ranker": Builtin("ranking.ranker.model", "Ranker", "A learnt blend: the best lists"),
}


def model_class(name: str) -> type["Model"]:
    """The settings class of a built-in model."""
    from ratinglab.settings.keys import unknown

    if name not in MODELS:
        raise RatinglabError(unknown("model", name, list(MODELS)))
    module, attribute, _ = MODELS[name]
    found: type[Model] = getattr(import_module(f"{__name__}.{module}"), attribute)
    return found
