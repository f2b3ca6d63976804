"""Specs, sweeps and seeds."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ratinglab
from ratinglab import RatinglabError
from ratinglab.commands.entry_points import call
from ratinglab.commands.experiment import experiment
from ratinglab.models import model_class
from ratinglab.settings.grid import listed_values
from ratinglab.settings.options import ExperimentKeys
from ratinglab.training import spec as specs
from tests.processes import ROOT, artifacts_of, command, runs_of


def parse(text):
    return specs.parse_spec("spec", text)


def table_of(store, run, name):
    return pd.read_csv(store.download_artifacts(run.info.run_id, f"tables/{name}.csv", "."))


def test_a_list_through_mlflow_run_is_a_run_per_value_under_the_users_name(store, small_file):
    keys = ["-P", f"data={small_file}", "-P", "rank=2,4,16", "--run-name", "my-sweep-1"]
    done = command("mlflow", "run", ROOT, "-e", "truncated_svd", "--env-manager", "local", *keys)
    assert done.returncode == 0, done.stderr
    (parent,), children = runs_of(store, "experiment"), runs_of(store, "model")
    assert parent.info.run_name == "my-sweep-1"
    alone = {
        rank: ratinglab.evaluate("truncated_svd", small_file, rank=rank).metrics["test_rmse"]
        for rank in (2, 4, 16)
    }
    assert [run.data.metrics["test_rmse"] for run in children] == list(alone.values())
    compared = table_of(store, parent, "comparison").set_index("params.rank")
    assert compared["test_rmse"].to_dict() == pytest.approx(alone)
    curve = table_of(store, parent, "sweep_rank").set_index("value")
    assert curve["score"].to_dict() == pytest.approx(alone)
    assert "sweep_rank.png" in artifacts_of(store, parent.info.run_id, "plots")
    best = min(alone, key=alone.get)
    assert parent.data.tags["ratinglab.winner"] == f"truncated_svd rank={best}"
    assert parent.data.metrics["best_test_rmse"] == pytest.approx(alone[best])
    assert f"runs/{parent.info.run_id}/artifacts/report.html" in done.stdout


@pytest.mark.parametrize(
    ("name", "keys", "score"),
    [
        ("biases", {"split": "time", "shrinkage": "0,5"}, "test_rmse"),  # one split for all seeds
        ("popular", {"split": "random", "half_life": "0,100"}, "test_ndcg_at_10"),
    ],
)
def test_seeds_give_each_settings_mean_and_spread(
    store, small_file, real_figures, name, keys, score
):
    said = call(name, {"data": small_file, "seed": "1,2", **keys})
    (parent,), key = runs_of(store, "experiment"), list(keys)[1]
    scores = {}
    for run in runs_of(store, "model"):
        setting = f"{name} {key}={run.data.params[key]}"
        scores.setdefault(setting, []).append(run.data.metrics[score])
    table = table_of(store, parent, "seeds").set_index("name")
    assert len(table) == 2
    for setting, (first, second) in scores.items():
        mean, std = (first + second) / 2, abs(first - second) / np.sqrt(2)
        assert table.loc[setting, [f"{score}_mean", f"{score}_std"]].tolist() == pytest.approx(
            [mean, std], abs=1e-9
        )
        assert f"{mean:.4f} ({std:.4f})" in said
    assert table[f"{score}_mean"].is_monotonic_increasing == (name == "biases")
    assert "on test over 2 seeds" in said
    assert table_of(store, parent, "comparison")["params.seed"].sum() == 6


def test_only_what_a_key_cannot_take_whole_is_a_list():
    given = {"reference": "Sci, Fi", "columns": "user=a,item=b", "genres": "first, all"}
    assert listed_values(model_class("linear_genres"), given) == {"genres": ["first", "all"]}
    steps = parse("models: [{model: linear_genres, reference: ['A, B', C]}]").steps
    assert [step.model.reference for step in steps] == ["A, B", "C"]


def test_a_key_at_the_top_holds_for_each_model_that_has_it():
    text = "{factors: 7, clip: false, refit: all, models: [mean, als, {model: mf, factors: 9}]}"
    mean, als, mf = parse(text).steps
    assert (mean.model.clip, als.model.factors, mf.model.factors) == (False, 7, 9)
    assert {step.keys.refit for step in (mean, als, mf)} == {"all"}


@pytest.mark.parametrize(
    ("name", "keys"),
    [("biases", {"shrinkage": "50..60"}), ("svd", {"factors": "2..4", "algorithm": "nmf"})],
)
def test_no_trial_leaves_a_given_range(small, name, keys):
    key, span = next(iter(keys.items()))
    tried = ratinglab.evaluate(name, small, trials=6, **keys).search.table()[key]
    assert tried.between(*map(float, span.split(".."))).all()
    assert tried.nunique() > 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{factor: 3, models: [mf]}", "unknown key 'factor': did you mean factors"),
        ("{rank: 3, models: [mean]}", "unknown key 'rank'"),
        ("models: [{model: mf, factors: []}]", "a value is missing"),
        ("models: [{model: mf, factors: '4,'}]", "a value is missing"),
        ("models: [{model: mf, factors: [4, '04']}]", "stands twice in the list for factors"),
        ("models: [{model: mf, factors: [4, many]}]", "factors=many"),
        ("models: [{model: mf, factors: 9..4}]", "LOW below HIGH"),
        ("models: [{model: mf, factors: 0..4}]", "factors=0: should be greater"),
        ("models: [{model: biases, shrinkage: 1..4}]", "set trials above 0"),
        ("models: [eda]", "set `eda: true`"),
        (f"{{seed: {list(range(1001))}, models: [mean]}}", "make 1,001 runs"),
    ],
    ids=range(11),
)
def test_bad_lists_and_ranges_are_refused(text, message):
    with pytest.raises(RatinglabError, match=message):
        parse(text)


def test_a_shipped_spec_resumes_as_it_began_after_it_has_changed(
    store, small_file, tmp_path, monkeypatch
):
    (tmp_path / "shipped").mkdir()
    monkeypatch.setattr(specs, "_SHIPPED", (tmp_path.resolve() / "shipped",))
    Path("shipped/study.yaml").write_text("{seed: [1, 2], models: [mean]}")
    fit = model_class("mean").fit

    def interrupt(model, train, log):
        if model.seed == 2:
            raise KeyboardInterrupt
        return fit(model, train, log)

    keys = ExperimentKeys(spec="study", data=small_file)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(model_class("mean"), "fit", interrupt)
        experiment(keys)
    Path("shipped/study.yaml").write_text("models: [biases]")
    done = experiment(keys.with_values(resume=runs_of(store, "experiment")[0].info.run_id))
    assert done.table["name"].tolist() == ["mean seed=1", "mean seed=2"]
    assert [run.info.status for run in runs_of(store, "model")] == ["FINISHED"] * 2
