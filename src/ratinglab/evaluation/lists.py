"""A hold-out's top-N lists, made as `recommend` makes them, and their scores."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ratinglab.arrays import Array, chunks
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Pairs, Ratings
from ratinglab.data.recoding import pair_keys, recoded
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.splits import Split
from ratinglab.evaluation.metrics import metrics_of
from ratinglab.recommender.fitted import Fitted
from ratinglab.recommender.history import History
from ratinglab.recommender.lists import ListMaker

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


def batches_of(users: Ids) -> Iterator[tuple[slice, Ids]]:
    """The users, with their codes, as many at a time as keeps their histories small."""
    for codes in chunks(len(users), _BATCH_USERS):
        yield codes, users.take(np.arange(codes.start, codes.stop))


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
    items, scores = _lists(model, task, length)
    hits, item, listed = _hits(model, task, items), items.ravel(), items.ravel() >= 0
    return pd.DataFrame(
        {
            "user": task.relevant.users.decode(np.arange(len(items)).repeat(length)).to_pandas(),
            "rank": hits["rank"],
            "item": model.scorer.items.decode(item.clip(0)).to_pandas().where(listed),
            "score": np.where(listed, scores.ravel(), np.nan),
            "hit": hits["hit"],
            "relevant": hits["relevant"],
        }
    )


def measure_lists(
    table: pd.DataFrame, model: Fitted, task: ListTask, length: int
) -> dict[str, float]:
    """The scores of these lists, beside those of the most popular items."""
    baseline = _hits(model, task, _popular_lists(model, task, length))
    scores = {"list_users": float(len(task.relevant.users))}
    for metric in metrics_of("lists", length):
        scores[metric.name] = metric.score(table)
        scores[f"popular_{metric.name}"] = metric.score(baseline)
    scores[f"catalogue_share_at_{length}"] = table["item"].nunique() / len(model.item_counts)
    return scores


def _lists(model: Fitted, task: ListTask, length: int) -> tuple[Array, Array]:
    """The items and their scores, with a row for each user."""
    maker, given = _list_maker(model, task), task.given
    if given is not None and not model.scorer.predictor.can_fold_in:
        maker = replace(maker, excluded=(*maker.excluded, History.of(given)))
        given = None
    candidates, shape = model.item_filter.select(), (len(task.relevant.users), length)
    items, scores = np.full(shape, -1), np.full(shape, np.nan)
    for rows, users in batches_of(task.relevant.users):
        found = maker.lists(users, length, candidates, given)
        width = found.items.shape[1]
        items[rows, :width], scores[rows, :width] = found.items, found.scores
    return items, scores


def _popular_lists(model: Fitted, task: ListTask, length: int) -> Array:
    """The most rated items that each user has not had."""
    maker, ranked = _list_maker(model, task), model.item_filter.by_popularity
    parts = [
        _first_unseen(ranked, maker.seen(users, model.scorer.items, task.given), length)
        for _, users in batches_of(task.relevant.users)
    ]
    return np.concatenate(parts)


def _list_maker(model: Fitted, task: ListTask) -> ListMaker:
    """The model's, without its knowledge of the held-out rows."""
    maker = model.list_maker
    return replace(maker, held_out=None, excluded=(*maker.excluded, *task.excluded))


def _first_unseen(ranked: Array, seen: SparseRows, length: int) -> Array:
    """For each row of `seen`, the first of the `ranked` items that it lacks; then -1."""
    # Only the first `length` places matter, and one more for each seen item. The rows' stretches
    # of places lie end to end.
    widths = seen.counts + length
    starts, row = np.cumsum(widths) - widths, seen.rows
    place = np.argsort(ranked)[seen.indices]
    is_free = np.ones(widths.sum(), bool)
    is_free[(starts[row] + place)[place < widths[row]]] = False
    free = np.flatnonzero(is_free)
    places = free[np.searchsorted(free, starts)[:, None] + np.arange(length)] - starts[:, None]
    return np.where(places < len(ranked), ranked.take(places, mode="clip"), -1)


def _hits(model: Fitted, task: ListTask, items: Array) -> dict[str, Array]:
    """The columns that the metrics read, from a row of items for each user."""
    known, item = model.scorer.items, items.ravel()
    user, rank = np.indices(items.shape).reshape(2, -1)
    findable = pair_keys(recoded(task.relevant, task.relevant.users, known), len(known))
    found = pd.Series(pair_keys(Pairs(user, item), len(known))).isin(findable).to_numpy()
    return {
        "rank": rank + 1,
        "hit": found & (item >= 0),
        "relevant": task.relevant.user_counts[user],
    }
