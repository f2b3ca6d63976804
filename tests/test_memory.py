"""The cgroup files here are laid out as Linux documents them."""

import pytest

from ratinglab import RatinglabError, evaluate, fit, load, load_ratings, memory

MB = 1_000_000
UNLIMITED_V1 = 9223372036854771712
LAYOUTS = {
    "v2 container": ("0::/", {"": 100}),
    "v2 systemd": ("0::/user.slice/run.scope", {"user.slice": 900, "user.slice/run.scope": 100}),
    "v2 slurm": ("0::/job_1/step_0/task_0", {"job_1": 100, "job_1/step_0/task_0": None}),
    "v1 container": ("5:cpu,cpuacct:/\n4:memory:/docker/abc\n0::/", {"memory": 100}),
    "v1 slurm": ("4:memory:/slurm/job:1", {"memory": None, "memory/slurm/job:1": 100}),
}


@pytest.mark.parametrize(("own", "limits"), LAYOUTS.values(), ids=LAYOUTS)
def test_the_tightest_limit_counts_less_what_its_group_uses(tmp_path, monkeypatch, own, limits):
    (tmp_path / "own").write_text(own + "\n")
    for group, limit in limits.items():
        folder = tmp_path / group
        folder.mkdir(parents=True, exist_ok=True)
        if group.startswith("memory"):
            (folder / "memory.limit_in_bytes").write_text(
                f"{limit * MB if limit else UNLIMITED_V1}\n"
            )
            (folder / "memory.stat").write_text(f"total_cache {60 * MB}\ntotal_rss {30 * MB}\n")
        else:
            (folder / "memory.max").write_text(f"{limit * MB if limit else 'max'}\n")
            (folder / "memory.stat").write_text(f"anon {30 * MB}\nfile {60 * MB}\n")
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    assert memory.free_memory() == 70 * MB
    with pytest.raises(RatinglabError, match=r"a fit needs about 1\.0 GB of memory and 0\.1 GB"):
        memory.require_memory(1e9, "a fit", "use less")


@pytest.mark.parametrize(
    ("keys", "row_bytes", "advice"),
    [
        ({}, 25, "a part of the"),
        ({"folds": 5}, 90, "leave out folds"),
        ({"refit": "all"}, 45, "=none"),
    ],
)
def test_a_run_that_cannot_fit_is_refused_before_its_fit(
    sample, monkeypatch, keys, row_bytes, advice
):
    monkeypatch.setattr(memory, "free_memory", lambda: row_bytes * len(sample))
    with pytest.raises(RatinglabError, match=f"GB is free: .*{advice}"):
        evaluate("mean", sample, **keys)


def test_a_model_or_a_json_document_that_cannot_fit_is_refused(small, monkeypatch, tmp_path):
    fit("mean", small).save(tmp_path / "model")
    small.to_frame().to_json(tmp_path / "ratings.json", orient="records")
    monkeypatch.setattr(memory, "free_memory", lambda: 1000)
    with pytest.raises(RatinglabError, match=r"the model in .* needs about"):
        load(tmp_path / "model")
    with pytest.raises(RatinglabError, match="save it as CSV or JSON Lines"):
        load_ratings(tmp_path / "ratings.json")
    small.to_frame().to_json(tmp_path / "ratings.json.gz", orient="records")
    room = 5 * (tmp_path / "ratings.json").stat().st_size
    monkeypatch.setattr(memory, "free_memory", lambda: room)
    with pytest.raises(RatinglabError, match="save it as CSV or JSON Lines"):
        load_ratings(tmp_path / "ratings.json.gz")
