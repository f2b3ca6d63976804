"""A hold-out's top-N lists, made as `recommend` makes them, and their scores."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ratinglab.arrays import Array, chunks
from ratinglab.data.ratings import Pairs, Ratings
from ratinglab.data.recoding import pair_keys, recoded
from ratinglab.data.splits import Split
from ratinglab.evaluation.metrics import metrics_of
from ratinglab.recommender.fitted import Fitted
from ratinglab.recommender.history import History
from ratinglab.scoring.terms import Terms

# The work that one hold-out's lists may take, in the units of `Predictor.list_cost`: about a
# fifth of a second where lists are a by-product, and ten times that where they are the purpose.
_RATING_BUDGET, _RANKING_BUDGET = 2e8, 2e9
_MOST_USERS = 30_000
# A slow model may take five seconds to reach a sample that says something, and more for the least.
_SLOW_BUDGET, _ENOUGH_USERS, _FEWEST_USERS = 5e9, 500, 30
_BATCH_USERS = 4_000


@dataclass(frozen=True, eq=False)
class ListTask:
    """What lists are asked to find, and what they may know."""

    relevant: Ratings  # compact: every user has a row
    given: Ratings | None = None  # rows that join the users' histories
    excluded: tuple[History, ...] = ()  # further rows that stay out of the lists

    @classmethod
    def of(cls, split: Split, part: str) -> "ListTask":
        """The task of one hold-out. `test` was cut last, so it has happened for `validation`."""
        held = split.holdouts[part]
        task = cls(relevant_rows(held.ratings, split.train.mean), held.revealed)
        if part != "validation" or "test" not in split.holdouts:
            return task
        test = split.holdouts["test"]
        if split.splitter.kind == "latest":
            return replace(task, given=test.ratings)
        return replace(task, excluded=tuple(map(History.of, test.rows())))

    def sample(self, most_users: int, seed: int) -> "ListTask":
        """The task for at most so many users. A smaller sample lies within a larger one."""
        users = len(self.relevant.users)
        if users <= most_users:
            return self
        drawn = np.random.default_rng(seed).permutation(users) < most_users
        return replace(self, relevant=self.relevant.take(drawn[self.relevant.user]).compact())


def relevant_rows(held: Ratings, mean: float) -> Ratings:
    """Every click, or the ratings above the training mean."""
    return (held if held.clicks else held.take(held.rating > mean)).compact()


def affordable_users(model: Fitted) -> int:
    """For how many users this model makes lists in a moment."""
    budget = _RANKING_BUDGET if model.ranks else _RATING_BUDGET
    cost = model.scorer.predictor.list_cost(len(model.item_counts))
    fewest = np.clip(_SLOW_BUDGET // cost, _FEWEST_USERS, _ENOUGH_USERS)
    return int(min(max(budget // cost, fewest), _MOST_USERS))


def list_table(model: Fitted, task: ListTask, length: int) -> pd.DataFrame:
    """A row for each user and rank: the `item`, whether it is a `hit`, and how many are `relevant`.

    A list that has run out of items has no `item`.
    """
    return _table(model, task, *_lists(model, task, length))


def measure_lists(
    table: pd.DataFrame, model: Fitted, task: ListTask, length: int
) -> dict[str, float]:
    """The scores of these lists, beside those of the most popular items."""
    # Equal scores leave the candidates in their order, the most popular first.
    popular = replace(model, scorer=replace(model.scorer, predictor=Terms(0.0)))
    baseline = list_table(popular, task, length)
    scores = {"list_users": float(len(task.relevant.users))}
    for metric in metrics_of("lists", length):
        scores[metric.name] = metric.score(table)
        scores[f"popular_{metric.name}"] = metric.score(baseline)
    scores[f"catalogue_share_at_{length}"] = table["item"].nunique() / len(model.item_counts)
    return scores


def _lists(model: Fitted, task: ListTask, length: int) -> tuple[Array, Array]:
    users, maker = task.relevant.users, model.list_maker
    given, excluded = task.given, (*maker.excluded, *task.excluded)
    if given is not None and not model.scorer.predictor.can_fold_in:
        excluded = (*excluded, History.of(given))
        given = None
    maker = replace(maker, held_out=None, excluded=excluded)
    candidates = model.item_filter.select()
    items, scores = np.full((len(users), length), -1), np.full((len(users), length), np.nan)
    for rows in chunks(len(users), _BATCH_USERS):
        some = users.take(np.arange(rows.start, rows.stop))
        found = maker.lists(some, length, candidates, given)
        width = found.items.shape[1]
        items[rows, :width], scores[rows, :width] = found.items, found.scores
    return items, scores


def _table(model: Fitted, task: ListTask, items: Array, scores: Array) -> pd.DataFrame:
    users, known = task.relevant.users, model.scorer.items
    user, rank = np.indices(items.shape).reshape(2, -1)
    item, listed = items.ravel(), items.ravel() >= 0
    findable = pair_keys(recoded(task.relevant, users, known), len(known))
    return pd.DataFrame(
        {
            "user": users.decode(user).to_pandas(),
            "rank": rank + 1,
            "item": known.decode(item.clip(0)).to_pandas().where(listed),
            "score": np.where(listed, scores.ravel(), np.nan),
            "hit": listed & np.isin(pair_keys(Pairs(user, item), len(known)), findable),
            "relevant": task.relevant.user_counts[user],
        }
    )
