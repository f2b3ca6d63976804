"""A server's requests: rows and parameters. All of a request is used, or it is refused."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, NonNegativeInt, ValidationError

from ratinglab.errors import RatinglabError, collect_warnings
from ratinglab.io.values import may_be_rounded
from ratinglab.recommender.fitted import Fitted
from ratinglab.recommender.inputs import encode
from ratinglab.settings.keys import unknown

PAIR_COLUMNS = ("user", "item", "timestamp", "genres", "year")
HISTORY_COLUMNS = ("user", "item", "rating", "timestamp")
_OPTIONAL_COLUMNS = {*PAIR_COLUMNS, *HISTORY_COLUMNS} - {"user"}
MAX_LIST_ROWS = 1_000_000  # about 130 MB of JSON, which the server builds in memory
_EXAMPLE_ROWS = 3


class RequestParameters(BaseModel):
    """A request's parameters. `only` and `exclude` are lists, and so can never name a file."""

    top_n: NonNegativeInt = 0
    min_ratings: NonNegativeInt = 0
    only: list[int | str] | None = None
    exclude: list[int | str] | None = None
    where: dict[str, Any] | str | None = None
    explain: bool = False


def answer(
    model: Fitted, rows: Any, params: Any = None, *, drop_unused: bool = False
) -> pd.DataFrame:
    """Predictions for pairs or, with the parameter `top_n`, a list for each user.

    A column without a use is refused, unless `drop_unused` is set.
    """
    asked, frame = _parameters(params), _frame(rows)
    filters = asked.model_dump(exclude={"top_n", "explain"})
    used = HISTORY_COLUMNS if asked.top_n else PAIR_COLUMNS
    if drop_unused:
        has_history = "item" in frame and "rating" in frame
        frame = frame.filter(["user"] if asked.top_n and not has_history else used)
    if unused := [name for name in frame if name not in used]:
        raise RatinglabError(_why_unused(str(unused[0]), asked.top_n))
    if asked.top_n:
        return _lists(model, frame, asked.top_n, explain=asked.explain, **filters)
    if given := [name for name, value in filters.items() if value]:
        raise RatinglabError(f"the parameter {given[0]} is for lists, and needs top_n")
    if any(name not in frame or frame[name].hasnans for name in ("user", "item")):
        raise RatinglabError(
            "a prediction needs a user and an item in every row, and a list needs top_n. In CSV, "
            "ids such as NA or null count as missing: send those as JSON"
        )
    return model.predict(frame, explain=asked.explain)


def example(model: Fitted) -> pd.DataFrame:
    """A few pairs that the model knows, with every column that its scores need."""
    count = min(_EXAMPLE_ROWS, len(model.scorer.users), len(model.scorer.items))
    users, items = model.scorer.users.text[:count], model.scorer.items.text[:count]
    pairs = pd.DataFrame({"user": users.to_pylist(), "item": items.to_pylist()})
    if model.uses_time:
        pairs["timestamp"] = model.trained.latest
    return pairs


def warm_up(model: Fitted) -> None:
    """Answer each kind of request once, so that no real one waits for an import or a compiler."""
    pairs = example(model)
    history = pairs.assign(user="a newcomer", rating=model.scale[1])
    for explain in (False, True):
        for rows, top_n in ((pairs, 0), (pairs[["user"]], 1), (history, 1)):
            with suppress(RatinglabError):  # not every model can explain, or fold in
                answer(model, rows, {"top_n": top_n, "explain": explain})


def _lists(model: Fitted, frame: pd.DataFrame, n: int, **keys: Any) -> pd.DataFrame:
    """A list for each user. Rows with an item join their user's history."""
    ids, codes = encode(frame, "user")
    has_item = frame["item"].notna() if "item" in frame else pd.Series(False, frame.index)
    stray = frame[~has_item].drop(columns="user").notna().any()
    if stray.any():
        raise RatinglabError(f"a row has a {stray.idxmax()} and no item")
    ratings = frame[has_item] if has_item.any() else None
    users = ids.decode(codes if ratings is None else pd.unique(codes)).to_pandas()
    if len(users) * n > MAX_LIST_ROWS:
        raise RatinglabError(
            f"top_n={n} for {len(users):,} users is {len(users) * n:,} rows, and an answer holds "
            f"at most {MAX_LIST_ROWS:,}: ask for fewer, or use the command recommend"
        )
    with collect_warnings() as left_out:
        lists = model.recommend(users, n, ratings=ratings, **keys)
    if left_out:  # a client cannot see the server's log
        lists["warning"] = pd.Series("", lists.index).mask(lists["rank"] == 1, "; ".join(left_out))
    return lists


def _parameters(params: Any) -> RequestParameters:
    if not isinstance(params, dict | None):
        raise RatinglabError("params should map names to values")
    given = {name: value for name, value in (params or {}).items() if value is not None}
    known = list(RequestParameters.model_fields)
    if others := [name for name in given if name not in known]:
        raise RatinglabError(unknown("parameter", str(others[0]), known))
    try:
        return RequestParameters(**given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise RatinglabError(f"parameter {fault['loc'][0]}: {fault['msg'].lower()}") from None


def _frame(rows: Any) -> pd.DataFrame:
    """A frame from any of MLflow's forms, without the optional columns that hold nothing."""
    if isinstance(rows, dict):
        rows = _plain(rows)
        if not any(map(pd.api.types.is_list_like, rows.values())):
            rows = [rows]
    elif isinstance(rows, list):
        rows = [_plain(row) if isinstance(row, dict) else row for row in rows]
    try:
        frame = pd.DataFrame(rows)
    except (ValueError, TypeError) as error:
        raise RatinglabError(f"the input is no table: {error}") from None
    if frame.columns.has_duplicates:
        raise RatinglabError(
            f"the column {frame.columns[frame.columns.duplicated()][0]} is repeated"
        )
    for name, values in frame.items():
        _check_cells(name, values)
    # Spark fills in every declared column that it was not given.
    optional = [name for name in frame if name in _OPTIONAL_COLUMNS]
    return frame.drop(columns=[name for name in optional if _holds_nothing(frame[name])])


def _holds_nothing(values: pd.Series) -> bool:
    # The first cell spares nearly every column a pass over all of it.
    return bool(len(values) and pd.isna(values.iloc[0]) and values.isna().all())


def _plain(columns: dict[str, Any]) -> dict[str, Any]:
    """MLflow wraps JSON's values in arrays, some of no dimension."""
    return {
        name: value.tolist() if isinstance(value, np.ndarray) and value.ndim != 1 else value
        for name, value in columns.items()
    }


def _check_cells(name: str, values: pd.Series) -> None:
    kind = pd.api.types.infer_dtype(values)
    if kind.startswith("mixed") and values.map(pd.api.types.is_list_like).any():
        raise RatinglabError(f"column {name}: each row should hold one value")
    if name in ("user", "item") and kind == "floating":
        # pandas turns whole numbers into floats where one is missing, and that rounds long ids.
        numbers = values if values.dtype == np.float32 else values.astype(float)
        if may_be_rounded(numbers.to_numpy()).any():
            raise RatinglabError(f"column {name}: ids this long lose digits as numbers: send text")


def _why_unused(name: str, top_n: int) -> str:
    if name in PAIR_COLUMNS:
        return f"the column {name} is for predictions, and has no use with top_n"
    if name in HISTORY_COLUMNS:
        return f"the column {name} is for lists, and needs top_n: leave it out to predict"
    return unknown("column", name, list(HISTORY_COLUMNS if top_n else PAIR_COLUMNS))
