"""The keys that are not a model's own: which data, how to split it, and what each command takes."""

from typing import Literal, Self

from pydantic import model_validator

from ratinglab.settings.keys import Keys, OptionalText, key
from ratinglab.settings.reading import ReadKeys, SourceKeys

_MODEL = "A run id, an MLflow model URI or a model's folder"
_RESUME = "The id of an interrupted run to continue, with the same keys"
_SCHEDULER = "The address of a Dask scheduler to run on"


class DataKeys(SourceKeys):
    """Which ratings, and which of them are held out."""

    split: Literal["random", "latest", "time", "users"] = key(
        "random", "How the hold-outs are chosen"
    )
    given: int = key(20, "With split=users: ratings that a held-out user reveals", ge=1, le=10**6)
    holdout: OptionalText = key(None, "Your own file of ratings to score as validation")
    holdout_columns: OptionalText = key(None, "Its columns, where they differ from `columns`")
    folds: int = key(0, "Cross-validate over this many folds in place of a split", ge=0, le=1000)

    @model_validator(mode="after")
    def _folds_stand_alone(self) -> Self:
        if self.folds == 1:
            raise ValueError("folds=1: should be 0 (no cross-validation) or at least 2")
        if self.folds and (self.holdout or self.split != "random"):
            other = "holdout" if self.holdout else f"split={self.split}"
            raise ValueError(f"folds takes the place of a split, so it cannot go with {other}")
        return self


class RunKeys(DataKeys):
    """The keys that every model's run has."""

    refit: Literal["none", "train_test", "all"] = key(
        "none", "After scoring, fit the logged model on more data"
    )
    ranking: bool = key(False, "Also log NDCG and recall at 10, beside a most-popular list")
    parallel_trials: int = key(
        4, "Trials proposed ahead of their results; raise it for more workers", ge=1, le=1000
    )
    resume: OptionalText = key(None, _RESUME)
    scheduler: OptionalText = key(None, _SCHEDULER)

    @model_validator(mode="after")
    def _folds_leave_no_model(self) -> Self:
        if self.folds and self.refit != "none":
            raise ValueError("folds logs no model, so it cannot go with refit")
        return self


class ExperimentKeys(SourceKeys):
    """The keys of `experiment`."""

    spec: str = key("capstone", "A YAML file, or capstone, svd_vs_knn or leaderboard")
    data: OptionalText = key(None, "A name or a path, in place of the spec's data")  # type: ignore[assignment]
    resume: OptionalText = key(None, _RESUME)
    scheduler: OptionalText = key(None, _SCHEDULER)


class CompareKeys(Keys):
    """The keys of `compare`."""

    runs: OptionalText = key(None, "Run ids with commas; by default all finished model runs")
    register_as: OptionalText = key(
        None, "Register the winner under this name, with the alias champion", alias="register"
    )


class PredictKeys(ReadKeys):
    """The keys of `predict`."""

    model: str = key(..., _MODEL)
    pairs: str = key(..., "A file of user, item and, optionally, timestamp")
    output: str = key("predictions.csv", "A .csv or .parquet file to write")


class RecommendKeys(ReadKeys):
    """The keys of `recommend`."""

    model: str = key(..., _MODEL)
    user: OptionalText = key(None, "A user's id; by default everyone")
    ratings: OptionalText = key(None, "A newcomer's file of items (ids or titles) and ratings")
    n: int = key(10, "Items per list", ge=1, le=10**6)
    min_ratings: int = key(
        0, "Rank only items with this many ratings; 0 ranks all, with the rare ones last", ge=0
    )
    output: OptionalText = key(
        None, "A .csv or .parquet file to write; for everyone, recommendations.csv by default"
    )
