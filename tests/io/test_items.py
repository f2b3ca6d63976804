import shutil

import numpy as np
import pandas as pd
import pytest

import ratinglab
from ratinglab.data.splits import Splitter, fold, split
from ratinglab.errors import RatinglabError
from ratinglab.io import files
from ratinglab.io.sources import load_ratings

RATINGS = pd.DataFrame({"user": "a", "item": ["1", "2", "3", "4"], "rating": [1, 2, 3, 4]})
MOVIES = pd.DataFrame(
    {
        "movieId": ["1", "2", "3", "4"],
        "title": ["2001: A Space Odyssey (1968)", '"Cats", Les (1900) (1998)', "Amélie", "<b>$x$"],
        "genres": ["Sci-Fi|Drama", "Musical", "", "War"],
    }
)
FACTS = [
    [*row, year] for row, year in zip(MOVIES.to_numpy()[:, 1:], [1968, 1998, 0, 0], strict=True)
]


def facts(ratings):
    found = ratings.facts
    return [list(row) for row in zip(found.title, found.genres, found.year, strict=True)]


@pytest.fixture
def folder(tmp_path):
    RATINGS.to_csv(tmp_path / "ratings.csv", index=False)
    return tmp_path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "options", [{}, {"sep": ";", "index": False}, {"header": False, "index": False}]
)
def test_a_movies_file_beside_the_ratings(folder, caplog, encoding, options):
    MOVIES[::-1].to_csv(folder / "movies.csv", encoding=encoding, **options)
    assert facts(load_ratings(folder)) == facts(load_ratings(folder / "ratings.csv")) == FACTS
    assert not caplog.text


def test_the_first_column_is_the_id_under_any_name():
    assert facts(load_ratings(RATINGS, items=MOVIES.rename(columns={"movieId": "tconst"}))) == FACTS


def test_colons_need_no_quotes(folder):
    (folder / "films").write_text("\n".join(map("::".join, MOVIES.to_numpy())), "latin-1")
    assert facts(load_ratings(folder, items=folder / "films")) == FACTS


def test_genre_flags_in_a_zip(tmp_path):
    (layout := tmp_path / "ml-100k").mkdir()
    (layout / "u.data").write_text("1\t1\t4\t978300760\n1\t2\t3\t978300760\n")
    (layout / "u1.base").write_text("")
    flags = "|0|1" + "|0" * 16 + "|1"
    (layout / "u.item").write_text(f"1|A, The (1995)|01-Jan-1996||{flags}\n2|B|||{'|0' * 19}\n")
    packed = shutil.make_archive(layout, "zip", tmp_path, layout.name)
    assert facts(load_ratings(packed)) == [["A, The (1995)", "Action|Western", 1995], ["B", "", 0]]


def test_facts_in_the_ratings_own_rows(tmp_path):
    frame = RATINGS.assign(title=MOVIES["title"], genres=MOVIES["genres"])
    pd.concat([frame.assign(user="b", title=""), frame]).to_csv(tmp_path / "all.csv")
    assert facts(load_ratings(tmp_path / "all.csv")) == FACTS
    apart = RATINGS.assign(title=["Heat", None, "", "Up"], year=[1995, None, 2001, None])
    assert [row[0] for row in facts(load_ratings(apart))] == ["Heat (1995)", "", "", "Up"]


def test_a_reviews_title_is_not_the_items():
    again = RATINGS.assign(user="b", title="Awful", year=2021)
    assert (
        load_ratings(pd.concat([RATINGS.assign(title="Great", year=2020), again])).catalogue is None
    )


@pytest.mark.parametrize("column", ["item", "title"])
def test_titles_as_ids(column):
    frame = pd.DataFrame({"user": 1, column: ["Up (2009)", "Heat (1995)"], "rating": [1, 2]})
    assert facts(load_ratings(frame)) == [["Up (2009)", "", 2009], ["Heat (1995)", "", 1995]]


