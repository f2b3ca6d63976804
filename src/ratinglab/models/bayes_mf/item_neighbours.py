"""Finding each item's closest kin, and learning what a residual on them is worth.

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
from ratinglab.scoring.posterior.residual_neighbours import Kin, Kindred

_KIN = 16
_MEASURES = 10
_MAX_ITEMS = 20_000  # the most rated; the search is quadratic
_COMMON_WORD = 100  # a word in more titles than this names no family
_RIDGE = 30  # held-out ratings' worth of belief that a measure is worth nothing


@dataclass(frozen=True, eq=False)
class Kinship:
    """Each item's kin, and several measures of how close each of them is."""

    kin: Array  # items x k
    measures: Array  # items x k x measures

    @classmethod
    def find(
        cls, terms: Posterior, ratings: Ratings, embedding: Embedding, threads: int
    ) -> "Kinship":
        """Kin have like factors, like audiences and like titles."""
        assert terms.item_factors is not None
        counts = ratings.item_counts
        items = np.argsort(-counts, kind="stable")[:_MAX_ITEMS]
        taste = unit_rows(terms.item_factors[items])
        scores = embedding.scores
        audience = unit_rows(scores[items] / np.linalg.norm(scores, axis=0) ** 0.7)
        words = _title_words(ratings.facts.title[items])
        fame = 0.04 * np.log(counts[items], dtype=np.float32)  # known kin are more often rated
        width = min(_KIN, len(items) - 1)
        kin = np.zeros((len(counts), width), np.min_scalar_type(len(counts)))
        measures = np.zeros((*kin.shape, _MEASURES), np.float32)
        both, by_word = np.hstack([taste, 0.55 * audience]), words.T.tocsr()

        def search(rows: slice) -> None:
            title = (words[rows] @ by_word).toarray()
            # A title counts for most when it is nearly the same.
            close = both[rows] @ both.T + title * (0.7 + 1.5 * title * title) + fame
            np.fill_diagonal(close[:, rows], -np.inf)
            best = np.argpartition(close, -width, axis=1)[:, len(items) - width :]
            best = np.take_along_axis(best, np.argsort(-np.take_along_axis(close, best, 1)), 1)
            title = np.take_along_axis(title, best, 1)
            like, shared = (
                np.einsum("ik,ijk->ij", table[rows], table[best]).clip(0)
                for table in (taste, audience)
            )
            rank = np.broadcast_to(1 / (2 + np.arange(width)), best.shape)
            rare = like**4 / np.sqrt(1 + counts[items[rows], None] / 30)
            found = [like**2, like**6, like**16, shared**2, shared**8, rank, rare]
            found += [title, title * like**2, title * shared]
            kin[items[rows]], measures[items[rows]] = items[best], np.stack(found, axis=2)

        in_threads(search, chunks(len(items), 64), threads)
        return cls(kin, measures)

    def term(self, terms: Posterior, ratings: Ratings, worth: Array) -> Kindred:
        """The term on the residuals of `ratings`, given the worth of each measure."""
        kin = Kin(self.kin, (self.measures @ worth).astype(np.float32))
        return Kindred.of(kin, ratings, terms.residuals(ratings), ratings.deviation / 32)

    def worth(self, terms: Posterior, seen: Ratings, held: Ratings) -> Array:
        """The worth of each measure, by ridge regression on ratings that `terms` has not seen."""
        term = self.term(terms, seen, np.zeros(_MEASURES))
        design = np.zeros((len(held), _MEASURES))
        for rows, found in term.evidence(held):
            design[rows] = np.einsum(
                "ij,ijk->ik", found * term.unit, self.measures[held.item[rows]]
            )
        gram = design.T @ design
        # A measure that few ratings show is shrunk most: this is the size of a row that shows it.
        row_size = (design**4).sum(axis=0) / gram.diagonal().clip(1e-300)
        penalty = _RIDGE * row_size + seen.deviation**2
        return np.linalg.solve(gram + np.diag(penalty), design.T @ terms.residuals(held))


def _title_words(titles: Array) -> csr_array:
    """Rows of unit length, in which rare words weigh most. A title's opening counts as a word."""
    row: list[int] = []
    tokens: list[str] = []
    for number, title in enumerate(titles):
        words = re.findall(r"[^\W\d_]{2,}", re.sub(r"\(.*?\)", "", title).casefold())
        opening = " ".join(words)
        found = dict.fromkeys([*words, f"^{opening[:5]}", f"^^{opening[:9]}"] if words else [])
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
