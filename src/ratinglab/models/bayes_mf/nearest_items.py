"""Finding each item's nearest neighbours, such as a film's sequels."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ratinglab.arrays import Array, chunks
from ratinglab.data.ratings import Ratings
from ratinglab.kernels import in_threads
from ratinglab.models.bayes_mf.features import unit_rows
from ratinglab.scoring.posterior.posterior import Posterior

_MAX_ITEMS = 20_000  # the most rated; the search is quadratic
# Each neighbour costs scoring time. Twice as many gained 0.0007 on sets of 100,000 ratings and
# 0.0001 on MovieLens 1M, so only small data gets them.
_NEIGHBOURS, _SMALL_DATA = 16, 500_000
# The rest is set by hand. Neighbours are ranked by the cosine of their factors, plus these:
_AUDIENCE_WEIGHT = 0.55**2  # x the cosine of who rated them
_TITLE_WEIGHT, _TITLE_CUBED_WEIGHT = 0.7, 1.5  # x that of their titles; nearly the same counts most
_POPULARITY_WEIGHT = 0.04  # x log(ratings): a neighbour only helps users who have rated it
_WHITENING = 0.7  # the audience's components are divided by their size to this power
_COMMON_WORD = 100  # a word in more titles than this names no family
_OPENINGS = (5, 9)  # a title's first so many letters count as words


@dataclass(frozen=True, eq=False)
class NearestItems:
    """The neighbours of the most rated items, and how alike they are apart from their factors."""

    items: Array
    counts: Array  # of their ratings
    neighbours: Array  # a row for each of `items`, the nearest first
    audience: Array  # the cosine of who rated the two
    title: Array  # that of their titles

    @classmethod
    def find(
        cls, posterior: Posterior, ratings: Ratings, audiences: Array, threads: int
    ) -> "NearestItems":
        """Neighbours have like factors, like audiences and like titles."""
        assert posterior.item_factors is not None
        counts = ratings.item_counts
        items = np.argsort(-counts, kind="stable")[:_MAX_ITEMS]
        audience = unit_rows(audiences[items] / np.linalg.norm(audiences, axis=0) ** _WHITENING)
        factors = unit_rows(posterior.item_factors[items])
        both = np.hstack([factors, _AUDIENCE_WEIGHT**0.5 * audience])
        words = _title_words(ratings.facts.title[items])
        by_word = words.T.tocsr()
        popularity = _POPULARITY_WEIGHT * np.log(counts[items], dtype=np.float32)
        wanted = _NEIGHBOURS * (2 if len(ratings) < _SMALL_DATA else 1)
        best = np.zeros((len(items), min(wanted, len(items) - 1)), np.intp)
        of_audience, of_title = np.zeros((2, *best.shape), np.float32)

        def search(rows: slice) -> None:
            similarity = both[rows] @ both.T
            similarity += popularity
            titles = words[rows] @ by_word
            (row, column), cosine = titles.tocoo().coords, titles.data
            similarity[row, column] += cosine * (_TITLE_WEIGHT + _TITLE_CUBED_WEIGHT * cosine**2)
            np.fill_diagonal(similarity[:, rows], -np.inf)
            best[rows] = _largest(similarity, best.shape[1])
            of_audience[rows] = neighbour_cosines(audience[rows], audience[best[rows]])
            of_title[rows] = np.take_along_axis(titles.toarray(), best[rows], axis=1)

        in_threads(search, chunks(len(items), 128), threads)
        return cls(items, counts[items], items[best], of_audience, of_title)


def neighbour_cosines(rows: Array, neighbours: Array) -> Array:
    """Of each unit row with each of its neighbours' unit rows; 0 where it is negative."""
    products: Array = np.einsum("ik,ijk->ij", rows, neighbours).clip(0)
    return products


def _largest(matrix: Array, k: int) -> Array:
    """The columns of each row's k largest values, the largest first."""
    best = np.argpartition(matrix, -k, axis=1)[:, matrix.shape[1] - k :]
    order = np.argsort(-np.take_along_axis(matrix, best, axis=1))
    return np.take_along_axis(best, order, axis=1)


def _title_words(titles: Array) -> csr_array:
    """Rows of unit length, in which rare words weigh most. A title's opening counts as a word."""
    row: list[int] = []
    tokens: list[str] = []
    for number, title in enumerate(titles):
        words = re.findall(r"[^\W\d_]{2,}", re.sub(r"\(.*?\)", "", title).casefold())
        if not words:
            continue
        text = " ".join(words)
        found = dict.fromkeys([*words, *(f"{length}:{text[:length]}" for length in _OPENINGS)])
        row += [number] * len(found)
        tokens += found
    column = pd.factorize(pd.Series(tokens, dtype=object))[0]
    counts = np.bincount(column)[column]
    weight = np.log(1 + len(titles) / counts) * (counts <= _COMMON_WORD)
    rows = np.array(row, int)
    weight /= np.sqrt(np.bincount(rows, weight**2)[rows]).clip(1e-9)
    shape = len(titles), column.max(initial=0) + 1
    matrix = csr_array((weight.astype(np.float32), (rows, column)), shape=shape)
    matrix.eliminate_zeros()
    return matrix
