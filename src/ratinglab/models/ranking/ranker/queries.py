"""Practice for the blend: histories from an inner cut of train, each with what it should find."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ratinglab.arrays import Array, order_in_time
from ratinglab.data.ratings import Ratings, concatenate
from ratinglab.data.recoding import recoded
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.splits import Holdout, Splitter
from ratinglab.errors import RatinglabError

_MAX_CUTS = 3
# Each cut fits all signals again, so only small data gets several. Under `latest`, one cut
# already gives several queries per user.
_ROWS_IN_ALL_CUTS, _ROWS_IN_LATEST_CUTS = 1_800_000, 450_000
_STARTS = 3  # points in a user's latest rows from which to predict the rest
MOST_QUERIES_PER_USER = _MAX_CUTS * _STARTS
_NEXT_GAIN = 3.0  # the very next item counts this many times as much as a later one


@dataclass(frozen=True, eq=False)
class Queries:
    """Some users' rows, and the hidden items that their lists should hold."""

    shown: Ratings
    relevant: SparseRows  # a row for each user of `shown`; the data is each item's gain


def inner_cuts(train: Ratings, splitter: Splitter) -> Iterator[tuple[Ratings, Iterable[Queries]]]:
    """Rows to fit the signals on, with queries whose answers those rows do not hold."""
    source = train
    rows = _ROWS_IN_LATEST_CUTS if splitter.kind == "latest" else _ROWS_IN_ALL_CUTS
    for number in range(int(np.clip(rows // len(train), 1, _MAX_CUTS))):
        seed = (splitter.seed + number) % 2**31
        try:
            rest, held = replace(splitter, seed=seed).cut(source)
        except RatinglabError:  # too few rows: the blend stays a simple sum
            return
        if splitter.kind == "latest":
            yield rest, _what_comes_next(rest, held.ratings, np.random.default_rng(seed))
        else:
            yield rest, [_what_is_hidden(rest, held)]
        if splitter.kind in ("latest", "time"):  # another seed would hide the same rows
            source = rest


def _what_is_hidden(rest: Ratings, held: Holdout) -> Queries:
    shown = (
        rest if held.revealed is None else recoded(held.revealed, held.revealed.users, rest.items)
    )
    hidden = recoded(held.ratings, shown.users, rest.items)
    return _queries(shown, hidden, np.ones(len(hidden)), rest)


def _what_comes_next(
    rest: Ratings, held: Ratings, random: np.random.Generator
) -> Iterator[Queries]:
    """From the cut on, and from later points, with the rows up to those shown.

    Each holds a copy of `rest`, and large data needs only the first, so they are made on demand.
    """
    hidden = recoded(held, rest.users, rest.items)
    hidden = hidden.take(random.permutation(len(hidden)))  # ties in time are drawn, as in the cut
    assert hidden.timestamp is not None
    hidden = hidden.take(order_in_time(hidden.user, hidden.timestamp))
    step = np.arange(len(hidden)) - np.searchsorted(hidden.user, hidden.user)
    previous = np.full(len(rest.users), -1)
    for number in range(_STARTS):
        start = hidden.user_counts * number // (_STARTS + 1)
        ahead = step - start[hidden.user]
        asked = (ahead >= 0) & (start > previous)[hidden.user]
        shown = _joined(rest, hidden.take(ahead < 0))
        gain = np.where(ahead[asked] == 0, _NEXT_GAIN, 1.0)
        yield _queries(shown, hidden.take(asked), gain, rest)
        previous = start


def _joined(first: Ratings, second: Ratings) -> Ratings:
    if not len(second):
        return first
    return recoded(concatenate([first, second]), first.users, first.items)


def _queries(shown: Ratings, hidden: Ratings, gain: Array, rest: Ratings) -> Queries:
    """Relevant is what the run's metrics call so; where all ratings are equal, that is any."""
    liked = (hidden.rating > rest.mean) | rest.clicks | (rest.scale[0] == rest.scale[1])
    liked &= shown.user_counts[hidden.user] > 0
    gains = gain[liked].astype(np.float32)
    return Queries(
        shown, SparseRows.group(hidden.user[liked], len(shown.users), hidden.item[liked], gains)
    )
