"""What is known of a user or an item apart from the values of its ratings."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array, sparray

from ratinglab.arrays import Array, chunks
from ratinglab.data.catalogue import Catalogue
from ratinglab.kernels import in_threads

RANK = 384  # of the who-rated-what matrix
_BANDS = (0, 8, 32, 128, RANK)  # its directions share a prior within each band
_DAMPING = 0.35  # a partner counts for (its ratings)^-this: a rare taste says more
_CURVED = 32  # leading directions that also get a non-linear kernel
_LANDMARKS = 512
_GENRES = 64


def affordable_rank(owners: int, ratings: int) -> int:
    """The rank at which the features cost a sweep no more than the ratings do."""
    return min(RANK, (2 * ratings + 3_000_000) // owners)


@dataclass(frozen=True, eq=False)
class Embedding:
    """Who rated what, in brief: scores = sum(loadings[rated]) / sqrt(n) - offset."""

    scores: Array  # owners x rank; centred, orthogonal, falling in size
    loadings: Array  # partners x rank
    offset: Array


def embed(owner: Array, partner: Array, random: np.random.Generator, threads: int) -> Embedding:
    """A randomized PCA of the owners' sets of partners."""
    counts, damping = np.bincount(owner), (np.bincount(partner) ** -_DAMPING).astype(np.float32)
    values = (counts**-0.5).astype(np.float32)[owner] * damping[partner]
    matrix = csr_array((values, (owner, partner)))
    rank = affordable_rank(max(matrix.shape), len(owner))

    def times(sparse: sparray, dense: Array) -> Array:
        blocks = np.array_split(dense, dense.shape[1] // 24 + 1, axis=1)
        return np.hstack(in_threads(lambda block: sparse @ block, blocks, threads))

    def project(basis: Array) -> Array:
        scores = times(matrix, basis)
        scores -= scores.mean(axis=0, dtype=np.float64)
        return scores

    basis = random.standard_normal((len(damping), rank + rank // 8 + 1), np.float32)
    for _ in range(3):
        basis = times(matrix.T, project(basis))
        basis = basis @ _axes(basis, 1e-10)
        basis /= np.linalg.norm(basis, axis=0)
    scores = project(basis)
    turn = _axes(scores, 1e-6)[:, :rank]
    basis = basis @ turn
    return Embedding(scores @ turn, damping[:, None] * basis, matrix.mean(axis=0) @ basis)


def groups(
    counts: Array, embedding: Embedding, facts: Catalogue | None, random: np.random.Generator
) -> list[Array]:
    """Blocks of centred features, each with orthogonal columns and rows of about unit length."""
    activity = _standard(np.log(counts))
    blocks = [np.column_stack([activity, _standard(activity**2) / 2])]
    blocks += [embedding.scores[:, first:last] for first, last in pairwise(_BANDS)]
    if embedding.scores.shape[1] > _CURVED:
        blocks.append(_curved(embedding.scores, random))
    if facts is not None:
        genres = facts.indicators(facts.fact_names("genre"))
        blocks.append(genres[:, np.argsort(-genres.sum(axis=0))[:_GENRES]].toarray())
        if facts.year.any():
            marks = np.quantile(facts.year[facts.year > 0], np.linspace(0, 1, 24) ** 2)
            blocks.append(np.exp(-np.abs(facts.year[:, None] - marks) / 10))
    blocks = [(block - block.mean(axis=0)).astype(np.float32) for block in blocks]
    blocks = [block @ _axes(block, 1e-4) for block in blocks]
    return [block / (np.linalg.norm(block) / len(block) ** 0.5) for block in blocks if block.size]


def unit_rows(matrix: Array) -> Array:
    """The rows at length 1, so that their products are cosines."""
    lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    rows: Array = (matrix / lengths.clip(1e-20)).astype(np.float32)
    return rows


def _curved(scores: Array, random: np.random.Generator) -> Array:
    """Nystrom features of a Gaussian kernel on the directions, less what a line would explain."""
    leading = scores[:, :_CURVED]
    direction = unit_rows(leading)
    landmarks = random.permutation(direction)[:_LANDMARKS]
    sizes, axes = np.linalg.eigh(np.exp(2 * (landmarks @ landmarks.T - 1), dtype=np.float64))
    kept = np.flatnonzero(sizes > 1e-4)[::-1][: _CURVED + scores.shape[1]]
    whiten = (axes[:, kept] / np.sqrt(sizes[kept])).astype(np.float32)
    parts = (direction[rows] for rows in chunks(len(direction), 1 << 13))
    curved = np.vstack([np.exp(2 * (part @ landmarks.T - 1)) @ whiten for part in parts])
    curved -= leading @ (leading.T @ curved / np.square(leading).sum(axis=0)[:, None])
    curved -= curved.mean(axis=0)
    principal: Array = curved @ _axes(curved, 1e-4)[:, : scores.shape[1]]
    return principal


def _axes(matrix: Array, smallest: float) -> Array:
    """The principal axes, largest first, whose variance is above this share of the largest."""
    gram = np.zeros((matrix.shape[1],) * 2)
    for rows in chunks(len(matrix), 1 << 14):
        gram += (part := matrix[rows].astype(np.float64)).T @ part
    sizes, axes = np.linalg.eigh(gram)
    kept = sizes > max(smallest * sizes.max(initial=0), 1e-8)
    return axes[:, kept][:, ::-1].astype(np.float32)


def _standard(values: Array) -> Array:
    standard: Array = (values - values.mean()) / max(values.std(), 1e-6)
    return standard
