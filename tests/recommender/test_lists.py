"""Filters, rows that join a history, and updates."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ratinglab
from ratinglab import Model, Predictor, RatinglabError, Terms
from ratinglab.data.attributes import Attributes
from ratinglab.errors import RatinglabWarning
from ratinglab.recommender.served import answer
from tests.synthetic import Stubborn


@pytest.fixture(scope="module")
def model(small):
    columns = {
        "price": np.arange(60, dtype=np.float32),
        "tags": np.array(["red|wool", "Blue", ""] * 20, object),
    }
    catalogue = replace(small.facts, attributes=Attributes(small.items, columns))
    return ratinglab.fit("mf", replace(small, catalogue=catalogue), trials=0)


def listed(model, **keys):
    return sorted(map(int, model.recommend("nobody", 60, **keys)["item"]))


def test_where_takes_tags_numbers_ranges_and_several_conditions(model, small):
    assert listed(model, where="tags=WOOL,price=:9") == [1, 4, 7, 10]
    assert listed(model, where={"tags": ["red", "blue"], "price": "56:"}) == [58, 59]
    assert listed(model, where="price=3|7:8") == [4, 8, 9]
    nineties = (small.facts.year // 10 == 199) & (small.facts.genres == "Horror")
    assert listed(model, where="year=1990:1999, genres=Horror") == [*np.flatnonzero(nineties) + 1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"where": "genre=Horror"}, "did you mean genres"),
        ({"where": "genres=Horor"}, "did you mean horror"),
        ({"where": "Horror"}, "write COLUMN=VALUE"),
        ({"where": "price=cheap"}, "is no number"),
        ({"only": ["x", "y"]}, "none of these item ids"),
    ],
)
def test_a_filter_that_cannot_be_meant_is_refused(model, keys, message):
    with pytest.raises(RatinglabError, match=message):
        model.recommend(1, **keys)


def test_unknown_ids_in_a_filter_are_named_and_an_empty_one_is_kept(model, tmp_path):
    with pytest.warns(RatinglabWarning, match="such as typo"):
        assert listed(model, only=[3, "typo"]) == [3]
    assert listed(model, only=[]) == []
    assert len(listed(model, exclude=[])) == 60
    (tmp_path / "stock.csv").write_text("item\n5\n9\n")
    assert listed(model, only=tmp_path / "stock.csv") == [5, 9]


def test_only_ranks_an_item_that_has_facts_and_no_ratings(small):
    model = ratinglab.fit("linear_genres", small.take(small.item != 0))
    top = model.recommend("nobody", only=[1, 2])
    assert top.set_index("item")["item_ratings"]["1"] == 0
    np.testing.assert_allclose(top["prediction"], model.predict(top)["prediction"], atol=1e-5)


def test_given_rows_join_the_history_of_known_users_and_of_strangers(model, small):
    own = small.to_frame().query("user == '3'")
    best = model.recommend(3, 2)["item"].tolist()
    rows = pd.DataFrame({"user": [3, "x", "x"], "item": [best[0], *best], "rating": [1, 5, 1]})
    together = model.recommend([3, "x", 4], ratings=rows).groupby("user")
    whole = dict(zip(own["item"], own["rating"], strict=True)) | {best[0]: 1}
    for user, alone in {
        "3": model.recommend(ratings=whole),
        "x": model.recommend(ratings={best[0]: 5, best[1]: 1}),
        "4": model.recommend(4),
    }.items():
        assert together.get_group(user)["item"].tolist() == alone["item"].tolist()
    as_mapping = model.recommend(3, ratings={best[0]: 1})
    assert as_mapping["item"].tolist() == together.get_group("3")["item"].tolist()
    assert model.recommend(ratings=rows)["user"].unique().tolist() == ["3", "x"]


def test_users_whom_the_fit_did_not_see_are_folded_in_for_lists_alone(small):
    result = ratinglab.evaluate("mf", small, trials=0, split="users", given=10)
    user = result.predictions["test"]["user"][0]
    own = small.to_frame().query("user == @user")
    top = result.model.recommend(user)
    assert top["known_user"].all()
    assert top["item"].tolist() == [*result.model.recommend(ratings=own[["item", "rating"]]).item]
    assert not result.model.predict(own)["known_user"].any()


def test_an_own_model_is_folded_in_or_refused(small):
    class Copy(Model):
        def fit(self, train, log):
            item = np.bincount(train.item, train.rating - train.mean) / train.item_counts
            user = np.bincount(train.user, train.rating - train.mean - item[train.item])
            return Terms(train.mean, user / train.user_counts, item)

    own, builtin = (
        ratinglab.evaluate(model, small, split="users", given=15).metrics["validation_rmse"]
        for model in (Copy, "biases")
    )
    assert own < builtin + 0.01
    with pytest.raises(RatinglabError, match="Three cannot take in a user's ratings"):
        ratinglab.evaluate(Stubborn, small, split="users")
    latest = ratinglab.evaluate(Stubborn, small, split="latest").metrics
    assert latest["validation_ndcg_at_10"] == latest["validation_popular_ndcg_at_10"]


def test_factors_come_as_frames_by_id(model):
    users, items = model.user_factors, model.item_factors
    terms = model.predict(pd.DataFrame({"user": [12], "item": [5]}), explain=True)
    assert users.loc["12"] @ items.loc["5"] == pytest.approx(terms["term_factors"][0], abs=1e-5)


ROWS = st.lists(
    st.tuples(st.integers(1, 4), st.integers(1, 4), st.integers(1, 5)), min_size=1, max_size=6
)


@given(st.lists(ROWS, min_size=1, max_size=3), st.booleans())
def test_updates_leave_the_rows_that_one_file_of_them_all_gives(days, clicks):
    frames, start = [], 10**9
    for rows in [[(1, 1, 1), (1, 2, 5), (2, 1, 3), (5, 3, 2)], *days]:
        frame = pd.DataFrame(rows, columns=["user", "item", "rating"])
        frame["timestamp"] = start + np.arange(len(frame))
        frames.append(frame.drop(columns="rating") if clicks else frame)
        start += len(frame)
    model = ratinglab.fit("popular", frames[0])
    for frame in frames[1:]:
        model = model.update(frame).update(frame)  # a file that comes twice counts once
    whole = pd.concat(frames).groupby(["user", "item"])
    expected = whole.size() if clicks else whole["rating"].last()
    found = model.trained.ratings().to_frame().astype({"user": int, "item": int})
    assert found.set_index(["user", "item"])["rating"].to_dict() == expected.to_dict()


def test_an_update_keeps_what_users_have_had(small):
    parent = ratinglab.evaluate("biases", small).model
    rows = pd.DataFrame({"user": [1, 1, 2], "item": ["new", "old", "new"], "rating": [5, 4, None]})
    model = parent.update(rows)
    lists = model.recommend(n=70)
    assert lists.merge(small.to_frame(), on=["user", "item"]).empty
    assert set(lists["user"][lists["item"] == "new"]) == set(lists["user"]) - {"1", "2"}
    assert len(model.trained) + len(model.held_out) == len(small) + 2


def test_the_whole_data_again_counts_no_click_twice(small):
    rows = small.to_frame()[["user", "item"]]
    grown = pd.concat([rows, rows[:10]])
    model = ratinglab.fit("popular", rows[:-50]).update(grown.drop(index=20))
    assert model.trained.ratings().rating.sum() == len(grown)


def test_overlapping_files_of_clicks_count_each_once(small):
    rows = small.to_frame().drop(columns="rating")
    model = ratinglab.fit("popular", rows)
    again = [rows[:1].assign(timestamp=rows["timestamp"][0] + later) for later in range(3)]
    model = model.update(pd.concat(again[:2])).update(pd.concat(again))
    assert model.trained.ratings().rating.sum() == len(rows) + 2


def test_an_update_of_unrated_rows_only_keeps_them_out_of_lists(model):
    best = model.recommend(1, 2)["item"].tolist()
    updated = model.update(pd.DataFrame({"user": [1], "item": best[:1], "rating": [np.nan]}))
    assert updated.recommend(1, 1)["item"].tolist() == best[1:]


@pytest.mark.filterwarnings("ignore::ratinglab.errors.RatinglabWarning")
def test_a_served_answer_names_what_it_left_out(model):
    rows = {"user": ["ann", "ann"], "item": [1, "unheard-of"], "rating": [5, 4]}
    first, second = answer(model, rows, {"top_n": 2, "exclude": ["typo"]})["warning"]
    assert "unheard-of" in first
    assert "typo" in first
    assert second == ""
    assert "warning" not in answer(model, {"user": [1]}, {"top_n": 2})


def test_a_pair_that_was_unrated_before_it_was_rated_can_be_a_hit(small):
    rows = small.to_frame()
    plain, wished = (
        ratinglab.evaluate("biases", data).metrics["test_ndcg_at_10"]
        for data in (rows, pd.concat([rows.assign(rating=np.nan), rows]))
    )
    assert wished == plain > 0.1


def test_an_own_holdouts_unrated_rows_stay_out_after_a_refit(small, tmp_path):
    rows = small.to_frame()
    own = rows[:200].assign(rating=rows["rating"].where(rows.index > 9))
    own.to_csv(tmp_path / "own.csv", index=False)
    model = ratinglab.evaluate("mean", rows[200:], holdout=tmp_path / "own.csv", refit="all").model
    assert model.recommend(n=60).merge(rows, on=["user", "item"]).empty


@pytest.mark.filterwarnings("ignore::ratinglab.errors.RatinglabWarning")
def test_a_users_list_does_not_depend_on_the_others_in_the_request(small):
    model = ratinglab.fit("time_bias", small)
    rows = pd.DataFrame(
        [("a", 1, 5, None), ("b", 1, 2, 950_000_000), ("b", 2, 2, None), (1, "unknown", 5, None)],
        columns=["user", "item", "rating", "timestamp"],
    )
    together = model.recommend(ratings=rows).set_index("user")
    for user, own in rows.groupby("user", sort=False):
        alone = model.recommend(ratings=own).set_index("user")
        pd.testing.assert_frame_equal(alone, together.loc[str(user)])


def test_a_newcomer_is_not_the_user_called_new(small):
    model = ratinglab.fit("biases", small.to_frame().replace({"user": {"1": "new"}}))
    assert len(model.recommend(ratings={1: 5}, n=100)) == 59


def test_a_cold_item_that_the_user_has_had_is_not_listed(small):
    model = ratinglab.fit("linear_genres", small.take(small.item != 0))
    assert model.recommend(ratings={1: 1, 2: 3}, only="1,3")["item"].tolist() == ["3"]


def test_a_missing_file_of_ids_is_an_error(model):
    with pytest.raises(RatinglabError, match="no such file"):
        model.recommend(1, exclude="sold_out.csv.gz")
    assert len(listed(model, exclude="1,2," * 200)) == 58


def test_an_update_takes_loaded_ratings_and_another_scale(small):
    model = ratinglab.fit("biases", small)
    rows = pd.DataFrame({"user": "z", "item": [1, 2], "rating": [10, 1]})
    stars = ratinglab.load_ratings(rows.assign(rating=[5, 1]))
    for updated in (model.update(rows, scale="1:10"), model.update(stars)):
        assert updated.trained.ratings().rating[-2:].tolist() == [5, 1]


def test_an_own_predictor_that_needs_timestamps_is_still_scored(small):
    class Seasons(Predictor):
        def predict(self, pairs):
            return 3.0 + pairs.timestamp % 2

    class Seasonal(Model):
        def fit(self, train, log):
            return Seasons()

    result = ratinglab.evaluate(Seasonal, small)
    assert set(result.predictions["test"]["prediction"]) == {3, 4}
    assert not result.lists
