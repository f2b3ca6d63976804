import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of data sets that may not be redistributed."""
    folder = os.environ.get("RATINGLAB_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("RATINGLAB_TEST_DATA does not name a folder with the MovieLens archives")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def sample():
    from ratinglab.data.sources import load_ratings

    return load_ratings("sample")


@pytest.fixture(scope="session")
def sample_split(sample):
    from ratinglab.data.splits import Cutter, split

    return split(sample, Cutter())
