"""Id tables: ids become codes, and codes become ids."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratinglab.arrays import Array
from ratinglab.data.stored import stored

_FEW = 100  # up to here, Python looks ids up sooner than pandas sets out to
_MANY = 100_000  # from here, a hash table of the ids takes far longer to build than lookups take


@stored("ids")
@dataclass(frozen=True, eq=False)
class Ids:
    """Distinct ids as text. An id's code is its position.

    `encode` puts shorter ids first, then text order. So numbers sort as numbers, and the codes
    depend on which ids there are and never on the order of a file's rows.
    """

    text: pa.Array

    @classmethod
    def encode(cls, values: Any) -> tuple["Ids", Array]:
        """The table of a column's ids, and each row's code (-1 where the id is missing).

        `1`, `1.0`, `"1"` and `" 1.0"` are one id; `"007"` and `"7"` are two.
        """
        if isinstance(values, pa.DictionaryArray):
            ids, code_of = cls.encode(values.dictionary)
            return ids, pa.array(code_of).take(values.indices).fill_null(-1).to_numpy()
        codes, distinct = _factorize(values)
        if (
            pa.types.is_integer(distinct.type)
            and (numbers := distinct.to_numpy()).min(initial=0) >= 0
        ):
            order = numbers.argsort()  # the same order as their text's, and far quicker
            code_of = np.full(len(order) + 1, -1, np.int32)
            code_of[order] = np.arange(len(order))
            return cls(distinct.take(order).cast(pa.large_string())), code_of[codes]
        text = pc.utf8_trim_whitespace(distinct.cast(pa.large_string()))
        if pc.match_substring(text, ".0").true_count:  # compiling a pattern takes longer
            text = pc.replace_substring_regex(text, r"^(-?\d+)\.0+$", r"\1")
        table = pc.unique(text)
        table = table.filter(pc.binary_length(table).to_numpy() > 0).sort()
        table = table.take(np.argsort(pc.binary_length(table).to_numpy(), kind="stable"))
        code_of = pc.index_in(text, table).fill_null(-1).to_numpy()
        return cls(table), np.append(code_of, np.int32(-1))[codes]

    @classmethod
    def distinct(cls, text: pa.Array) -> tuple["Ids", Array]:
        """`encode` for text that came out of a table, in the order of its first rows."""
        coded = text.dictionary_encode()
        return cls(coded.dictionary), coded.indices.to_numpy()

    def __len__(self) -> int:
        return len(self.text)

    def take(self, codes: Array) -> "Ids":
        """The table of the ids with these codes, which must rise."""
        return self if len(codes) == len(self) else Ids(self.text.take(codes))

    def extended(self, other: "Ids") -> "Ids":
        """This table, and then the ids that only `other` has. The old codes stay."""
        new = other.text.filter(self.find(other) < 0)
        return Ids(pa.concat_arrays([self.text, new])) if len(new) else self

    def decode(self, codes: Array) -> pa.Array:
        """The id of each code."""
        return self.text.take(codes)

    def joined(self) -> bytes:
        """All the ids in UTF-8, with NUL between them, to take a fingerprint of."""
        as_list = pa.LargeListArray.from_arrays([0, len(self)], self.text)
        return bytes(pc.binary_join(as_list, pa.scalar("\0", self.text.type))[0].as_buffer())

    def find(self, other: "Ids", *, loosely: bool = False) -> Array:
        """This table's code for each id of `other`, or -1.

        `loosely` also finds `0104257` from `104257`, if no other id here is the same number:
        pandas, spreadsheets and MLflow's server all drop leading zeros.
        """
        if other is self:
            return np.arange(len(self), dtype=np.int32)
        codes: Array
        if len(self) >= _MANY and self._numbers and (asked := whole_numbers(other.text)):
            codes = _search(*self._numbers, asked.to_numpy())
        elif len(other) > len(self) / 20:  # then a table that is built each time is the quicker one
            codes = pc.index_in(other.text, self.text).fill_null(-1).to_numpy().copy()
        elif len(other) <= _FEW:
            index, wanted = self._index, other.text.to_pylist()
            codes = np.array([index.get_loc(i) if i in index else -1 for i in wanted], np.int32)
        else:
            codes = self._index.get_indexer(_objects(other.text)).astype(np.int32)
        if loosely and (missing := codes < 0).any() and len(self._unpadded):
            wanted = _objects(other.text.filter(missing))
            codes[missing] = self._unpadded.reindex(wanted, fill_value=-1)
        return codes

    def spelt_like(self, known: "Ids", *, either_way: bool = False) -> tuple["Ids", Array]:
        """This table with the leading zeros that its ids have in `known`, and each new code.

        `either_way` also drops the zeros that `known` has lost. Two ids never become one.
        """
        if not either_way and not len(known._unpadded):
            return self, np.arange(len(self), dtype=np.int32)
        codes, here = known.find(self, loosely=True), self.find(known)
        if either_way:
            padded = np.where(here < 0, self.find(known, loosely=True), -1)
            lost = np.flatnonzero((padded >= 0) & (codes[padded] < 0)) if len(self) else padded[:0]
            codes[padded[lost]] = lost
        respell = codes >= 0
        respell[respell] = here[codes[respell]] < 0
        if not respell.any():
            return self, np.arange(len(self), dtype=np.int32)
        text = pc.replace_with_mask(self.text, pa.array(respell), known.decode(codes[respell]))
        return Ids.encode(text)

    @cached_property
    def _numbers(self) -> tuple[Array, Array] | None:
        """If all ids are plain whole numbers: those, rising, and their codes."""
        if (numbers := whole_numbers(self.text)) is None:
            return None
        order = np.argsort(numbers.to_numpy(), kind="stable")
        return numbers.to_numpy()[order], order.astype(np.int32)

    @cached_property
    def _index(self) -> pd.Index:
        return _objects(self.text)

    @cached_property
    def _unpadded(self) -> pd.Series:
        padded = pc.indices_nonzero(pc.match_substring_regex(self.text, r"^0\d+$"))
        bare = pc.replace_substring_regex(self.text.take(padded), r"^0+(\d+)$", r"\1")
        codes = pd.Series(padded.to_numpy().astype(np.int32), bare.to_pylist())
        return codes[~codes.index.duplicated(keep=False)]

    def __reduce__(self) -> tuple[type["Ids"], tuple[pa.Array]]:
        return Ids, (self.text,)  # workers rebuild the lookups that they need


def whole_numbers(ids: pa.Array) -> pa.Array | None:
    """The ids as int64, which is quicker to work on, if that loses nothing such as a zero."""
    with suppress(pa.ArrowException):
        ids[:10].cast(pa.int64())  # a cast that fails on every value is slow
        numbers = ids.cast(pa.int64())
        if numbers.cast(ids.type).equals(ids):
            return numbers
    return None


def _search(rising: Array, codes: Array, wanted: Array) -> Array:
    at = np.searchsorted(rising[:-1], wanted)
    return np.where(rising[at] == wanted, codes[at], np.int32(-1))


def _objects(text: pa.Array) -> pd.Index:
    return pd.Index(text.to_numpy(zero_copy_only=False), dtype=object)


def _factorize(values: Any) -> tuple[Array, pa.Array]:
    """Each row's code (-1 where it is missing), and the distinct values as integers or text."""
    if isinstance(values, list) and all(type(value) is str for value in values):
        values = pa.array(values, pa.large_string())
    if isinstance(values, pa.Array):
        if values.type in (pa.int64(), pa.string(), pa.large_string()):  # spares pandas' overhead
            coded = values.dictionary_encode()
            return coded.indices.fill_null(-1).to_numpy(), coded.dictionary
        values = pd.arrays.ArrowExtensionArray(values)
    codes, distinct = pd.factorize(pd.Series(values, copy=False))
    if isinstance(distinct, pd.CategoricalIndex):
        distinct = distinct.astype(distinct.categories.dtype)
    is_text = distinct.dtype != object and pd.api.types.is_string_dtype(distinct.dtype)
    if is_text or pd.api.types.is_integer_dtype(distinct.dtype):
        found = pa.array(distinct)
        return codes, found.combine_chunks() if isinstance(found, pa.ChunkedArray) else found
    return codes, pa.array([_spell(value) for value in distinct], pa.large_string())


def _spell(value: object) -> str:
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return f"{value:.0f}" if whole else str(value)
