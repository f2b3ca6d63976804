"""The sampled time effects of one side."""

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.kernels.gibbs import draw_paths
from ratinglab.scoring.posterior.drift import (
    Drift,
    ItemPeriods,
    correlation,
    group_into_knots,
    quantise,
    since_origin,
)

# Set by hand:
_MANY_KNOTS = 1_000_000  # from here on, the scales take turns
_AMPLITUDE_RATE = 1e-3  # of the vague Gamma prior of the amplitudes' precision
_PERIOD = 60 * 86_400  # of the items' table: a fifth of their paths' time scale
_SPARE_CELLS = 2_000_000  # of that table, beyond one per knot; past this, periods get longer


class Paths:
    """A path per owner and time scale, with variance 1, times an amplitude that is sampled too.

    A knot is an owner's ratings at one time.
    """

    def __init__(self, times: SparseRows, scales: tuple[float, ...], amplitude: float) -> None:
        """`times` has a row per owner: the times of its ratings, rising."""
        knots, self._rating_indptr = group_into_knots(times)
        self._knots = knots
        self.scales = scales
        gaps = np.diff(knots.indices, prepend=knots.indices[0]).astype(np.float32)
        self._decay = np.array([correlation(gaps, scale) for scale in scales])
        self._decay[:, knots.indptr[:-1]] = 0
        self._path, self._total = np.zeros_like(self._decay), np.zeros_like(self._decay)
        self._sweeps, self._draws = 0, np.zeros(len(scales), np.float32)
        self.amplitude = np.full((len(scales), len(knots)), amplitude, np.float32)
        # For each scale, the amplitudes' mean and precision.
        self._prior = np.array([[amplitude, 2 / amplitude**2]] * len(scales), np.float32)

    def redraw(
        self,
        owners: slice,
        weight: Array,
        residual: Array,
        overrelaxation: float,
        random: np.random.Generator,
    ) -> None:
        """Redraw these owners' paths. `weight` and `residual` hold their ratings alone."""
        knot_indptr = self._knots.indptr[owners.start : owners.stop + 1]
        knots = slice(knot_indptr[0], knot_indptr[-1])
        rating_indptr = self._rating_indptr[knots.start : knots.stop + 1]
        knot_indptr, rating_indptr = knot_indptr - knot_indptr[0], rating_indptr - rating_indptr[0]
        for scale in self._due:
            draw_paths(
                knot_indptr=knot_indptr,
                rating_indptr=rating_indptr,
                decay=self._decay[scale, knots],
                weight=weight,
                residual=residual,
                path=self._path[scale, knots],
                amplitudes=self.amplitude[scale, owners],
                prior=self._prior[scale],
                normals=random.standard_normal(len(rating_indptr) + len(knot_indptr), np.float32),
                total=self._total[scale, knots],
                overrelaxation=overrelaxation,
            )

    def redraw_prior(self, random: np.random.Generator) -> None:
        """End a sweep: redraw the mean and the precision of the amplitudes."""
        for scale in self._due:
            amplitudes, prior = self.amplitude[scale], self._prior[scale]
            self._draws[scale] += 1
            prior[0] = random.normal(amplitudes.mean(), (len(amplitudes) * prior[1]) ** -0.5)
            squares = np.square(amplitudes - prior[0]).sum()
            prior[1] = random.gamma(1 + len(amplitudes) / 2) / (_AMPLITUDE_RATE + squares / 2)
        self._sweeps += 1

    @property
    def _due(self) -> range:
        """Many paths cost as much as the factors and settle sooner, so the scales take turns."""
        turns = 1 if len(self._knots.indices) < _MANY_KNOTS else 2
        return range(self._sweeps % turns, len(self.scales), turns)

    def restart_average(self) -> None:
        """Leave the draws so far out of `average`."""
        self._total[:] = self._draws[:] = 0

    def average(self, unit: float) -> Drift:
        """The mean of the paths' draws, times `unit`."""
        knots, mean = self._knots, self._total / self._draws.clip(1)[:, None]
        values, step = quantise(mean)
        origin, times = since_origin(knots)
        means = np.add.reduceat(mean.sum(axis=0), knots.indptr[:-1]) / knots.counts * unit
        return Drift(
            scales=self.scales,
            origin=origin,
            knots=times,
            values=values,
            unit=step * unit,
            means=means.astype(np.float32),
            amplitudes=tuple((np.sqrt(np.square(self.amplitude).mean(axis=1)) * unit).tolist()),
        )


def as_periods(drift: Drift) -> ItemPeriods:
    """The items' paths as a table, which is quicker to read and loses little of slow paths."""
    margin = int(2 * max(drift.scales))  # in which a path fades to a seventh
    items, times = len(drift.knots), drift.knots.indices
    span = int(times.max()) + 2 * margin
    step = max(_PERIOD, span * items // (_SPARE_CELLS + len(times)))
    middles = drift.origin - margin + np.arange(min(step, span) // 2, span, step)
    item = np.repeat(np.arange(items), len(middles))
    values = drift.effect(item, item, np.tile(middles, items)).reshape(items, -1)
    return ItemPeriods(drift.origin - margin, step, *quantise(values))