def test_leading_zeros_lost_in_either_file():
    padded = ["01", "02", "03", "04"]
    assert facts(load_ratings(RATINGS.assign(item=padded), items=MOVIES)) == FACTS
    assert facts(load_ratings(RATINGS, items=MOVIES.assign(movieId=padded))) == FACTS
    both = load_ratings(RATINGS.assign(item=["1", "2", "3", "01"]), items=MOVIES)
    assert facts(both) == [*FACTS[:3], ["", "", 0]]


@pytest.mark.parametrize(
    "content", ["", "id,title\n1,Other\n9,Films\n", "id,price\n1,3\n", "1,2,3\n2,3,4\n", "\0\1\2"]
)
def test_an_unrelated_file_beside_is_left_out_aloud(folder, caplog, content):
    (folder / "movies.csv").write_text(content)
    assert load_ratings(folder).catalogue is None
    assert "without titles" in caplog.text and "movies.csv" in caplog.text


def test_a_file_of_another_layout_is_used_aloud(folder, caplog):
    MOVIES.to_parquet(folder / "movies.parquet")
    assert facts(load_ratings(folder)) == FACTS
    assert "come from" in caplog.text and "movies.parquet" in caplog.text


def test_items_wins_and_must_fit(folder):
    MOVIES.assign(title="Wrong").to_csv(folder / "movies.csv")
    assert facts(load_ratings(folder, items=MOVIES)) == FACTS
    with pytest.raises(RatinglabError, match="lists none of the rated items, such as '1'"):
        load_ratings(folder, items=MOVIES.assign(movieId=list("wxyz")))
    with pytest.raises(RatinglabError, match="no such file"):
        load_ratings(folder, items=folder / "absent.csv")


def test_the_movies_of_movielens_10m(shared_data):
    catalogue = load_ratings(RATINGS, items=shared_data / "ml-10m-movies.dat").catalogue
    assert len(catalogue.ids) == 10_681 and catalogue.year.all()
    assert {'"Great Performances" Cats (1998)', "Misérables, Les (1995)"} <= set(catalogue.title)


def _log(category, rated_once):
    """Ratings in time order with a category column; the first 2,000 items may have one row each."""
    random = np.random.default_rng(0)
    item = np.arange(3000) if rated_once else np.r_[np.arange(2000), random.integers(0, 500, 1000)]
    frame = pd.DataFrame({"user": np.arange(3000) % 37, "item": item, "timestamp": np.arange(3000)})
    frame = frame.drop_duplicates(["user", "item"]).assign(timestamp=lambda f: f.timestamp + 10**9)
    frame["rating"] = random.integers(1, 6, len(frame))
    return frame.assign(category=category)


def test_held_out_ratings_do_not_leak_through_a_category(saved):
    frame = _log(lambda rows: rows["rating"].map("{} stars".format), rated_once=True)
    changed = frame.copy()
    changed.loc[changed.index[-500:], "rating"] = 1
    changed["category"] = changed["rating"].map("{} stars".format)
    predictions = []
    for rows in (frame, changed):
        result = ratinglab.evaluate(
            "linear_genres", saved(rows.to_csv()), split="time", ranking=False
        )
        predictions.append(result.model.predict(frame[["user", "item"]])["prediction"])
    pd.testing.assert_series_equal(*predictions)


def test_a_category_that_varies_only_after_the_first_block_is_no_fact(saved, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", 1 << 12)
    assert load_ratings(saved(_log(lambda rows: rows["rating"], False).to_csv())).catalogue is None


def test_true_facts_in_the_rows_reach_the_fit():
    ratings = load_ratings(_log(lambda rows: (rows["item"] % 3).map("kind {}".format), False))
    parts = split(ratings, Splitter("time"))
    for train in (
        parts.train,
        fold(ratings, 0, 2, 1).train,
        parts.absorbing(*parts.holdouts).train,
    ):
        kinds = [f"kind {int(item) % 3}" for item in train.items.text.to_pylist()]
        assert train.facts.genres.tolist() == kinds
