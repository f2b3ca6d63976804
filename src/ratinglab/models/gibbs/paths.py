"""The sampled time effects of one side."""

from typing import Literal

import numpy as np

from ratinglab.arrays import Array
from ratinglab.kernels.gibbs import draw_paths
from ratinglab.predictors.drift import Drift, correlation


class Paths:
    """A path per owner and time scale. How far it strays is sampled for each owner."""

    def __init__(self, starts: Array, times: Array, scales: tuple[float, ...], size: float) -> None:
        """`times` rise within each owner's ratings, which begin at `starts`."""
        fresh = np.diff(times, prepend=times[0]) != 0
        fresh[starts[:-1]] = True
        self._knot_starts = np.append(np.flatnonzero(fresh), len(times))
        self._starts = np.searchsorted(self._knot_starts, starts)
        self._times, self.scales = times[fresh], scales
        gaps = np.diff(self._times, prepend=self._times[0]).astype(np.float32)
        self._decay = np.array([correlation(gaps, scale) for scale in scales])
        self._decay[:, self._starts[:-1]] = 0
        self._path, self.total = np.zeros_like(self._decay), np.zeros_like(self._decay)
        self.amplitude = np.full((len(scales), len(starts) - 1), size, np.float32)
        self._prior = np.array([[size, 2 / size**2]] * len(scales), np.float32)

    def redraw(
        self,
        owners: slice,
        weight: Array,
        residual: Array,
        lean: float,
        random: np.random.Generator,
    ) -> None:
        """Redraw these owners' paths. `weight` and `residual` hold their ratings alone."""
        starts = self._starts[owners.start : owners.stop + 1]
        knots = slice(starts[0], starts[-1])
        rows = self._knot_starts[knots.start : knots.stop + 1] - self._knot_starts[knots.start]
        for scale, prior in enumerate(self._prior):
            draw_paths(
                starts - knots.start,
                rows,
                self._decay[scale, knots],
                weight,
                residual,
                self._path[scale, knots],
                self.amplitude[scale, owners],
                prior,
                random.standard_normal(len(rows) + len(starts), np.float32),
                self.total[scale, knots],
                lean,
            )

    def redraw_prior(self, random: np.random.Generator) -> None:
        """Redraw the mean and the precision of the amplitudes."""
        for sizes, prior in zip(self.amplitude, self._prior, strict=True):
            prior[0] = random.normal(sizes.mean(), (len(sizes) * prior[1]) ** -0.5)
            squares = np.square(sizes - prior[0]).sum()
            prior[1] = random.gamma(1 + len(sizes) / 2) / (1e-3 + squares / 2)

    def term(self, owner: Literal["user", "item"], factor: float) -> Drift:
        """`total` times `factor`, as a term."""
        step = max(float(np.abs(self.total).max()), 1e-9) / 127
        origin = int(self._times.min())
        times = self._times - origin
        return Drift(
            owner,
            self.scales,
            np.diff(self._starts).astype(np.int32),
            origin,
            times.astype(np.uint32) if times.max() < 2**32 else times,
            np.rint(self.total / step).astype(np.int8),
            step * factor,
        )
