"""The regression of one side's rows on its attributes, which may have thousands of features."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array, csr_array

from ratinglab.arrays import Array
from ratinglab.data.attributes import Attributes
from ratinglab.data.features import FeatureEncoder
from ratinglab.kernels.gibbs import draw_sparse_weights
from ratinglab.scoring.side_information import AttributeWeights

# Amplitudes have a Student-t prior with 2 degrees of freedom, whose tails allow for a column that
# says it all. Its scale lies between two that were tried on inner cuts: at 0.03, ten columns of
# noise cost 0.0014 RMSE on MovieLens 100K, and at 0.01 half of the gain on Coat was lost.
_AMPLITUDE_SCALE = 0.02
_BURN_IN, _DRAWS = 20, 60  # of `fit_attribute_weights`


@dataclass(frozen=True, eq=False)
class AttributeFeatures:
    """One side's attributes, as a row of features per owner."""

    encoder: FeatureEncoder
    matrix: csr_array

    @classmethod
    def of(cls, attributes: Attributes | None) -> "AttributeFeatures | None":
        """None where there is nothing to learn from."""
        if attributes is None:
            return None
        encoder = FeatureEncoder.fit(attributes)
        return cls(encoder, encoder.transform(attributes)) if encoder.blocks else None


class AttributeRegression:
    """Row ~ Normal(features @ weights, 1 / precision), with weights = amplitude x standard normals.

    Each block of features has an amplitude per column. Unlike a precision, an amplitude that is
    sampled as a coefficient reaches 0, or leaves it, in a few sweeps.
    """

    def __init__(self, features: AttributeFeatures, width: int) -> None:
        """The first of the `width` columns is the effect; the others share their prior."""
        self._blocks: list[csc_array] = [
            features.matrix[:, block].tocsc() for block in features.encoder.slices
        ]
        self._standard = [np.zeros((block.shape[1], width), np.float32) for block in self._blocks]
        self._amplitudes = np.full((len(self._blocks), width), _AMPLITUDE_SCALE, np.float32)

    @property
    def weights(self) -> Array:
        """A row per feature."""
        pairs = zip(self._standard, self._amplitudes, strict=True)
        return np.vstack([standard * amplitude for standard, amplitude in pairs])

    def redraw(self, errors: Array, precision: Array, random: np.random.Generator) -> None:
        """Redraw the weights, and keep `errors` equal to what they leave of the rows."""
        for block, standard, amplitude in zip(
            self._blocks, self._standard, self._amplitudes, strict=True
        ):
            normals = np.asarray(random.standard_normal(standard.shape, np.float32))
            draw_sparse_weights(
                indptr=block.indptr,
                owners=block.indices,
                features=block.data,
                errors=errors,
                standard=standard,
                amplitude=amplitude,
                precision=precision,
                normals=normals,
            )
            fitted = block @ standard
            squares = np.einsum("ij,ij->j", fitted, fitted)
            products = np.einsum("ij,ij->j", fitted, errors) + squares * amplitude
            variance = 1 / (squares * precision + _prior_precision(amplitude, random))
            drawn = random.normal(products * precision * variance, np.sqrt(variance))
            errors -= fitted * (drawn - amplitude).astype(np.float32)
            amplitude[:] = drawn


def _prior_precision(amplitudes: Array, random: np.random.Generator) -> Array:
    """Draw the precision of the effect's amplitude, and the one that the others share."""
    counts = np.array([1, len(amplitudes) - 1])
    squares = np.array([amplitudes[0] ** 2, np.square(amplitudes[1:]).sum()])
    return np.repeat(random.gamma(1 + counts / 2) / (_AMPLITUDE_SCALE**2 + squares / 2), counts)


def fit_attribute_weights(
    features: AttributeFeatures, rows: Array, counts: Array, random: np.random.Generator
) -> AttributeWeights:
    """Regress fitted rows on attributes alone, which is all that an id without ratings has.

    The chain's own weights would not do: they leave out what its other features explain.
    """
    shares = np.sqrt(counts) / np.sqrt(counts).sum()  # as in `Average`, where zeros are typical
    errors = rows - shares @ rows
    deviations = errors.std(axis=0).clip(1e-30)
    errors = (errors / deviations).astype(np.float32, order="C")
    regression = AttributeRegression(features, rows.shape[1])
    total = np.zeros_like(regression.weights)
    for sweep in range(_BURN_IN + _DRAWS):
        squares = np.einsum("ij,ij->j", errors, errors)
        precision = random.gamma(1 + len(errors) / 2, 1 / (_AMPLITUDE_SCALE**2 + squares / 2))
        regression.redraw(errors, precision.astype(np.float32), random)
        if sweep >= _BURN_IN:
            total += regression.weights
    weights = (total / _DRAWS * deviations).astype(np.float32)
    return AttributeWeights(features.encoder, weights, -(shares @ features.matrix) @ weights)
