"""A few users' lists with titles, since a score does not show what a list looks like."""

import numpy as np
import pandas as pd

from ratinglab.data.ids import Ids
from ratinglab.recommender.fitted import Fitted

_USERS, _ITEMS = 3, 10


def example_lists(model: Fitted, lists: pd.DataFrame) -> pd.DataFrame:
    """For a few users drawn at random: what they `liked` last, and what is `recommended`."""
    everyone = lists.loc[lists["rank"] == 1, "user"]
    users, _ = Ids.encode(everyone.sample(min(_USERS, len(everyone)), random_state=0))
    history = model.trained.ratings(users)
    if history.timestamp is not None:
        history = history.take(np.argsort(history.timestamp, kind="stable"))
    rows = history.to_frame()
    if not history.clicks:
        rows = rows[rows["rating"] >= rows.groupby("user")["rating"].transform("mean")]
    liked = rows[::-1].groupby("user").head(_ITEMS).assign(kind="liked", hit=False)
    shown = lists["user"].isin(users.text.to_pylist()) & (lists["rank"] <= _ITEMS)
    listed = lists[shown].dropna(subset="item").assign(kind="recommended")
    table = pd.concat([liked, listed], ignore_index=True)[["user", "kind", "item", "hit"]]
    items, codes = Ids.encode(table["item"])
    table.insert(3, "title", model.labels.names[model.scorer.items.find(items)[codes]])
    return table.sort_values("user", kind="stable")
