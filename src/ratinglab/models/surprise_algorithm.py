"""Any Surprise algorithm as a model."""

import inspect
from copy import deepcopy
from typing import Any, ClassVar

import numpy as np
from pydantic import create_model

from ratinglab.arrays import Array
from ratinglab.data.ratings import Pairs, Ratings
from ratinglab.errors import RatinglabError
from ratinglab.memory import require_memory
from ratinglab.models import surprise_data
from ratinglab.models.base import FitLog, Model
from ratinglab.models.needs import SURPRISE_BYTES_PER_RATING
from ratinglab.scoring.base import Predictor
from ratinglab.settings.keys import key

# Surprise predicts pair by pair in Python: from about 3 microseconds (SVD) to 300 (SlopeOne).
_NANOSECONDS_PER_PAIR = 50_000
# The attributes that become keys. A rate whose default is 0 must take 0.5 too.
_KEY_TYPES: dict[type, Any] = {
    bool: bool,
    int: int | float,
    float: float,
    str: str,
    dict: dict[str, Any],
}


class SurpriseAlgorithm(Predictor):
    """A fitted algorithm, asked pair by pair. Only a pickle could store it, so nothing does."""

    def __init__(self, algorithm: Any) -> None:
        self.algorithm = algorithm

    def predict(self, pairs: Pairs) -> Array:
        return surprise_data.predict(self.algorithm, pairs)

    def list_cost(self, n_items: int) -> float:
        return _NANOSECONDS_PER_PAIR * n_items


class _SurpriseModel(Model):
    prototype: ClassVar[Any]  # each fit takes a copy, so the user's object stays as it is

    def check(self, ratings: Ratings) -> None:
        require_memory(SURPRISE_BYTES_PER_RATING * len(ratings), self.name, "use mf")

    def fit(self, train: Ratings, log: FitLog) -> SurpriseAlgorithm:
        algorithm = deepcopy(self.prototype)
        for name in self.model_fields_set - Model.model_fields.keys():
            setattr(algorithm, name, getattr(self, name))
        if hasattr(algorithm, "random_state") and algorithm.random_state is None:
            algorithm.random_state = self.seed
        algorithm.fit(surprise_data.Trainset(train, train.rating.astype(np.float64)))
        return SurpriseAlgorithm(algorithm)


def surprise_model(algorithm: Any) -> type[Model]:
    """The settings class for an algorithm or its class. Its plain attributes are the keys."""
    if isinstance(algorithm, type):
        try:
            algorithm = algorithm()
        except TypeError as error:
            raise RatinglabError(f"{algorithm.__name__} needs arguments: {error}") from None
    taken = {*dir(_SurpriseModel), "name", *Model.model_fields, *Model.run_keys.model_fields}
    keys: dict[str, Any] = {
        name: (_KEY_TYPES[type(value)], key(value, f"Surprise's {name}"))
        for name, value in vars(algorithm).items()
        if type(value) in _KEY_TYPES and name not in taken and not name.startswith("_")
    }
    name = type(algorithm).__name__
    summary = (inspect.getdoc(algorithm) or "").partition("\n\n")[0]
    made = create_model(name, __base__=_SurpriseModel, __doc__=summary, **keys)
    made.prototype = algorithm
    return made
