"""A logged model through `mlflow.pyfunc`, and behind a real `mlflow models serve`."""

import os
import shutil
import sys
from subprocess import DEVNULL

import mlflow
import pandas as pd
import pytest
import requests
from mlflow.models import infer_signature

import ratinglab
from ratinglab import RatinglabError
from ratinglab.recommender.served import example
from ratinglab.tracking.models import log_model
from ratinglab.tracking.runs import start_run
from ratinglab.tracking.store import open_store
from tests.processes import background, command, free_port, listens, wait_until

LONG_ID = 2**53 + 1
LOOKALIKES = {"1": "007", "2": "1.10", "3": "1.1", "4": str(LONG_ID), "5": "NA"}  # 7 is a user too


@pytest.fixture(scope="module")
def log(empty_store, tmp_path_factory):
    """Logs a model, and returns its folder."""
    home = tmp_path_factory.mktemp("logged")
    shutil.copy(empty_store, home)

    def log(model):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(home)
            with start_run(open_store()) as run:
                return home / "mlruns/0/models" / log_model(run, model, {}) / "artifacts"

    return log


@pytest.fixture(scope="module")
def model(small):
    rows = small.to_frame()
    rows["user"] = rows["user"].astype(str).replace(LOOKALIKES)
    items = pd.DataFrame({"item": range(1, 61), "genres": ["Drama", "Horror"] * 30})
    return ratinglab.fit("mf", ratinglab.load_ratings(rows, items=items), trials=0)


@pytest.fixture(scope="module")
def folder(log, model):
    return log(model)


@pytest.fixture(scope="module")
def post(folder):
    port = free_port()
    words = "mlflow", "models", "serve", "-m", folder, "--port", port, "--env-manager", "local"

    def post(csv=None, **body):
        """The answer's table, or the text of a 400."""
        sent = {"data": csv, "headers": {"Content-Type": "text/csv"}} if csv else {"json": body}
        answer = requests.post(f"http://127.0.0.1:{port}/invocations", timeout=60, **sent)
        if answer.status_code == 400:
            return answer.json()["message"].rpartition("Error: ")[2]
        return pd.DataFrame(answer.json()["predictions"])

    with background(*words, cwd=folder.parent, stdout=DEVNULL, stderr=DEVNULL):
        wait_until(lambda: listens(port))
        yield post


def same(answer, expected):
    assert not isinstance(answer, str), answer
    pd.testing.assert_frame_equal(answer, expected, check_dtype=False)


@pytest.mark.parametrize("users", [["007", "7", "1.10", "1.1"], [7, 8, LONG_ID], ["007"], [7]])
def test_every_form_of_body_gets_its_own_users_answers(post, model, users):
    rows = pd.DataFrame({"user": users, "item": "9"})
    expected = model.predict(rows)
    assert expected["known_user"].all() and expected["prediction"].is_unique
    records = rows.to_dict("records")
    same(post(rows.to_csv(index=False)), expected)
    same(post(dataframe_split=rows.to_dict("split")), expected)
    same(post(inputs=rows.to_dict("list")), expected)
    for form in ("dataframe_records", "instances", "inputs"):
        same(post(**{form: records}), expected)
    same(post(inputs=records[0]), expected[:1])


def test_ids_that_a_body_loses_are_refused(post):
    assert "ids such as NA or null count as missing" in post("user,item\nNA,9\n7,9\n")
    assert post(dataframe_records=[{"user": "NA", "item": 9}])["known_user"].all()
    rows = [{"user": 7, "item": LONG_ID, "rating": 1}, {"user": 8}]
    assert "lose digits" in post(dataframe_records=rows, params={"top_n": 1})


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"only": [1, "2", 3, 4, 5, 6, 7, 8], "exclude": [2]},
        {"where": "genres=Drama", "min_ratings": 5},
        {"where": {"genres": ["Drama"]}, "explain": True},
    ],
)
def test_lists_are_those_of_recommend(post, model, keys):
    answer = post(dataframe_records=[{"user": "007"}, {"user": 7}], params={"top_n": 3, **keys})
    same(answer, model.recommend(["007", 7], 3, **keys))


def test_ratings_are_folded_in_for_known_users_and_strangers(post, model):
    first = {user: model.recommend(user, 1)["item"][0] for user in ("7", "stranger")}
    rated = [{"user": user, "item": item, "rating": 1.0} for user, item in first.items()]
    answer = post(dataframe_records=[*rated, {"user": "8"}], params={"top_n": 60})
    same(answer, model.recommend([*first, "8"], 60, ratings=pd.DataFrame(rated)))
    assert answer["known_user"].all()
    assert not set(first.items()) & set(zip(answer["user"], answer["item"], strict=True))


@pytest.mark.parametrize(
    ("row", "params", "message"),
    [
        ({"item": 9, "timestmap": 1}, {}, "unknown column 'timestmap': did you mean timestamp?"),
        ({"item": 9, "rating": 1}, {}, "the column rating is for lists"),
        ({"item": 9, "year": "old"}, {}, "is not a year"),
        ({"item": 9}, {"exclude": [1]}, "the parameter exclude is for lists"),
        ({"item": [9, 8]}, {}, "one value"),
        ({}, {}, "a list needs top_n"),
        ({}, {"topn": 3}, "unknown parameter 'topn': did you mean top_n?"),
        ({}, {"top_n": -1}, "parameter top_n: input should be greater than or equal to 0"),
        ({}, {"top_n": 10**9}, "an answer holds at most 1,000,000"),
        ({"year": 1999}, {"top_n": 3}, "the column year is for predictions"),
        ({"rating": 1}, {"top_n": 3}, "a row has a rating and no item"),
    ],
)
def test_what_cannot_be_used_is_refused_with_the_cause(post, row, params, message):
    assert message in post(dataframe_records=[{"user": 7, **row}], params=params)


