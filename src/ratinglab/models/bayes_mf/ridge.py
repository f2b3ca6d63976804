"""The regression that weighs a term's features on the calibration set."""

import numpy as np

from ratinglab.arrays import Array

_SHRINKAGE = 30  # held-out ratings of prior belief that a coefficient is 0; set by hand


def ridge(design: Array, errors: Array, deviation: float) -> Array:
    """The coefficients. The features and the errors are on the scale of `deviation`."""
    design = design.astype(np.float64)
    gram = design.T @ design
    # A feature that few ratings show is shrunk most: this is the size of a row that shows it.
    row_size = (design**4).sum(axis=0) / gram.diagonal().clip(1e-300)
    penalty = _SHRINKAGE * row_size + deviation**2
    return np.linalg.solve(gram + np.diag(penalty), design.T @ errors)
