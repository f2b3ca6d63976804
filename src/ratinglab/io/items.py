"""The files that describe items and users become a `Catalogue` and `Attributes`."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from ratinglab.data.attributes import Attributes
from ratinglab.data.catalogue import FACTS, YEAR_IN_TITLE, Catalogue
from ratinglab.data.ids import Ids
from ratinglab.errors import RatinglabError
from ratinglab.io import attributes
from ratinglab.io.columns import UNNAMED, plain
from ratinglab.io.tables import Table, as_text

ENOUGH = 0.8  # a file beside the ratings that lists fewer of the rated items is another's
# MovieLens 100K has a flag for each genre, from the sixth column on.
_FLAGS = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy "
    "Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)
# MovieLens's users files have no header. Their last column, the zip code, is nearly an id.
_USER_COLUMNS = {
    "u.user": ["user", "age", "gender", "occupation", ""],
    "users.dat": ["user", "gender", "age", "occupation_code", ""],
}

_log = logging.getLogger(__name__)


def read_catalogue(table: Table, rated: Ids, further: bool) -> tuple[Catalogue, list[str]]:
    """The items in a file, with its `further` columns if wanted, and notes on those."""
    flags = []
    if len(table.names) == 24 and table.label.removesuffix(".gz").endswith(".item"):
        flags = _FLAGS.split()
        roles = {"item": 0, "title": 1} | {name: 5 + n for n, name in enumerate(flags)}
        table = replace(table, roles=roles)
    others = _further_columns(table) if further else {}
    ids, frame = _one_row_per_id(table, "item", others, rated)
    if flags:
        is_set = (frame[flags] == "1").to_numpy()
        frame["genres"] = ["|".join(np.compress(row, flags)) for row in is_set]
    if "title" in frame and frame["title"].str.fullmatch(r"[\d.]+").mean() > 0.9:
        raise RatinglabError(f"{table.label} is no items file: its titles are numbers")
    if not others and not any(role in frame for role in FACTS):
        advice = "" if further else "; items= would use its other columns"
        raise RatinglabError(f"{table.label} has no column called title, genres or year{advice}")
    found, notes = attributes.from_text(ids, frame[[*others]], table.names, "item")
    return replace(Catalogue.from_text(ids, frame), attributes=found), notes


def read_user_attributes(table: Table, rated: Ids) -> tuple[Attributes | None, list[str]]:
    """The users in a file, and notes on its columns."""
    if not any(table.names):
        known = [names for file, names in _USER_COLUMNS.items() if table.label.endswith(file)]
        names = [f"column {n + 1}" for n in range(len(table.names))]
        table = replace(table, names=known[0] if known and len(names) == 5 else names)
    others = _further_columns(table)
    if not others:
        raise RatinglabError(f"{table.label} has no column but the users' ids")
    ids, frame = _one_row_per_id(table, "user", others, rated)
    return attributes.from_text(ids, frame[[*others]], table.names, "user")


def require_overlap(label: str, listed: Ids, rated: Ids, role: str) -> None:
    """Refuse a named file that lists none of the data's users or items, and warn of a few."""
    count = int((listed.find(rated) >= 0).sum())
    if not count:
        raise RatinglabError(
            f"{label} lists none of the rated {role}s, such as {rated.text[0].as_py()!r}"
        )
    if count < ENOUGH * len(rated):
        _log.warning(f"{label} lists only {count:,} of the {len(rated):,} rated {role}s")


def from_ids(rated: Ids) -> Catalogue | None:
    """The catalogue of items whose ids are titles with years, such as `Toy Story (1995)`."""
    titles = rated.text.to_pandas()
    if titles.str.match(YEAR_IN_TITLE).mean() < 0.5:
        return None
    return Catalogue.from_text(rated, pd.DataFrame({"title": titles}))


def _further_columns(table: Table) -> dict[str, int]:
    """The named columns without a role, under their positions as text."""
    free = [n for n in range(len(table.names)) if n not in table.roles.values()]
    return {str(n): n for n in free if plain(table.names[n]) not in UNNAMED}


def _one_row_per_id(
    table: Table, role: str, others: dict[str, int], rated: Ids
) -> tuple[Ids, pd.DataFrame]:
    """The ids, as the ratings spell them, and each one's first row as text."""
    parts = []
    for batch in replace(table, roles=table.roles | others).batches():
        part = pd.DataFrame({name: as_text(v).to_pandas() for name, v in batch.values.items()})
        filled = (part != "").any(axis=1)
        batch.refuse((filled & (part[role] == "")).to_numpy(), role, "id is missing")
        parts.append(part.assign(**{role: batch.values[role].to_pandas()})[filled])
    if not sum(map(len, parts)):
        raise RatinglabError(f"{table.label} lists no {role}s")
    frame = pd.concat(parts, ignore_index=True)
    ids, codes = Ids.encode(frame[role])
    ids, code_of = ids.spelt_like(rated, either_way=True)
    first = np.unique(code_of[codes], return_index=True)[1]
    return ids, frame.iloc[first].reset_index(drop=True)
