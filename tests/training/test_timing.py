import json
import sys
import time

import numba
import pytest

from ratinglab.models import MODELS, model_class
from ratinglab.training.timing import timed_fits
from tests.processes import QUICK, ROOT, command

LIKE_ANOTHER = (
    "knn_item",
    "linear_era",
    "time_bias",
    "mean",
)  # in what they import
FIT = """
import json, sys
import ratinglab.api
from ratinglab.models import model_class
from ratinglab.models.base import FitLog
from ratinglab.training.timing import timed_fits
from tests.synthetic import make_ratings

HEAVY = {"lightgbm", "numba", "statsmodels", "surprise", "scipy.sparse", "scipy.sparse.linalg",
         "scipy.optimize", "scipy.special", "scipy.stats"}
model = model_class(sys.argv[1])(**json.loads(sys.argv[2]))
ratings = make_ratings()
with timed_fits({}, "fit", model, ratings):
    before = set(sys.modules)
    model.fit(ratings, FitLog())
print(*sorted(HEAVY & set(sys.modules) - before))
"""


@pytest.mark.parametrize("name", [n for n in MODELS if n not in LIKE_ANOTHER])
def test_no_heavy_library_is_first_imported_within_a_timed_fit(name):
    done = command(sys.executable, "-c", FIT, name, json.dumps(QUICK.get(name, {})), cwd=ROOT)
    assert (done.returncode, done.stdout.split()) == (0, []), done.stderr


def test_compiling_is_not_timed(small, monkeypatch):
    """The clock moves by an hour while Numba types the function, and by a minute in the work."""
    skipped, real = [0], time.perf_counter
    for module, name in ((time, "perf_counter"), (numba.core.event, "timer")):
        monkeypatch.setattr(module, name, lambda: real() + skipped[0])

    def stub():
        raise NotImplementedError

    @numba.extending.overload(stub)
    def compile_stub():
        skipped[0] += 3600
        return lambda: 1

    metrics = {}
    with timed_fits(metrics, "fit", model_class("mean")(), small):
        assert numba.njit(lambda: stub())() == 1
        skipped[0] += 60
    assert skipped[0] > 3600
    assert 60 <= metrics["fit_seconds"] < 3600
