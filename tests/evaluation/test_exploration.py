from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ratinglab.evaluation.exploration import explore
from ratinglab.io.sources import load_ratings
from tests.synthetic import make_ratings


def test_movielense_matches_r(shared_data):
    found = explore(load_ratings(str(shared_data / "MovieLense.csv.gz")))
    assert (found.metrics["users"], found.metrics["items"]) == (943, 1664)
    assert found.metrics["sparsity"] == pytest.approx(0.9366588, abs=1e-7)
    assert found.metrics["mean_rating"] == pytest.approx(3.529982, abs=1e-6)
    values = found.tables["singular_values"].set_index("rank")["singular_value"]
    in_r = [639.83096, 244.09194, 216.40636, 158.90504, 157.49024, 75.2025, 64.23418, 48.81464]
    assert values[[1, 2, 3, 4, 5, 20, 35, 100]].tolist() == pytest.approx(in_r, abs=1e-5)


def test_tables_equal_plain_pandas(sample):
    found, facts = explore(sample), sample.facts
    tables = found.tables
    assert not found.skipped
    rows = sample.to_frame().assign(genre=facts.genres[sample.item], year=facts.year[sample.item])
    shares = rows["rating"].value_counts(normalize=True).sort_index()
    assert tables["rating_shares"]["share"].tolist() == pytest.approx(shares.tolist())

    genres = tables["genres"].set_index("genre")
    drama = rows[rows["genre"].str.contains("Drama")]
    first = rows[rows["genre"].str.startswith("Drama")]
    counts = [drama["item"].nunique(), len(drama), first["item"].nunique(), len(first)]
    assert genres.loc["Drama"].tolist() == pytest.approx([*counts, drama["rating"].mean()])

    eighties = rows[rows["year"].between(1980, 1989)]
    decades = tables["decades"].set_index(["decade", "rating"])["ratings"]
    assert decades[1980, 4.0] == (eighties["rating"] == 4).sum()
    times = pd.to_datetime(eighties["timestamp"], unit="s")
    march = eighties[times.between("2005-02-15", "2005-03-16 12:00", inclusive="left")]
    month = tables["eras"].set_index(["era", "month"]).loc["1980s", "2005-03"]
    assert month.tolist() == pytest.approx([len(march), march["rating"].mean()])

    for kind, steps in tables["activity"].groupby("kind"):
        per = rows[kind].value_counts()
        assert steps["with_at_least"].tolist() == [(per >= n).sum() for n in steps["ratings"]]


def test_what_the_data_lacks_is_skipped_and_said():
    found = explore(replace(make_ratings(), timestamp=None, catalogue=None))
    assert set(found.tables) == {"rating_shares", "activity", "singular_values"}
    lacks = [reason.rpartition("has no ")[2] for reason in found.skipped]
    assert lacks == ["genres", "release years", "timestamps"]


def test_a_continuous_scale_is_binned():
    ratings = make_ratings()
    values = np.random.default_rng(0).uniform(-10, 10, len(ratings)).astype(np.float32)
    table = explore(replace(ratings, rating=values)).tables["rating_shares"]
    assert table["ratings"].tolist() == np.histogram(values, 10)[0].tolist()
