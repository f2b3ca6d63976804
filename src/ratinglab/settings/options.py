"""The keys that are not a model's own: which data, how to split it, and what each command takes."""

from typing import Literal, Self

from pydantic import TypeAdapter, field_validator, model_validator

from ratinglab.settings.keys import AUTO, Keys, OptionalText, format_value, key
from ratinglab.settings.reading import ReadKeys, SourceKeys

_MODEL = "A run id, an MLflow model URI or a model's folder"
_RESUME = "The id of an interrupted run to continue, with the same keys"
_SPLIT = "How the hold-outs are chosen; auto is latest with timestamps, and random without"
_METRICS = "rmse, mse, mae, ndcg or recall"
_MIN_RATINGS = "Rank only items with this many ratings; 0 ranks all, with the rare ones last"
_SCHEDULER = "The address of a Dask scheduler to run on"


class DataKeys(SourceKeys):
    """Which ratings, and which of them are held out."""

    split: Literal["auto", "random", "latest", "time", "users"] = key("random", _SPLIT)
    given: int = key(20, "With split=users: ratings that a held-out user reveals", ge=1, le=10**6)
    holdout: OptionalText = key(None, "Your own file of ratings to score as validation")
    holdout_columns: OptionalText = key(None, "Its columns, where they differ from `columns`")
    folds: int = key(0, "Cross-validate over this many folds in place of a split", ge=0, le=1000)

    @model_validator(mode="after")
    def _folds_stand_alone(self) -> Self:
        if self.folds == 1:
            raise ValueError("folds=1: should be 0 (no cross-validation) or at least 2")
        if self.folds and (self.holdout or self.split not in ("auto", "random")):
            other = "holdout" if self.holdout else f"split={self.split}"
            raise ValueError(f"folds takes the place of a split, so it cannot go with {other}")
        return self


class RunKeys(DataKeys):
    """The keys that every model's run has."""

    refit: Literal["none", "train_test", "all"] = key(
        "none", "After scoring, fit the logged model on more data"
    )
    ranking: Literal["auto", "true", "false"] = key(
        "auto", "Score top-N lists; auto takes a sample of users where all would be slow"
    )
    list_length: int = key(10, "Items in each scored list", ge=1, le=1000)
    metric: str = key("rmse", f"What a search optimises: {_METRICS}")
    parallel_trials: int = key(
        4, "Trials proposed ahead of their results; raise it for more workers", ge=1, le=1000
    )
    resume: OptionalText = key(None, _RESUME)
    scheduler: OptionalText = key(None, _SCHEDULER)

    @field_validator("ranking", mode="before")
    @classmethod
    def _takes_booleans(cls, value: object) -> str:
        return AUTO if value == AUTO else format_value(TypeAdapter(bool).validate_python(value))

    @model_validator(mode="after")
    def _folds_leave_no_model(self) -> Self:
        if self.folds and self.refit != "none":
            raise ValueError("folds logs no model, so it cannot go with refit")
        return self


class RankingRunKeys(RunKeys):
    """The same keys, with a ranking model's defaults: lists are about what comes next."""

    split: Literal["auto", "random", "latest", "time", "users"] = key("auto", _SPLIT)
    metric: str = key("ndcg", "What a search optimises: ndcg or recall")


class ExperimentKeys(SourceKeys):
    """The keys of `experiment`."""

    spec: str = key("capstone", "A YAML file, or capstone, svd_vs_knn, leaderboard or top_n")
    data: OptionalText = key(None, "A name or a path, in place of the spec's data")  # type: ignore[assignment]
    seed: OptionalText = key(None, "A seed, or several with commas, in place of the spec's")
    resume: OptionalText = key(None, _RESUME)
    scheduler: OptionalText = key(None, _SCHEDULER)


class CompareKeys(Keys):
    """The keys of `compare`."""

    runs: OptionalText = key(None, "Run ids with commas; by default all finished model runs")
    metric: str = key(AUTO, f"{_METRICS}; auto is rmse, or ndcg where a ranking model takes part")
    register_as: OptionalText = key(
        None,
        "Make the winner the champion of this registered model, if it beats the present one",
        alias="register",
    )
    force: bool = key(False, "With register: make it the champion whether or not it is better")

    @model_validator(mode="after")
    def _force_needs_register(self) -> Self:
        if self.force and self.register_as is None:
            raise ValueError("force=true needs register=NAME")
        return self


class ReportKeys(Keys):
    """The keys of `report`."""

    run: str = key(..., "The id of an experiment, a comparison, a model's run or an eda run")
    output: str = key("report", "A new folder to write")


class PredictKeys(ReadKeys):
    """The keys of `predict`."""

    model: str = key(..., _MODEL)
    pairs: str = key(..., "A file of user, item and, optionally, timestamp")
    output: str = key("predictions.csv", "A .csv or .parquet file to write")
    explain: bool = key(False, "Add the terms that add up to each prediction")


class RecommendKeys(ReadKeys):
    """The keys of `recommend`."""

    model: str = key(..., _MODEL)
    user: OptionalText = key(None, "Users' ids, with commas; by default everyone")
    ratings: OptionalText = key(
        None, "A file of items (ids or titles) and ratings to fold in: a newcomer's, or by user"
    )
    n: int = key(10, "Items per list", ge=1, le=10**6)
    min_ratings: int = key(0, _MIN_RATINGS, ge=0)
    only: OptionalText = key(None, "List only these items: a file of ids, or ids with commas")
    exclude: OptionalText = key(None, "Never list these items: a file of ids, or ids with commas")
    where: OptionalText = key(None, "Facts that items must have, as genres=Horror,year=1990:1999")
    explain: bool = key(False, "Add `because`: the user's own items that raise each score most")
    output: OptionalText = key(
        None, "A .csv or .parquet file to write; for everyone, recommendations.csv by default"
    )


class SimilarKeys(Keys):
    """The keys of `similar`."""

    model: str = key(..., _MODEL)
    item: str = key(..., "An item's id or title")
    n: int = key(10, "Items to list", ge=1, le=10**6)
    min_ratings: int = key(0, _MIN_RATINGS, ge=0)
    output: OptionalText = key(None, "A .csv or .parquet file to write")


class UpdateKeys(SourceKeys):
    """The keys of `update`."""

    model: str = key(..., _MODEL)
    data: str = key(..., "A file of the new rows")
