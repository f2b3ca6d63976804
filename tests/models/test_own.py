"""Users' own models, and Surprise's algorithms."""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import surprise

import ratinglab
from ratinglab import Model, Predictor, RatinglabError
from ratinglab.commands.entry_points import call
from ratinglab.data.splits import Splitter, split
from tests.processes import command, runs_of

MODULE = '''
from dataclasses import dataclass
from pathlib import Path
import numpy as np
from ratinglab import Model, Predictor, key

Path("imported").touch()

@dataclass
class Means(Predictor):
    means: np.ndarray

    def predict(self, pairs):
        return self.means[pairs.item]

class ItemMeans(Model):
    """prediction = the item's damped mean"""

    damping: float = key(5.0, "Pulls an item to the mean")

    def fit(self, train, log):
        sums = np.bincount(train.item, train.rating - train.mean)
        return Means(train.mean + np.append(sums / (train.item_counts + self.damping), 0))
'''
LOAD = """
import pathlib, pandas, ratinglab
try:
    ratinglab.load("saved")
except ratinglab.RatinglabError as error:
    print(error, pathlib.Path("imported").exists())
import my_models
print(ratinglab.load("saved").predict(pandas.DataFrame({"user": [1], "item": [1]})).prediction[0])
"""


def fit_with(predictor, ratings):
    class Given(Model):
        def fit(self, train, log):
            return predictor

    return ratinglab.fit(Given, ratings)


@pytest.mark.parametrize("make", [surprise.SlopeOne, lambda: surprise.SVD(5, random_state=3)])
def test_a_surprise_algorithm_scores_what_surprise_predicts(small, make):
    algorithm = make()
    result = ratinglab.evaluate(algorithm, small, ranking=False)
    assert not hasattr(algorithm, "trainset")
    train = split(small, Splitter()).train
    rows = train.to_frame()[["user", "item", "rating"]]
    data = surprise.Dataset.load_from_df(rows, surprise.Reader(rating_scale=train.scale))
    algorithm.fit(data.build_full_trainset())
    table = result.predictions["test"]
    expected = [algorithm.predict(*pair).est for pair in table[["user", "item"]].to_numpy()]
    np.testing.assert_allclose(table["prediction"], expected, atol=1e-6)


def test_a_spec_names_own_classes_and_loading_imports_nothing(store, small_file):
    Path("my_models.py").write_text(MODULE)
    Path("spec.yaml").write_text(
        "models: ['my_models:ItemMeans', {model: 'surprise:SVD', n_epochs: [1, 9]}]"
    )
    path = list(sys.path)
    said = call("experiment", {"spec": "spec.yaml", "data": small_file})
    assert sys.path == path
    mine, short, long = runs_of(store, "model")
    assert long.data.metrics["test_rmse"] < short.data.metrics["test_rmse"]
    assert "SVD n_epochs=9" in said
    assert "import my_models" in mine.data.tags["mlflow.note.content"]

    model = ratinglab.load(mine.info.run_id)
    model.save("saved")
    Path("imported").unlink()
    refusal, prediction = command(sys.executable, "-c", LOAD).stdout.splitlines()
    assert refusal.endswith("import that class, and then load the model, in Python False")
    assert float(prediction) == model.predict(pd.DataFrame({"user": [1], "item": [1]})).iloc[0, 0]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("nowhere:Thing", "cannot import nowhere:Thing: No module"),
        ("json:Thing", "has no attribute"),
        ("json:JSONDecoder", "is no subclass of ratinglab.Model"),
        ("models.py/x:Y", "should be module:Class"),
        (object(), "object is no subclass"),
        (Model, "has no fit method"),
    ],
    ids=range(6),
)
def test_what_is_no_model_is_refused(small, model, message):
    with pytest.raises(RatinglabError, match=message):
        ratinglab.evaluate(model, small)


@dataclass
class Halved(Predictor):
    values: np.ndarray
    picks: object

    def __post_init__(self):
        self.values = self.values / 2

    def predict(self, pairs):
        return np.full(len(pairs), self.values[self.picks].sum() + self.later)


def test_an_own_predictor_loads_as_it_was(small, tmp_path):
    predictor = Halved(np.array([2.0, 100, 4]), [0, 2])
    predictor.later = 0.5
    fit_with(predictor, small).save(tmp_path / "model")
    pairs = small.to_frame().head(2)
    assert ratinglab.load(tmp_path / "model").predict(pairs)["prediction"].tolist() == [3.5, 3.5]


@pytest.mark.parametrize(
    "part", [{1: 2}, {1}, np.ma.array([1]), np.array([(1,), None], object), len], ids=range(5)
)
def test_what_would_not_load_as_it_was_is_not_saved(small, tmp_path, part):
    with pytest.raises(RatinglabError, match=r"predictor\.picks is a \w+, which cannot be stored"):
        fit_with(Halved(np.ones(2), part), small).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
