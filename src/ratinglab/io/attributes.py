"""Which further columns describe users or items, and how: as numbers, categories or tags."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from ratinglab.arrays import Array
from ratinglab.data.attributes import Attributes
from ratinglab.data.catalogue import parse_tags
from ratinglab.data.ids import Ids
from ratinglab.io.tables import EMPTY

_CODE = re.compile(r"(?i:(^|[\W_])(id|code|zip|zipcode|postcode))$|[a-z](Id|ID|Code)$")
# A mean or a count of ratings has seen the held-out ones too.
_FROM_RATINGS = re.compile(
    r"(?i:(^|[\W_])(avg|mean|average|num)?(ratings?|stars|votes?|reviews?)($|[\W_]))"
    r"|[a-z](Ratings?|Stars|Votes?|Reviews?)"
)
_SHARED = 1 / 3  # of the values recur, at least, in a column that groups its rows
_LONGEST_TAG = 40  # characters on average; longer values are sentences
_LONG_CODE = 10**7  # amounts that are all this large and all different are rare
_ENOUGH_ROWS = 20  # to tell an id from a category whose values happen not to recur


def from_text(
    ids: Ids, frame: pd.DataFrame, names: list[str], role: str
) -> tuple[Attributes | None, list[str]]:
    """The usable columns, and notes on all. The frame's labels are positions in `names`."""
    columns, left_out = {}, defaultdict(list)
    for position in frame:
        name = names[int(position)]
        found = _values(name, frame[position])
        if isinstance(found, str):
            left_out[found].append(name)
        else:
            columns[f"{name} {int(position) + 1}" if name in columns else name] = found
    used = [n if values.dtype == object else f"{n} (numbers)" for n, values in columns.items()]
    notes = [f"{role} attributes: {', '.join(used)}"] if used else []
    notes += [f"{role} columns left out as {why}: {', '.join(n)}" for why, n in left_out.items()]
    return Attributes(ids, columns) if columns else None, notes


def _values(name: str, text: pd.Series) -> Array | str:
    """The column as `Attributes` holds it, or why it is of no use."""
    text = text.mask(text.str.lower().isin({*EMPTY} - {"none"}), "")  # "none" may be a category
    filled = (text != "") & (text.str.lower() != "none")
    if not filled.any():
        return "empty"
    numbers = _numbers(text.where(filled))
    is_number = np.isfinite(numbers[filled]).all()
    if is_number and _FROM_RATINGS.search(name):
        return "derived from ratings"
    if is_number and not _CODE.search(name) and not _is_serial(numbers.dropna()):
        values: Array = numbers.to_numpy(np.float32, na_value=np.nan)
        return values
    text = text.str.replace(r"[.,]0+$", "", regex=True) if is_number else text.map(parse_tags)
    each = text[text != ""].str.split("|").explode()
    if each.str.len().mean() > _LONGEST_TAG:
        return "free text"
    if len(each) >= _ENOUGH_ROWS and each.duplicated(keep=False).mean() < _SHARED:
        return "ids or free text"
    values = text.to_numpy(object)
    return values


def _is_serial(numbers: pd.Series) -> bool:
    """Whether these are row numbers, or long codes such as ISBNs."""
    if len(numbers) < _ENOUGH_ROWS or not numbers.is_unique or (numbers % 1).any():
        return False
    return bool(numbers.max() - numbers.min() < len(numbers) or numbers.min() >= _LONG_CODE)


def _numbers(text: pd.Series) -> pd.Series:
    """NaN for what is no number. Prices may have a currency's sign, and marks for thousands."""
    text = text.str.replace(r"^[$€£¥] ?| ?[$€£¥%]$|\x{a0}", "", regex=True)
    with_commas = text[text.str.contains(",")]
    if with_commas.str.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?").all():
        text = text.str.replace(",", "")
    text = text.mask(text.str.contains(","), text.str.replace(".", "").str.replace(",", "."))
    return pd.to_numeric(text, errors="coerce")
