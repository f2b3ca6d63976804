"""The posterior mean of Ornstein-Uhlenbeck paths, given noisy observations of their sum."""

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.scoring.posterior.drift import correlation


class Smoother:
    """Such paths are Markov, so the precision of all their values, knot by knot, is banded."""

    def __init__(
        self, knots: SparseRows, weights: Array, scales: list[float], amplitudes: list[float]
    ) -> None:
        """`knots` has each owner's rising times, and `weights` the precision of what is seen there.

        Each path has a time scale and a standard deviation. An infinite scale makes a constant.
        """
        from scipy.linalg import cholesky_banded

        count, self._amplitudes = len(scales), np.array(amplitudes)
        gaps = np.diff(knots.indices, append=knots.indices[-1]).astype(np.float32)
        # Each knot's correlation with the next, on paths of variance 1.
        rho = np.column_stack([correlation(gaps, scale) for scale in scales]).astype(np.float64)
        rho[knots.indptr[1:] - 1] = 0
        precision = 1 / (1 - rho * rho)
        # For each knot and path, a column of the matrix from its diagonal down.
        bands = np.zeros((len(weights), count, count + 1))
        bands[..., 0] = 1 + rho * rho * precision
        bands[1:, :, 0] += precision[:-1] - 1
        bands[..., count] = -rho * precision
        products = np.outer(self._amplitudes, self._amplitudes)
        for band in range(count):
            bands[:, : count - band, band] += weights[:, None] * products.diagonal(band)
        matrix = bands.reshape(-1, count + 1).T
        self._factor = cholesky_banded(matrix, overwrite_ab=True, lower=True)

    def __call__(self, sums: Array) -> Array:
        """The paths, as knots x scales, given weight x observation at each knot."""
        from scipy.linalg import cho_solve_banded

        right_side = (self._amplitudes * sums[:, None]).ravel()
        standard = cho_solve_banded((self._factor, True), right_side, check_finite=False)
        paths: Array = standard.reshape(len(sums), -1) * self._amplitudes
        return paths
