import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ratinglab
from ratinglab import RatinglabError
from tests.synthetic import make_ratings

RELEASED = sorted(Path(__file__).with_name("released").glob("format_*/*"))


@pytest.fixture
def saved(small, tmp_path):
    ratinglab.fit("time_bias", small).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("folder", RELEASED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_released_models_still_give_their_results(folder):
    """Never rewrite these folders: they stand for what users have stored."""
    model, expected = ratinglab.load(folder), json.loads((folder / "expected.json").read_text())
    scored = model.predict(pd.DataFrame(expected["pairs"]))
    for column, values in expected["scored"].items():
        np.testing.assert_allclose(scored[column], values, atol=1e-5)
    for asked, scores in expected["lists"]:
        np.testing.assert_allclose(model.recommend(**asked)[model.scorer.column], scores, atol=1e-4)


@given(
    st.sampled_from(["random", "time_bias", "truncated_svd", "mf"]),
    st.text(st.characters(categories=("L", "P", "S")), max_size=5),
    st.floats(0.01, 100),
)
def test_any_ids_and_scale_survive_saving(tmp_path_factory, name, prefix, unit):
    frame = make_ratings(40, 40).to_frame()
    frame = frame.assign(user="u" + prefix + frame["user"], rating=frame["rating"] * unit)
    model, folder = ratinglab.fit(name, frame, trials=0), tmp_path_factory.mktemp("model")
    model.save(folder)
    again = ratinglab.load(folder)
    pd.testing.assert_frame_equal(again.predict(frame), model.predict(frame), check_exact=True)
    pd.testing.assert_frame_equal(again.recommend(), model.recommend())


def test_a_newer_format_is_refused_by_name(saved):
    file = saved / "model.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 99}))
    with pytest.raises(RatinglabError, match=rf"{saved} has format 99.*upgrade"):
        ratinglab.load(saved)


@pytest.mark.parametrize("name", ["model.json", "arrays.npz"])
@pytest.mark.parametrize("damage", ["cut", "flipped", "empty", "gone"])
def test_a_damaged_model_is_refused_by_name(saved, name, damage):
    content = bytearray((saved / name).read_bytes())
    content[len(content) // 2] ^= 1
    (saved / name).write_bytes({"cut": content[:300], "flipped": content}.get(damage, b""))
    if damage == "gone":
        (saved / name).unlink()
    with pytest.raises(RatinglabError, match=rf"{saved} is damaged"):
        ratinglab.load(saved)


def test_saving_overwrites_nothing(saved):
    with pytest.raises(RatinglabError, match="exists"):
        ratinglab.load(saved).save(saved)
