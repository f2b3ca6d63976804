from dataclasses import replace

import numpy as np
import pytest

from ratinglab.evaluation.exploration import explore
from ratinglab.models import model_class
from ratinglab.report import eda_plots, model_plots
from ratinglab.report.style import styled
from tests.studies import fit
from tests.synthetic import make_ratings

AWKWARD = r"$\x$ <script>"  # not valid as maths


def awkward():
    """Two items, one month, one decade, a continuous scale, and text that must stay text."""
    ratings = make_ratings(40, 2, density=0.9)
    text = np.full(2, AWKWARD, object)
    return replace(
        ratings,
        rating=np.random.default_rng(0).normal(size=len(ratings)).astype(np.float32),
        timestamp=np.zeros(len(ratings), np.int64),
        catalogue=replace(ratings.facts, title=text, genres=text, year=np.full(2, 1999, np.int16)),
    )


def labels(plots, tables):
    """All text in the figures, which are drawn."""
    found = set()
    with styled():
        for name, table in tables:
            figure = plots[name](table)
            figure.draw_without_rendering()
            assert all(a.has_data() for a in figure.axes)
            found |= {text.get_text() for text in figure.findobj(lambda a: hasattr(a, "get_text"))}
    return found


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("ratings", "label"), [(make_ratings(), "Horror"), (awkward(), AWKWARD)])
class TestEveryTableIsDrawn:
    def test_of_the_models(self, ratings, label):
        names = ["random", "time_bias", "linear_genres", "linear_era", "truncated_svd"]
        logs = [fit(model_class(name)(), ratings)[1] for name in names]
        tables = [table for log in logs for table in log.tables.items()]
        assert {name for name, _ in tables} == set(model_plots.PLOTS)
        assert label in labels(model_plots.PLOTS, tables)

    def test_of_the_exploration(self, ratings, label):
        tables = explore(ratings).tables
        assert set(tables) == set(eda_plots.PLOTS)
        assert label in labels(eda_plots.PLOTS, tables.items())
