import re
from pathlib import Path

import pandas as pd
import pytest

import ratinglab
from ratinglab import RatinglabError
from ratinglab.commands.experiment import ExperimentError, experiment
from ratinglab.models import MODELS
from ratinglab.settings.options import ExperimentKeys
from ratinglab.training.spec import read_spec
from tests.processes import artifacts_of, runs_of


def run_spec(text, **keys):
    Path("spec.yaml").write_text(text)
    return experiment(ExperimentKeys(spec="spec.yaml", **keys))


def test_runs_are_ranked_within_their_split_and_the_winner_is_registered(store, small):
    with pytest.raises(RatinglabError, match="no finished model runs"):
        ratinglab.compare()
    mean, mf = ratinglab.track("mean", small), ratinglab.track("mf", small, trials=2)
    other = ratinglab.track("biases", small, seed=2)
    together, apart = ratinglab.compare().boards
    assert apart.table["run_id"].tolist() == [other.run_id]
    best, worst = together.table.to_dict("records")
    assert (best["run_id"], worst["run_id"]) == (mf.run_id, mean.run_id)
    assert best["test_low"] < best["test_rmse"] < best["test_high"]
    assert best["validation_rmse"] == pytest.approx(mf.metrics["validation_rmse"])
    assert worst["test_gap"] == pytest.approx(mean.metrics["test_rmse"] - mf.metrics["test_rmse"])
    assert worst["test_gap_low"] > 0

    with pytest.raises(RatinglabError, match="register needs one winner"):
        ratinglab.compare(register="films")
    with pytest.raises(RatinglabError, match="is no finished model run"):
        ratinglab.compare([runs_of(store, "trial")[0].info.run_id])
    champion = ratinglab.compare([mean, mf], register="films").champion
    assert champion == "models:/films@champion"
    for uri in (champion, "models:/films/1", mf.model_uri, mf.run_id, f"runs:/{mf.run_id}/model"):
        assert ratinglab.load(uri).name == "mf"


def test_one_failure_loses_no_other_model_and_labels_stay_text(store, small_file, real_figures):
    label = "=<script>alert(1)</script> $x^$"
    spec = f"""
    target: {{rmse: 0.9}}
    models: [linear_genres, {{model: mean, label: '{label}'}}, {{model: biases, effects: movie}}]
    """
    with pytest.raises(ExperimentError, match=r"1 failed: linear_genres: .*genres") as failure:
        run_spec(spec, data=small_file)
    assert "below 0.9" in repr(failure.value.comparison)
    (parent,), children = runs_of(store, "experiment"), runs_of(store, "model")
    assert parent.info.status == "FAILED"
    assert [run.info.status for run in children] == ["FAILED", "FINISHED", "FINISHED"]
    assert {run.data.tags["mlflow.parentRunId"] for run in children} == {parent.info.run_id}
    assert "comparison.png" in artifacts_of(store, parent.info.run_id, "plots")

    folder = Path(store.download_artifacts(parent.info.run_id, "", "."))
    page = (folder / "report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    links = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(links) == 4
    assert all(link.startswith("data:image/png;base64,") for link in links)
    assert not re.search(r"https?:|url\(|@import", page)
    names = pd.read_csv(folder / "tables/comparison.csv")["name"]
    assert names.tolist() == ["biases effects=movie", f"'{label}"]


def test_an_experiment_resumes_where_it_was_interrupted(store, small_file, monkeypatch):
    from ratinglab.tracking.journal import NestedRuns

    spec, add = "models: [mean, {model: mf, trials: 5}, biases]", NestedRuns.add

    def interrupt(journal, fold, trial):
        add(journal, fold, trial)
        if trial.number == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(NestedRuns, "add", interrupt)
        run_spec(spec, data=small_file)
    (parent,) = runs_of(store, "experiment")
    assert [run.info.status for run in runs_of(store, "model")] == ["FINISHED", "KILLED"]
    with pytest.raises(RatinglabError, match="that run has other models"):
        run_spec(spec.replace("5", "6"), data=small_file, resume=parent.info.run_id)
    assert len(run_spec(spec, data=small_file, resume=parent.info.run_id).table) == 3
    assert [run.info.status for run in runs_of(store, "model")] == ["FINISHED"] * 3
    assert len(runs_of(store, "trial")) == 5
    assert [run.info.status for run in runs_of(store, "experiment")] == ["FINISHED"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("models: [mean, {model: mf, factor: 3}]", "model 2: unknown key 'factor': did you mean"),
        ("models: [{model: mean, seed: 2}]", "seed is the same for all"),
        ("models: [bayes]", "unknown model 'bayes'"),
        ("modles: [mean]", "models"),
        ("models: [mean", "spec.yaml: while parsing"),
        ("", "should hold keys"),
    ],
)
def test_a_bad_spec_fails_before_any_run(store, text, message):
    with pytest.raises(RatinglabError, match=message):
        run_spec(text)
    assert not store.search_runs(["0"])


def test_the_shipped_specs():
    names = "capstone", "svd_vs_knn", "leaderboard", "ml10m_record"
    capstone, second, board, record = (read_spec(ExperimentKeys(spec=name)) for name in names)
    assert {spec.data.data for spec in (capstone, second, board)} == {"sample"}
    assert [step.model.name for step in board.steps] == list(MODELS)
    assert [capstone.target.for_rows(rows) for rows in (10_000_054, 100_004)] == [0.8649, None]
    assert capstone.eda
    assert [step.model.clip for step in capstone.steps] == [False] * 7 + [True]
    assert (second.data.split, record.target.for_rows(10_000_054)) == ("users", 0.7485)
