"""Data that can be read in two ways is refused, and the key that the refusal names settles it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ratinglab import RatinglabError, fit, load_ratings
from ratinglab.io.sources import read_holdout, read_update

CASES = Path(__file__).with_name("cases")
MATRIX = {"layout": "matrix"}


def table(rating):
    rows = np.arange(len(rating))
    return pd.DataFrame({"user": rows // 20 + 100, "item": rows % 20 + 100, "rating": rating})


def stars(count=400, levels=range(1, 6)):
    return np.resize(np.array(levels, float), count)


@pytest.mark.parametrize(
    ("file", "keys", "cause"),
    [
        ("matrix-99.csv", {}, "looks like a matrix.*layout=matrix"),
        ("matrix-zeros.txt", {}, "looks like a matrix"),
        ("pivot-filled.csv", {}, "looks like a matrix"),
        ("survey.csv", {}, "looks like a matrix"),
        ("matrix-99.csv", MATRIX, "line 1, column 4: the rating '99'.*unrated=99"),
        ("matrix-zeros.txt", MATRIX, "unrated=0"),
        ("pivot-filled.csv", MATRIX, "unrated=0"),
        ("survey.csv", {"layout": "transposed"}, "a row for each user: pass layout=matrix"),
        ("typo-55.csv", {}, "line 702: the rating '55'.*scale=1:5"),
        ("minus-one.csv", {}, "line 13: the rating '-1'.*unrated=-1"),
        ("date-zero.csv", {}, "line 302: the timestamp '0' is no date"),
    ],
)
def test_refusals(file, keys, cause):
    with pytest.raises(RatinglabError, match=cause):
        load_ratings(CASES / file, **keys)


@pytest.mark.parametrize(
    ("file", "keys", "shape", "scale", "dropped"),
    [
        ("matrix-99.csv", MATRIX | {"unrated": 99}, (8406, 600, 20), (-10, 10), 3594),
        ("matrix-zeros.txt", MATRIX | {"unrated": 0}, (2415, 200, 30), (1, 5), 3585),
        ("pivot-filled.csv", MATRIX | {"unrated": 0}, (900, 50, 30), (1, 5), 600),
        ("survey.csv", MATRIX, (1374, 80, 50), (1, 5), 0),
        ("minus-one.csv", {"unrated": -1}, (4890, 300, 80), (4, 10), 1110),
        ("minus-one.csv", {"unrated": "none"}, (6000, 300, 80), (-1, 10), 0),
        ("typo-55.csv", {"scale": "1:5"}, (1373, 80, 50), (1, 5), 1),
    ],
)
def test_what_the_keys_settle(file, keys, shape, scale, dropped):
    ratings = load_ratings(CASES / file, **keys)
    assert (len(ratings), len(ratings.users), len(ratings.items)) == shape
    assert (ratings.scale, sum(ratings.dropped.values())) == (scale, dropped)


LONG = table(np.random.default_rng(0).integers(1, 6, 400)).sample(frac=0.6, random_state=0)
WIDE = LONG.pivot(index="user", columns="item", values="rating")
NAMED = WIDE.rename(index="u{}".format, columns="film {}".format).rename_axis(None)


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        (WIDE, MATRIX),
        (WIDE.rename_axis(None), MATRIX),
        (WIDE.to_csv(), MATRIX),
        (WIDE.rename_axis(None).to_csv(sep=";", decimal=","), MATRIX),
        (WIDE.rename_axis("who").to_csv(na_rep="NA"), MATRIX),
        (WIDE.rename(columns=str).to_parquet(), MATRIX),
        (WIDE.rename(columns=str).rename_axis(None).to_parquet(), MATRIX),
        (LONG.pivot(index="user", columns="item").to_csv(), MATRIX),
        (NAMED.rename_axis("user").to_csv().replace(",", ", "), MATRIX),
        (LONG.pivot(index="user", columns="item"), MATRIX),
        (WIDE.to_json(), MATRIX),
        (WIDE.T.to_csv(), {"layout": "transposed"}),
        ("A title\n" + NAMED.to_csv(na_rep="?"), MATRIX | {"unrated": "?"}),
        (NAMED.to_csv(index_label=False, na_rep="NA", sep="\t"), MATRIX),
        (
            NAMED.reset_index(names="Name").set_axis(["2020-01-01"] * 20).to_csv(),
            MATRIX | {"columns": "user=Name,rating=3"},
        ),
    ],
    ids=range(15),
)
def test_a_matrix_gives_the_rows_it_was_made_from(saved, content, keys):
    ratings = load_ratings(content if isinstance(content, pd.DataFrame) else saved(content), **keys)
    found = ratings.to_frame().replace({"u|film ": ""}, regex=True).astype(int)
    assert sorted(found.to_numpy().tolist()) == sorted(LONG.to_numpy().tolist())
    assert ratings.unrated is None  # or no item would be left to recommend


def test_a_matrix_with_totals(saved):
    with pytest.raises(RatinglabError, match="line 22: the row 'Total' sums up"):
        load_ratings(saved(NAMED.to_csv() + "Total" + ",50" * 20), **MATRIX)
    with pytest.raises(RatinglabError, match="the column 'Average' sums up"):
        load_ratings(NAMED.assign(Average=3.2), **MATRIX)


@pytest.mark.parametrize("options", [{}, {"header": False}, {"header": False, "index": False}])
def test_a_narrow_matrix_is_one_too(saved, options):
    narrow = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (30, 4))).rename_axis("user")
    with pytest.raises(RatinglabError, match="looks like a matrix"):
        load_ratings(saved(narrow.to_csv(**options)))


def test_an_array_of_flags_keeps_its_numbering():
    clicks = load_ratings(np.eye(3, dtype=bool), **MATRIX, feedback="clicks")
    assert clicks.to_frame().to_numpy().tolist() == [[n, n, 1] for n in "012"]


def test_many_number_columns_are_no_matrix_if_the_ids_are_named(saved):
    wide = LONG.assign(**{f"x{n}": n for n in range(9)})
    assert len(load_ratings(wide)) == 240
    bare = saved(wide.to_csv(index=False, header=False))
    assert len(load_ratings(bare, layout="rows", columns="timestamp=none")) == 240


@pytest.mark.parametrize(
    ("rating", "cause"),
    [
        ([*stars(), 55], "row 401: the rating '55.0'.*scale=1:5"),
        ([*stars(), 7], "scale=1:5"),
        ([*stars(40), 44, 55, 33], "row 41: .*scale=1:5"),
        ([*stars(), -4], "scale=1:5"),
        ([*stars(levels=np.arange(1, 11) / 2), 45], "scale=0.5:5"),
        ([*np.linspace(-10, 10, 999), 550], "scale=-10:10"),
        ([*stars(levels=range(1, 11)), *[-1] * 100], "unrated=-1"),
        ([*stars(levels=range(1, 101)), *[-1] * 100], "unrated=-1"),
        ([*stars(), *[99] * 4000], "unrated=99"),
        ([*stars(), *[-1] * 50, *[99] * 50], "unrated=-1,99"),
        ([*[0] * 620, *np.repeat(range(1, 11), [2, 2, 5, 8, 44, 32, 66, 90, 59, 68])], "unrated=0"),
    ],
)
def test_strays_and_marks(rating, cause):
    with pytest.raises(RatinglabError, match=cause):
        load_ratings(table(rating))
    assert len(load_ratings(table(rating), unrated="none")) == len(rating)


HONEST = {
    "play counts": lambda r, n: np.ceil(r.lognormal(3, 2, n)),
    "zipf": lambda r, n: r.zipf(2, n),
    "counts from zero": lambda r, n: r.geometric(0.5, n) - 1,
    "poisson": lambda r, n: r.poisson(0.4, n),
    "pareto": lambda r, n: r.pareto(1, n),
    "normal": lambda r, n: r.normal(size=n),
    "jester": lambda r, n: r.uniform(-10, 10, n).round(2),
    "percent": lambda r, n: r.integers(0, 101, n),
    "thumbs": lambda r, n: r.choice([-1, 1], n),
    "thumbs or neither": lambda r, n: r.choice([-1, 0, 1], n, p=[0.1, 0.7, 0.2]),
    "mostly no": lambda r, n: r.choice([0, 1], n, p=[0.9, 0.1]),
    "shop": lambda r, n: r.choice([1, 3, 4, 5], n, p=[0.02, 0.08, 0.2, 0.7]),
    "rare zeros": lambda r, n: r.choice([0, 6, 7, 8, 9, 10], n, p=[0.02, 0.1, 0.3, 0.3, 0.18, 0.1]),
    "steps of 25": lambda r, n: r.choice([0, 25, 50, 75, 100], n),
}


@pytest.mark.parametrize("kind", HONEST)
def test_continuous_and_long_tailed_data_pass(kind):
    for seed, count in enumerate([100, 200, 500, 2000, 20_000]):
        rating = HONEST[kind](np.random.default_rng(seed), count)
        assert len(load_ratings(table(rating))) == count


def test_ratings_that_mostly_repeat_a_pair():
    frame = pd.concat([table(stars())] * 3)
    with pytest.raises(RatinglabError, match=r"800 of 1,200 rows repeat.*feedback=clicks"):
        load_ratings(frame)
    assert load_ratings(frame, feedback="ratings").dropped == {"repeated": 800}
    assert load_ratings(frame, feedback="clicks").scale == (3, 15)


def test_marked_and_empty_rows_are_kept_apart(saved):
    text = "user,item,rating,date\na,x,1,2020-01-01\na,y,-1,\nb,x,2,2020-01-01\nc,z,,\nb,w,-,\n"
    ratings = load_ratings(saved(text), unrated="-1,-")
    assert (len(ratings.users), len(ratings.items)) == (2, 1)
    unrated = ratings.unrated.to_frame()[["user", "item"]]
    assert unrated.to_numpy().tolist() == [["a", "y"], ["c", "z"], ["b", "w"]]


def test_a_pair_outside_the_scale_is_unrated():
    ratings = load_ratings(table([*stars(), 55, 0]), scale="1:5")
    assert ratings.dropped == {"off_scale": 2}
    unrated = ratings.unrated.to_frame()[["user", "item"]]
    assert unrated.to_numpy().tolist() == [["120", "100"], ["120", "101"]]
    assert load_ratings(WIDE.fillna(0), **MATRIX, scale="1:5").unrated is None
    with pytest.raises(RatinglabError, match="has no ratings: every one is left out"):
        load_ratings(table(stars()), scale="6:9")


def test_a_pair_outside_the_scale_stays_out_of_the_users_list():
    rows = table([*stars(), 4, 55])
    listed = fit("popular", rows, scale="1:5").recommend(["120"], n=20)["item"]
    assert sorted(listed) == [str(item) for item in range(102, 120)]


def test_a_holdout_is_checked_too():
    data = load_ratings(table(stars()))
    with pytest.raises(RatinglabError, match="unrated=99"):
        read_holdout(table([*stars(), *[99] * 9]), data)
    assert len(read_holdout(table([*stars(), 99]), data, unrated=99)) == 400


def test_an_update_may_be_one_row_but_not_off_the_scale():
    model = {"clicks": False, "model_scale": (1, 5)}
    assert read_update(table([4]), **model).rating.tolist() == [4]
    with pytest.raises(RatinglabError, match=r"row 2: the rating '6' is not on the model's scale"):
        read_update(table([4, 6]), **model)
    assert read_update(table([4, 6]), **model, scale="1:5").dropped == {"off_scale": 1}
    with pytest.raises(RatinglabError, match="column rating is missing"):
        read_update(table([4])[["user", "item"]], **model)


@pytest.mark.parametrize("scale", ["5", "5:1", "1-5", "a:b"])
def test_a_scale_has_two_rising_ends(scale):
    with pytest.raises(RatinglabError, match="should be LOW:HIGH"):
        load_ratings(LONG, scale=scale)
