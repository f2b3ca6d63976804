"""The built-in models. They are imported on demand, so that the command starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING

from ratinglab.errors import RatinglabError

if TYPE_CHECKING:
    from ratinglab.models.base import Model

# name: (module, class, summary)
MODELS = {
    "random": ("baselines", "Random", "A draw from the training ratings' frequencies"),
    "mean": ("baselines", "Mean", "The mean rating"),
    "biases": ("biases", "Biases", "Movie and user effects"),
    "time_bias": ("biases", "TimeBias", "Movie, user and month effects"),
    "linear_genres": ("linear", "LinearGenres", "Linear regression on genres"),
    "linear_era": ("linear", "LinearEra", "Linear regression on rating era and release decade"),
    "truncated_svd": ("truncated_svd", "TruncatedSvd", "Truncated SVD of the effects' residuals"),
    "svd": ("svd", "Svd", "Surprise's SVD, SVD++ or NMF, tuned"),
    "knn_user": ("knn", "KnnUser", "Nearest neighbours among users"),
    "knn_item": ("knn", "KnnItem", "Nearest neighbours among items"),
    "mf": ("mf", "Mf", "Matrix factorization by parallel SGD, tuned"),
    "bayes_mf": ("bayes_mf.model", "BayesMf", "Bayesian factorization: the most accurate"),
}


def model_class(name: str) -> type["Model"]:
    """The settings class of a built-in model."""
    from ratinglab.settings.keys import unknown

    if name not in MODELS:
        raise RatinglabError(unknown("model", name, list(MODELS)))
    module, attribute, _ = MODELS[name]
    found: type[Model] = getattr(import_module(f"{__name__}.{module}"), attribute)
    return found