def test_a_prediction_is_explained(post):
    answer = post(dataframe_records=[{"user": 7, "item": 9}], params={"explain": True})
    assert answer.filter(like="term_").sum(axis=1)[0] == pytest.approx(answer["prediction"][0])


def test_a_request_cannot_name_a_file(post, tmp_path):
    (file := tmp_path / "ids.csv").write_text("item\n1\n2\n")
    for only, message in [(str(file), "valid list"), ([str(file)], "none of these item ids")]:
        assert message in post(dataframe_records=[{"user": 7}], params={"top_n": 3, "only": only})


def test_pyfunc_takes_numbers_and_declares_its_inputs(folder, model):
    loaded, rows = mlflow.pyfunc.load_model(folder), pd.DataFrame({"user": [7, 8], "item": 9})
    same(loaded.predict(rows), model.predict(rows))
    assert loaded.metadata.get_input_schema().input_names()[:3] == ["user", "item", "timestamp"]
    # What `spark_udf` sends: every declared column, and every parameter's default.
    defaults = {each.name: each.default for each in loaded.metadata.get_params_schema().params}
    padded = rows.reindex(columns=loaded.metadata.get_input_schema().input_names())
    same(loaded.predict(padded, defaults), model.predict(rows))
    with pytest.raises(RatinglabError, match="unknown column 'weight'"):
        loaded.predict(rows.assign(weight=1))


def test_a_model_of_the_first_release_still_takes_other_columns(folder, model):
    loaded = mlflow.pyfunc.load_model(folder)
    loaded.metadata.metadata = {"inputs": ["user", "item"], "optional_inputs": ["timestamp"]}
    rows = pd.DataFrame({"user": [7], "item": 9, "title": "Up"})
    same(loaded.predict(rows.assign(rating=1)), model.predict(rows))
    same(loaded.predict(rows, {"top_n": 3}), model.recommend(7, 3))


def test_a_ranking_model_takes_clicks_and_answers_scores(log, small):
    model = ratinglab.fit("als", small.to_frame()[["user", "item"]], trials=0)
    loaded = mlflow.pyfunc.load_model(log(model))
    assert loaded.metadata.get_output_schema().input_names()[0] == "score"
    clicks = pd.DataFrame({"user": ["me", "me", "7"], "item": [1, 2, 3]})
    same(loaded.predict(clicks, {"top_n": 4}), model.recommend(["me", 7], 4, ratings=clicks))


def test_other_models_keep_mlflows_own_checks(folder):
    class Echo:
        def predict(self, rows):
            return rows

    mlflow.pyfunc.load_model(folder)
    rows = pd.DataFrame({"x": [1.0]})
    other = mlflow.pyfunc.PyFuncModel(mlflow.models.Model(signature=infer_signature(rows)), Echo())
    same(other.predict(rows.assign(extra=1)), rows)


def test_the_example_has_the_timestamp_only_where_it_counts(small, model):
    timed = ratinglab.fit("time_bias", small, trials=0)
    assert example(timed)["timestamp"].tolist() == [small.timestamp.max()] * 3
    assert list(example(model)) == ["user", "item"]


ALONE = """
import shutil, sys
from pathlib import Path

sys.path = [entry for entry in sys.path if not Path(entry, "ratinglab/__init__.py").exists()]
Path("ratinglab").mkdir()  # such as a checkout: Python takes it for a package
for name in "duckdb filelock lightgbm optuna pooch psutil statsmodels surprise tqdm".split():
    sys.modules[name] = None  # none of them is in requirements.txt
import mlflow
from numba.core import event

model = mlflow.pyfunc.load_model(sys.argv[1])
shutil.rmtree(sys.argv[1])
with event.install_recorder("numba:compile") as compiled:
    print(model.predict({"user": 7, "item": 9})["prediction"][0])
    model.predict({"user": [7, 8]}, {"top_n": 5, "exclude": [1], "explain": True})
    model.predict({"user": "me", "item": 9, "rating": 2}, {"top_n": 5})
print(len(compiled.buffer), "ratinglab-" in sys.modules["ratinglab"].__file__)
"""


def test_a_neighbour_model_is_ready_without_ratinglab_a_home_or_its_folder(log, small, tmp_path):
    model = ratinglab.fit("knn_item", small, trials=0)
    download = shutil.copytree(log(model), tmp_path / "download")
    homeless = os.environ | {"HOME": os.devnull, "XDG_CACHE_HOME": os.devnull}
    done = command(sys.executable, "-c", ALONE, download, env=homeless, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    prediction, compiled, own_code = done.stdout.split()
    expected = model.predict(pd.DataFrame({"user": [7], "item": [9]}))["prediction"][0]
    assert (float(prediction), compiled, own_code) == (pytest.approx(expected), "0", "True")
