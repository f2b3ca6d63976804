from pathlib import Path

import pandas as pd
import pytest

import ratinglab
from ratinglab import RatinglabError
from ratinglab.commands.entry_points import call
from ratinglab.errors import RatinglabWarning
from tests.processes import artifacts_of, runs_of

TITLES = {"1": "=SUM(A1)", "2": 'Say "hi", <b>', "3": "@home", "4": "Amélie (2001)"}


@pytest.fixture(scope="module")
def model(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    items = pd.DataFrame({"item": list(TITLES), "title": list(TITLES.values())})
    ratinglab.fit("mf", small.to_frame().pipe(ratinglab.load_ratings, items=items), trials=0).save(
        folder
    )
    return str(folder)


@pytest.mark.parametrize("output", ["out.csv", "new/out.parquet"])
def test_predict_keeps_the_order_and_the_repeats(store, model, output):
    Path("pairs.csv").write_text("userId;movieId\n5;2\nNA;3\n1;007\n5;2\n")
    said = call("predict", {"model": model, "pairs": "pairs.csv", "output": output})
    assert said.startswith("4 rows in")
    text = {"dtype": {"item": str}, "keep_default_na": False}
    rows = pd.read_csv(output, **text) if output == "out.csv" else pd.read_parquet(output)
    assert rows[["user", "item"]].values.tolist() == [
        ["5", "2"],
        ["NA", "3"],
        ["1", "007"],
        ["5", "2"],
    ]
    expected = ratinglab.load(model).predict(rows[["user", "item"]])
    pd.testing.assert_frame_equal(rows[expected.columns], expected)
    assert artifacts_of(store, runs_of(store, "predict")[0].info.run_id, "") == {Path(output).name}


def test_a_failure_leaves_the_old_output_and_the_input_alone(store, model):
    Path("pairs.csv").write_text("user,item\n1,2\n,3\n")
    Path("out.csv").write_text("precious")
    for output, message in [("out.csv", "user"), ("pairs.csv", "overwrite"), ("x.xlsx", "ends in")]:
        with pytest.raises(RatinglabError, match=message):
            call("predict", {"model": model, "pairs": "pairs.csv", "output": output})
    assert Path("out.csv").read_text() == "precious"
    assert not list(Path().glob(".*.part"))


def test_a_tilde_is_the_home_folder_on_both_sides(store, model, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("pairs.csv").write_text("user,item\n1,2\n")
    call("predict", {"model": model, "pairs": "~/pairs.csv", "output": "~/out.csv"})
    assert Path("out.csv").exists()
    with pytest.raises(RatinglabError, match="overwrite"):
        call("predict", {"model": model, "pairs": "~/pairs.csv", "output": "pairs.csv"})


def test_recommend_serves_a_user_a_newcomer_and_everyone(store, model):
    shown = call("recommend", {"model": model, "user": "7", "n": "3"})
    best = ratinglab.load(model).recommend(7, 3)
    assert [line.split()[1] for line in shown.splitlines()[1:]] == best["item"].tolist()

    Path("me.csv").write_text("title,rating\namelie,5\n9,1\nCasablanca,4\n")
    with pytest.warns(RatinglabWarning, match="Casablanca"):
        call("recommend", {"model": model, "ratings": "me.csv", "n": "99", "output": "me.parquet"})
    assert set(pd.read_parquet("me.parquet")["item"]) == {str(n) for n in range(1, 61)} - {"4", "9"}

    call("recommend", {"model": model, "n": "60"})
    everyone = pd.read_csv("recommendations.csv")
    assert everyone["user"].nunique() == 120
    assert set(everyone["title"].dropna()) == {"'=SUM(A1)", TITLES["2"], "'@home", TITLES["4"]}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nothing", "is no run id"),
        ("0" * 32, "not found"),
        ("models:/no@champion", "not found"),
        (".", "holds no"),
    ],
)
def test_a_wrong_model_is_named(store, name, message):
    with pytest.raises(RatinglabError, match=message):
        ratinglab.load(name)


def test_eda_logs_figures_and_plots(store, small_file):
    assert "sparsity" in call("eda", {"data": small_file})
    (run,) = runs_of(store, "eda")
    assert run.data.metrics["users"] == 120
    assert artifacts_of(store, run.info.run_id, "plots") >= {"singular_values.png", "activity.png"}


def test_recommend_takes_several_users_filters_and_reasons(store, model):
    Path("stock.txt").write_text("\n".join(map(str, range(1, 31))))
    keys = {"model": model, "user": "7, 8", "only": "stock.txt", "exclude": "2,3", "n": "4"}
    shown = call("recommend", keys | {"explain": "true", "output": "out.parquet"})
    expected = ratinglab.load(model).recommend([7, 8], 4, only=[1, *range(4, 31)], explain=True)
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected)
    assert shown.split()[:2] == ["user", "rank"]
    with pytest.raises(RatinglabError, match="no such file"):
        call("recommend", keys | {"exclude": "banned.csv"})
    with pytest.raises(RatinglabError, match="overwrite"):
        Path("stock.txt").rename("stock.csv")
        call("recommend", keys | {"only": "stock.csv", "output": "stock.csv"})


def test_similar_lists_what_python_does(store, model):
    shown = call("similar", {"model": model, "item": "amelie", "n": "3"})
    expected = ratinglab.load(model).similar_items(4, 3)["item"].tolist()
    assert [line.split()[0] for line in shown.splitlines()[1:]] == expected


def test_update_logs_a_new_model_that_names_its_parent(store, small):
    ratinglab.compare([ratinglab.track("biases", small)], register="shop")
    Path("today.csv").write_text("user,item,rating\nann,1,5\nann,new,5\n")
    Path("items.csv").write_text("item,title,genres\nnew,New (2020),Western\n")
    keys = {"model": "models:/shop@champion", "data": "today.csv", "items": "items.csv"}
    said = call("update", keys)
    assert said.startswith("biases: 2 more rows, 1 more users, 1 more items")
    uri = said.rpartition("model: ")[2]
    assert store.get_logged_model(uri[8:]).tags["ratinglab.parent_model"] == "models:/shop/1"
    top = ratinglab.load(uri).recommend([1, "ann"], where="genres=Western")
    assert top[["user", "title"]].values.tolist() == [["1", "New (2020)"]]
    assert len(ratinglab.compare().table) == 1
