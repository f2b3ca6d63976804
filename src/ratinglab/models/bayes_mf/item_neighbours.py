"""Finding each item's nearest neighbours, and learning the weight of a residual on them.

Factors smooth over small families of items, such as a film and its sequels, so a user's residuals
within a family agree.
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ratinglab.arrays import Array, chunks
from ratinglab.data.ratings import Ratings
from ratinglab.kernels import in_threads
from ratinglab.models.bayes_mf.features import Embedding, unit_rows
from ratinglab.scoring.posterior.posterior import Posterior
from ratinglab.scoring.posterior.residual_neighbours import ItemNeighbours, ResidualNeighbours

_MAX_ITEMS = 20_000  # the most rated; the search is quadratic
_STEPS_PER_DEVIATION = 32  # so that a byte holds a residual of up to 4 standard deviations
# The rest is set by hand.
_NEIGHBOURS = 16
# Neighbours are ranked by the cosine of their factors, plus these:
_AUDIENCE_WEIGHT = 0.55**2  # x the cosine of who rated them
_TITLE_WEIGHT, _TITLE_CUBED_WEIGHT = 0.7, 1.5  # x that of their titles; nearly the same counts most
_POPULARITY_WEIGHT = 0.04  # x log(ratings): a neighbour only helps users who have rated it
_WHITENING = 0.7  # the audience's components are divided by their size to this power
_COMMON_WORD = 100  # a word in more titles than this names no family
_OPENINGS = (5, 9)  # a title's first so many letters count as words
# A neighbour's weight is a regression on powers of the cosines, which lets it find their curve.
_FACTOR_POWERS, _AUDIENCE_POWERS = (2, 6, 16), (2, 8)
_RARE_POWER, _RARE_RATINGS = 4, 30  # one more feature, which fades as an item gets more ratings
_FEATURES = 10  # that `_features` makes
_SHRINKAGE = 30  # held-out ratings of prior belief that a feature's coefficient is 0


@dataclass(frozen=True, eq=False)
class NeighbourFeatures:
    """Each item's neighbours, and features that say how near each of them is."""

    neighbours: Array  # items x k
    features: Array  # items x k x features

    @classmethod
    def find(
        cls, posterior: Posterior, ratings: Ratings, embedding: Embedding, threads: int
    ) -> "NeighbourFeatures":
        """Neighbours have like factors, like audiences and like titles."""
        assert posterior.item_factors is not None
        counts, scores = ratings.item_counts, embedding.scores
        items = np.argsort(-counts, kind="stable")[:_MAX_ITEMS]
        factors = unit_rows(posterior.item_factors[items])
        audience = unit_rows(scores[items] / np.linalg.norm(scores, axis=0) ** _WHITENING)
        both = np.hstack([factors, _AUDIENCE_WEIGHT**0.5 * audience])
        words = _title_words(ratings.facts.title[items])
        by_word = words.T.tocsr()
        popularity = _POPULARITY_WEIGHT * np.log(counts[items], dtype=np.float32)
        k = min(_NEIGHBOURS, len(items) - 1)
        neighbours = np.zeros((len(counts), k), np.min_scalar_type(len(counts)))
        features = np.zeros((len(counts), k, _FEATURES), np.float32)

        def search(rows: slice) -> None:
            title = (words[rows] @ by_word).toarray()
            by_title = title * (_TITLE_WEIGHT + _TITLE_CUBED_WEIGHT * title * title)
            similarity = both[rows] @ both.T + by_title + popularity
            np.fill_diagonal(similarity[:, rows], -np.inf)
            best = _largest(similarity, k)
            neighbours[items[rows]] = items[best]
            features[items[rows]] = _features(
                factors=np.einsum("ik,ijk->ij", factors[rows], factors[best]).clip(0),
                audience=np.einsum("ik,ijk->ij", audience[rows], audience[best]).clip(0),
                title=np.take_along_axis(title, best, axis=1),
                counts=counts[items[rows]],
            )

        in_threads(search, chunks(len(items), 64), threads)
        return cls(neighbours, features)

    def term(
        self, posterior: Posterior, ratings: Ratings, coefficients: Array
    ) -> ResidualNeighbours:
        """The term on the residuals of `ratings`, given each feature's coefficient."""
        weights = (self.features @ coefficients).astype(np.float32)
        neighbours = ItemNeighbours(self.neighbours, weights)
        unit = ratings.deviation / _STEPS_PER_DEVIATION
        return ResidualNeighbours.of(neighbours, ratings, posterior.residuals(ratings), unit)

    def regress(self, posterior: Posterior, observed: Ratings, held: Ratings) -> Array:
        """The features' coefficients, by ridge regression on ratings that `posterior` never saw."""
        term = self.term(posterior, observed, np.zeros(_FEATURES))
        design = np.zeros((len(held), _FEATURES))
        for rows, residuals in term.batches(held):
            features = self.features[held.item[rows]]
            design[rows] = np.einsum("ij,ijk->ik", residuals * term.unit, features)
        gram = design.T @ design
        # A feature that few ratings show is shrunk most: this is the size of a row that shows it.
        row_size = (design**4).sum(axis=0) / gram.diagonal().clip(1e-300)
        penalty = _SHRINKAGE * row_size + observed.deviation**2
        return np.linalg.solve(gram + np.diag(penalty), design.T @ posterior.residuals(held))


def _largest(matrix: Array, k: int) -> Array:
    """The columns of each row's k largest values, the largest first."""
    best = np.argpartition(matrix, -k, axis=1)[:, matrix.shape[1] - k :]
    order = np.argsort(-np.take_along_axis(matrix, best, axis=1))
    return np.take_along_axis(best, order, axis=1)


def _features(factors: Array, audience: Array, title: Array, counts: Array) -> Array:
    """From three cosines for each item and neighbour, and each item's number of ratings."""
    reciprocal_rank = np.broadcast_to(1 / (2 + np.arange(title.shape[1])), title.shape)
    features = [
        *(factors**power for power in _FACTOR_POWERS),
        *(audience**power for power in _AUDIENCE_POWERS),
        reciprocal_rank,
        factors**_RARE_POWER / np.sqrt(1 + counts[:, None] / _RARE_RATINGS),
        title,
        title * factors**2,
        title * audience,
    ]
    return np.stack(features, axis=2)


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
