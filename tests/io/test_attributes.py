import numpy as np
import pandas as pd
import pytest

from ratinglab import RatinglabError, load_ratings

N = np.arange(30)
RATINGS = pd.DataFrame({"user": N % 6, "item": N, "rating": N % 5 + 1})
ITEMS = pd.DataFrame(
    {
        "item": N,
        "title": [f"Coat {n}" for n in N],
        "colour": np.resize(["red", "none", None], 30),
        "tags": np.resize(["wool, warm", "wool|long", "['warm', 'long']"], 30),
        "price": np.resize([9.5, np.nan, 20], 30),
        "brand_id": np.resize([7, 8, np.nan], 30),
        "url": [f"shop/{n}" for n in N],
        "ean": 4006381333931 + N * 977,
        "blurb": np.resize(["A coat that is warm in the winter and cool in the summer", ""], 30),
        "average_rating": N / 6,
    }
)


@pytest.mark.parametrize("options", [None, {}, {"sep": ";", "decimal": ","}])
def test_further_columns_become_attributes(saved, options):
    items = ITEMS if options is None else saved(ITEMS.to_csv(**options))
    ratings = load_ratings(RATINGS, items=items)
    columns = {
        name: values[:3].tolist() for name, values in ratings.facts.attributes.columns.items()
    }
    assert columns == {
        "colour": ["red", "none", ""],
        "tags": ["wool|warm", "wool|long", "warm|long"],
        "price": pytest.approx([9.5, np.nan, 20], nan_ok=True),
        "brand_id": ["7", "8", ""],
    }
    assert ratings.notes == (
        "item attributes: colour, tags, price (numbers), brand_id",
        "item columns left out as ids or free text: url, ean",
        "item columns left out as free text: blurb",
        "item columns left out as derived from ratings: average_rating",
    )


@pytest.mark.parametrize("prices", [["$1,250.50", "$3"], ["1.250,50 €", "3 €"], ["1250,5", "3"]])
def test_prices_are_numbers(prices):
    ratings = load_ratings(RATINGS[:2], items=pd.DataFrame({"item": [0, 1], "price": prices}))
    assert ratings.facts.attributes.columns["price"].tolist() == [1250.5, 3]


def test_users_with_no_rows_and_with_lost_zeros():
    users = pd.DataFrame({"id": [9, *range(6)], "age": [90, *range(20, 26)]})
    ratings = load_ratings(RATINGS.assign(user=RATINGS["user"].map("{:03}".format)), users=users)
    assert ratings.user_attributes.of(ratings.users).columns["age"].tolist() == [*range(20, 26)]
    assert len(ratings.user_attributes.ids) == 7
    with pytest.raises(RatinglabError, match="lists none of the rated users"):
        load_ratings(RATINGS, users=users[:1])


def test_attributes_enter_the_digest_only_where_there_are_some():
    plain = load_ratings(RATINGS, items=ITEMS[["item", "title", "url"]])
    assert plain.facts_digest == plain.facts.digest() == "569e925dc9f06311"
    users = pd.DataFrame({"user": range(6), "age": range(6)})
    others = [
        load_ratings(RATINGS, items=ITEMS),
        load_ratings(RATINGS, items=ITEMS.assign(price=1)),
        load_ratings(RATINGS, items=ITEMS, users=users),
        load_ratings(RATINGS, items=ITEMS, users=users.assign(age=1)),
    ]
    assert len({ratings.facts_digest for ratings in [plain, *others]}) == 5


def test_newer_facts_win_where_they_are_known():
    old = load_ratings(RATINGS, items=ITEMS).catalogue
    newer = pd.DataFrame({"item": [0, 1, 99], "title": ["New", "", "Z"], "colour": [None, 5, 6]})
    both = old.updated(load_ratings(RATINGS, items=newer).catalogue)
    assert both.title[[0, 1, 30]].tolist() == ["New", "Coat 1", "Z"]
    assert both.attributes.columns["colour"][[0, 1, 30]].tolist() == ["red", "5", "6"]
    np.testing.assert_array_equal(both.attributes.columns["price"][[0, 30]], [9.5, np.nan])


@pytest.mark.parametrize(
    ("archive", "first"),
    [
        ("ml-100k.zip", {"age": 24, "gender": "M", "occupation": "technician"}),
        ("ml-1m.zip", {"gender": "F", "age": 1, "occupation_code": "10"}),
    ],
)
def test_movielens_describes_its_users_and_no_more_of_its_movies(shared_data, archive, first):
    ratings = load_ratings(RATINGS, users=shared_data / archive, items=shared_data / archive)
    assert {name: values[0] for name, values in ratings.user_attributes.columns.items()} == first
    assert ratings.catalogue.attributes is None


def test_coat(shared_data):
    coat = shared_data / "coat.zip"
    ratings = load_ratings(coat / "coat" / "train.csv", users=coat, items=coat)
    assert ratings.user_attributes.columns["age"][:2].tolist() == ["20-30", "30-40"]
    assert [*ratings.facts.attributes.columns] == ["gender", "jackettype", "color", "onfrontpage"]
