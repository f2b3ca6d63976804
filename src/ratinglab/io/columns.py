"""Which column holds what: from the usual names, from `columns=`, or from the order."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ratinglab.data.catalogue import FACTS
from ratinglab.data.time_format import ANY_TIMES, TimeFormat
from ratinglab.errors import RatinglabError
from ratinglab.io.tables import Roles, Table, filled, listed

# Each role's names in lower case without punctuation. Of several in one file, the earliest wins.
_USUAL = {
    "user": "userid user uid customerid reviewerid memberid personid raterid readerid clientid "
    "custid visitorid useridx userno customer reviewer username member person rater reader client",
    "item": "itemid movieid productid bookid filmid animeid gameid songid trackid artistid jokeid "
    "recipeid businessid articleid iid isbn asin parentasin sku itemidx item movie product book "
    "film anime game song track joke article",
    "rating": "rating ratings bookrating movierating userrating myrating yourrating starrating "
    "stars score overall reviewscore rate grade vote star mark value",
    "timestamp": "timestamp timestampms unixreviewtime unixtime unixtimestamp ratingtimestamp ts "
    "tstamp datetime ratedat ratedon ratingdate daterated reviewdate date time reviewtime "
    "ratingtime createdat",
    "title": "title movietitle booktitle itemtitle filmtitle producttitle moviename itemname "
    "productname",
    "genres": "genres genre categories category",
    "year": "releaseyear originalpublicationyear yearofrelease yearofpublication movieyear year",
}
_DATES = {"dmy": TimeFormat(True), "mdy": TimeFormat(False), "seconds": TimeFormat(unit="seconds")}
UNNAMED = ("", "unnamed", "indexlevel0")  # as pandas saves its index
_GENERIC = re.compile(r"(v|x|c|col|column|field)?\d+")  # the names that R and pandas make up
_TIME = re.compile(r"\d{8}|\d+[-/. ]+\w+[-/., ]+\d|[A-Z]\w+ \d")
_NO_NAME = re.compile(r"(?<=.)[(\[:].*|[\W_]")
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+")
_AS_DATA = ("user", "item", "rating", "timestamp")

Head = Sequence[Sequence[str]]


def _data_order(head: Head) -> tuple[str, ...]:
    timed = len(head[0]) == 3 and _TIME.match(head[0][2])
    return ("user", "item", "timestamp") if timed else _AS_DATA


def _own_order(head: Head) -> tuple[str, ...]:
    timed = len(head[0]) == 3 and _TIME.match(head[0][2])
    return _AS_DATA[1:] if timed or len(head[0]) < 3 else _AS_DATA


def _own_clicks_order(head: Head) -> tuple[str, ...]:
    repeats = len({row[0] for row in head}) < len(head)  # as a user's id does
    return _data_order(head) if repeats and len(head[0]) > 1 else _own_order(head)


def _items_order(head: Head) -> tuple[str, ...]:
    dated = len(head[0]) > 2 and re.fullmatch(r"\d{4}", head[0][2])
    return ("item", "title", "year", "genres") if dated else ("item", "title", "genres")


@dataclass(frozen=True)
class Kind:
    """The roles in one kind of file."""

    required: tuple[str, ...]
    optional: tuple[str, ...]
    width: int  # the columns that such a file usually has, at least
    order: Callable[[Head], tuple[str, ...]]  # the roles of columns without names
    more_names: dict[str, str] = field(default_factory=dict)  # too vague for other kinds
    id_comes_first: bool = False  # under any name


_WEIGHTS = "weight plays playcount count clicks views quantity"
DATA = Kind(("user", "item"), ("rating", "timestamp", *FACTS), 3, _data_order)
RATINGS = Kind(_AS_DATA[:3], ("timestamp", *FACTS), 3, lambda _: _AS_DATA)
CLICKS = replace(DATA, more_names={"rating": _WEIGHTS})
PAIRS = Kind(("user", "item"), ("timestamp", "genres", "year"), 2, _data_order)
_OWN_OPTIONAL = ("user", "timestamp", "title", "year")
OWN = Kind(("item", "rating"), _OWN_OPTIONAL, 2, _own_order, {"title": "name"})
OWN_CLICKS = Kind(
    ("item",), ("rating", *_OWN_OPTIONAL), 1, _own_clicks_order, CLICKS.more_names | OWN.more_names
)
ITEMS = Kind(("item",), FACTS, 2, _items_order, {"item": "id", "title": "name movie film"}, True)
USERS = Kind(("user",), (), 2, lambda _: ("user",), {"user": "id"}, True)


def id_list(role: str) -> Kind:
    """A list of users or of items: one column, or any table that has theirs."""

    def order(head: Head) -> tuple[str, ...]:
        has_pairs = len(head[0]) > 1 and all(" " not in row[1] for row in head)  # not titles
        return _AS_DATA if has_pairs else (role,)

    return Kind((role,), (), 1, order, {role: "id"})


@dataclass(frozen=True)
class Columns:
    """What is wanted from a file, and what the user said of it."""

    kind: Kind
    asked: dict[str, str]  # role -> name, position from 1, or "none"
    time_format: TimeFormat

    @classmethod
    def parse(cls, kind: Kind, columns: str | None = None) -> "Columns":
        """From text such as `user=reviewer,item=2,timestamp=none,dates=dmy`."""
        asked = {}
        for part in filter(None, re.split(r",(?=[^,]*=)", (columns or "").strip(" ,"))):
            role, _, name = (piece.strip() for piece in part.partition("="))
            role = role.lower()
            usable = name in _DATES if role == "dates" else name and role in _USUAL
            if role in asked or not usable:
                raise RatinglabError(
                    f"columns: cannot use {part!r}: write ROLE=NAME or ROLE=POSITION once each for "
                    f"any of {', '.join(_USUAL)}, and dates=dmy, dates=mdy or dates=seconds"
                )
            asked[role] = name
        time_format = _DATES.get(asked.pop("dates", ""), ANY_TIMES)
        return cls(kind, asked, time_format)

    def usual(self, role: str) -> list[str]:
        """The role's usual names, as `plain` writes them."""
        return f"{_USUAL[role]} {self.kind.more_names.get(role, '')}".split()

    def known(self, cells: Sequence[str]) -> int:
        """How many of these cells are names of columns."""
        return len({plain(cell) for cell in cells} & self._names)

    @cached_property
    def _names(self) -> set[str]:
        asked = {plain(name) for name in self.asked.values() if not name.isdecimal()}
        return {name for role in _USUAL for name in self.usual(role)} | (asked - {"none", ""})

    def stated(self, table: Table, roles: Sequence[str]) -> Roles:
        """The columns that the user named for any of these roles."""
        found = {
            role: _position(table, role, name)
            for role, name in self.asked.items()
            if role in roles and name.lower() != "none"
        }
        if len(set(found.values())) < len(found):
            raise RatinglabError(f"{table.label}: columns= gives one column two roles")
        return found

    def roles(self, table: Table) -> Roles:
        """Each role's column."""
        roles = self.kind.required + self.kind.optional
        found = self.stated(table, roles)
        names = [plain(name) for name in table.names]
        named = [n for n, name in enumerate(names) if name not in UNNAMED]
        if all(_GENERIC.fullmatch(names[n]) for n in named):
            found |= self._by_order(table, named or range(len(names)), found)
        for role in (*roles, "title"):
            free = [name for n, name in enumerate(names) if n not in found.values()]
            name = next((name for name in self.usual(role) if name in free), None)
            if name is None or role in found or role in self.asked:
                continue
            if names.count(name) > 1:
                raise RatinglabError(
                    f"{table.label} has several columns called {table.names[names.index(name)]!r}: "
                    f"choose one with columns={role}=POSITION"
                )
            found[role] = names.index(name)
        if self.kind.id_comes_first and named and named[0] not in found.values():
            found.setdefault(roles[0], named[0])
        if "item" not in found and "title" in found:
            found["item"] = found["title"]
        if missing := [role for role in self.kind.required if role not in found]:
            example = ",".join(f"{role}={'NAME' if named else 'POSITION'}" for role in missing)
            has = table.names if named else next(iter(table.head()), [])
            raise RatinglabError(
                f"{table.label}: the column {missing[0]} is missing among {listed(has)}: "
                f"add it, name it with columns={example}, or pass layout=matrix for a matrix"
            )
        return {role: found[role] for role in roles if role in found}

    def _by_order(self, table: Table, usable: Sequence[int], found: Roles) -> Roles:
        """The other roles, in the columns that are left."""
        head = table.head() or [[""] * len(table.names)]
        order = self.kind.order([[row[n] for n in usable] for row in head])
        free = [n for n in usable if n not in found.values()]
        pairs = zip([role for role in order if role not in found], free, strict=False)
        guessed = {role: n for role, n in pairs if role not in self.asked}
        if found and "timestamp" in guessed and not _TIME.match(head[0][guessed["timestamp"]]):
            del guessed["timestamp"]  # in a file of another order, it may be anything
        return guessed


def number_columns(table: Table) -> list[int]:
    """The columns whose first rows hold numbers and nothing else."""
    columns = map(filled, zip(*table.head(), strict=True))
    return [n for n, cells in enumerate(columns) if cells and all(map(is_number, cells))]


def is_number(cell: str) -> bool:
    """With a decimal point or comma, or without."""
    return bool(_NUMBER.fullmatch(cell))


def plain(name: str) -> str:
    """`User-ID` is `userid`, and `Rating (1-5)` and `rating:float` are `rating`."""
    return _NO_NAME.sub("", name).casefold()


def _position(table: Table, role: str, name: str) -> int:
    names = table.names
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return int(name) - 1
    matches = [n for n, other in enumerate(names) if other == name]
    matches = matches or [n for n, other in enumerate(names) if plain(other) == plain(name) != ""]
    if len(matches) != 1:
        has = listed(names) if any(names) else f"{len(names)} columns and no header"
        raise RatinglabError(
            f"{table.label}: columns={role}={name} names no one column; it has {has}"
        )
    return matches[0]
