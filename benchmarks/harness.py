"""Running each contender in a process of its own, for its time and its peak memory."""

import compileall
import hashlib
import json
import math
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import psutil

from benchmarks.cells import Cells, Failed, OverLimit

HERE = Path(__file__).parent
ROOT = HERE.parent
THREADS = 2  # for us and for each peer
REPEATS = 3  # of short work
OUTPUT = "output"  # a folder beside the store, emptied after each contender
_REFUSAL = re.compile(r"error: .* about [\d,.]+ (GB|hours|minutes)")
_PRODUCT = "src", "experiments", "constraints.txt"
# Contenders use the store of their folder, and wait and cache as their libraries choose.
_UNSET = (
    "MLFLOW_TRACKING_URI",
    "MLFLOW_EXPERIMENT_NAME",
    "OPENBLAS_THREAD_TIMEOUT",
    "OMP_WAIT_POLICY",
    "NUMBA_CACHE_DIR",
    "PYTHONDONTWRITEBYTECODE",
    "PYTHONPATH",
)
# A child's peak memory starts from its parent's, so a small process starts the contender.
_LAUNCH = """
import json, os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:])
_, status, usage = os.wait4(child.pid, 0)
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print("\\n" + json.dumps({"seconds": time.perf_counter() - start, "gb": peak / 1e9}))
sys.exit(status and 1)
"""


def git(*words) -> bytes:
    return subprocess.run(["git", "-C", ROOT, *words], check=True, stdout=subprocess.PIPE).stdout


def product_commit() -> str:
    """The last commit that changed the product, with a digest of any edits since."""
    commit = git("log", "-1", "--format=%H", "--", *_PRODUCT).decode()[:7]
    edits = git("diff", "HEAD", "--", *_PRODUCT)
    return f"{commit}+{hashlib.sha256(edits).hexdigest()[:7]}" if edits else commit


