import numpy as np
import pandas as pd
import pytest

import ratinglab
from ratinglab import RatinglabError
from ratinglab.data.ids import Ids
from ratinglab.errors import RatinglabWarning
from ratinglab.recommender.titles import Finder
from ratinglab.scoring.fold_in import Ridge


@pytest.fixture(scope="module")
def model(sample):
    return ratinglab.fit("mf", sample, trials=0, clip=False)


@pytest.mark.parametrize("n", [1, 10, 60])
def test_a_list_is_the_best_of_the_unrated_items(model, sample, n):
    rated = sample.to_frame().query("user == '15'")["item"]
    unrated = sorted(set(sample.items.text.to_pylist()) - set(rated))
    scores = model.predict(pd.DataFrame({"user": 15, "item": unrated}))["prediction"]
    top = model.recommend(15, n, min_ratings=1)
    assert top["item"].tolist() == [unrated[row] for row in scores.nlargest(n).index]
    np.testing.assert_allclose(top["prediction"], scores.nlargest(n), atol=1e-5)


def test_everyones_lists_are_each_users_list(model, monkeypatch):
    monkeypatch.setattr("ratinglab.recommender.fitted._LIST_ROWS", 5000)
    monkeypatch.setattr("ratinglab.recommender.top_n._CELLS", 30_000)
    everyone = model.recommend(n=5)
    assert len(everyone) == 671 * 5
    for user in ("1", "300", "671"):
        assert everyone.query("user == @user")["item"].tolist() == [*model.recommend(user, 5).item]


def test_rare_items_do_not_crowd_a_list_but_fill_a_long_one(sample):
    effects = ratinglab.fit("biases", sample)
    assert effects.recommend(1, min_ratings=1)["item_ratings"].max() < 5
    assert effects.recommend(1)["item_ratings"].min() >= 20
    assert len(effects.recommend(1, n=10**5)) == 9066 - 20
    assert effects.recommend(1, min_ratings=10**6).empty


def test_equal_scores_go_by_popularity(sample):
    assert ratinglab.fit("mean", sample).recommend(1)["item_ratings"].is_monotonic_decreasing


def test_a_newcomers_taste_shows_and_unmatched_titles_are_listed(model):
    fan = {"Toy Story": 5, "finding nemo": 5, "The Lion King (1994)": 5, "Pulp Fiction": 1}
    foe = {title: 6 - rating for title, rating in fan.items()}
    with pytest.warns(RatinglabWarning, match=r"No Such Film; Hamlet \(could be Hamlet"):
        liked = model.recommend(ratings=fan | {"No Such Film": 3, "Hamlet": 4}, n=10**4)
    lists = liked, model.recommend(ratings=foe, n=10**4)
    for_fan, for_foe = (top.set_index("title")["prediction"] for top in lists)
    difference = for_fan - for_foe
    assert difference["Aladdin (1992)"] > difference["Reservoir Dogs (1992)"] + 0.5


@pytest.mark.parametrize(
    ("ratings", "message"),
    [({"Toy Story": 90}, "not on the model's scale"), ({"Nothing": 3}, "no rating matches")],
)
def test_bad_own_ratings_are_refused(model, ratings, message):
    with pytest.raises(RatinglabError, match=message):
        model.recommend(ratings=ratings)


def test_similar_items_are_sensible(model, small):
    similar = model.similar_items("Star Wars: Episode IV - A New Hope", 3)
    assert similar["title"].str.contains("Empire Strikes Back").any()
    with pytest.raises(RatinglabError, match="no notion of similar"):
        ratinglab.fit("mean", small).similar_items(1)


def test_titles_are_found_as_people_type_them():
    titles = ["Matrix, The (1999)", "Seven (a.k.a. Se7en) (1995)", "Amélie (2001)", "Heat (1995)"]
    finder = Finder(Ids.encode(range(5))[0], [*titles, "Heat (1972)"])
    typed = ["the matrix", "Se7en", "AMELIE", "Heat (1972)", "Heat", "Seven (1995)", "!", 3]
    assert finder.find(typed).tolist() == [0, 1, 2, 4, -1, 1, -1, 3]


def test_a_title_in_quotes_is_never_an_id():
    finder = Finder(Ids.encode([21, 30])[0], ["Heat (1995)", "21 (2008)"])
    assert finder.find(["21", '"21"', "21 (2008)"]).tolist() == [0, 1, 1]


def test_zeros_that_pandas_dropped_are_found_again(small):
    padded = small.to_frame().assign(item=lambda rows: rows["item"].str.zfill(7))
    model = ratinglab.fit("biases", padded)
    exact, bare = (model.predict(pd.DataFrame({"user": [1], "item": [i]})) for i in ("0000012", 12))
    assert bare["known_item"][0]
    pd.testing.assert_frame_equal(exact, bare)


def test_an_unrated_item_is_scored_from_its_facts(small):
    model = ratinglab.fit("linear_genres", small.take(small.item != 0))
    twin = 1 + small.facts.genres[1:].tolist().index(small.facts.genres[0])
    pairs = pd.DataFrame({"user": 1, "item": [str(twin + 1), "1", "unlisted"]})
    scored = model.predict(pairs.assign(genres=[None, None, small.facts.genres[0]]))
    assert scored["known_item"].tolist() == [True, False, False]
    assert np.ptp(scored["prediction"]) < 1e-6


def test_missing_columns_and_ids_are_named(model):
    with pytest.raises(RatinglabError, match="column item is missing"):
        model.predict(pd.DataFrame({"user": [1]}))
    with pytest.raises(RatinglabError, match="row 2 has no user"):
        model.predict(pd.DataFrame({"user": [1, None], "item": 1}))


def test_folding_in_is_each_users_own_ridge_regression(small):
    random = np.random.default_rng(0)
    factors, residual = random.normal(size=(60, 3)), random.normal(size=len(small))
    ridge = Ridge(random.normal(size=4), np.diag([1.0, 2, 3, 4]))
    kept = small.user != 5
    solved = ridge.solve(small.take(kept), residual[kept], factors)
    for user in (0, 5, 119):
        rows = kept & (small.user == user)
        design = np.column_stack([np.ones(rows.sum()), factors[small.item[rows]]])
        right = design.T @ residual[rows] + ridge.penalty @ ridge.prior_mean
        expected = np.linalg.solve(design.T @ design + ridge.penalty, right)
        np.testing.assert_allclose(solved[user], expected)


def test_an_update_with_loaded_ratings_keeps_their_titles_and_unrated_pairs(model):
    unwanted = model.recommend(15, 1)["item"].item()
    rows = pd.DataFrame({"user": 15, "item": ["a", "b", unwanted], "rating": [5, 1, None]})
    items = pd.DataFrame({"item": ["a", "b"], "title": ["First", "Second"], "genres": "War"})
    updated = model.update(ratinglab.load_ratings(rows, items=items))
    assert updated.recommend(16, only=["a"])["title"].tolist() == ["First"]
    assert updated.recommend(15, only=[unwanted]).empty
