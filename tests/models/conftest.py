import pytest

from ratinglab.data.splits import Splitter, split
from ratinglab.io.sources import load_ratings


@pytest.fixture(scope="session", params=["sample", "ml-1m"])
def study_split(request):
    """The name and the split of each data set on which the first study was run in R."""
    if request.param == "sample":
        return "sample", request.getfixturevalue("sample_split")
    archive = request.getfixturevalue("shared_data") / "ml-1m.zip"
    return "ml-1m", split(load_ratings(str(archive)), Splitter())