@contextmanager
def running(words: list, **options):
    """A process that is killed at the end, with its children."""
    with subprocess.Popen([str(word) for word in words], text=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                parent = psutil.Process(process.pid)
                for each in [parent, *parent.children(recursive=True)]:
                    with suppress(psutil.NoSuchProcess):
                        each.kill()


def middle(runs: list[dict], by: str) -> dict:
    """The run with the median of this figure."""
    return sorted(runs, key=lambda run: run[by])[len(runs) // 2]


def median_fit(measure: Callable[[], dict]) -> dict:
    return middle([measure() for _ in range(REPEATS)], "fit_seconds")


@dataclass
class Environment:
    """Installed programs, and the folder in which they run."""

    programs: Path
    folder: Path
    limit: float

    def measure(self, program: str, *words) -> dict:
        """The whole process's `seconds` and `gb`, with whatever JSON lines it prints."""
        words = [self.programs / program, *words]
        (self.folder / OUTPUT).mkdir(parents=True, exist_ok=True)
        options = {"cwd": self.folder, "env": self.variables()}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        try:
            with running([sys.executable, "-S", "-c", _LAUNCH, *words], **options, **pipes) as run:
                said, errors = run.communicate(
                    timeout=self.limit if self.limit < math.inf else None
                )
        except subprocess.TimeoutExpired:
            print(f"  stopped after {self.limit:g} s", flush=True)
            raise OverLimit from None
        finally:
            shutil.rmtree(self.folder / OUTPUT, ignore_errors=True)
        found = {}
        for line in said.splitlines():
            found |= json.loads(line) if line.startswith('{"') else {}
        if run.returncode:
            last = errors.strip().rpartition("\n")[2]
            if not _REFUSAL.match(last):
                raise Failed(f"{' '.join(map(str, words))}\n{errors[-2000:]}")
            found["refused"] = last
        print(f"  {found['seconds']:.1f} s, {found['gb']:.2f} GB", found.get("refused", ""))
        return found

    def variables(self) -> dict[str, str]:
        kept = {name: value for name, value in os.environ.items() if name not in _UNSET}
        path = f"{self.programs}{os.pathsep}{os.environ['PATH']}"
        return kept | {"PATH": path, "MLFLOW_DISABLE_TELEMETRY": "true"}


@dataclass
class Checkout(Environment):
    """One commit of ratinglab, with its libraries and an MLflow store of its own."""

    root: Path = ROOT

    def __post_init__(self) -> None:
        compileall.compile_dir(self.root / "src", quiet=1)  # as an install does

    def measure(self, program: str, *words) -> dict:
        """A run that compiled kernels is not counted, and is repeated."""
        if not (self.folder / "mlflow.db").exists():
            super().measure("ratinglab", "mean")  # nor is making the store
        compiled = self._compiled()
        found = super().measure(program, *words)
        return found if self._compiled() == compiled else super().measure(program, *words)

    def command(self, name: str, *, project: bool = False, **keys) -> dict:
        """Measure the command, or `mlflow run`, and add the metrics of the run that it logs."""
        from mlflow import MlflowClient

        words = ["ratinglab", name, *(f"--{key}={value}" for key, value in keys.items())]
        if project:
            words = ["mlflow", "run", self.root, "-e", name, "--env-manager", "local"]
            words += [word for key, value in keys.items() for word in ("-P", f"{key}={value}")]
        start_ms = 1000 * time.time()
        found = self.measure(*words)
        client = MlflowClient(f"sqlite:///{self.folder}/mlflow.db")
        latest = client.search_runs(["0"], "tags.`mlflow.parentRunId` IS NULL", max_results=1)[0]
        if "refused" in found or latest.info.start_time < start_ms:
            return found
        return latest.data.metrics | found | {"run_id": latest.info.run_id}

    def task(self, name: str, *arguments, **keys) -> dict:
        """Measure a task of `ours.py`."""
        return self.measure("python", HERE / "ours.py", name, *arguments, json.dumps(keys))

    def variables(self) -> dict[str, str]:
        return super().variables() | {"PYTHONPATH": f"{self.root / 'src'}{os.pathsep}{self.root}"}

    def _compiled(self) -> dict[Path, float]:
        return {path: path.stat().st_mtime for path in (self.root / "src").rglob("*.nbc")}


@dataclass
class Bench:
    """Where the data, the contenders and the measured cells are."""

    work: Path
    archives: Path | None
    cells: Cells

    @cached_property
    def ours(self) -> Checkout:
        """This checkout."""
        return Checkout(Path(sys.executable).parent, self.work / "store", self.cells.choice.limit)

    def peer(self, script: str, *arguments) -> dict:
        """Measure a script of recosystem, Surprise or myFM."""
        program = "Rscript" if script.endswith(".R") else "python"
        return self.rating_peers.measure(program, HERE / "peers" / script, *arguments)

    @cached_property
    def rating_peers(self) -> Environment:
        """A conda environment with recosystem, Surprise and myFM, apart from the project's."""
        prefix = self.work / "peers"
        if not (prefix / "ready").exists():
            conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
            if conda is None:
                raise SystemExit("the peers are installed with micromamba, mamba or conda")
            packages = "r-recosystem", "python=3.12", "pip"
            subprocess.run(
                [conda, "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", *packages],
                check=True,
            )
            _install(prefix, "myfm", "scikit-surprise", "pandas", "pyarrow")
        return Environment(prefix / "bin", prefix, self.cells.choice.limit)

    @cached_property
    def list_peers(self) -> Environment:
        """A virtual environment with implicit and irspack, which need neither conda nor R."""
        prefix = virtual_environment(self.work / "list-peers", "implicit", "irspack")
        return Environment(prefix / "bin", prefix, self.cells.choice.limit)


def virtual_environment(prefix: Path, *requirements) -> Path:
    """This environment, built if it is not yet whole."""
    if not (prefix / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", prefix], check=True)
        _install(prefix, *requirements)
    return prefix


def _install(prefix: Path, *requirements) -> None:
    pip = prefix / "bin" / "python", "-m", "pip", "install", "-q"
    subprocess.run([*pip, *requirements], check=True)
    (prefix / "ready").touch()
