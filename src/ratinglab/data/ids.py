"""Id tables: the one place where ids become codes, and codes become ids."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratinglab.arrays import Array


@dataclass(frozen=True, eq=False)
class Ids:
    """Distinct ids as text. An id's code is its position.

    Shorter ids come first, then text order. So numbers sort as numbers, and the codes depend on
    which ids there are and never on the order of a file's rows.
    """

    text: pa.Array

    @classmethod
    def encode(cls, values: Any) -> tuple["Ids", Array]:
        """The table of a column's ids, and each row's code (-1 where the id is missing).

        `1`, `1.0`, `"1"` and `" 1.0"` are one id; `"007"` and `"7"` are two.
        """
        codes, distinct = pd.factorize(pd.Series(values, copy=False))
        text = _as_text(distinct)
        table = pc.unique(text).drop_null()
        order = pc.sort_indices(
            pa.table({"length": pc.binary_length(table), "text": table}),
            [("length", "ascending"), ("text", "ascending")],
        )
        table = table.take(order)
        code_of = pc.index_in(text, table).fill_null(-1).to_numpy()
        return cls(table), np.append(code_of, np.int32(-1))[codes]

    def __len__(self) -> int:
        return len(self.text)

    def take(self, codes: Array) -> "Ids":
        """The table of the ids with these codes, which must rise."""
        return Ids(self.text.take(codes))

    def decode(self, codes: Array) -> pa.Array:
        """The id of each code."""
        return self.text.take(codes)

    def find(self, other: "Ids", *, loosely: bool = False) -> Array:
        """This table's code for each id of `other`, or -1.

        `loosely` also finds `0104257` from `104257`, if no other id here is the same number:
        pandas, spreadsheets and MLflow's server all drop leading zeros.
        """
        if other is self:
            return np.arange(len(self), dtype=np.int32)
        wanted = pd.Index(other.text.to_numpy(zero_copy_only=False), dtype=object)
        codes: Array = self._index.get_indexer(wanted).astype(np.int32)
        if loosely and (codes < 0).any() and len(self._unpadded):
            missing = codes < 0
            codes[missing] = self._unpadded.reindex(wanted[missing], fill_value=-1)
        return codes

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.text.to_numpy(zero_copy_only=False), dtype=object)

    @cached_property
    def _unpadded(self) -> pd.Series:
        padded = pc.indices_nonzero(pc.match_substring_regex(self.text, r"^0\d+$"))
        bare = pc.replace_substring_regex(self.text.take(padded), r"^0+(\d+)$", r"\1")
        codes = pd.Series(padded.to_numpy().astype(np.int32), bare.to_pylist())
        return codes[~codes.index.duplicated(keep=False)]

    def __reduce__(self) -> tuple[type["Ids"], tuple[pa.Array]]:
        return Ids, (self.text,)  # workers rebuild the lookups that they need


def _as_text(distinct: pd.Index) -> pa.Array:
    if isinstance(distinct, pd.CategoricalIndex):
        distinct = distinct.astype(distinct.categories.dtype)
    if pd.api.types.is_integer_dtype(distinct.dtype):
        return pa.array(distinct).cast(pa.large_string())
    if distinct.dtype == object or not pd.api.types.is_string_dtype(distinct.dtype):
        distinct = [_spell(value) for value in distinct]
    text = pa.array(distinct, pa.large_string())
    if isinstance(text, pa.ChunkedArray):
        text = text.combine_chunks()
    text = pc.replace_substring_regex(pc.utf8_trim_whitespace(text), r"^(-?\d+)\.0+$", r"\1")
    return pc.if_else(pc.equal(text, ""), None, text)


def _spell(value: object) -> str:
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return f"{value:.0f}" if whole else str(value)
