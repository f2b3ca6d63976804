"""What models need beyond users, items and ratings, and the refusals where it is lacking."""

from ratinglab.arrays import Array
from ratinglab.data.ratings import Ratings
from ratinglab.errors import RatinglabError

SURPRISE_BYTES_PER_RATING = 260  # two tuples, their numbers, and the lists that they are made from


def need_timestamps(model: str, ratings: Ratings) -> Array:
    """The ratings' timestamps."""
    if ratings.timestamp is None:
        raise RatinglabError(f"{model} needs timestamps, and {ratings.name} has none")
    return ratings.timestamp


def need_facts(model: str, ratings: Ratings, what: str, facts: Array) -> None:
    """Refuse ratings whose items all lack a fact. `facts` is a column of `ratings.facts`."""
    if not facts.astype(bool).any():
        raise RatinglabError(
            f"{model} needs {what}, and {ratings.name} has none: name a movies file with items="
        )
