"""Files, frames and served rows take one path, and no row's answer depends on its batch."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ratinglab
from ratinglab import RatinglabError
from ratinglab.io.output import write_table
from ratinglab.io.pairs import read_ids, read_pairs
from ratinglab.models import MODELS
from ratinglab.recommender.served import answer
from tests.processes import QUICK

TIMES = [
    *(0, 99991231, 20010203, 36925.5, 981158400, 981158400000, -5, None),
    *("2001-02-03", "3 Feb 2001 16:05 GMT+2", "13/02/2001", "02/13/2001", "20010203"),
]


@pytest.fixture(scope="module")
def model(sample):
    return ratinglab.fit("linear_genres", sample.take(slice(20_000)).compact())


def test_files_frames_and_served_rows_agree(model, tmp_path):
    pairs = pd.DataFrame(
        {
            "userId": [1, 2, 3, 4, 4],
            "movieId": ["new", "new", "newer", "1", "new"],
            "date": ["2001-02-03", "31/01/2002", "", "981158400", "3 Feb 2001"],
            "genres": ["Film-Noir, War", "Horror", "Film-Noir;War", "", ""],
            "year": ["1950-06-01", "1999", "1950.0", "", ""],
        }
    )
    clean = pairs.set_axis(["user", "item", "timestamp", "genres", "year"], axis=1).assign(
        timestamp=[981158400, 1012435200, None, 981158400, 981158400],
        genres=["Film-Noir|War", "Horror", "Film-Noir|War", None, None],
        year=[1950, 1999, 1950, None, None],
    )
    expected = [model.predict(clean[n : n + 1])["prediction"].item() for n in range(5)]
    assert model.predict(clean.drop(columns="genres"))["prediction"][0] != pytest.approx(
        expected[0]
    )
    pairs.to_csv(tmp_path / "pairs.csv")
    answers = [
        model.predict(pairs),
        model.predict(pl.from_pandas(pairs)),
        model.predict(*read_pairs(tmp_path / "pairs.csv")),
        answer(model, json.loads(pairs.set_axis(clean.columns, axis=1).to_json(orient="records"))),
    ]
    for scored in answers:
        assert scored["prediction"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("name", MODELS)
def test_no_answer_depends_on_its_batch(name, small):
    model = ratinglab.fit(name, small, **QUICK.get(name, {}))
    random = np.random.default_rng(0)
    pairs = pd.DataFrame(
        {
            "user": random.choice([1, 2, 999], len(TIMES)),
            "item": random.choice([1, 2, 999], len(TIMES)),
            "timestamp": pd.Series(TIMES, dtype=object),
            "genres": random.choice(["", *small.facts.genres[:3]], len(TIMES)),
        }
    )
    alone = pd.concat([model.predict(pairs[n : n + 1]) for n in range(len(pairs))])
    for rows in (slice(None), slice(2, 4), slice(0, 3), slice(None, None, -2)):
        pd.testing.assert_frame_equal(model.predict(pairs[rows]), alone[rows], atol=1e-5)


def test_the_model_keeps_its_datas_way_of_writing_times(small):
    frame = small.to_frame()
    day = pd.to_datetime(frame["timestamp"], unit="s").dt.strftime("%d/%m/%Y")
    counted = frame["timestamp"].rank().astype(int) * 20
    pair = pd.DataFrame({"user": [1], "item": 1})

    def predict(model, timestamp):
        return model.predict(pair.assign(timestamp=timestamp))["prediction"].item()

    by_day = ratinglab.fit("time_bias", frame.assign(timestamp=day))
    assert predict(by_day, "01/02/2001") == predict(by_day, "2001-02-01")
    by_count = ratinglab.fit("time_bias", frame.assign(timestamp=counted))
    assert by_count.time_format.unit == "seconds"
    assert predict(by_count, 30_000) == predict(by_count, "1970-01-01 08:20")
    with pytest.raises(RatinglabError, match="row 1: the timestamp '01/02/2001' is ambiguous"):
        predict(by_count, "01/02/2001")


def test_a_year_that_is_none_is_refused(model):
    with pytest.raises(RatinglabError, match="row 1: the year 'soon' is not a year"):
        model.predict(pd.DataFrame({"user": [1], "item": "new", "year": "soon"}))


def test_written_ids_come_back_as_they_were(tmp_path):
    ids = ["=1+1", "'=1+1", "''@a", "+49", "-abc", "-5", "'tis", "007", 'a "b", c']
    frame = pd.DataFrame({"user": ids, "item": ids[::-1], "known_user": True})
    for name in ("out.csv", "out.parquet"):
        write_table([frame], tmp_path / name)
        (pairs,) = read_pairs(tmp_path / name)
        assert pairs.to_numpy().tolist() == frame[["user", "item"]].to_numpy().tolist()
        assert sorted(read_ids(tmp_path / name).text.to_pylist()) == sorted(ids)
    (tmp_path / "own.csv").write_text("user,item\n'+49,1\n")
    assert next(read_pairs(tmp_path / "own.csv"))["user"].tolist() == ["'+49"]
