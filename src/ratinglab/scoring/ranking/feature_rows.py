"""Users' or items' attributes as features, and how much a column of them tells."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from ratinglab.data.attributes import Attributes
from ratinglab.data.catalogue import Catalogue
from ratinglab.data.features import FeatureEncoder
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.scoring.ranking.sparse import as_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_GROUPS = 10_000  # are enough to tell a correlation


@dataclass(frozen=True, eq=False)
class FeatureRows:
    """A row of features per id. Those of one block add up to 1, or to 0 where it is unknown."""

    rows: SparseRows
    blocks: list[slice]

    @classmethod
    def of(cls, encoder: FeatureEncoder, attributes: Attributes) -> Self:
        rows = as_rows(encoder.transform(attributes))
        block = np.repeat(np.arange(len(encoder.blocks)), list(map(len, encoder.blocks)))
        cell = rows.rows.astype(np.int64) * len(encoder.blocks) + block[rows.indices]
        rows.values[:] /= np.bincount(cell, rows.values)[cell]
        return cls(rows, encoder.slices)

    @property
    def width(self) -> int:
        """The number of features."""
        return int(self.blocks[-1].stop)


def item_attributes(facts: Catalogue) -> Attributes:
    """The genres, the year and any further columns."""
    year = np.where(facts.year > 0, facts.year, np.nan).astype(np.float32)
    further = facts.attributes.columns if facts.attributes else {}
    return Attributes(facts.ids, {"genres": facts.genres, "year": year, **further})


def intraclass_correlation(groups: "csr_array", vectors: "csr_array") -> float:
    """How much more alike two members' vectors are within a group than at large: from 0 to 1.

    `groups` holds the weight of each member (a column) in each group (a row). Groups that are
    drawn at random give about 0.
    """
    groups = groups[:: groups.shape[0] // _GROUPS + 1].astype(np.float64)
    sizes, uses = groups.sum(axis=1), groups.sum(axis=0)
    if not uses.any():
        return 0.0
    mean = uses @ vectors / uses.sum()
    distances = vectors.power(2).sum(axis=1) - 2 * vectors @ mean + mean @ mean
    sums, squares = groups @ vectors, groups.power(2)
    # The squared length of a group's centred sum is its members' own, plus those of its pairs.
    lengths = sums.power(2).sum() - 2 * sizes @ (sums @ mean) + sizes @ sizes * (mean @ mean)
    of_pairs = lengths - (squares @ distances).sum()
    if_equal = (sizes @ sizes - squares.sum()) * (uses @ distances) / uses.sum()
    return float(np.clip(of_pairs / if_equal, 0, 1)) if if_equal > 1e-9 else 0.0
