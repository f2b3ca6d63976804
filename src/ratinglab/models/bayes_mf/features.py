"""What is known of a user or an item apart from the values of its ratings."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array, sparray

from ratinglab.arrays import Array, chunks
from ratinglab.data.catalogue import Catalogue
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.kernels import in_threads

_RANK = 192  # of the who-rated-what matrix; twice as much gained nothing on inner cuts
# The rest is set by hand.
_BANDS = (0, 8, 32, 128, _RANK)  # its principal components share a prior within each band
_FREE_CELLS = 3_000_000  # of features, that any data can afford; two more come with each rating
_DAMPING = 0.35  # a partner counts for (its ratings)^-this: a rare taste says more
_POWER_ITERATIONS = 3  # of the randomized PCA
_COLUMNS = 24  # that a thread multiplies at once
_KERNEL_RANK = 32  # leading components that also get a Gaussian kernel
_KERNEL_SHARPNESS = 2  # that kernel is exp(this x (cosine - 1))
_LANDMARKS = 512  # of its Nystrom approximation
_GENRES = 64  # the commonest
_YEAR_KNOTS, _YEAR_SCALE = 24, 10  # a year's features fall by 1/e over this many years from a knot
_NEGLIGIBLE = 1e-4  # a direction with less than this share of the largest variance is dropped


@dataclass(frozen=True, eq=False)
class Embedding:
    """Who rated what, in brief: scores = sum(loadings[rated]) / sqrt(n) - offset."""

    scores: Array  # owners x rank; centred, orthogonal, falling in size
    loadings: Array  # partners x rank
    offset: Array


def embed(
    rows: SparseRows, partner_counts: Array, random: np.random.Generator, threads: int
) -> Embedding:
    """A randomized PCA of the owners' sets of partners."""
    damping = (partner_counts**-_DAMPING).astype(np.float32)
    values = np.repeat((rows.counts**-0.5).astype(np.float32), rows.counts) * damping[rows.indices]
    indptr = rows.indptr.astype(np.int32) if len(values) < 2**31 else rows.indptr  # saves a copy
    matrix = csr_array((values, rows.indices, indptr), shape=(len(rows), len(damping)))
    # At this rank the features cost a sweep no more than the ratings do.
    rank = min(_RANK, (2 * len(values) + _FREE_CELLS) // max(matrix.shape))

    def multiply(sparse: sparray, dense: Array) -> Array:
        blocks = np.array_split(dense, max(dense.shape[1] // _COLUMNS + 1, 2), axis=1)
        return np.hstack(in_threads(lambda block: sparse @ block, blocks, threads))

    def project(basis: Array) -> Array:
        scores = multiply(matrix, basis)
        scores -= scores.mean(axis=0, dtype=np.float64)
        return scores

    oversampled = rank + rank // 8 + 1
    basis = random.standard_normal((len(damping), oversampled), np.float32)
    for _ in range(_POWER_ITERATIONS):
        basis = multiply(matrix.T, project(basis))
        basis = basis @ _principal_axes(basis, 1e-10)
        basis /= np.linalg.norm(basis, axis=0)
    scores = project(basis)
    axes = _principal_axes(scores, 1e-6)[:, :rank]
    basis = basis @ axes
    typical = np.full(len(rows), 1 / len(rows), np.float32) @ matrix
    return Embedding(scores @ axes, damping[:, None] * basis, typical @ basis)


@dataclass(frozen=True, eq=False)
class Features:
    """A row per owner, in blocks of columns. The first block is the intercept."""

    matrix: Array
    blocks: list[slice]

    @classmethod
    def of(cls, blocks: list[Array], owners: int) -> "Features":
        """These blocks, after an intercept."""
        blocks = [np.ones((owners, 1), np.float32), *blocks]
        ends = np.cumsum([0, *(block.shape[1] for block in blocks)])
        return cls(np.hstack(blocks, dtype=np.float32), [slice(*pair) for pair in pairwise(ends)])


def find_features(
    counts: Array, scores: Array, facts: Catalogue | None, random: np.random.Generator
) -> Features:
    """Blocks of centred features, each with orthogonal columns and rows of about unit length.

    `scores` are those of the owners' embedding.
    """
    activity = _standardise(np.log(counts))
    blocks = [np.column_stack([activity, _standardise(activity**2) / 2])]
    blocks += [scores[:, first:last] for first, last in pairwise(_BANDS)]
    if scores.shape[1] > _KERNEL_RANK:
        blocks.append(_kernel_features(scores, random))
    if facts is not None:
        genres = facts.indicators(facts.fact_names("genre"))
        blocks.append(genres[:, np.argsort(-genres.sum(axis=0))[:_GENRES]].toarray())
        if facts.year.any():
            shares = np.linspace(0, 1, _YEAR_KNOTS) ** 2  # dense among the old, which are few
            knots = np.quantile(facts.year[facts.year > 0], shares)
            blocks.append(np.exp(-np.abs(facts.year[:, None] - knots) / _YEAR_SCALE))
    blocks = [(block - block.mean(axis=0)).astype(np.float32) for block in blocks]
    blocks = [block @ _principal_axes(block, _NEGLIGIBLE) for block in blocks]
    blocks = [block / (np.linalg.norm(block) / len(block) ** 0.5) for block in blocks if block.size]
    return Features.of(blocks, len(counts))


def unit_rows(matrix: Array) -> Array:
    """The rows at length 1, so that their products are cosines."""
    lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    rows: Array = (matrix / lengths.clip(1e-20)).astype(np.float32)
    return rows


def _kernel_features(scores: Array, random: np.random.Generator) -> Array:
    """Nystrom features of a Gaussian kernel on the directions, less what a line would explain."""
    leading = scores[:, :_KERNEL_RANK]
    direction = unit_rows(leading)
    landmarks = random.permutation(direction)[:_LANDMARKS]

    def log_kernel(rows: Array) -> Array:
        exponent: Array = _KERNEL_SHARPNESS * (rows @ landmarks.T - 1)
        return exponent

    variances, axes = np.linalg.eigh(np.exp(log_kernel(landmarks), dtype=np.float64))
    kept = np.flatnonzero(variances > _NEGLIGIBLE)[::-1][: _KERNEL_RANK + scores.shape[1]]
    whiten = (axes[:, kept] / np.sqrt(variances[kept])).astype(np.float32)
    parts = chunks(len(direction), 1 << 13)
    features = np.vstack([np.exp(log_kernel(direction[rows])) @ whiten for rows in parts])
    features -= leading @ (leading.T @ features / np.square(leading).sum(axis=0)[:, None])
    features -= features.mean(axis=0)
    principal: Array = features @ _principal_axes(features, _NEGLIGIBLE)[:, : scores.shape[1]]
    return principal


def _principal_axes(matrix: Array, smallest: float) -> Array:
    """The axes, largest first, whose variance is above this share of the largest."""
    gram = np.zeros((matrix.shape[1],) * 2)
    for rows in chunks(len(matrix), 1 << 14):
        part = matrix[rows].astype(np.float64)
        gram += part.T @ part
    variances, axes = np.linalg.eigh(gram)
    kept = variances > max(smallest * variances.max(initial=0), 1e-8)
    return axes[:, kept][:, ::-1].astype(np.float32)


def _standardise(values: Array) -> Array:
    standard: Array = (values - values.mean()) / max(values.std(), 1e-6)
    return standard
