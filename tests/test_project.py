import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest

import ratinglab
from tests.processes import ROOT
from tools.generate import FILES

PACKAGE = ROOT / "src" / "ratinglab"
# A module may import from its own layer and from those before it.
LAYERS = [
    {"arrays", "atomic", "errors", "memory", "progress"},
    {"settings", "kernels"},
    {"data"},
    {"io", "linalg"},
    {"scoring"},
    {"recommender"},
    {"models", "evaluation"},
    {"training", "report"},
    {"tracking", "predictors"},
    {"commands"},
    {"api", "cli"},
    {"__init__", "__main__"},
]
LAYER_OF = {room: number for number, rooms in enumerate(LAYERS) for room in rooms}


def imports():
    for path in PACKAGE.rglob("*.py"):
        room = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((room, (start + alias.name).split(".")) for alias in node.names)


@pytest.mark.parametrize("path", FILES)
def test_generated_files_are_current(path):
    assert (ROOT / path).read_text("utf-8") == FILES[path](), "run `make generate`"


def test_imports_run_one_way():
    own = {(room, name[1]) for room, name in imports() if name[0] == "ratinglab"}
    assert not {(a, b) for a, b in own if a != b and LAYER_OF[b] > LAYER_OF[a]}
    assert ("evaluation", "models") not in own


@pytest.mark.parametrize(("library", "room"), [("mlflow", "tracking"), ("numba", "kernels")])
def test_one_room_knows_the_library(library, room):
    assert {user for user, name in imports() if name[0] == library} == {room}


def test_every_public_name_exists():
    assert all(getattr(ratinglab, name).__doc__ for name in ratinglab.__all__)


def test_every_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = project["dependencies"] + project["optional-dependencies"]["cluster"]
    declared = {re.split(r"[<>=]", requirement)[0] for requirement in needed}
    imported = {name[0] for _, name in imports()} - {"ratinglab", *sys.stdlib_module_names}
    sources = packages_distributions()
    for module in imported:
        assert {source.lower().replace("_", "-") for source in sources[module]} & declared, module
