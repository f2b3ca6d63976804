"""Load and split once: the data that a run, an experiment or a worker works from."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property

from ratinglab.data.ratings import Ratings
from ratinglab.data.recoding import also_in, spelt_like
from ratinglab.data.splits import SHARE, Split, SplitKind, Splitter, fold, split
from ratinglab.memory import require_memory
from ratinglab.progress import say, timed
from ratinglab.settings.options import DataKeys
from ratinglab.training.inner import inner_cut, sample
from ratinglab.training.load import InMemory, count_dropped, load, load_holdout, warn_if_small

# A run's peak beside its ratings and its fit, for each rating, as measured on ten million.
# The ids of the scored rows come on top, and folds score every row.
_SPLIT_BYTES, _FOLDS_BYTES = 32, 100


@dataclass(frozen=True, eq=False)
class PreparedData:
    """One split, or the ratings to cut into folds. Workers derive the cuts that they need."""

    source: Split | Ratings
    folds: int = 0
    seed: int = 1
    data_digest: str = ""
    metrics: dict[str, float] = field(default_factory=dict)
    _cuts: dict[str, tuple[int, Split]] = field(default_factory=dict, repr=False)

    @property
    def name(self) -> str:
        """The data's name."""
        return self._fitted_on.name

    @cached_property
    def split_digest(self) -> str:
        """Equal only for the same rows to fit on and the same rows to score."""
        if isinstance(self.source, Split):
            return self.source.digest()
        return f"{self.data_digest}-{self.folds}-{self.seed}"

    @cached_property
    def facts_digest(self) -> str:
        """Equal where the items and users have the same facts and attributes."""
        return self._fitted_on.facts_digest

    @property
    def _fitted_on(self) -> Ratings:
        return self.source.train if isinstance(self.source, Split) else self.source

    def split(self, number: int = 0) -> Split:
        """The split, or fold `number`."""
        source = self.source
        if isinstance(source, Split):
            return source
        return self._cached("fold", number, lambda: fold(source, number, self.folds, self.seed))

    def inner(self, number: int = 0) -> Split:
        """The cut of that split's `train` on which searches score. Its hold-out is `inner`."""

        return self._cached("inner", number, lambda: inner_cut(self.split(number)))

    def inner_sample(self, number: int = 0) -> Split:
        """The same cut of a sample of that `train`."""
        return self._cached("sample", number, lambda: inner_cut(sample(self.split(number))))

    def forget_inner(self) -> None:
        """Free the inner cuts' memory."""
        self._cuts.pop("inner", None)
        self._cuts.pop("sample", None)

    def without_cuts(self) -> "PreparedData":
        """The same data, as small as it gets, to send to workers."""
        return replace(self, _cuts={})

    def _cached(self, kind: str, number: int, make: Callable[[], Split]) -> Split:
        cached = self._cuts.get(kind)
        if cached is None or cached[0] != number:
            cached = self._cuts[kind] = number, make()
        return cached[1]


def prepare(
    keys: DataKeys, seed: int, given: InMemory = None, *, hold_out: bool = True
) -> PreparedData:
    """Load the ratings and split them; without `hold_out`, all of them are `train`."""
    metrics: dict[str, float] = {}
    ratings = load(keys, given, metrics)
    ratings = _trim_unrated(ratings, ratings)
    _require_room(keys, ratings)
    metrics["data_rows"] = len(ratings)
    splitter = Splitter(_split_kind(keys, ratings), seed, keys.given)
    if not hold_out:
        return PreparedData(Split(ratings.compact(), {}, splitter))
    if keys.folds:
        return PreparedData(ratings, keys.folds, seed, ratings.digest, metrics)
    with timed(metrics, "split"), ThreadPoolExecutor(1) as beside:
        own = load_holdout(keys, ratings)
        if own is not None:
            ratings = _trim_unrated(ratings, spelt_like(own, ratings.users, ratings.items))
        digest = beside.submit(lambda: ratings.digest)
        parts = split(ratings, splitter, own)
    count_dropped(parts.train, metrics)
    if own is not None:
        count_dropped(own, metrics, "validation_")
    sizes = [f"{name} {len(held.ratings):,}" for name, held in parts.holdouts.items()]
    say("split=%s: train %s, %s", splitter.kind, f"{len(parts.train):,}", ", ".join(sizes))
    warn_if_small(parts)
    if keys.split == "users":
        too_few = metrics["users_with_too_few"] = sum(h.too_few for h in parts.holdouts.values())
        say("%d drawn users have at most %d ratings, and were not held out", too_few, keys.given)
    return PreparedData(parts, 0, seed, digest.result(), metrics)


def _require_room(keys: DataKeys, ratings: Ratings) -> None:
    """Refuse ratings that could be read, but not split, scored and kept in a model as well."""
    id_bytes: float = sum(ids.text.nbytes / len(ids) for ids in (ratings.users, ratings.items))
    if keys.folds:
        row_bytes, advice = _FOLDS_BYTES + id_bytes, "leave out folds"
    else:
        row_bytes, advice = _SPLIT_BYTES + 2 * SHARE * id_bytes, "use a part of the ratings"
    require_memory(row_bytes * len(ratings), f"a run on {ratings.name}", advice)


def _split_kind(keys: DataKeys, ratings: Ratings) -> SplitKind:
    if keys.split != "auto":
        return keys.split
    return "random" if ratings.timestamp is None else "latest"


def _trim_unrated(ratings: Ratings, rated: Ratings) -> Ratings:
    """A pair that has an empty row and a rated one is rated, or a list could never find it."""
    if ratings.unrated is None:
        return ratings
    unrated = ratings.unrated.take(~also_in(ratings.unrated, rated)).compact()
    return replace(ratings, unrated=unrated if len(unrated) else None)
