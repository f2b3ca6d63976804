import numpy as np
from scipy import stats

from ratinglab.scoring.posterior.ordinal import Ordinal

LINK = Ordinal(np.array([1.0, 2.0, 4.0, 5.0]), np.array([-1.0, 0.0, 0.4]))
MEAN, DEVIATION = np.linspace(-3, 3, 40), np.tile([0.5, 1.3], 20)


def test_expected_rating_equals_scipy():
    edges = np.array([-np.inf, *LINK.cutpoints, np.inf])
    chances = np.diff(stats.norm.cdf(edges, MEAN[:, None], DEVIATION[:, None]))
    np.testing.assert_allclose(
        LINK.expected_rating(MEAN, DEVIATION), chances @ LINK.levels, atol=2e-3
    )


def test_score_is_near_the_truncated_mean():
    rating = np.resize([1.0, 2.0, 4.0, 5.0, 4.2], 40)
    low, high = ((edge - MEAN) / DEVIATION for edge in LINK.band(rating))
    expected = stats.truncnorm.mean(low, high, MEAN, DEVIATION)
    np.testing.assert_allclose(LINK.expected_score(rating, MEAN, DEVIATION), expected, atol=0.05)


def test_a_rating_between_levels_takes_the_nearest():
    low, high = LINK.band(np.array([0.0, 2.9, 3.1, 9.0]))
    np.testing.assert_allclose([low, high], [[-np.inf, -1, 0, 0.4], [-1, 0, 0.4, np.inf]])
