"""Running each contender in a process of its own, for its time and its peak memory."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

HERE = Path(__file__).parent
# Contenders use the store of their folder, and idle threads wait as their libraries choose.
_UNSET = "MLFLOW_TRACKING_URI", "OPENBLAS_THREAD_TIMEOUT", "OMP_WAIT_POLICY"
# A child's peak memory starts from its parent's, so a small process starts the contender.
_LAUNCH = """
import json, os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print("\\n" + json.dumps({"seconds": time.perf_counter() - start, "gb": peak / 1e9}))
sys.exit(status and 1)
"""


@dataclass
class Bench:
    """Where the data and the peers are, and how much to run."""

    work: Path
    archives: Path | None
    quick: bool
    only: tuple[str, ...] = ()  # parts of the labels of the rows to try
    threads: int = 2

    def measure(self, *words, cwd=None) -> dict:
        """The whole process's `seconds` and `gb`, with whatever JSON lines it prints."""
        words = [str(word) for word in words]
        print(" ".join(Path(word).name for word in words), end=" ", flush=True)
        environment = os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true"}
        environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        for name in _UNSET:
            environment.pop(name, None)
        done = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCH, *words],
            cwd=cwd or self.store,
            env=environment,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"{' '.join(words)} failed:\n{done.stderr[-2000:]}")
        found = {}
        for line in done.stdout.splitlines():
            found |= json.loads(line) if line.startswith('{"') else {}
        print(json.dumps({k: round(v, 4) for k, v in found.items()}), flush=True)
        return found | {"output": done.stderr + done.stdout}

    def median(self, *words) -> dict:
        """Of three runs, the one with the middle fit time."""
        runs = [self.measure(*words) for _ in range(1 if self.quick else 3)]
        return sorted(runs, key=lambda run: run.get("fit_seconds", run["seconds"]))[len(runs) // 2]

    def ours(self, task: str, *arguments, **keys) -> list:
        """The words that run a task of `ours.py`."""
        return [sys.executable, HERE / "ours.py", task, *arguments, json.dumps(keys)]

    def peer(self, script: str, *arguments) -> list:
        """The words that run a peer's script in the peers' environment."""
        program = "Rscript" if script.endswith(".R") else "python"
        return [self.peers / "bin" / program, HERE / "peers" / script, *arguments]

    def wants(self, row: str) -> bool:
        """Whether to measure the row with this label."""
        return not self.only or any(text in row for text in self.only)

    @cached_property
    def store(self) -> Path:
        """A working folder with a new MLflow store."""
        folder = self.work / "store"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        self.measure("ratinglab", "mean", cwd=folder)
        return folder

    @cached_property
    def peers(self) -> Path:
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
            pip = prefix / "bin" / "python", "-m", "pip", "install", "-q"
            subprocess.run([*pip, "myfm", "scikit-surprise", "pandas", "pyarrow"], check=True)
            (prefix / "ready").touch()
        return prefix

    @cached_property
    def list_peers(self) -> Path:
        """A virtual environment with implicit and irspack, which need neither conda nor R."""
        prefix = self.work / "list-peers"
        if not (prefix / "ready").exists():
            subprocess.run([sys.executable, "-m", "venv", "--clear", prefix], check=True)
            pip = prefix / "bin" / "python", "-m", "pip", "install", "-q", "--no-compile"
            subprocess.run([*pip, "implicit", "irspack"], check=True)
            (prefix / "ready").touch()
        return prefix
