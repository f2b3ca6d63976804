"""The users' or the items' half of the chain."""

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.kernels.gibbs import FIRST_FACTOR, draw_coefficients
from ratinglab.kernels.vectors import TILE
from ratinglab.models.bayes_mf.paths import Paths
from ratinglab.models.bayes_mf.prior import Prior
from ratinglab.models.bayes_mf.shards import Shard, make_shards

# No model is exact, and at full weight its weak factors fit what it lacks. So the likelihood is
# tempered: a rating loses this share of its weight. On an inner cut of MovieLens 1M, 5% did
# better than 0, 8 and 10%.
_TEMPERING = 0.05
# Tempering and amplitudes harm sparse data. An owner with this many ratings gets half of each.
_HALF_WAY = 20
_AMPLITUDE_STEP = 0.4  # of a Metropolis proposal, in the prior's standard deviations; set by hand
_INITIAL_DEVIATION = 0.13  # of the factors; set by hand
_NO_WEIGHT = 1e-9  # of a rating that is held out; not 0, since the kernels divide by it


class Side:
    """Each owner's row of coefficients, noise precision and paths. Ratings go owner by owner.

    An owner's amplitude multiplies both its factors and its noise: whoever uses more of the scale
    has stronger tastes. Its logarithm has a Gaussian prior, of `amplitude_deviation`.
    """

    def __init__(
        self,
        partners: SparseRows,
        prior: Prior,
        paths: Paths | None,
        noise_shape: float,
        amplitude_deviation: float,
        random: np.random.Generator,
    ) -> None:
        self.partners, self.prior, self.paths = partners, prior, paths
        self.counts = partners.counts
        owners, width = len(partners), len(prior.precision)
        self.values = np.zeros((owners, width + -width % TILE), np.float32)  # in whole tiles
        self.values[:, :width] = prior.weights[0]
        factors = random.standard_normal((owners, width - FIRST_FACTOR), np.float32)
        self.values[:, FIRST_FACTOR:width] = _INITIAL_DEVIATION * factors
        self.noise_precision = np.ones(owners, np.float32)
        self.noise_shape = self.noise_rate = noise_shape
        self.amplitudes = np.ones(owners, np.float32)
        self._amplitude_deviation = amplitude_deviation
        self._density = (self.counts / (self.counts + _HALF_WAY)).astype(np.float32)
        self.shards = make_shards(partners.indptr, random)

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
        owners, prior = shard.owners, self.prior
        partner = self.partners.indices[shard.rows]
        counts = observed_counts = self.counts[owners]
        partner_precision = other.noise_precision.take(partner)
        if observed is not None:
            partner_precision[~observed] = _NO_WEIGHT
            observed_counts = np.add.reduceat(observed, shard.indptr[:-1], dtype=np.int64)
        weight = partner_precision * np.repeat(self.noise_precision[owners], counts)
        values, mean = self.values[owners], prior.mean(owners)
        draw_coefficients(
            indptr=shard.indptr,
            partner=partner,
            partner_values=other.values,
            weight=weight,
            residual=residual,
            values=values,
            prior_mean=mean,
            prior_precision=prior.precision,
            tempering=1 - _TEMPERING * self._density[owners],
            amplitudes=self.amplitudes[owners],
            normals=shard.normals(mean.size).reshape(mean.shape),
            overrelaxation=overrelaxation,
        )
        if self.paths is not None:
            self.paths.redraw(shard, weight, residual, overrelaxation)
        squares = np.add.reduceat(partner_precision * residual * residual, shard.indptr[:-1])
        gammas = shard.random.standard_gamma(self.noise_shape + observed_counts / 2)
        rates = self.noise_rate * np.square(self.amplitudes[owners])
        self.noise_precision[owners] = gammas / (rates + squares / 2)
        if self._amplitude_deviation:
            self._redraw_amplitudes(shard, mean)
        errors = self._standard_rows(owners) - mean
        return np.vstack([prior.features[owners].T @ errors, np.einsum("ij,ij->j", errors, errors)])

    def _redraw_amplitudes(self, shard: Shard, prior_mean: Array) -> None:
        """One Metropolis step, given the factors and the noise."""
        owners, precision = shard.owners, self.prior.precision[FIRST_FACTOR:]
        factors = self.values[owners, FIRST_FACTOR : FIRST_FACTOR + len(precision)]
        squares = np.square(factors) @ precision
        products = (factors * prior_mean[:, FIRST_FACTOR:]) @ precision
        noise = self.noise_rate * self.noise_precision[owners]
        deviation = self._amplitude_deviation * self._density[owners]

        def log_density(amplitude: Array) -> Array:
            log, square = np.log(amplitude), np.square(amplitude)
            of_factors = products / amplitude - squares / square / 2 - len(precision) * log
            of_noise = 2 * self.noise_shape * log - noise * square
            total: Array = of_factors + of_noise - np.square(log / deviation) / 2
            return total

        old = self.amplitudes[owners]
        new = old * np.exp(_AMPLITUDE_STEP * deviation * shard.normals(len(old)))
        accepted = shard.random.exponential(size=len(old)) > log_density(old) - log_density(new)
        old[accepted] = new[accepted]

    def _standard_rows(self, owners: slice) -> Array:
        """The rows at an amplitude of 1, which is what the prior describes."""
        rows = self.values[owners, : len(self.prior.precision)]
        if self._amplitude_deviation:
            rows = rows.copy()
            rows[:, FIRST_FACTOR:] /= self.amplitudes[owners, None]
        return rows

    def redraw_priors(
        self, statistics: list[Array], overrelaxation: float, random: np.random.Generator
    ) -> None:
        """End this side's half of a sweep, given what `redraw` returned for each shard."""
        total = np.stack(statistics).sum(axis=0, dtype=np.float64)
        self.prior.redraw(total[:-1], total[-1], overrelaxation, random)
        if self.prior.has_attributes:
            self.prior.redraw_attributes(self._standard_rows(slice(None)), random)
        if self.paths is not None:
            self.paths.redraw_prior(random)
