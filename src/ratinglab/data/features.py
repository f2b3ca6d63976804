"""Attributes as a matrix of features: learnt from the rows of some ids, applied to any others."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ratinglab.arrays import Array
from ratinglab.data.attributes import Attributes, as_categories
from ratinglab.data.stored import stored

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_TAGS = 10_000  # per column; it bounds the size of a model
_KNOTS = 6  # enough for a curve with a bend or two, and few enough to learn from a few dozen ids

Entries = tuple[Array, Array, Array]  # of a sparse matrix: rows, columns and values


@stored("one_hot")
@dataclass(frozen=True, eq=False)
class OneHot:
    """A feature per category or tag of a column: 1 where the id has it."""

    column: str
    tags: Array  # str objects, the commonest first

    @property
    def names(self) -> list[str]:
        """The name of each feature."""
        return [f"{self.column}={tag}" for tag in self.tags]

    def __len__(self) -> int:
        return len(self.tags)

    def entries(self, values: Array) -> Entries:
        """The features of these values. A tag that is not listed has none."""
        rows, tags = _tags(values)
        columns = pd.Index(self.tags, dtype=object).get_indexer(tags)
        listed = columns >= 0
        return rows[listed], columns[listed], np.ones(listed.sum())


@stored("linear_spline")
@dataclass(frozen=True, eq=False)
class LinearSpline:
    """A feature per knot of a column of numbers: a number is shared between the two nearest.

    Weights on them make a piecewise linear curve, flat beyond the knots, so outliers do no harm.
    """

    column: str
    knots: Array  # rising

    @property
    def names(self) -> list[str]:
        """The name of each feature."""
        return [f"{self.column}~{knot:g}" for knot in self.knots]

    def __len__(self) -> int:
        return len(self.knots)

    def entries(self, values: Array) -> Entries:
        """The features of these values. What is no number has none."""
        numbers = pd.to_numeric(values, errors="coerce")
        rows = np.flatnonzero(np.isfinite(numbers))
        position = np.interp(numbers[rows], self.knots, np.arange(len(self)))
        below = position.astype(np.int64).clip(max=len(self) - 2)
        share = position - below
        return np.tile(rows, 2), np.append(below, below + 1), np.append(1 - share, share)


@stored("feature_encoder")
@dataclass(frozen=True, eq=False)
class FeatureEncoder:
    """Blocks of features, side by side. An unknown value has zeros throughout its block."""

    blocks: tuple[OneHot | LinearSpline, ...]

    @classmethod
    def fit(cls, attributes: Attributes, max_tags: int = MAX_TAGS) -> "FeatureEncoder":
        """The encoder of the columns that group these ids in some way; there may be none.

        Whole numbers may be amounts or codes, such as a brand's, so they get both kinds of block.
        """
        blocks: list[OneHot | LinearSpline | None] = []
        for column, values in attributes.columns.items():
            if values.dtype == object:
                blocks.append(_one_hot(column, values, max_tags))
                continue
            numbers = values[np.isfinite(values)]
            distinct = np.unique(numbers)
            if len(distinct) > _KNOTS:
                quantiles = np.quantile(numbers, np.linspace(0, 1, _KNOTS), method="nearest")
                blocks.append(LinearSpline(column, np.unique(quantiles)))
                if (distinct == distinct.round()).all():
                    blocks.append(_one_hot(column, values, max_tags))
            elif len(distinct) > 1:
                blocks.append(LinearSpline(column, distinct))
        return cls(tuple(block for block in blocks if block is not None))

    def __len__(self) -> int:
        return sum(map(len, self.blocks))

    @property
    def columns(self) -> list[str]:
        """The columns that it uses."""
        return list(dict.fromkeys(block.column for block in self.blocks))

    @property
    def names(self) -> list[str]:
        """The name of each feature, such as `colour=red` or `price~20`."""
        return [name for block in self.blocks for name in block.names]

    @property
    def slices(self) -> list[slice]:
        """Where each block lies among the features."""
        ends = np.cumsum([0, *map(len, self.blocks)]).tolist()
        return [slice(first, last) for first, last in pairwise(ends)]

    def transform(self, attributes: Attributes) -> "csr_array":
        """A sparse float32 ids x features matrix. A column that is missing counts as unknown."""
        from scipy.sparse import csr_array

        found = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))]
        for block, place in zip(self.blocks, self.slices, strict=True):
            if block.column in attributes.columns:
                rows, columns, values = block.entries(attributes.columns[block.column])
                found.append((rows, columns + place.start, values))
        rows, columns, values = map(np.concatenate, zip(*found, strict=True))
        shape = len(attributes.ids), len(self)
        matrix = csr_array((values.astype(np.float32), (rows, columns)), shape=shape)
        matrix.eliminate_zeros()
        return matrix


def _one_hot(column: str, values: Array, max_tags: int) -> OneHot | None:
    """None for a column that groups nothing: it is the same for all ids, or differs for each."""
    counts = pd.Series(_tags(values)[1], dtype=object).value_counts().sort_index()
    counts = counts[counts < len(values)].sort_values(ascending=False, kind="stable")
    if not (counts > 1).any():
        return None
    return OneHot(column, counts.index[:max_tags].to_numpy(object))


def _tags(values: Array) -> tuple[Array, Array]:
    """The row and the text of each tag. A number is a tag as a file would spell it."""
    if values.dtype != object:
        rows = np.flatnonzero(np.isfinite(values))
        return rows, as_categories(values[rows])
    lists = [dict.fromkeys(filter(None, map(str.strip, text.split("|")))) for text in values]
    rows = np.repeat(np.arange(len(values)), np.array([len(tags) for tags in lists], np.int64))
    return rows, np.array([tag for tags in lists for tag in tags], object)
