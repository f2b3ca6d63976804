import os
import re
import resource
import sys

import numpy as np
import pandas as pd
import pytest

from tests.processes import command


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("mf --factor 3", "--factor"),
        ("mf --factors many", "factors=many: should be a valid integer"),
        ("mf --factors 99999999", "factors=99999999: should be less than or equal to 4096"),
        ("mf --learning-rate nan", "learning_rate=nan: should be a finite number"),
        ("mean --split sideways", "split=sideways: should be 'auto', 'random', 'latest'"),
        ("mean --metric ndgc", "unknown metric 'ndgc': did you mean ndcg?"),
        ("ease --metric rmse", "ease predicts no ratings"),
        ("mean --ranking maybe", "ranking=maybe"),
        ("compare --force true", "needs register"),
        ("mean --folds 5 --refit all", "cannot go with refit"),
        ("mean --folds 5 --split time", "cannot go with split=time"),
        ("predict --pairs x.csv", "the key model is required"),
        ("recommend --model m --user=", "user=: should not be empty"),
        ("bias", "did you mean biases?"),
    ],
)
def test_a_bad_key_fails_in_one_line_before_any_work(
    words, message, run_here, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    done = run_here(*words.split())
    assert done.returncode != 0
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_help_imports_no_heavy_library():
    done = command(sys.executable, "-X", "importtime", "-m", "ratinglab", "--help")
    assert "bayes_mf" in done.stdout
    assert not [name for name in ("numpy", "pandas", "mlflow", "pydantic") if name in done.stderr]


def test_mlflow_is_imported_without_polars_which_stays_usable():
    code = (
        "import sys, ratinglab.tracking as t; t.import_mlflow_without_polars(); "
        "print('mlflow' in sys.modules, 'polars' in sys.modules); import polars"
    )
    done = command(sys.executable, "-c", code)
    assert (done.returncode, done.stdout.split()) == (0, ["True", "False"])


def test_a_failed_model_makes_an_experiments_status_non_zero(store, small_file, tmp_path, run_here):
    (tmp_path / "spec.yaml").write_text("models: [linear_era, mean]")
    done = run_here("main", "--spec", "spec.yaml", "--data", small_file)
    assert done.returncode == 1
    assert "validation RMSE" in done.stdout
    assert done.stderr.splitlines()[-1].startswith("error: 1 failed: linear_era")


@pytest.mark.parametrize(
    "words",
    [
        "knn_item --engine surprise",
        "bayes_mf --factors 1024 --data big.csv",
        "mf --factors 4096 --data big.csv",
    ],
)
def test_work_that_cannot_fit_under_a_memory_cap_is_refused(store, words):
    ids = np.arange(400_000)
    pd.DataFrame({"user": ids // 4, "item": ids % 100_003, "rating": ids % 5}).to_csv("big.csv")

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, 4 * 10**9))

    few = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MALLOC_ARENA_MAX"], "1")
    done = command("ratinglab", *words.split(), preexec_fn=cap, env=os.environ | few, timeout=120)
    assert re.match(r"error: .* needs about .* GB of memory", done.stderr.splitlines()[-1])
    assert not store.search_runs(["0"])
