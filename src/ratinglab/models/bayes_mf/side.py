"""The users' or the items' half of the chain."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ratinglab.arrays import Array
from ratinglab.kernels.gibbs import draw_coefficients
from ratinglab.kernels.vectors import TILE
from ratinglab.models.bayes_mf.paths import Paths
from ratinglab.models.bayes_mf.prior import Prior

_PART = 150_000  # ratings' worth of work that a thread takes at once
_OWNER = 20  # an owner costs as much as this many ratings


@dataclass(frozen=True, eq=False)
class Part:
    """Consecutive owners, with random numbers of their own: threads cannot change the result."""

    owners: slice
    rows: slice
    random: np.random.Generator


class Side:
    """Each owner's row of coefficients, noise precision and paths. Ratings go owner by owner."""

    def __init__(
        self,
        starts: Array,
        partner: Array,
        prior: Prior,
        paths: Paths | None,
        noise_shape: float,
        random: np.random.Generator,
    ) -> None:
        self.starts, self.partner, self.prior, self.paths = starts, partner, prior, paths
        self.counts, width = np.diff(starts), len(prior.precision)
        self.values = np.zeros((len(self.counts), width + -width % TILE), np.float32)
        self.values[:, :width] = prior.weights[0]
        self.values[:, 2:width] = 0.13 * random.standard_normal((len(self.counts), width - 2), "f")
        self.precision = np.ones(len(self.counts), np.float32)
        self.noise_shape = self.noise_rate = noise_shape
        work = starts + _OWNER * np.arange(len(starts))
        marks = np.linspace(0, work[-1], 2 * (work[-1] // (2 * _PART)) + 3)
        cuts = np.unique(np.searchsorted(work, marks)).tolist()
        self.parts = [
            Part(slice(first, last), slice(starts[first], starts[last]), stream)
            for (first, last), stream in zip(
                pairwise(cuts), random.spawn(len(cuts) - 1), strict=True
            )
        ]

    def redraw(
        self,
        part: Part,
        other: "Side",
        residual: Array,
        seen: Array | None,
        lean: float,
    ) -> Array:
        """Redraw a part's owners, and return what `Prior.redraw` needs of them, as one matrix.

        `residual` and `seen` hold the part's ratings. A rating that is not seen has no say.
        """
        owners, random, prior = part.owners, part.random, self.prior
        starts = self.starts[owners.start : owners.stop + 1] - part.rows.start
        partner, counts, values = self.partner[part.rows], self.counts[owners], self.values[owners]
        trust, seen_counts = other.precision.take(partner), counts
        if seen is not None:
            trust[~seen] = 1e-9  # not 0: the kernel divides by it
            seen_counts = np.add.reduceat(seen, starts[:-1], dtype=np.int64)
        weight = trust * np.repeat(self.precision[owners], counts)
        mean = prior.features[owners] @ prior.weights
        normals = random.standard_normal(mean.shape, np.float32)
        evidence = starts, partner, other.values, weight, residual
        draw_coefficients(*evidence, values, mean, prior.precision, normals, lean)
        if self.paths is not None:
            self.paths.redraw(owners, weight, residual, lean, random)
        squares = np.add.reduceat(trust * residual * residual, starts[:-1])
        gammas = random.standard_gamma(self.noise_shape + seen_counts / 2)
        self.precision[owners] = gammas / (self.noise_rate + squares / 2)
        errors = values[:, : mean.shape[1]] - mean
        return np.vstack([prior.features[owners].T @ errors, np.einsum("ij,ij->j", errors, errors)])
