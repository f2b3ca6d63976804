"""The sampled time effects of one side."""

import numpy as np

from ratinglab.arrays import Array
from ratinglab.kernels.gibbs import draw_paths
from ratinglab.scoring.posterior.drift import Drift, ItemPeriods, correlation

_MANY_KNOTS = 1_000_000
_PERIOD = 60 * 86_400
_CELLS = 2_000_000  # of a table of periods, beyond one per knot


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
        self._path, self._total = np.zeros_like(self._decay), np.zeros_like(self._decay)
        self._sweeps, self._draws = 0, np.zeros(len(scales), np.float32)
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
        for scale in self._due:
            draw_paths(
                starts - knots.start,
                rows,
                self._decay[scale, knots],
                weight,
                residual,
                self._path[scale, knots],
                self.amplitude[scale, owners],
                self._prior[scale],
                random.standard_normal(len(rows) + len(starts), np.float32),
                self._total[scale, knots],
                lean,
            )

    def redraw_prior(self, random: np.random.Generator) -> None:
        """End a sweep: redraw the mean and the precision of the amplitudes."""
        for scale in self._due:
            sizes, prior = self.amplitude[scale], self._prior[scale]
            self._draws[scale] += 1
            prior[0] = random.normal(sizes.mean(), (len(sizes) * prior[1]) ** -0.5)
            squares = np.square(sizes - prior[0]).sum()
            prior[1] = random.gamma(1 + len(sizes) / 2) / (1e-3 + squares / 2)

        self._sweeps += 1

    @property
    def _due(self) -> range:
        """Many paths cost as much as the factors and settle sooner, so the scales take turns."""
        turns = 1 if len(self._times) < _MANY_KNOTS else 2
        return range(self._sweeps % turns, len(self.scales), turns)

    def forget(self) -> None:
        """Start the average of the paths afresh."""
        self._total[:] = self._draws[:] = 0

    def drift(self, unit: float) -> Drift:
        """The average of the paths, times `unit`."""
        mean = self._total / self._draws.clip(1)[:, None]
        values, step = _bytes(mean)
        origin = int(self._times.min())
        times, counts = self._times - origin, np.diff(self._starts)
        usual = np.add.reduceat(mean.sum(axis=0), self._starts[:-1]) / counts * unit
        return Drift(
            self.scales,
            counts.astype(np.int32),
            origin,
            times.astype(np.uint32) if times.max() < 2**32 else times,
            values,
            step * unit,
            usual.astype(np.float32),
        )


def as_periods(drift: Drift) -> ItemPeriods:
    """The items' paths as a table, which is quicker to read and loses little of slow paths."""
    margin = int(2 * max(drift.scales))
    items, span = len(drift.counts), int(drift.times.max()) + 2 * margin
    step = max(_PERIOD, span * items // (_CELLS + len(drift.times)))
    middles = drift.origin - margin + np.arange(min(step, span) // 2, span, step)
    item = np.repeat(np.arange(items), len(middles))
    values = drift.effect(item, item, np.tile(middles, items)).reshape(items, -1)
    table, unit = _bytes(values)
    return ItemPeriods(drift.origin - margin, step, table, unit)


def _bytes(values: Array) -> tuple[Array, float]:
    """The values as int8, and their unit."""
    unit = max(float(np.abs(values).max()), 1e-30) / 127
    return np.rint(values / unit).astype(np.int8), unit
