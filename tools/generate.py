"""Write the files that follow from the declared keys and the pinned versions: `make generate`."""

import inspect
import re
import tomllib
from pathlib import Path

import yaml

from benchmarks.page import RECORDS_HEADER, table, with_section
from ratinglab.commands.entry_points import SUMMARIES, TOOLS, key_classes
from ratinglab.models import MODELS, model_class
from ratinglab.models.base import Model
from ratinglab.settings.keys import Keys
from ratinglab.settings.options import RunKeys

ROOT = Path(__file__).parents[1]
NOTE = "Written by `make generate`. Do not edit."
RANKING_KEYS = "A ranking model: it has no `clip`, and defaults to `split=auto` and `metric=ndcg`."


def mlproject() -> str:
    lines = [f"# {NOTE}", "#"]
    lines += ["# `mlflow run . -e NAME -P key=value` takes every key, declared here or not."]
    lines += ["# docs/reference.md and `ratinglab NAME --help` list them all."]
    lines += ["name: ratinglab", "conda_env: conda.yaml", "", "entry_points:"]
    for name, summary in SUMMARIES.items():
        defaults = {k: v for kind in key_classes(name) for k, v in kind.defaults().items()}
        # Declared: what must be given, and the one key that says what a run works on.
        declared = {key: "string" for key, default in defaults.items() if default is None}
        if not declared and (main := next((k for k in ("spec", "data") if k in defaults), None)):
            declared[main] = f"{{type: string, default: {defaults[main]}}}"
        lines += [f"  # {summary}", f"  {name}:"]
        if declared:
            lines.append(
                f"    parameters: {{{', '.join(f'{k}: {v}' for k, v in declared.items())}}}"
            )
        words = ["python src", name, *(f"--{key} {{{key}}}" for key in declared)]
        lines += [f"    command: {' '.join(words)}", ""]
    return "\n".join(lines)


def conda_yaml() -> str:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = project["dependencies"] + project["optional-dependencies"]["cluster"]
    names = {re.split(r"[<>=]", requirement)[0] for requirement in needed}
    pins = (ROOT / "constraints.txt").read_text().splitlines()
    environment = {
        "name": "ratinglab",
        "channels": ["conda-forge"],
        "dependencies": [
            "python=3.11",
            "pip",
            {"pip": [pin for pin in pins if pin.partition("==")[0] in names]},
        ],
    }
    why = "# Checkouts share this environment, so it holds no ratinglab: each runs its own src."
    return f"# {NOTE}\n{why}\n{yaml.safe_dump(environment, sort_keys=False)}"


def key_table(kind: type[Keys], without: type[Keys] | None = None) -> list[str]:
    """The keys of `kind`, but for those that it has unchanged from `without`."""
    inherited = without.defaults().items() if without else []
    rows = [
        f"| `{name}` | {'required' if default is None else f'`{default}`'} "
        f"| {kind.help(name).replace('|', chr(92) + '|')} |"
        for name, default in kind.defaults().items()
        if (name, default) not in inherited
    ]
    return ["| Key | Default | Meaning |", "| --- | --- | --- |", *rows, ""] if rows else []


def reference() -> str:
    lines = [f"<!-- {NOTE} -->", "# Models, commands and keys", ""]
    lines += [
        "`ratinglab NAME --key value` and `mlflow run . -e NAME -P key=value` are the same.",
        "",
    ]
    lines += ["## Keys of every model", "", *key_table(RunKeys)[:-1], *key_table(Model)[2:]]
    lines += [
        "A key whose default is `auto` is searched if `trials` is above 0, unless you set it."
    ]
    lines += ["", "## Models", ""]
    for name in MODELS:
        kind = model_class(name)
        formula = inspect.cleandoc(kind.__doc__ or "").removeprefix(f"{SUMMARIES[name]}.").strip()
        lines += [f"### `{name}`", "", f"{SUMMARIES[name]}.", "", "```text", formula, "```", ""]
        lines += key_table(kind, Model)
        if kind.ranks:
            lines += [RANKING_KEYS, ""]
    lines += ["## Other commands", ""]
    for name in TOOLS:
        lines += [f"### `{name}`", "", f"{SUMMARIES[name]}.", ""]
        lines += key_table(key_classes(name)[0]) if name != "main" else []
    return "\n".join(lines)


def readme() -> str:
    """The README, with its headline rows copied from the tables of docs/performance.md."""
    page = (ROOT / "docs/performance.md").read_text("utf-8")

    def rows(section: str, wanted: str = "") -> list[list[str]]:
        text = page.partition(f"<!-- {section} -->")[2].partition("<!-- end -->")[0]
        lines = [line for line in text.splitlines() if line.startswith("|")][2:]
        return [line.strip("| ").split(" | ") for line in lines if re.search(wanted, line)]

    records = rows("rating_records", "`u1`|without timestamps") + rows("list_records")
    speeds = rows("rating_peers", r"`(bayes_mf|ratinglab mf|knn_item)` on ml-1m")
    speeds += rows("list_peers", r"`als` on gowalla, 64|`ease` on bars")
    without_seconds = [[*cells[:2], *cells[4:]] for cells in speeds]
    header = "Work | Peer | Our speed | Peer's RMSE or NDCG | Ours"
    text = (ROOT / "README.md").read_text("utf-8")
    text = with_section(text, "records", table(RECORDS_HEADER, records))
    return with_section(text, "speeds", table(header, without_seconds))


FILES = {
    "README.md": readme,
    "MLproject": mlproject,
    "conda.yaml": conda_yaml,
    "docs/reference.md": reference,
}

if __name__ == "__main__":
    for path, content in FILES.items():
        (ROOT / path).write_text(content(), "utf-8")
