import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratinglab.scoring.stars import Stars


@pytest.mark.parametrize("low", [0.5, 1])
def test_star_scales_stay_untouched(low):
    ratings = np.array([low, 3.3, 5], np.float32)
    assert np.array_equal(Stars.of(low, 5).from_ratings(ratings), ratings)


@given(st.floats(-100, 0), st.floats(0.1, 1000))
def test_other_scales_go_onto_one_to_five_and_back(low, width):
    stars, ratings = Stars.of(low, low + width), np.linspace(low, low + width, 11)
    mapped = stars.from_ratings(ratings)
    assert (mapped[0], mapped[-1]) == (1, 5)
    assert stars.to_ratings(mapped.astype(float)) == pytest.approx(ratings, abs=1e-4 * width)
