"""Which column holds what: from the usual names, from `columns=`, or from the order."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ratinglab.errors import RatinglabError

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
    "year": "releaseyear yearofrelease yearofpublication movieyear year",
}
_ORDERS = {"dmy": True, "mdy": False}
_GENERIC = re.compile(r"(v|x|c|col|column|field)?\d+")  # the names that R and pandas make up
_TIME = re.compile(r"\d{6}|\d+[-/. ]+\w+[-/., ]+\d|[A-Z]\w+ \d")


@dataclass(frozen=True)
class Kind:
    """The roles in one kind of file."""

    required: tuple[str, ...]
    optional: tuple[str, ...]
    more_names: dict[str, str] = field(default_factory=dict)  # too vague for other kinds


RATINGS = Kind(("user", "item", "rating"), ("timestamp", "title", "genres", "year"))
EITHER = Kind(("user", "item"), ("rating", *RATINGS.optional))
CLICKS = Kind(EITHER.required, EITHER.optional, {"rating": "weight plays playcount count clicks"})
OWN_CLICKS = Kind(("item",), ("rating", "user", "title"), {"title": "name"})
PAIRS = Kind(("user", "item"), ("timestamp", "genres", "year"))
OWN = Kind(("item", "rating"), ("user", "title"), {"title": "name"})
MOVIES = Kind(("item",), ("title", "genres", "year"), {"item": "id", "title": "name movie film"})


@dataclass(frozen=True)
class Columns:
    """What is wanted from a file, and what the user said of it."""

    kind: Kind
    asked: dict[str, str]  # role -> name, position from 1, or "none"
    day_first: bool | None

    @classmethod
    def parse(cls, kind: Kind, columns: str = "") -> "Columns":
        """From text such as `user=reviewer,item=2,timestamp=none,dates=dmy`."""
        asked = {}
        for part in re.split(r",(?=[^,]*=)", columns.strip(" ,")) if columns.strip() else ():
            role, _, name = (piece.strip() for piece in part.partition("="))
            role = role.lower()
            if role in asked or not (
                name in _ORDERS if role == "dates" else name and role in _USUAL
            ):
                raise RatinglabError(
                    f"columns: cannot use {part!r}: write ROLE=NAME or ROLE=POSITION once each for "
                    f"any of {', '.join(_USUAL)}, and dates=dmy or dates=mdy"
                )
            asked[role] = name
        day_first = _ORDERS.get(asked.pop("dates", ""))
        return cls(kind, asked, day_first)

    def known(self, cells: Sequence[str]) -> int:
        """How many of these cells are names of columns."""
        names = {name for role in _USUAL for name in self._usual(role)}
        names |= {_plain(name) for name in self.asked.values() if not name.isdecimal()} - {"none"}
        return len({_plain(cell) for cell in cells} & names - {""})

    def positions(self, label: str, names: Sequence[str], first: Sequence[str]) -> dict[str, int]:
        """Each role's column. `names` are blank without a header; `first` is the first row."""
        roles = self.kind.required + self.kind.optional
        asked = {role: name for role, name in self.asked.items() if role in roles}
        found = {
            role: _position(label, names, role, name)
            for role, name in asked.items()
            if name.lower() != "none"
        }
        if len(set(found.values())) < len(found):
            raise RatinglabError(f"{label}: columns= gives one column two roles")
        plain = [_plain(name) for name in names]
        named = [n for n, name in enumerate(plain) if name not in ("", "unnamed")]
        if all(_GENERIC.fullmatch(plain[n]) for n in named):
            found |= self._by_order(named or range(len(names)), first, found)
        for role in [role for role in (*roles, "title") if role not in found.keys() | asked.keys()]:
            free_names = [name for n, name in enumerate(plain) if n not in found.values()]
            if name := next((name for name in self._usual(role) if name in free_names), None):
                if plain.count(name) > 1:
                    raise RatinglabError(
                        f"{label} has several columns called {names[plain.index(name)]!r}: "
                        f"choose one with columns={role}=POSITION"
                    )
                found[role] = plain.index(name)
        if self.kind is MOVIES and named and named[0] not in found.values():
            found.setdefault("item", named[0])
        if "item" not in found and "title" in found:
            found["item"] = found["title"]
        if missing := [role for role in self.kind.required if role not in found]:
            example = ",".join(f"{role}={'NAME' if named else 'POSITION'}" for role in missing)
            raise RatinglabError(
                f"{label}: found no {' or '.join(missing)} column in "
                f"{_listed(names if named else first)}: add it, or name it with columns={example}"
            )
        return {role: found[role] for role in roles if role in found}

    def _usual(self, role: str) -> list[str]:
        return f"{_USUAL[role]} {self.kind.more_names.get(role, '')}".split()

    def _by_order(
        self, usable: Sequence[int], first: Sequence[str], found: dict[str, int]
    ) -> dict[str, int]:
        """The other roles, in the columns that are left."""
        order = [role for role in self._order([first[n] for n in usable]) if role not in found]
        free = [n for n in usable if n not in found.values()]
        guessed = {role: n for role, n in zip(order, free, strict=False) if role not in self.asked}
        if found and "timestamp" in guessed and not _TIME.match(first[guessed["timestamp"]]):
            del guessed["timestamp"]  # in a file of another order, it may be anything
        return guessed

    def _order(self, first: Sequence[str]) -> tuple[str, ...]:
        """The roles of columns that have no names."""
        if self.kind is MOVIES:
            dated = len(first) > 2 and re.fullmatch(r"\d{4}", first[2])
            return ("item", "title", "year", "genres") if dated else ("item", "title", "genres")
        timed = len(first) == 3 and _TIME.match(first[2])
        if self.kind in (PAIRS, EITHER, CLICKS) and timed:
            return ("user", "item", "timestamp")
        if self.kind in (OWN, OWN_CLICKS) and (timed or len(first) < 3):
            return ("item", "rating")
        return ("user", "item", "rating", "timestamp")


def _position(label: str, names: Sequence[str], role: str, name: str) -> int:
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return int(name) - 1
    matches = [n for n, other in enumerate(names) if other == name]
    matches = matches or [n for n, other in enumerate(names) if _plain(other) == _plain(name) != ""]
    if len(matches) != 1:
        has = _listed(names) if any(names) else f"{len(names)} columns and no header"
        raise RatinglabError(f"{label}: columns={role}={name} names no one column; it has {has}")
    return matches[0]


def _plain(name: str) -> str:
    """`User-ID` is `userid`, and `Rating (1-5)` and `rating:float` are `rating`."""
    return re.sub(r"(?<=.)[(\[:].*|[\W_]", "", name).casefold()


def _listed(cells: Sequence[str]) -> str:
    return ", ".join(repr(cell[:30]) for cell in cells[:8]) + ", ..." * (len(cells) > 8)
