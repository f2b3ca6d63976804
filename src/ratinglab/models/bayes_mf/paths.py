"""The sampled time effects of one side."""

import numpy as np

from ratinglab.arrays import Array, chunks
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.kernels.paths import draw_paths
from ratinglab.models.bayes_mf.shards import Shard
from ratinglab.scoring.posterior.drift import Drift, ItemPeriods, correlation, quantise
from ratinglab.scoring.posterior.timelines import group_into_knots, since_origin

# The sampler keeps the time since a rating's forerunner in a byte: 0 for none, 1 for a second, and
# so on in steps of a tenth. The last value is for ever, and marks an owner's first rating.
_GAP_STEP, _FOR_EVER = 1.1, 255
# Set by hand:
_AMPLITUDE_RATE = 1e-3  # of the vague Gamma prior of the amplitudes' precision
_PERIOD = 60 * 86_400  # of the items' table: a fifth of their paths' time scale
_SPARE_CELLS = 2_000_000  # of that table, beyond one per knot; past this, periods get longer


class Paths:
    """A path per owner and time scale, with variance 1, times an amplitude that is sampled too.

    A knot is an owner's ratings at one time.
    """

    def __init__(self, times: SparseRows, scales: tuple[float, ...], amplitude: float) -> None:
        """`times` has a row per owner: the times of its ratings, rising."""
        self.scales = scales
        self._origin, self._knots = since_origin(group_into_knots(times)[0])
        self._gaps = _gaps(times)
        seconds = _GAP_STEP ** np.arange(-1.0, _FOR_EVER)
        self._decays = np.array([correlation(seconds, scale) for scale in scales])
        self._decays[:, _FOR_EVER] = 0
        self._paths = np.zeros((len(scales), len(self._knots.indices)), np.float32)
        self._totals, self._draws = np.zeros_like(self._paths), 0
        self.amplitudes = np.full((len(times), len(scales)), amplitude, np.float32)
        # For each scale, the amplitudes' mean and precision.
        self._priors = np.array([[amplitude, 2 / amplitude**2]] * len(scales), np.float32)

    def redraw(self, shard: Shard, weight: Array, residual: Array, overrelaxation: float) -> None:
        """Redraw a shard's paths. `weight` and `residual` hold its ratings alone."""
        amplitudes = self.amplitudes[shard.owners]
        knot_indptr = self._knots.indptr[shard.owners.start : shard.owners.stop + 1]
        knots = knot_indptr[-1] - knot_indptr[0]
        draw_paths(
            indptr=shard.indptr,
            gaps=self._gaps[shard.rows],
            decays=self._decays,
            weight=weight,
            residual=residual,
            knot_indptr=knot_indptr,
            paths=self._paths,
            totals=self._totals,
            amplitudes=amplitudes,
            priors=self._priors,
            normals=shard.normals(len(self.scales) * (knots + len(amplitudes))),
            overrelaxation=overrelaxation,
        )

    def redraw_prior(self, random: np.random.Generator) -> None:
        """End a sweep: redraw the mean and the precision of the amplitudes."""
        self._draws += 1
        for amplitudes, prior in zip(self.amplitudes.T, self._priors, strict=True):
            prior[0] = random.normal(amplitudes.mean(), (len(amplitudes) * prior[1]) ** -0.5)
            squares = np.square(amplitudes - prior[0]).sum()
            prior[1] = random.gamma(1 + len(amplitudes) / 2) / (_AMPLITUDE_RATE + squares / 2)

    def restart_average(self) -> None:
        """Leave the draws so far out of `average`."""
        self._totals[:] = self._draws = 0

    def average(self, unit: float) -> Drift:
        """The mean of the paths' draws, times `unit`."""
        knots, per_draw = self._knots, unit / self._draws
        values, step = quantise(self._totals)
        means = np.add.reduceat(self._totals.sum(axis=0), knots.indptr[:-1]) / knots.counts
        return Drift(
            scales=self.scales,
            origin=self._origin,
            knots=knots,
            values=values,
            unit=step * per_draw,
            means=(means * per_draw).astype(np.float32),
            amplitudes=tuple((np.sqrt(np.square(self.amplitudes).mean(axis=0)) * unit).tolist()),
        )


def _gaps(times: SparseRows) -> Array:
    gaps = np.zeros(len(times.indices), np.uint8)
    for rows in chunks(len(gaps) - 1):
        seconds = times.indices[1:][rows] - times.indices[rows]
        steps = np.log(seconds.clip(1), dtype=np.float32) / np.log(_GAP_STEP)
        gaps[1:][rows] = np.where(seconds > 0, (1 + np.rint(steps)).clip(1, _FOR_EVER), 0)
    gaps[times.indptr[:-1]] = _FOR_EVER
    return gaps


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
