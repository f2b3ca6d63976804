import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from statsmodels.regression.linear_model import OLS
from threadpoolctl import threadpool_limits

from ratinglab.data.catalogue import Catalogue
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Pairs
from ratinglab.errors import RatinglabError
from ratinglab.models.linear import LinearEra, LinearGenres
from tests.studies import IN_R, all_pairs, fit
from tests.synthetic import make_ratings

R_REFERENCE = {"sample": ("(no genres listed)", 1900), "ml-1m": ("Action", 1910)}


def as_r_names_it(term):
    name = term.replace("decade=", "release_decade").replace("rated=from", "rated_erafrom ")
    return name.replace("=", "").replace("Intercept", "(Intercept)")


@pytest.mark.parametrize("name", ["lm_first_genre", "lm_era"])
def test_estimates_and_errors_match_r(study_split, name):
    data, split = study_split
    genre, decade = R_REFERENCE[data]
    model = LinearEra(reference=decade) if name == "lm_era" else LinearGenres(reference=genre)
    _, log = fit(model, split.train)
    expected, table = IN_R[data][name], log.tables["coefficients"]
    assert list(map(as_r_names_it, table["term"])) == list(expected["coef"])
    found = table[["estimate", "std_error"]].to_numpy()
    assert found == pytest.approx(np.array(list(expected["coef"].values())), abs=1e-6)
    ours = [log.metrics[m] for m in ("residual_df", "r2", "residual_sd", "f_statistic")]
    assert ours == pytest.approx([expected[m] for m in ("df_resid", "r_squared", "sigma", "f")])


@pytest.mark.parametrize("model", [LinearGenres(), LinearGenres(genres="all"), LinearEra()])
def test_everything_logged_equals_statsmodels_on_the_rows(sample_split, model):
    train = sample_split.train
    fitted, log = fit(model, train)
    table = log.tables["coefficients"]
    rows = train.take(train.facts.year[train.item] > 0) if model.name == "linear_era" else train
    terms = list(table["term"])
    design = pd.DataFrame(train.facts.indicators(terms)[rows.item].toarray(), columns=terms)
    design["Intercept"] = 1.0
    if model.name == "linear_era":
        design["rated=from2000"] = 1.0 * (pd.to_datetime(rows.timestamp, unit="s").year >= 2000)
    ols = OLS(rows.rating.astype(float), design)
    with threadpool_limits(1):
        plain = ols.fit()
        clustered = ols.fit(cov_type="cluster", cov_kwds={"groups": rows.user}, use_t=True)
    for prefix, result in (("", plain), ("clustered_", clustered)):
        names = [prefix + name for name in ("std_error", "t", "p_value", "ci_low", "ci_high")]
        expected = np.column_stack([result.bse, result.tvalues, result.pvalues, result.conf_int()])
        assert table[names].to_numpy() == pytest.approx(expected, abs=1e-6)
    assert log.texts["summary"].startswith(str(plain.summary(yname="rating", slim=True)))
    assert fitted.predict(rows) == pytest.approx(plain.fittedvalues.to_numpy(), abs=1e-9)
    assert table["ratings"].tolist() == design.sum().tolist()


@pytest.mark.parametrize(("model", "level"), [(LinearGenres, "Horror"), (LinearEra, "2000")])
def test_the_reference_changes_no_prediction(model, level):
    train = make_ratings()
    usual, other = (fit(m, train)[0] for m in (model(), model(reference=level)))
    assert usual.predict(all_pairs(train)) == pytest.approx(other.predict(all_pairs(train)))


def test_the_default_reference_is_the_commonest_level(sample):
    assert fit(LinearGenres(), sample)[1].chosen["reference_level"] == "Action"
    assert fit(LinearEra(), sample)[1].chosen["reference_level"] == "1990"


@pytest.mark.parametrize("model", [LinearGenres(), LinearGenres(genres="all"), LinearEra()])
def test_unrated_items_are_scored_from_their_facts(model):
    train = make_ratings()
    facts, count = train.facts, len(train.items)
    genres, years = np.array([facts.genres[0], "Opera"], object), np.array([facts.year[0], 1850])
    new = Catalogue(Ids.encode(["twin", "unlike"])[0], np.full(2, "", object), genres, years)
    items = np.array([0, count, count + 1, -1], np.int32)
    found = fit(model, train)[0].with_items(new).predict(Pairs(np.zeros(4, np.int32), items))
    assert found[1] == pytest.approx(found[0])
    assert found[2] == pytest.approx(found[3])
    assert found[0] != pytest.approx(found[3])


def test_a_term_that_others_determine_is_dropped_and_named():
    train = make_ratings()
    genres = np.resize(np.array(["A|B", "C"], object), len(train.items))
    train = replace(train, catalogue=replace(train.catalogue, genres=genres))
    _, log = fit(LinearGenres(genres="all"), train)
    assert log.tables["coefficients"]["term"].tolist() == ["Intercept", "genre=A"]
    assert "other terms: genre=B, genre=C" in log.texts["summary"]


def test_one_level_leaves_the_mean():
    train = make_ratings()
    genres = np.full(len(train.items), "Drama", object)
    fitted, log = fit(LinearGenres(), replace(train, catalogue=replace(train.facts, genres=genres)))
    assert fitted.predict(train) == pytest.approx(train.mean)
    assert np.isfinite(list(log.metrics.values())).all()


@pytest.mark.parametrize(
    ("model", "lacking", "message"),
    [
        (LinearGenres(), {"catalogue": None}, "needs genres"),
        (LinearEra(), {"catalogue": None}, "needs release years"),
        (LinearEra(), {"timestamp": None}, "needs timestamps"),
        (LinearGenres(reference="Horor"), {}, "did you mean Horror?"),
        (LinearGenres(genres="all", reference="Drama"), {}, "no reference level"),
    ],
)
def test_refusals(model, lacking, message):
    with pytest.raises(RatinglabError, match=re.escape(message)):
        fit(model, replace(make_ratings(), **lacking))
