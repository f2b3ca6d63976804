import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ratinglab.data.attributes import Attributes
from ratinglab.data.features import FeatureEncoder
from ratinglab.data.ids import Ids
from ratinglab.recommender import storage


def table(**columns):
    arrays = {
        name: np.array(values, object if isinstance(values[0], str) else np.float32)
        for name, values in columns.items()
    }
    return Attributes(Ids.encode(np.arange(len(next(iter(arrays.values())))))[0], arrays)


COATS = table(
    style=["red|wool", "wool", "blue | wool|wool", ""],
    price=[10, 20, 40, np.nan],
    code=["a", "b", "c", "d"],
    shop=["here"] * 4,
    tax=[0.2] * 4,
)


def test_tags_and_numbers_become_features_and_columns_that_group_nothing_do_not():
    encoder = FeatureEncoder.fit(COATS)
    assert encoder.columns == ["style", "price"]
    assert encoder.names[:4] == ["style=wool", "style=blue", "style=red", "price~10"]
    assert encoder.slices == [slice(0, 3), slice(3, 6)]
    assert encoder.transform(COATS).toarray().tolist() == [
        [1, 0, 1, 1, 0, 0],
        [1, 0, 0, 0, 1, 0],
        [1, 1, 0, 0, 0, 1],
        [0, 0, 0, 0, 0, 0],
    ]


def test_a_saved_encoder_takes_new_tags_new_numbers_and_missing_columns(tmp_path):
    storage.save(FeatureEncoder.fit(COATS), tmp_path / "encoder")
    encoder = storage.load(tmp_path / "encoder", FeatureEncoder)
    others = table(style=["silk|red", "silk"], price=[25, 1e9])
    expected = [[0, 0, 1, 0, 0.75, 0.25], [0, 0, 0, 0, 0, 1]]
    assert encoder.transform(others).toarray().tolist() == expected
    as_text = encoder.transform(table(price=["15", "ask"]))
    assert as_text.toarray().tolist() == [[0, 0, 0, 0.5, 0.5, 0], [0] * 6]


def test_whole_numbers_are_also_codes_however_they_were_read():
    encoder = FeatureEncoder.fit(table(brand=[*range(100, 150)] * 2))
    for brand in (117, "117"):
        features = encoder.transform(table(brand=[brand]))
        names = [encoder.names[column] for column in features.indices]
        assert names == ["brand~110", "brand~120", "brand=117"]


def test_only_the_commonest_tags_are_kept():
    encoder = FeatureEncoder.fit(table(brand=list("cbbaaad")), max_tags=3)
    assert encoder.names == ["brand=a", "brand=b", "brand=c"]


def test_nothing_to_encode_gives_no_features():
    assert FeatureEncoder.fit(table(shop=["", ""])).transform(COATS).shape == (4, 0)


def test_a_number_that_few_ids_have_still_gets_its_spline():
    encoder = FeatureEncoder.fit(table(discount=[0.0] * 200 + [0.5 + n for n in range(9)]))
    assert encoder.names == ["discount~0", "discount~8.5"]


@given(st.lists(st.floats(-1e6, 1e6, width=32), min_size=2, max_size=40, unique=True))
def test_a_spline_gives_back_the_number(numbers):
    encoder = FeatureEncoder.fit(attributes := table(size=numbers))
    spline = encoder.transform(attributes).toarray()[:, encoder.slices[0]]
    np.testing.assert_allclose(spline.sum(axis=1), 1, atol=1e-6)
    np.testing.assert_allclose(spline @ encoder.blocks[0].knots, numbers, atol=0.2)
