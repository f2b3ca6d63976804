"""Data that can be read in more than one way stops the run, with the key that settles it."""

import numpy as np
import pandas as pd
import pyarrow as pa

from ratinglab.arrays import CHUNK, Array
from ratinglab.data.ratings import Ratings
from ratinglab.errors import RatinglabError
from ratinglab.io import times, values
from ratinglab.io.tables import Table, as_text
from ratinglab.settings.reading import ReadKeys

_MOST_LEVELS = 101  # of a scale with steps: 0 to 100
_USUAL_MARKS = (-1, -9, -99, -999, -9999, 99, 999, 9999)
# A scale ends abruptly, whereas a long tail thins out: its last tenth holds neither five ratings
# nor one in a hundred.
_EDGE_ROWS, _EDGE_SHARE = 5, 0.01
# Rows at the edge per row beyond it, times the gap's share of the scale. With this much, ten 5s
# make one 7 a stray, and even one rating in five at 55 is one.
_EVIDENCE = 5


def refuse_swapped(ratings: Ratings, table: Table) -> None:
    """Stop where the ratings look like ids or times, and another column like ratings."""
    if sign := _sign_of_swap(ratings):
        raise RatinglabError(
            f"{table.label}: the columns look swapped, as {sign}. Column "
            f"{table.roles['rating'] + 1} was taken for the rating: name the right one with "
            "columns=rating=NAME or columns=rating=POSITION"
        )


def refuse_ambiguous(ratings: Ratings, table: Table, keys: ReadKeys) -> None:
    """Stop where most rows repeat a pair, and at values that are more likely marks or slips."""
    repeated = ratings.dropped.get("repeated", 0)
    if repeated > len(ratings) and keys.feedback == "auto":
        raise RatinglabError(
            f"{table.label}: {repeated:,} of {repeated + len(ratings):,} rows repeat a user and an "
            "item. Pass feedback=clicks to add them up, feedback=ratings to keep each pair's "
            "latest, or columns= or layout= if these are not the users and items"
        )
    if keys.unrated == "none":
        return
    levels, counts = np.unique(ratings.rating, return_counts=True)
    if _zero_is_a_mark(levels, counts, keys.is_matrix):
        share = counts[levels == 0][0] / len(ratings)
        cause = f"makes up {share:.0%} of the ratings, and looks like a mark for no rating"
        _refuse_others(table, keys, levels[levels != 0], f"{cause}: pass unrated=0 to drop it")
    scale = levels[_scale(levels, counts)]
    if len(scale) < len(levels) and not keys.scale:
        ends = f"{scale[0]:g}:{scale[-1]:g}"
        strays = np.setdiff1d(levels, scale)
        marks = ",".join(f"{stray:g}" for stray in strays) if len(strays) <= 3 else "VALUE"
        cause = f"stands apart from the scale: pass scale={ends} or unrated={marks} to drop it"
        _refuse_others(table, keys, scale, cause)


def refuse_off_scale(
    ratings: Ratings, table: Table, keys: ReadKeys, scale: tuple[float, float]
) -> None:
    """Stop at a rating that a model's scale does not hold."""
    on_scale = ratings.rating[(ratings.rating >= scale[0]) & (ratings.rating <= scale[1])]
    if len(on_scale) < len(ratings):
        cause = (
            f"is not on the model's scale, {scale[0]:g} to {scale[1]:g}: "
            "state the scale with scale=LOW:HIGH, which drops the rows outside it"
        )
        _refuse_others(table, keys, np.unique(on_scale), cause, or_keep=False)


def _refuse_others(
    table: Table, keys: ReadKeys, fine: Array, cause: str, or_keep: bool = True
) -> None:
    """Read the table again for the line of the first rating that is not among the `fine` ones."""
    low, high = keys.bounds or (-np.inf, np.inf)
    for batch in table.batches():
        rating = values.ratings(batch, keys.marks)
        used = (rating >= low) & (rating <= high) & ~values.is_marked(rating, keys.marks)
        advice = ", or unrated=none to keep it" if or_keep else ""
        batch.refuse(used & ~np.isin(rating, fine), "rating", f"{{}} {cause}{advice}")


def _zero_is_a_mark(levels: Array, counts: Array, is_matrix: bool) -> bool:
    if len(levels) < 2 or levels[counts.argmax()] != 0:
        return False
    if is_matrix:
        return bool(counts.max() > 1.5 * np.sort(counts)[-2])
    if levels[0] != 0 or not 3 < len(levels) <= _MOST_LEVELS:
        return False
    # Counts that fall from 0 onwards are a long tail. After a mark, the scale starts afresh.
    falls = counts[1] > 1.25 * counts[2:].max()
    return bool(counts[0] > 2 * counts[1:].max() and not falls)


def _scale(levels: Array, counts: Array) -> slice:
    """The levels that are left without the strays at either end."""
    end = _end_of_scale(levels, counts, may_stray=levels > 5)
    # A rare low rating is a harsh one, so only negative ones may be strays.
    below, weights = levels[:end][::-1], counts[:end][::-1]
    start = end - _end_of_scale(-below, weights, may_stray=below < 0)
    if end - start > 2:
        gaps = np.diff(levels[start:end])
        if levels[start] in _USUAL_MARKS and gaps[0] > 1.5 * gaps[1:].max():
            start += 1
    return slice(start, end)


def _end_of_scale(levels: Array, counts: Array, may_stray: Array) -> int:
    """How many of these rising levels come before the first gap that ends a scale."""
    levels = levels.astype(np.float64)
    gaps, spans = np.diff(levels), levels[:-1] - levels[0]
    total = np.append(0, np.cumsum(counts))
    for last in np.flatnonzero((gaps > spans / 4) & (spans > 0) & may_stray[1:]):
        inside, beyond = total[last + 1], total[-1] - total[last + 1]
        edge = inside - total[np.searchsorted(levels, levels[last] - spans[last] / 10)]
        is_gap = gaps[last] > 1.5 * gaps[:last].max()
        is_abrupt = edge >= max(_EDGE_ROWS, _EDGE_SHARE * inside)
        is_stray = is_abrupt and edge / beyond * gaps[last] / spans[last] >= _EVIDENCE
        is_mark = last + 2 == len(levels) and abs(levels[-1]) in _USUAL_MARKS and beyond > 2
        if is_gap and (is_stray or is_mark):
            return int(last) + 1
    return len(levels)


def _sign_of_swap(ratings: Ratings) -> str:
    low, high = ratings.scale
    if low >= times.EARLY:
        return f"ratings such as {low:.0f} look like timestamps"
    levels = pd.unique(ratings.rating[:CHUNK])
    if len(levels) <= 11 or (levels % 1).any():
        return ""
    others = {"user ids": ratings.users.text, "item ids": ratings.items.text}
    if ratings.timestamp is not None:
        others["timestamps"] = pa.array(pd.unique(ratings.timestamp[:CHUNK]))
    # A scale of 0 to 100 for a handful of items is real, so a further sign is needed.
    odd = high > 100 or ratings.dropped.get("repeated", 0) > len(ratings) / 10
    for role, distinct in others.items():
        if 1 < len(distinct) <= _MOST_LEVELS:
            text = as_text(distinct).to_pandas()
            is_scale = text.str.fullmatch(r"[0-9]([.,][0-9]+)?|10").all()
            if is_scale and (odd or role == "timestamps" or not text.str.isdecimal().all()):
                return f"the {role} look like ratings, and the ratings run up to {high:.0f}"
    return ""
