"""What we rely on in Surprise, and it does not promise."""

import numpy as np
import pytest
import surprise

from ratinglab.models import surprise_data
from ratinglab.models.surprise_data import Trainset
from ratinglab.scoring.neighbours import SIMILARITIES
from tests.studies import shuffled


def test_the_trainset_is_the_one_that_surprise_builds(small):
    train = shuffled(small)
    frame = train.to_frame().assign(user=train.user, item=train.item)[["user", "item", "rating"]]
    data = surprise.Dataset.load_from_df(frame, surprise.Reader(rating_scale=train.scale))
    expected, found = data.build_full_trainset(), Trainset(train, train.rating)
    assert found.mean == expected.global_mean
    assert {name: getattr(found, name) for name in vars(expected)} == vars(expected)


@pytest.mark.parametrize("algorithm", [surprise.SVD, surprise.SVDpp, surprise.NMF])
def test_a_factorization_passes_over_the_ratings_once_per_epoch(small, algorithm):
    epochs = []
    data = Trainset(small, small.rating, after_epoch=lambda: epochs.append(None))
    algorithm(n_factors=2, n_epochs=3).fit(data)
    assert len(epochs) == 3


@pytest.mark.parametrize("similarity", SIMILARITIES)
def test_the_compiled_similarities_run_python_code_for_each_id(small, similarity, monkeypatch):
    data, visited = Trainset(small, small.rating), []

    def spy(self, inner_id):
        if self is data.ir:
            visited.append(inner_id)
        return dict.__getitem__(self, inner_id)

    algorithm = surprise.KNNBasic(sim_options={"name": similarity}, verbose=False).fit(data)
    monkeypatch.setattr(surprise_data._Interruptible, "__getitem__", spy)
    algorithm.compute_similarities()  # the baselines, which read the ratings too, are kept
    assert np.array_equal(visited, np.arange(len(small.items)))
