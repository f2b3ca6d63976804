"""A saved model behind MLflow's pyfunc interface, and the signature that describes it."""

from functools import cache, wraps
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.pyfunc import PyFuncModel
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from ratinglab.errors import RatinglabError
from ratinglab.recommender.fitted import Fitted, load
from ratinglab.recommender.served import answer, example, warm_up


class RequestError(MlflowException, RatinglabError):
    """A refused request. MLflow's server passes on the text of its own kind of error only."""


class Served:
    """What MLflow calls for a logged model."""

    def __init__(self, folder: Path) -> None:
        self.model = load(folder)
        warm_up(self.model)
        _pass_requests_on_whole()

    def predict(
        self, rows: Any, params: dict[str, Any] | None = None, *, drop_unused: bool = False
    ) -> pd.DataFrame:
        """What `Fitted.predict` or, with the parameter `top_n`, `Fitted.recommend` returns."""
        try:
            return answer(self.model, rows, params, drop_unused=drop_unused)
        except RatinglabError as error:
            raise RequestError.invalid_parameter_value(str(error)) from None

    def get_raw_model(self) -> Fitted:
        """The model that `ratinglab.load` gives."""
        return self.model


def signature(model: Fitted) -> ModelSignature:
    """The inputs, outputs and parameters. Spark names unnamed columns in the inputs' order."""
    inputs = [
        ColSpec("string", "user"),  # as a string, the server reads `007` from CSV as it stands
        ColSpec("string", "item", required=False),
        ColSpec(AnyType(), "timestamp", required=False),
        ColSpec("string", "genres", required=False),
        ColSpec(AnyType(), "year", required=False),
        ColSpec("double", "rating", required=False),
    ]
    outputs = [
        ColSpec("boolean" if values.dtype == bool else "double", name)
        for name, values in model.predict(example(model)).items()
    ]
    parameters = [
        ParamSpec("top_n", "long", 0),
        ParamSpec("min_ratings", "long", 0),
        ParamSpec("only", "string", [], (-1,)),
        ParamSpec("exclude", "string", [], (-1,)),
        ParamSpec("where", "string", ""),
        ParamSpec("explain", "boolean", False),
    ]
    return ModelSignature(Schema([*inputs]), Schema([*outputs]), ParamSchema(parameters))


@cache  # once in a process
def _pass_requests_on_whole() -> None:
    """Let our models check their own input. For all other models, nothing changes.

    MLflow's check drops undeclared columns and parameters with only a log line, and refuses ids
    that are numbers. It has no switch, so this is the one place where we patch MLflow.
    `tests/tracking/test_pyfunc.py` fails if the patch stops working.
    """
    usual = PyFuncModel.predict

    @wraps(usual)
    def predict(self: PyFuncModel, data: Any, params: dict[str, Any] | None = None) -> Any:
        if not isinstance(self._model_impl, Served):
            return usual(self, data, params)
        # Models of 0.1 list their inputs here, and have always been sent other columns too.
        from_first_release = "optional_inputs" in (self.metadata.metadata or {})
        return self._model_impl.predict(data, params, drop_unused=from_first_release)

    PyFuncModel.predict = predict  # type: ignore[method-assign]
