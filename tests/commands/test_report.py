import re
import shlex
from pathlib import Path

import pytest

import ratinglab
from ratinglab import RatinglabError
from ratinglab.commands.entry_points import call
from ratinglab.report.markdown import code_block, escape
from tests.processes import artifacts_of, runs_of

LABEL = "<b>*x*</b> | [a](b)"


def repeat(markdown):
    """Run the document's last command."""
    _, name, *words = shlex.split(re.findall(r"```sh\n(.*)\n```", markdown)[-1])
    return call(name, {k[2:]: v for k, v in zip(words[::2], words[1::2], strict=True)})


def test_an_experiment_is_one_document_that_can_be_repeated(
    store, small_file, monkeypatch, real_figures
):
    spec = f"{{eda: true, models: [{{model: biases, label: '{LABEL}'}}, popular]}}"
    Path("study.yaml").write_text(spec)
    call("experiment", {"spec": "study.yaml", "data": small_file})
    (parent,) = runs_of(store, "experiment")
    call("report", {"run": parent.info.run_id, "output": "out"})
    page, markdown = (Path(f"out/report.{kind}").read_text() for kind in ("html", "md"))

    logged = [parent, *runs_of(store, "eda"), *runs_of(store, "model")]
    plots = [name for run in logged for name in artifacts_of(store, run.info.run_id, "plots")]
    pictures = re.findall(r"!\[Figure (\d+)\]\((.*)\)\n\n\*\*Figure \1\.\*\* \S.{20}", markdown)
    assert sorted(Path(file).name for _, file in pictures) == sorted(plots)
    assert "activity.png" in plots
    assert all(Path("out", file).read_bytes().startswith(b"\x89PNG") for _, file in pictures)
    assert page.count('src="data:image/png') == len(plots)
    assert not re.search(r"href=|https?:", page)
    for text in (page, markdown):
        assert "prediction = mu + b_i + b_u" in text
        assert "<b>*x*" not in text.partition("```yaml")[0]
        assert f"{logged[2].data.metrics['test_rmse']:.4f} on test" in text
        assert "has the highest NDCG@10 on test" in text

    with pytest.raises(RatinglabError, match="output=out exists"):
        call("report", {"run": parent.info.run_id, "output": "out"})
    monkeypatch.chdir("out")
    monkeypatch.setattr("ratinglab.commands.experiment._explore", lambda *_: "skipped")
    repeat(markdown)
    first, again = (run.data.metrics for run in runs_of(store, "experiment"))
    assert first["best_test_ndcg_at_10"] == again["best_test_ndcg_at_10"]


def test_a_run_and_a_comparison_have_documents_too(store, small_file):
    result = ratinglab.track("biases", small_file, shrinkage="1..9", trials=2, split="latest")
    call("report", {"run": result.run_id})
    assert repr(result) in repeat(Path("report/report.md").read_text())
    call("report", {"run": ratinglab.compare([result]).run_id, "output": "compared"})
    assert "has the lowest RMSE on test" in Path("compared/report.md").read_text()
    with pytest.raises(RatinglabError, match="is no experiment"):
        call("report", {"run": runs_of(store, "trial")[0].info.run_id, "output": "trial"})
    assert not Path("trial").exists()


def test_text_stays_text_in_markdown():
    assert escape(LABEL) == r"&#60;b&#62;\*x\*&#60;/b&#62; &#124; \[a\](b)"
    assert escape("bayes_mf _x_\n# http://a") == r"bayes_mf \_x\_ \# http&#58;//a"
    assert code_block("a ``` b") == "````text\na ``` b\n````"
