"""The frames that users pass to a fitted model become coded rows, by the rules for files."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ratinglab.arrays import Array
from ratinglab.data.catalogue import Catalogue
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Pairs
from ratinglab.data.time_format import ANY_TIMES, TimeFormat
from ratinglab.errors import RatinglabError
from ratinglab.io import values
from ratinglab.io.columns import PAIRS, Columns
from ratinglab.io.frames import as_frame, frame_table
from ratinglab.io.tables import Batch
from ratinglab.recommender.scorer import Scorer

_YEARS = 10_000  # a year has four digits


def read_query(
    pairs: Any, scorer: Scorer, time_format: TimeFormat = ANY_TIMES
) -> tuple[Pairs, Ids, Ids, Catalogue | None]:
    """The pairs to score, the id tables of their codes, and any facts that come with them.

    Each row is read by itself, so its answer never depends on the rows that come with it.
    """
    table = frame_table(as_frame(pairs), whole=True)
    exact = {role: role for role in (*PAIRS.required, *PAIRS.optional) if role in table.names}
    roles = Columns(PAIRS, exact, time_format).roles(table)
    (batch,) = replace(table, roles=roles).batches()
    users, user = _encode(batch, "user")
    items, item = _encode(batch, "item")
    timestamp = None
    if "timestamp" in roles:
        timestamp = values.seconds(batch, np.ones(len(user), bool), time_format, timed=False)
    facts = None
    if given := values.facts(batch):
        facts, item = _with_facts(scorer, items, item, given)
        items = facts.ids
    return Pairs(user, item, timestamp), users, items, facts


def encode(frame: Any, name: str = "user") -> tuple[Ids, Array]:
    """The ids in a column, and each row's code."""
    if name not in frame:
        raise RatinglabError(f"the column {name} is missing")
    ids, codes = Ids.encode(frame[name])
    if (codes < 0).any():
        raise RatinglabError(f"row {np.argmax(codes < 0) + 1} has no {name}")
    return ids, codes


def _encode(batch: Batch, role: str) -> tuple[Ids, Array]:
    coded = batch.values[role].dictionary_encode()
    values.refuse_rounded(batch, role, coded)
    return encode({role: coded}, role)


def _with_facts(
    scorer: Scorer, items: Ids, item: Array, given: dict[str, Array]
) -> tuple[Catalogue, Array]:
    """The catalogue of the asked items, completed from the rows, and each row's place in it.

    Rows may say different things of one unrated item, so each version gets an id of its own.
    """
    is_rated = (scorer.items.find(items, loosely=True) >= 0)[item]
    genres = np.where(is_rated, "", given.get("genres", "")).astype(object)
    year = np.where(is_rated, 0, given.get("year", 0))
    version = (pd.factorize(genres)[0] * len(items) + item) * _YEARS + year
    _, first, place = np.unique(version, return_index=True, return_inverse=True)
    item, genres, year = item[first], genres[first], year[first]
    asked = Ids(items.decode(item))
    facts = (scorer.catalogue or Catalogue.blank(items)).of(asked, loosely=True)
    names = [
        f"{name}\0{n}" if genres[n] or year[n] else name
        for n, name in enumerate(asked.text.to_pylist())
    ]
    ids = Ids(pa.array(names, pa.large_string()))
    return Catalogue(
        ids,
        facts.title,
        np.where(genres != "", genres, facts.genres),
        np.where(year > 0, year, facts.year).astype(np.int16),
        None if facts.attributes is None else replace(facts.attributes, ids=ids),
    ), place.astype(np.int32)
