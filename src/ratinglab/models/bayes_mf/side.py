"""The users' or the items' half of the chain."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.kernels.gibbs import draw_coefficients
from ratinglab.kernels.vectors import TILE
from ratinglab.models.bayes_mf.paths import Paths
from ratinglab.models.bayes_mf.prior import Prior

# Set by hand. The shards decide who gets which random numbers, so other sizes give other draws.
_SHARD_RATINGS = 150_000  # the work that a thread takes at once
_OWNER_COST = 20  # an owner costs as much as this many ratings
_INITIAL_DEVIATION = 0.13  # of the factors
_NO_WEIGHT = 1e-9  # of a rating that is held out; not 0, since the kernel divides by it


@dataclass(frozen=True, eq=False)
class Shard:
    """Consecutive owners, with random numbers of their own: threads cannot change the result."""

    owners: slice
    rows: slice
    random: np.random.Generator


class Side:
    """Each owner's row of coefficients, noise precision and paths. Ratings go owner by owner."""

    def __init__(
        self,
        partners: SparseRows,
        prior: Prior,
        paths: Paths | None,
        noise_shape: float,
        random: np.random.Generator,
    ) -> None:
        self.partners, self.prior, self.paths = partners, prior, paths
        self.counts = partners.counts
        owners, width = len(partners), len(prior.precision)
        self.values = np.zeros((owners, width + -width % TILE), np.float32)  # in whole tiles
        self.values[:, :width] = prior.weights[0]
        factors = random.standard_normal((owners, width - 2), np.float32)
        self.values[:, 2:width] = _INITIAL_DEVIATION * factors
        self.noise_precision = np.ones(owners, np.float32)
        self.noise_shape = self.noise_rate = noise_shape
        self.shards = _shards(partners.indptr, random)

    def redraw(
        self,
        shard: Shard,
        other: "Side",
        residual: Array,
        observed: Array | None,
        overrelaxation: float,
    ) -> Array:
        """Redraw a shard's owners, and return their sufficient statistics for the prior.

        `residual` and `observed` hold the shard's ratings. One that is not observed has no say.
        """
        owners, random, prior = shard.owners, shard.random, self.prior
        indptr = self.partners.indptr[owners.start : owners.stop + 1] - shard.rows.start
        partner = self.partners.indices[shard.rows]
        counts = observed_counts = self.counts[owners]
        partner_precision = other.noise_precision.take(partner)
        if observed is not None:
            partner_precision[~observed] = _NO_WEIGHT
            observed_counts = np.add.reduceat(observed, indptr[:-1], dtype=np.int64)
        weight = partner_precision * np.repeat(self.noise_precision[owners], counts)
        values, mean = self.values[owners], prior.mean(owners)
        draw_coefficients(
            indptr=indptr,
            partner=partner,
            partner_values=other.values,
            weight=weight,
            residual=residual,
            values=values,
            prior_mean=mean,
            prior_precision=prior.precision,
            normals=random.standard_normal(mean.shape, np.float32),
            overrelaxation=overrelaxation,
        )
        if self.paths is not None:
            self.paths.redraw(owners, weight, residual, overrelaxation, random)
        squares = np.add.reduceat(partner_precision * residual * residual, indptr[:-1])
        gammas = random.standard_gamma(self.noise_shape + observed_counts / 2)
        self.noise_precision[owners] = gammas / (self.noise_rate + squares / 2)
        errors = values[:, : mean.shape[1]] - mean
        return np.vstack([prior.features[owners].T @ errors, np.einsum("ij,ij->j", errors, errors)])

    def redraw_priors(
        self, statistics: list[Array], overrelaxation: float, random: np.random.Generator
    ) -> None:
        """End this side's half of a sweep, given what `redraw` returned for each shard."""
        total = np.stack(statistics).sum(axis=0, dtype=np.float64)
        self.prior.redraw(total[:-1], total[-1], overrelaxation, random)
        self.prior.redraw_attributes(self.values, random)
        if self.paths is not None:
            self.paths.redraw_prior(random)


def _shards(indptr: Array, random: np.random.Generator) -> list[Shard]:
    """Shards of about equal work; an even number of them, which two threads share evenly."""
    work = indptr + _OWNER_COST * np.arange(len(indptr))
    count = 2 * (work[-1] // (2 * _SHARD_RATINGS) + 1)
    cuts = np.unique(np.searchsorted(work, np.linspace(0, work[-1], count + 1))).tolist()
    streams = random.spawn(len(cuts) - 1)
    return [
        Shard(slice(first, last), slice(indptr[first], indptr[last]), stream)
        for (first, last), stream in zip(pairwise(cuts), streams, strict=True)
    ]
