from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from ratinglab import RatinglabError
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import NO_TIME
from ratinglab.errors import RatinglabWarning
from ratinglab.recommender.newcomer import own_ratings
from ratinglab.recommender.titles import Finder

CASES = Path(__file__).parents[1] / "io" / "cases"
TITLES = {
    1: "Toy Story (1995)",
    2: "Jumanji (1995)",
    3: "Heat (1995)",
    4: "Aladdin (1992)",
    5: "Parasite (1982)",
    6: "12 Angry Men (1957)",
    7: "12 Angry Men (1997)",
    8: "Matrix, The (1999)",
    9: "Pulp Fiction (1994)",
    10: "Fight Club (1999)",
    11: "300 (2007)",
    300: "Undated",
}
FINDER = Finder(Ids.encode(list(TITLES))[0], list(TITLES.values()))

pytestmark = pytest.mark.filterwarnings("error::ratinglab.errors.RatinglabWarning")


def read(given, clicks=False, **keys):
    return own_ratings(given, FINDER, clicks=clicks, model_scale=(0.5, 5), **keys)


def rated(ratings):
    frame = ratings.to_frame()
    return dict(zip(frame["item"].astype(int), frame["rating"], strict=True))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Toy Story (1995),5", {1: 5}),
        ("Toy Story;3,5\n", {1: 3.5}),
        ('"Matrix, The",4\n300,2\n', {8: 4, 300: 2}),
        ("Matrix, The\t4\n", {8: 4}),
        ("7 3\n7 4\n", {7: 4}),
        ("Heat,4,2020-01-31\n", {3: 4}),
        ("me,2,4,978300760\n", {2: 4}),
        ("title,rating\n300,5\nHeat,2\n", {11: 5, 3: 2}),
        ("Stars,Title\n2,Heat\n,Casino\n", {3: 2}),
        ("user,movieId,title,rating\nme,3,Heat,2\nme,,Jumanji,3\n", {3: 2, 2: 3}),
        ("title,year,rating\nUndated,2001,4\nHeat,,3\n", {300: 4, 3: 3}),
        ("item,title,rating\n1,Toy Story,1\n3,Heat,2\n7,12 Angry Men,3\n9,Jumanji,4\n8,Матрица,5\n",
         {1: 1, 3: 2, 7: 3, 2: 4, 8: 5}),
    ],
)  # fmt: skip
def test_one_persons_file(tmp_path, content, expected):
    (tmp_path / "me.csv").write_text(content, "utf-8")
    assert rated(read(tmp_path / "me.csv")) == expected


@pytest.mark.parametrize(
    ("file", "warning", "expected"),
    [
        ("me-years.csv", r"Aladdin of 2019 \(there is Aladdin \(1992\)\); Parasite", {6: 5, 8: 5}),
        ("me-same-title.csv", "Aladdin of 2019", {4: 5}),
        ("me-foreign-ids.csv", "another site's", {8: 5, 9: 5, 10: 5}),
        ("me-zeros.csv", "3 ratings of 0", {8: 5, 1: 4}),
    ],
)
def test_exports_of_other_sites(file, warning, expected):
    for given in (CASES / file, pd.read_csv(CASES / file), pl.read_csv(CASES / file)):
        with pytest.warns(RatinglabWarning, match=warning):
            assert rated(read(given)) == expected


def test_another_scale_is_mapped_to_the_models():
    with pytest.raises(RatinglabError, match=r"The Matrix: the rating 9 is not on.*scale=1:10"):
        read(CASES / "me-ten-points.csv")
    assert rated(read(CASES / "me-ten-points.csv", scale="1:10")) == {8: 4.5, 1: 2}
    assert rated(read({1: 0, 2: 100}, scale="0:100")) == {1: 0.5, 2: 5}


def test_items_without_a_rating_are_kept_apart():
    own = read({"Heat": 4, "Jumanji": None})
    assert (rated(own), list(rated(own.unrated))) == ({3: 4}, [2])
    assert own.users.text.to_pylist() == ["new"] and own.items is FINDER.items


def test_several_users_with_times():
    rows = {"user": [7, "b", 7], "item": [3, 3, "Heat"], "rating": [1, 2, 3], "date": [9, None, 5]}
    for given in (rows, pd.DataFrame(rows), pd.DataFrame(rows).to_dict("records")):
        found = read(given, now=99).to_frame().to_numpy().tolist()
        assert found == [["7", "3", 1, 9], ["b", "3", 2, NO_TIME]]  # b has no time at all


@pytest.mark.parametrize(
    "content",
    ["Heat\nToy Story\nHeat\n", "item\n3\n1\n3", "me,3\nme,1\nme,3\n", "item,plays\n3,2\n1,\n"],
)
def test_clicks_need_no_ratings(tmp_path, content):
    (tmp_path / "me.csv").write_text(content)
    for given in (tmp_path / "me.csv", ["Heat", 1, 3], {3: 2, "Toy Story": 1}):
        assert rated(read(given, clicks=True)) == {3: 2, 1: 1}
    with pytest.raises(RatinglabError, match="fitted on ratings"):
        read(["Heat"])
