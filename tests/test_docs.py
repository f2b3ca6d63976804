"""The manual's examples run as they are written."""

import re
import shlex
import shutil
from contextlib import ExitStack
from pathlib import Path
from subprocess import DEVNULL

import pytest

from ratinglab.settings.options import ExperimentKeys
from ratinglab.training.spec import read_spec
from tests.processes import ROOT, background, command, free_port, listens, runs_of, wait_until


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_python_examples(store, capsys):
    for example in blocks("python.md", "python"):
        exec(example, {"__name__": "example"})
    assert "Toy Story 2 (1999)" in capsys.readouterr().out


def test_the_examples_of_own_models(store, capsys):
    for example in blocks("own_models.md", "python"):
        exec(example, {"__name__": "__main__"})
    assert re.search(r"test_rmse 0\.9\d+, validation_rmse 0\.9\d+\n$", capsys.readouterr().out)
    mine, plain = runs_of(store, "model")
    assert mine.data.metrics["test_rmse"] < plain.data.metrics["test_rmse"]


@pytest.mark.filterwarnings("error::ratinglab.errors.RatinglabWarning")
@pytest.mark.skipif(not shutil.which("curl"), reason="the walk-through uses curl")
def test_the_walkthrough(store, run_here, monkeypatch, caplog):
    def run(line):
        """`mlflow`, `curl` and the like in a shell, and `ratinglab` here."""
        words = shlex.split(line)
        with monkeypatch.context() as patch:
            if "=" in words[0]:
                patch.setenv(*words.pop(0).split("="))
            return run_here(*words[1:]) if words[0] == "ratinglab" else command("bash", "-c", line)

    port, said = free_port(), []
    with ExitStack() as stack:
        for block in blocks("walkthrough.md", "sh"):
            script = block.replace("run .", f"run {shlex.quote(str(ROOT))}")
            script = script.replace("5001", str(port)).replace("\\\n", "")
            if "models serve" in script:
                stack.enter_context(background("bash", "-c", script, stderr=DEVNULL))
                wait_until(lambda: listens(port))
                continue
            for done in map(run, script.splitlines()):
                assert done.returncode == 0, done.stderr
                assert "warning" not in done.stderr.lower()
                said.append(done.stdout)
    assert not [record for record in caplog.records if record.levelname == "WARNING"]
    assert runs_of(store, "model")[0].data.metrics["validation_rmse"] <= 0.870
    assert len(Path("predictions.csv").read_text().splitlines()) == 3
    assert [answer.count('"score"') for answer in said[-2:]] == [3, 3]
    assert "because" in "".join(said)


def test_the_experiment_example(tmp_path):
    (tmp_path / "spec.yaml").write_text(*blocks("comparing.md", "yaml"))
    assert read_spec(ExperimentKeys(spec=str(tmp_path / "spec.yaml"))).steps[1].model.factors == 16


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert not [target for target in targets if not (page.parent / target).exists()]
